"""Mean shift, and its bandwidth."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, dense_floats
from gunjip._base.roles import Clusterer
from gunjip._base.weights import as_repeats, checked_weights
from gunjip.cluster._centroids import nearest_centers
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Space

_MOST_MEASURED = 5000
_ESTIMATE_RULES = {
    "quantile": rules.number(0, 1),
    "n_samples": rules.NONE | rules.integer(1),
    "random_state": rules.RANDOM_STATE,
    "n_jobs": rules.N_JOBS,
}


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """The mean distance within which a row has `quantile` of the rows, itself included.

    It takes quadratic time and linear memory.

    Parameters
    ----------
    X : array or table of shape (n_samples, n_features)
    quantile : float in [0, 1], default=0.3
    n_samples : int, optional
        Use only so many random rows.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int or None, default=None

    Examples
    --------
    >>> float(gunjip.estimate_bandwidth([[0.0], [1.0], [10.0], [13.0]], quantile=0.5))
    2.0
    """
    rules.check("estimate_bandwidth", _ESTIMATE_RULES, locals())
    space, (items,) = Space.learn("euclidean", {}, {"X": X}, n_jobs)
    with items, runtime.context(n_jobs) as ctx:
        space.check(ctx, items)
        if n_samples is not None:
            items = space.read(
                items.source[
                    runtime.numpy_generator(random_state).permutation(items.count)[:n_samples]
                ]
            )
    rank = max(int(items.count * quantile), 1) - 1
    step = max(2**18 // items.count, min(2**23 // items.count, max(64, items.n_cols // 3)), 1)

    def total_from(first: int) -> float:
        with runtime.context(1) as alone:
            some = space.read(items.source[first : first + step])
            table = table_of(alone, space, some, items, items.dtype)
        table.partition(rank, axis=1)
        return float(table[:, rank].sum(dtype=np.float64))

    total = sum(runtime.mapped(total_from, range(0, items.count, step), n_jobs))
    return items.dtype.type(total / items.count)


class MeanShift(Clusterer):
    """Find the peaks of the density, by moving seeds uphill, and give each row to the nearest.

    It chooses the number of clusters, from a bandwidth. It suits rounded clusters in few columns.

    Parameters
    ----------
    bandwidth : float, optional
        The flat kernel's radius, or the Gaussian one's standard deviation. By default
        `estimate_bandwidth` on up to 5,000 rows, or the Gaussian of the same spread.
    seeds : array of shape (n_seeds, n_features), optional
        By default the rows.
    bin_seeding : bool, default=False
        Seed from the cells of a grid, a bandwidth wide, which is much faster.
    min_bin_freq : int, default=1
        The weight that a cell needs to give a seed.
    cluster_all : bool, default=True
        False labels -1 the rows that are more than a bandwidth from every peak.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    max_iter : int, default=300
        Most steps for a seed, after its first.
    kernel : "flat" or "gaussian", default="flat"
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The peaks, highest first, none within a bandwidth of another.
    labels_ : ndarray of shape (n_samples,)
    bandwidth_ : float
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.MeanShift(bandwidth=2).fit([[0.0], [1.0], [2.0], [9.0], [10.0]])
    >>> model.cluster_centers_.ravel(), model.labels_
    (array([1. , 9.5]), array([0, 0, 0, 1, 1]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "bandwidth": rules.NONE | rules.number(0, closed="neither"),
        "seeds": rules.NONE | rules.ARRAY,
        "bin_seeding": rules.BOOLEAN,
        "min_bin_freq": rules.integer(1),
        "cluster_all": rules.BOOLEAN,
        "n_jobs": rules.N_JOBS,
        "max_iter": rules.integer(0),
        "kernel": rules.one_of("flat", "gaussian"),
        "verbose": rules.VERBOSE,
    }

    cluster_centers_: NDArray[Any]
    bandwidth_: float

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: str = "flat",
        verbose: bool | int = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.kernel = kernel
        self.verbose = verbose

    def _default_bandwidth(
        self, ctx: _core.Context, data: Data, weights: NDArray[np.float64] | None
    ) -> float:
        data.check_values(ctx)
        whole = weights is None and data.n_rows <= _MOST_MEASURED
        rows = (
            data.array() if whole else data.take(as_repeats(weights, data.n_rows, _MOST_MEASURED))
        )
        radius = float(estimate_bandwidth(rows, n_jobs=self.n_jobs))
        return radius / (data.n_cols + 2) ** 0.5 if self.kernel == "gaussian" else radius

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            weights = checked_weights(sample_weight, data.n_rows)
            bandwidth = float(self.bandwidth or self._default_bandwidth(ctx, data, weights))
            seeds = None if self.seeds is None else _core.Matrix(dense_floats(self.seeds, "seeds"))
            modes, n_iter = _core.mean_shift(
                ctx,
                data.matrix(),
                weights,
                bandwidth=bandwidth,
                gaussian=self.kernel == "gaussian",
                seeds=seeds,
                min_bin_weight=self.min_bin_freq if self.bin_seeding else 0,
                max_iter=self.max_iter,
            )
            if not len(modes):
                raise ValueError(f"No row is within bandwidth={bandwidth:g} of a seed; raise it.")
            centers = modes.astype(data.dtype, copy=False)
            labels = self._label(ctx, data, centers, bandwidth)
        return self._set_fitted(
            data, cluster_centers_=centers, labels_=labels, bandwidth_=bandwidth, n_iter_=n_iter
        )

    def _label(
        self, ctx: _core.Context, data: Data, centers: NDArray[Any], bandwidth: float
    ) -> NDArray[np.int64]:
        labels = nearest_centers(ctx, centers, data)
        if not self.cluster_all:
            gaps = np.subtract(data.array(), centers[labels], dtype=np.float64)
            labels[np.linalg.norm(gaps, axis=1) > bandwidth] = -1
        return labels.astype(np.int64)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's nearest peak or, without `cluster_all`, -1 if that is beyond a bandwidth."""
        with self._new_input(X) as data, self._context() as ctx:
            return self._label(
                ctx, data, dense_floats(self.cluster_centers_, "cluster_centers_"), self.bandwidth_
            )
