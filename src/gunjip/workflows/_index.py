"""Search for similar items through clusters."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import check_enough_rows
from gunjip._base.state import Part
from gunjip.cluster._centroids import CentroidModel, nearest_centers, plain_kmeans
from gunjip.neighbors._index import require_lists

_ROWS_PER_CLUSTER = 128
_SEARCH_RULES = {"k": rules.integer(1), "n_probe": rules.NONE | rules.integer(1)}


class FiledRows(Part):
    """Only the rows are saved. The core files them on first use."""

    _file: _core.InvertedFile | None = None

    def __init__(self, rows: NDArray[Any]) -> None:
        self.rows = rows

    def file(
        self, ctx: _core.Context, centers: NDArray[Any], labels: NDArray[np.int32], metric: str
    ) -> _core.InvertedFile:
        if self._file is None:
            self._file = _core.InvertedFile(
                ctx,
                _core.Matrix(self.rows),
                _core.Matrix(centers.copy()),
                labels,
                metric == "cosine",
            )
        return self._file


class ClusterIndex(CentroidModel):
    """Find similar items quickly, by searching only the clusters nearest to each query.

    For image search and recommendation over embeddings. Within the probed clusters the search is
    exact, so probing them all gives the result of `NearestNeighbors`. The index refers to `X` and
    does not copy it, so leave `X` unchanged while it is in use; it also keeps a float32 copy.

    Parameters
    ----------
    n_clusters : int, optional
        By default twice the square root of the number of rows.
    metric : "euclidean" or "cosine", default="euclidean"
    max_iter : int, default=15
        Iterations of k-means, which sees up to 128 rows for each cluster.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The cluster under which each row is filed.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> index = gunjip.ClusterIndex(2, random_state=0).fit([[0.0], [1.0], [10.0], [12.0]])
    >>> index.search([[11.5]], k=2, n_probe=1)
    (array([[0.5, 1.5]]), array([[3, 2]]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_clusters": rules.NONE | rules.integer(1),
        "metric": rules.one_of("euclidean", "cosine"),
        "max_iter": rules.integer(1),
        "verbose": rules.VERBOSE,
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = False

    n_iter_: int
    _filed: FiledRows

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        metric: str = "euclidean",
        max_iter: int = 15,
        verbose: bool | int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`, and file each under its nearest centre."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            count = self.n_clusters or min(2 * math.isqrt(data.n_rows), data.n_rows)
            check_enough_rows(data.n_rows, count)
            seed, metric, rows = (
                runtime.seed_from(self.random_state),
                str(self.metric),
                data.array(),
            )
            sample = data.matrix()
            if data.n_rows > 2 * _ROWS_PER_CLUSTER * count:
                sample.check(ctx)
                drawn = runtime.some_rows(data.n_rows, _ROWS_PER_CLUSTER * count, seed)
                sample = _core.Matrix(data.take(drawn))
            centers, labels, _, n_iter, _ = plain_kmeans(
                ctx, sample, count, seed, metric=metric, max_iter=self.max_iter
            )
            centers = centers.astype(data.dtype, copy=False)
            if len(labels) < data.n_rows:
                labels = nearest_centers(ctx, centers, data, metric)
            filed = FiledRows(rows)
            filed.file(ctx, centers, labels, metric)
        return self._set_fitted(
            data,
            cluster_centers_=centers,
            labels_=labels,
            n_iter_=n_iter,
            _fitted_metric=metric,
            _filed=filed,
        )

    def search(
        self, Q: Any, k: int = 10, n_probe: int | None = None
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The distances to each query's `k` most similar rows, and their row numbers.

        Parameters
        ----------
        Q : array or table of shape (n_queries, n_features)
        k : int, default=10
        n_probe : int, optional
            How many of the nearest clusters to search, by default half the square root of their
            number and at least 8. More find more of the true neighbours, and take longer. If they
            hold fewer than `k` rows, the next nearest are searched too.

        Returns
        -------
        distances, indices : ndarrays of shape (n_queries, k)
            Nearest first. A tie goes to the lowest row.
        """
        rules.check("search", _SEARCH_RULES, locals())
        with self._new_input(Q) as queries, self._context() as ctx:
            if k > len(self.labels_):
                raise ValueError(
                    f"Too few rows: k={k} should be <= n_samples={len(self.labels_)} of the fit."
                )
            require_lists(ctx, queries.n_rows, k, queries.dtype)
            centers = self._centers()
            filed = self._filed.file(ctx, centers, self.labels_, self._fitted_metric)
            return filed.search(ctx, queries.matrix(), k, n_probe or self._default_probes())

    def _default_probes(self) -> int:
        return max(math.isqrt(len(self.cluster_centers_)) // 2, 8)
