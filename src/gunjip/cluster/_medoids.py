"""k-medoids."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import check_enough_rows, is_sparse
from gunjip._base.roles import Clusterer, Transformer
from gunjip._base.weights import checked_weights, row_weights
from gunjip.cluster._centroids import nearest_centers, warn_if_unfilled
from gunjip.distance._model import METRIC_RULES, MetricModel
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Items
from gunjip.neighbors._index import Searchable

_DEAR_METRICS = ("levenshtein", "dtw", "custom")


class KMedoids(Clusterer, Transformer, MetricModel):
    """Choose the items that bring the summed distance to the nearest of them to a minimum.

    Unlike k-means it works under any metric, its centres are real items, and far rows pull on it
    less. `transform` gives the distance from each item to each medoid.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes, such as "gower", "levenshtein" and "dtw".
    init : "k-medoids++", "random", "build" or array of row numbers, default="k-medoids++"
        "build" is PAM's greedy start. It needs no seed, and a pass over all pairs for each medoid.
    method : "auto", "fasterpam" or "clara", default="auto"
        "fasterpam" swaps medoids for other items until no swap gains, in time quadratic in the
        items. "clara" does so within samples, in linear time. "auto" samples above 15,000 rows,
        or 6,000 under "levenshtein", "dtw" or a callable, and never for "precomputed".
    max_iter : int, default=300
        Most passes over the items, or over a sample.
    sample_size : int or None, default=None
        For "clara". None is a third of that limit, and at least 20 for each cluster.
    n_draws : int, default=5
        How many samples. Each starts from the best medoids so far.
    metric_params : dict, optional
    random_state : int, RandomState, Generator or None, default=None
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        Their distinct row numbers.
    cluster_centers_ : ndarray of shape (n_clusters, n_features), or of n_clusters sequences
        The medoids themselves; absent for precomputed distances.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of distances, not squared, to the nearest medoid.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> words = ["cat", "cart", "carts", "dog", "dogs", "dig"]
    >>> model = gunjip.KMedoids(2, "levenshtein", random_state=0).fit(words)
    >>> sorted(model.cluster_centers_), model.inertia_
    (['cart', 'dog'], 4.0)
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "n_clusters": rules.integer(1),
        "init": rules.one_of("k-medoids++", "random", "build") | rules.ARRAY,
        "method": rules.one_of("auto", "fasterpam", "clara"),
        "max_iter": rules.integer(0),
        "sample_size": rules.NONE | rules.integer(1),
        "n_draws": rules.integer(1),
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    medoid_indices_: NDArray[np.int64]
    cluster_centers_: NDArray[Any]
    inertia_: float
    _medoids: Searchable

    def __init__(
        self,
        n_clusters: int = 8,
        metric: Any = "euclidean",
        init: Any = "k-medoids++",
        *,
        method: str = "auto",
        max_iter: int = 300,
        sample_size: int | None = None,
        n_draws: int = 5,
        metric_params: Mapping[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.method = method
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.n_draws = n_draws
        self.metric_params = metric_params
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _start(self) -> NDArray[np.int64]:
        if isinstance(self.init, str):
            return np.empty(self.n_clusters, np.int64)
        rows = np.asarray(self.init)
        if rows.shape != (self.n_clusters,) or rows.dtype.kind not in "iu":
            raise ValueError(
                f"init must be n_clusters={self.n_clusters} row numbers, not {self.init!r:.100}."
            )
        return rows.astype(np.int64)

    def _sample_size(self, metric: str, count: int) -> int:
        """Zero for no samples. At the limit, a table of all pairs of rows takes 1.8 GB."""
        limit = 6000 if metric in _DEAR_METRICS else 15_000
        few = count <= limit or metric == "precomputed"
        if self.method == "fasterpam" or (self.method == "auto" and few):
            return 0
        return self.sample_size or max(limit // 3, 20 * self.n_clusters)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the medoids among the items of `X`. A weight of 2 repeats an item."""
        space, items = self._fit_items(X)
        check_enough_rows(items.count, self.n_clusters)
        medoids = self._start()
        with items, self._context(fitting=True) as ctx:
            labels, inertia, n_iter = _core.medoids_fit(
                ctx,
                space.metric(),
                items.core,
                row_weights(sample_weight, items.count),
                medoids,
                init=self.init if isinstance(self.init, str) else "given",
                max_iter=self.max_iter,
                sample_size=self._sample_size(space.name, items.count),
                n_draws=self.n_draws,
                seed=runtime.seed_from(self.random_state),
            )
        warn_if_unfilled(int(np.count_nonzero(np.bincount(labels))), self.n_clusters)
        chosen: Any = None if space.name == "precomputed" else items.source[medoids]
        return self._set_fitted(
            items,
            medoid_indices_=medoids,
            cluster_centers_=chosen.toarray().astype(items.dtype) if is_sparse(chosen) else chosen,
            labels_=labels,
            inertia_=inertia,
            n_iter_=n_iter,
            _space=space,
            _medoids=Searchable(chosen, "brute"),
        )

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The label of each item's nearest medoid; a tie goes to the lowest."""
        with self._new_items(X) as queries, self._context() as ctx:
            space, data = self._space, queries.data
            if data is None or space.name != "euclidean" or space.weights is not None:
                return self._nearest(ctx, queries)[1].astype(np.int32)
            return nearest_centers(ctx, self.cluster_centers_, data)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the summed distance from the items of `X` to their nearest medoids."""
        with self._new_items(X) as queries, self._context() as ctx:
            weights = checked_weights(sample_weight, queries.count)
            gaps = self._nearest(ctx, queries)[0]
        return -float(gaps.sum(dtype=np.float64) if weights is None else gaps @ weights)

    def _nearest(self, ctx: _core.Context, queries: Items) -> tuple[Any, NDArray[Any]]:
        if self._space.name == "precomputed":
            table = self._table(ctx, queries)
            return table.min(axis=1), table.argmin(axis=1)
        index = self._medoids.index(ctx, self._space)
        gaps: Any
        gaps, labels = index.nearest(ctx, queries.core, 1, np.dtype(np.float64))
        return gaps[:, 0], labels[:, 0]

    def _table(self, ctx: _core.Context, queries: Items) -> NDArray[Any]:
        space = self._space
        if space.name != "precomputed":
            return table_of(ctx, space, queries, space.read(self._medoids.source), queries.dtype)
        if is_sparse(queries.source):
            raise TypeError("k-medoids needs dense precomputed distances, not sparse ones.")
        space.check(ctx, queries, self.n_features_in_)
        return np.asarray(queries.source[:, self.medoid_indices_])

    def _transform(self, X: Any) -> NDArray[Any]:
        with self._new_items(X) as queries, self._context() as ctx:
            return self._table(ctx, queries)

    def _n_outputs(self) -> int:
        return len(self.medoid_indices_)
