"""Isolation forest."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import warn
from gunjip._base.roles import Detector
from gunjip._base.state import Part
from gunjip._base.weights import are_counts, checked_weights
from gunjip.outlier._scores import CONTAMINATION, share_of

_COUNT_OR_SHARE = rules.integer(1) | rules.number(0, 1, closed="high")


class Trees(Part):
    _forest: _core.Forest | None = None

    def __init__(
        self, cols: int, nodes: dict[str, NDArray[Any]], forest: _core.Forest | None
    ) -> None:
        self.cols, self.nodes, self._forest = cols, nodes, forest

    def __len__(self) -> int:
        return len(self.nodes["roots"]) - 1

    def forest(self, ctx: _core.Context) -> _core.Forest:
        if self._forest is None:
            self._forest = _core.Forest.of(ctx, self.cols, **self.nodes)
        return self._forest


def _count(value: Any, whole: int) -> int:
    return int(value) if isinstance(value, Integral) else max(int(value * whole), 1)


class IsolationForest(Detector):
    """Score each row by how few random cuts it takes to set it apart.

    It is the quickest detector, needs no scaling and takes missing cells. It cannot see a row that
    is unusual only in a combination of many columns, or tell far outliers from very far ones.

    Parameters
    ----------
    n_estimators : int, default=100
    max_samples : "auto", int or float, default="auto"
        The rows for each tree, as a number or a share. "auto" is 256, or all if there are fewer.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags scores that are below -0.5 and also far
        below the bulk of the training rows'.
    max_features : int or float, default=1.0
        The columns for each tree, as a number or a share.
    bootstrap : bool, default=False
        Draw each tree's rows with replacement.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    random_state : int, NumPy generator or None, default=None
    verbose : bool, default=False
    warm_start : bool, default=False
        Keep the fitted trees, and add to them until there are `n_estimators`.

    Attributes
    ----------
    offset_ : float
        Scores below it are outliers.
    max_samples_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(500, centers=[[0, 0, 0]], random_state=0)
    >>> model = gunjip.IsolationForest(random_state=0).fit(X)
    >>> model.predict([[0, 0, 0], [5, -5, 5]])
    array([ 1, -1])
    >>> model.explain([[0, 5, 0]]).argmax(axis=1)
    array([1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_estimators": rules.integer(1),
        "max_samples": rules.one_of("auto") | _COUNT_OR_SHARE,
        "contamination": CONTAMINATION,
        "max_features": _COUNT_OR_SHARE,
        "bootstrap": rules.BOOLEAN,
        "n_jobs": rules.N_JOBS,
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
        "warm_start": rules.BOOLEAN,
    }
    _takes_sparse = True

    max_samples_: int
    _trees: Trees

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def _input_tags(self) -> dict[str, bool]:
        return {"sparse": True, "allow_nan": True}

    def _rows_per_tree(self, n_rows: int, weights: NDArray[np.float64] | None) -> int:
        if weights is not None and are_counts(weights):
            n_rows = int(weights.sum())
        if isinstance(self.max_samples, str):
            return 256
        if self.max_samples > n_rows:
            warn(
                f"max_samples={self.max_samples} exceeds the {n_rows} rows, so all are used.",
                UserWarning,
            )
        return _count(self.max_samples, n_rows)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees on samples of the rows of `X`. A weight of 2 repeats a row."""
        self._check_params()
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        if resumes and self.n_estimators < len(self._trees):
            raise ValueError(
                f"With warm_start=True, n_estimators={self.n_estimators} must be at least the "
                f"{len(self._trees)} trees that are fitted."
            )
        with (
            self._new_input(X) if resumes else self._read(X) as data,
            self._context(fitting=True) as ctx,
        ):
            weights = checked_weights(sample_weight, data.n_rows)
            forest = _core.Forest.fit(
                ctx,
                data.matrix(),
                weights,
                self._trees.forest(ctx) if resumes else None,
                n_trees=self.n_estimators,
                max_samples=self._rows_per_tree(data.n_rows, weights),
                max_features=_count(self.max_features, data.n_cols),
                bootstrap=bool(self.bootstrap),
                contamination=share_of(self.contamination),
                seed=runtime.seed_from(self.random_state),
            )
        nodes, offset = forest.nodes()
        return self._set_fitted(
            data,
            offset_=offset,
            max_samples_=int(nodes["counts"][nodes["roots"][-2]]),
            _trees=Trees(data.n_cols, nodes, forest),
        )

    def score_samples(self, X: Any) -> NDArray[Any]:
        """From near 0 for the most normal rows to -1; a row of average depth scores -0.5."""
        with self._new_input(X) as data, self._context() as ctx:
            forest = self._trees.forest(ctx)
            scores = data.by_blocks(ctx, lambda block, out: forest.score(ctx, block, out))
        return scores.astype(data.dtype, copy=False)

    def explain(self, X: Any) -> NDArray[Any]:
        """Each feature's share in making each row unusual. A row's shares sum to 1.

        A feature is credited with the steps by which its cuts shorten the row's paths. One that
        lengthens them gets nothing, and where all do, the shares are equal.
        """
        with self._new_input(X) as data, self._context() as ctx:
            size = 8.0 * data.n_rows * data.n_cols
            ctx.require_memory(size, "A share for each cell", "explain only the flagged rows")
            forest = self._trees.forest(ctx)
            gains = data.by_blocks(
                ctx, lambda block, out: forest.explain(ctx, block, out), data.n_cols
            )
        np.maximum(gains, 0, out=gains)
        gains[~gains.any(axis=1)] = 1
        gains /= gains.sum(axis=1, keepdims=True)
        return gains.astype(data.dtype, copy=False)
