"""What the k-means estimators share: their starts, and the use of fitted centres."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import Data, check_enough_rows, dense_floats
from gunjip._base.roles import Clusterer, Transformer
from gunjip._base.weights import row_weights


def assign(
    ctx: _core.Context,
    centers: NDArray[Any],
    metric: str,
    data: Data,
    weights: NDArray[np.float64] | None = None,
    labels: NDArray[np.int32] | None = None,
    *,
    want_inertia: bool = True,
) -> float:
    """Fill `labels`, if given, with each row's nearest centre, and return the inertia."""
    model = _core.Matrix(centers)
    inertia = 0.0
    for rows, block in data.blocks(ctx):
        block_weights = None if weights is None else weights[rows]
        block_labels = None if labels is None else labels[rows]
        inertia += _core.kmeans_predict(
            ctx, model, metric, block, block_weights, block_labels, want_inertia
        )
    return inertia


def nearest_centers(
    ctx: _core.Context, centers: NDArray[Any], data: Data, metric: str = "euclidean"
) -> NDArray[np.int32]:
    labels = np.empty(data.n_rows, np.int32)
    assign(ctx, centers, metric, data, None, labels, want_inertia=False)
    return labels


def plain_kmeans(
    ctx: _core.Context,
    rows: _core.Matrix,
    n_clusters: int,
    seed: int,
    *,
    metric: str = "euclidean",
    n_init: int = 1,
    max_iter: int = 300,
    weights: NDArray[np.float64] | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.int32], float, int, int]:
    """As a step of another method: from k-means++, and without repairs."""
    options = _core.KMeansOptions(
        n_clusters=n_clusters,
        metric=metric,
        init="k-means++",
        n_init=n_init,
        max_iter=max_iter,
        tol=1e-4,
        refine=False,
        seed=seed,
    )
    return _core.kmeans_fit(ctx, rows, weights, options)


def distances_to(
    ctx: _core.Context, centers: NDArray[Any], metric: str, data: Data
) -> NDArray[Any]:
    model = _core.Matrix(centers)
    write = functools.partial(_core.kmeans_transform, ctx, model, metric)
    return data.by_blocks(ctx, write, len(centers), dtype=data.dtype)


def warn_if_unfilled(filled: int, n_clusters: int) -> None:
    if filled < n_clusters:
        warn(
            f"Only {filled} of n_clusters={n_clusters} clusters hold rows; X may have no more "
            "distinct rows than that.",
            ConvergenceWarning,
        )


class CentroidModel(Clusterer, Transformer):
    """A model that is its `cluster_centers_`."""

    _takes_sparse = True

    cluster_centers_: NDArray[Any]
    _fitted_metric = "euclidean"

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The index of each row's nearest centre; a tie goes to the lowest."""
        with self._new_input(X) as data, self._context() as ctx:
            return nearest_centers(ctx, self._centers(), data, self._fitted_metric)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` under the fitted centres, so that higher is better."""
        with self._new_input(X) as data, self._context() as ctx:
            weights = row_weights(sample_weight, data.n_rows)
            return -assign(ctx, self._centers(), self._fitted_metric, data, weights)

    def _transform(self, X: Any) -> NDArray[Any]:
        with self._new_input(X) as data, self._context() as ctx:
            return distances_to(ctx, self._centers(), self._fitted_metric, data)

    def _n_outputs(self) -> int:
        return len(self.cluster_centers_)

    def _centers(self) -> NDArray[Any]:
        """Users sort, edit and replace `cluster_centers_`, so it is read afresh on each call."""
        return dense_floats(self.cluster_centers_, "cluster_centers_")


class SeededCentroidModel(CentroidModel):
    """A centroid model with the parameters of k-means."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_clusters": rules.integer(1),
        "init": rules.one_of("k-means++", "random") | rules.CALLABLE | rules.ARRAY,
        "n_init": rules.one_of("auto") | rules.integer(1),
        "max_iter": rules.integer(1),
        "tol": rules.number(0),
        "verbose": rules.VERBOSE,
        "random_state": rules.RANDOM_STATE,
        "metric": rules.one_of("euclidean", "cosine"),
        "refine": rules.one_of("auto") | rules.BOOLEAN,
        "n_jobs": rules.N_JOBS,
    }
    # What n_init="auto" means for starts that are less dependable than k-means++.
    _random_starts: ClassVar[int]

    n_clusters: int
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    random_state: Any
    metric: str
    refine: bool | str

    def _count_starts(self) -> int:
        named = isinstance(self.init, str)
        if not named and not callable(self.init):
            if self.n_init not in ("auto", 1):
                warn(
                    f"init is an array, so there is one start, not n_init={self.n_init}.",
                    RuntimeWarning,
                )
            return 1
        if isinstance(self.n_init, str):
            return 1 if named and self.init == "k-means++" else self._random_starts
        return self.n_init

    def _rows_for_init(self, data: Data, generator: Any) -> Data:
        return data

    def _given_starts(self, data: Data, count: int) -> NDArray[np.float64]:
        starts = [self.init]
        if callable(self.init):
            with self._context() as ctx:
                data.check_values(ctx)
            generator = runtime.numpy_generator(self.random_state)
            X = self._rows_for_init(data, generator).array()
            starts = [self.init(X, self.n_clusters, random_state=generator) for _ in range(count)]
        starts = [dense_floats(start, "init") for start in starts]
        for start in starts:
            if start.shape != (self.n_clusters, data.n_cols):
                raise ValueError(
                    f"init has shape {start.shape}, but n_clusters={self.n_clusters} and the "
                    f"{data.n_cols} columns of X call for {(self.n_clusters, data.n_cols)}."
                )
        return np.concatenate(starts, dtype=np.float64).ravel()

    def _options(self, data: Data | None, seed: int) -> _core.KMeansOptions:
        """Without `data`, the options for carrying on from fitted centres."""
        named = isinstance(self.init, str)
        init, n_init = self.init if named else "random", 1
        if data is not None:
            check_enough_rows(data.n_rows, self.n_clusters)
            n_init = self._count_starts()
            init = init if named else self._given_starts(data, n_init)
        automatic = named and self.n_init == "auto"
        return _core.KMeansOptions(
            n_clusters=self.n_clusters,
            metric=self.metric,
            init=init,
            n_init=n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            refine=automatic if self.refine == "auto" else bool(self.refine),
            seed=seed,
        )
