"""Local outlier factor."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.conditional import available_if
from gunjip._base.errors import warn
from gunjip._base.inputs import is_sparse
from gunjip._base.roles import Detector
from gunjip._base.weights import checked_weights
from gunjip.distance._space import Items, Space
from gunjip.neighbors._nearest import NeighborsModel
from gunjip.outlier._scores import CONTAMINATION


def _needs_novelty(wanted: bool) -> Callable[[Callable[..., Any]], Any]:
    """Training rows are their own neighbours, so scoring them as new ones would be wrong."""
    use = "set novelty=True to score new rows" if wanted else "call fit, then predict on new rows"
    return available_if(
        lambda model: bool(model.novelty) == wanted, f"when novelty={not wanted}; {use}"
    )


def _with_diagonal(space: Space, items: Items) -> Items:
    """The copies that a row stands for are among its neighbours only if it lists itself."""
    from scipy.sparse import csr_array

    cells, own = items.source.tocoo(), np.arange(items.count)
    values = np.append(cells.data, np.zeros(items.count, cells.dtype))
    places = np.append(cells.row, own), np.append(cells.col, own)
    return space.read(csr_array((values, places), cells.shape))


class LocalOutlierFactor(Detector, NeighborsModel):
    """Score each row by how much sparser its neighbourhood is than its neighbours' are.

    A factor near 1 is normal. It finds outliers beside clusters of differing density. A row with
    `n_neighbors` or more duplicates takes its scale from the nearest rows that differ from it, so
    it scores 1 and the rows around it get finite, moderate scores.

    Parameters
    ----------
    n_neighbors : int, default=20
        Under `sample_weight`, the weight of a neighbourhood.
    algorithm, leaf_size, metric, p, metric_params
        As in `NearestNeighbors`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags factors above 1.5.
    novelty : bool, default=False
        False finds outliers among the training rows, with `fit_predict`. True is for clean training
        rows, and gives `predict`, `decision_function` and `score_samples` for new ones.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Higher is more normal.
    offset_ : float
        Scores below it are outliers.
    n_neighbors_ : int
        `n_neighbors`, or one less than the rows, or their weight, if that is fewer.
    n_samples_fit_, effective_metric_, effective_metric_params_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> gunjip.LocalOutlierFactor(2).fit_predict([[0.0], [1.0], [2.0], [3.0], [30.0]])
    array([ 1,  1,  1,  1, -1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **NeighborsModel._rules,
        "n_neighbors": rules.integer(1),
        "contamination": CONTAMINATION,
        "novelty": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
    }
    radius = None

    negative_outlier_factor_: NDArray[Any]
    n_neighbors_: int
    _k_distances: NDArray[np.float64]
    _spreads: NDArray[np.float64]
    _weights: NDArray[np.float64] | None = None

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Score the rows of `X` against each other.

        A weight of 2 repeats a row, and a row of weight 0 is no row's neighbour in the scores.
        `kneighbors` still lists the rows as they were given.
        """
        space, items = self._fit_items(X)
        weights = checked_weights(sample_weight, items.count)
        if weights is not None and space.name == "precomputed" and is_sparse(items.source):
            items = _with_diagonal(space, items)
        if weights is None and items.count < 2:
            raise ValueError("Too few rows: n_samples=1 has no neighbour; at least 2 are needed.")
        total = items.count if weights is None else float(weights.sum())
        # The core refuses weights too light for one neighbour.
        k = int(max(min(self.n_neighbors, total - 1), 1))
        k_distances, spreads = np.empty(items.count), np.empty(items.count)
        with items, self._context(fitting=True) as ctx:
            fitted = self._keep(space, items)
            index = fitted["_items"].index(ctx, space, items)
            factors = index.outlier_factors(ctx, None, k, k_distances, spreads, weights)
            scores = np.negative(factors, dtype=items.dtype)
            offset = self._offset(ctx, scores, weights)
        if self.n_neighbors > total:
            warn(
                f"n_neighbors={self.n_neighbors} exceeds the {total:.15g} rows, so {k} are used.",
                UserWarning,
            )
        return self._set_fitted(
            items,
            **fitted,
            negative_outlier_factor_=scores,
            offset_=offset,
            n_neighbors_=k,
            _k_distances=k_distances,
            _spreads=spreads,
            _weights=None if weights is None else weights.copy(),
        )

    def _offset(
        self, ctx: _core.Context, scores: NDArray[Any], weights: NDArray[np.float64] | None
    ) -> float:
        if isinstance(self.contamination, str):
            return -1.5
        if weights is None:
            return float(np.quantile(scores, self.contamination))
        return _core.score_offset(ctx, scores.astype(np.float64), weights, self.contamination)

    @_needs_novelty(False)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int64]:
        """Fit, and give 1 for each normal row of `X` and -1 for each outlier."""
        scores = self.fit(X, y, sample_weight).negative_outlier_factor_
        return np.where(scores < self.offset_, -1, 1)

    @_needs_novelty(True)
    def score_samples(self, X: Any) -> NDArray[Any]:
        """Minus the factor of each new row among the training rows, so higher is more normal."""
        with self._new_items(X) as queries, self._context() as ctx:
            index = self._items.index(ctx, self._space)
            factors = index.outlier_factors(
                ctx,
                queries.core,
                self.n_neighbors_,
                self._k_distances,
                self._spreads,
                self._weights,
            )
        scores: NDArray[Any] = np.negative(factors, dtype=self._distance_type(queries))
        return scores

    decision_function = _needs_novelty(True)(Detector.decision_function)
    predict = _needs_novelty(True)(Detector.predict)
