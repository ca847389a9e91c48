"""Bisecting k-means."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, check_enough_rows, dense_floats
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import CentroidModel, warn_if_unfilled
from gunjip.cluster._dendrogram import Hierarchy, Labels


class BisectingKMeans(CentroidModel, Hierarchy):
    """Split one cluster in two by k-means, again and again.

    It gives nested clusters, in far less time than `KMeans` when there are many, at a higher
    inertia. `transform` gives the distance from each row to each centre.

    Parameters
    ----------
    n_clusters : int, default=8
    init : "auto", "random", "k-means++" or callable, default="auto"
        How each split starts. "auto" takes the best cut across the main axis of a small sample,
        which seldom goes through a cluster. A callable is `init(X, 2, random_state=generator)`.
    n_init : int, default=1
        Starts for each split.
    random_state, max_iter, verbose, tol, copy_x, algorithm, n_jobs
        As in `KMeans`, for each split.
    bisecting_strategy : "biggest_inertia" or "largest_cluster", default="biggest_inertia"
        Which cluster to split.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
    n_iter_ : int
        Iterations of the longest split.
    linkage_ : ndarray of shape (n_clusters - 1, 4)
        SciPy's linkage matrix, whose leaves are the clusters. A height is the inertia, or the
        weight, of the cluster that was split. `cut` labels the rows with fewer clusters.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.BisectingKMeans(3, random_state=0).fit([[0.0], [1.0], [20.0], [24.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.cut(2)
    ([0.5, 20.0, 24.0], array([1, 1, 0, 0]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_clusters": rules.integer(1),
        "init": rules.one_of("auto", "random", "k-means++") | rules.CALLABLE,
        "n_init": rules.integer(1),
        "random_state": rules.RANDOM_STATE,
        "max_iter": rules.integer(1),
        "verbose": rules.VERBOSE,
        "tol": rules.number(0),
        "copy_x": rules.BOOLEAN,
        "algorithm": rules.one_of("auto", "lloyd", "elkan"),
        "bisecting_strategy": rules.one_of("biggest_inertia", "largest_cluster"),
        "n_jobs": rules.N_JOBS,
    }

    _node_centers: NDArray[np.float64]
    _children: NDArray[np.int64]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: bool | int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_jobs = n_jobs

    def _starter(self, data: Data) -> Callable[[NDArray[np.int64]], NDArray[Any]]:
        generator = runtime.numpy_generator(self.random_state)

        def start(rows: NDArray[np.int64]) -> NDArray[Any]:
            centers = dense_floats(self.init(data.values[rows], 2, random_state=generator), "init")
            if centers.shape != (2, data.n_cols):
                raise ValueError(f"init gave shape {centers.shape}, not {(2, data.n_cols)}.")
            return centers.ravel()

        return start

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`: an array, a table or a sparse matrix. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            check_enough_rows(data.n_rows, self.n_clusters)
            start = self._starter(data) if callable(self.init) else None
            along_axis = not start and self.init == "auto"
            options = _core.KMeansOptions(
                n_clusters=self.n_clusters,
                metric="euclidean",
                init="random" if start or along_axis else self.init,
                n_init=self.n_init,
                max_iter=self.max_iter,
                tol=self.tol,
                refine=False,
                seed=runtime.seed_from(self.random_state),
            )
            centers, children, scores, labels, inertia, n_iter, filled = _core.bisecting_fit(
                ctx,
                data.matrix(),
                row_weights(sample_weight, data.n_rows),
                options,
                self.bisecting_strategy == "largest_cluster",
                along_axis,
                start,
            )
        warn_if_unfilled(filled, self.n_clusters)
        return self._set_fitted(
            data,
            cluster_centers_=centers[children <= 0].astype(data.dtype),
            labels_=labels,
            inertia_=inertia,
            n_iter_=n_iter,
            linkage_=_as_linkage(children, scores),
            _node_centers=centers,
            _children=children,
        )

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Each row's cluster, by the nearer side of each split, not by the nearest centre."""
        with self._new_input(X) as data, self._context() as ctx:
            write = partial(_core.bisecting_predict, ctx, self._node_centers, self._children)
            return data.by_blocks(ctx, write, dtype=np.int32)

    def _rows_from(self, leaf_labels: Labels) -> Labels:
        return np.take(leaf_labels, self.labels_)


def _as_linkage(children: NDArray[np.int64], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The last split is the first merge."""
    leaves = (len(children) + 1) // 2
    numbers, sizes = (-children).tolist(), [1] * len(children)
    matrix = np.empty((leaves - 1, 4))
    for row, node in enumerate(np.argsort(-children)[: leaves - 1].tolist()):
        first = int(children[node])
        numbers[node], sizes[node] = leaves + row, sizes[first] + sizes[first + 1]
        matrix[row] = *sorted(numbers[first : first + 2]), scores[node], sizes[node]
    return matrix
