"""Local outlier factor."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.conditional import available_if
from gunjip._base.errors import warn
from gunjip._base.roles import Detector
from gunjip.neighbors._nearest import NeighborsModel
from gunjip.outlier._scores import CONTAMINATION


def _needs_novelty(wanted: bool) -> Callable[[Callable[..., Any]], Any]:
    """Training rows are their own neighbours, so scoring them as new ones would be wrong."""
    use = "set novelty=True to score new rows" if wanted else "call fit, then predict on new rows"
    return available_if(
        lambda model: bool(model.novelty) == wanted, f"when novelty={not wanted}; {use}"
    )


class LocalOutlierFactor(Detector, NeighborsModel):
    """Score each row by how much sparser its neighbourhood is than its neighbours' are.

    A factor near 1 is normal. It finds outliers beside clusters of differing density. A row with
    `n_neighbors` or more duplicates takes its scale from the nearest rows that differ from it, so
    it scores 1 and the rows around it get finite, moderate scores.

    Parameters
    ----------
    n_neighbors : int, default=20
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
        `n_neighbors`, or one less than the rows if that is fewer.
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the rows of `X` against each other."""
        space, items = self._fit_items(X)
        if items.count < 2:
            raise ValueError("Too few rows: n_samples=1 has no neighbour; at least 2 are needed.")
        k = int(min(self.n_neighbors, items.count - 1))
        if self.n_neighbors > items.count:
            warn(
                f"n_neighbors={self.n_neighbors} exceeds the {items.count} rows, so {k} are used.",
                UserWarning,
            )
        k_distances, spreads = np.empty(items.count), np.empty(items.count)
        with items, self._context(fitting=True) as ctx:
            fitted = self._keep(space, items)
            index = fitted["_items"].index(ctx, space, items)
            factors = index.outlier_factors(ctx, None, k, k_distances, spreads)
        scores = np.negative(factors, dtype=items.dtype)
        share = self.contamination
        offset = -1.5 if isinstance(share, str) else float(np.quantile(scores, share))
        return self._set_fitted(
            items,
            **fitted,
            negative_outlier_factor_=scores,
            offset_=offset,
            n_neighbors_=k,
            _k_distances=k_distances,
            _spreads=spreads,
        )

    @_needs_novelty(False)
    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit, and give 1 for each normal row of `X` and -1 for each outlier."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_needs_novelty(True)
    def score_samples(self, X: Any) -> NDArray[Any]:
        """Minus the factor of each new row among the training rows, so higher is more normal."""
        with self._new_items(X) as queries, self._context() as ctx:
            index = self._items.index(ctx, self._space)
            factors = index.outlier_factors(
                ctx, queries.core, self.n_neighbors_, self._k_distances, self._spreads
            )
        scores: NDArray[Any] = np.negative(factors, dtype=self._distance_type(queries))
        return scores

    decision_function = _needs_novelty(True)(Detector.decision_function)
    predict = _needs_novelty(True)(Detector.predict)
