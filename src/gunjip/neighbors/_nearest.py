"""Exact neighbour search."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from gunjip._base import rules, sklearn_bridge
from gunjip._base.waiting import interruptible
from gunjip.distance._model import SEARCH_RULES, MetricModel
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable, nearest, radii_of, ragged, within

_TREE_METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "haversine")
_MODE = {"mode": rules.one_of("connectivity", "distance")}


class NeighborsModel(MetricModel):
    """A model that keeps its rows and finds the k nearest of them."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SEARCH_RULES,
        "n_neighbors": rules.NONE | rules.integer(1),
        "p": rules.NONE | rules.POWER,
    }

    n_neighbors: int
    algorithm: str
    n_samples_fit_: int
    _items: Searchable

    def _keep(self, space: Space, items: Items) -> dict[str, Any]:
        """The fitted attributes that searching needs."""
        return {
            "_space": space,
            "_items": Searchable(items.source, self.algorithm),
            "_narrow": items.dtype == np.float32,
            "n_samples_fit_": items.count,
        }

    @property
    def effective_metric_(self) -> Any:
        """The metric in use: "euclidean" for "minkowski" with p=2, and so on."""
        self._check_fitted()
        return self._space.function or self._space.name

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        self._check_fitted()
        return self._space.params

    def _queries(self, X: Any) -> contextlib.AbstractContextManager[Items | None]:
        self._check_fitted()
        return contextlib.nullcontext() if X is None else self._new_items(X)

    def _distance_type(self, queries: Items | None) -> np.dtype[Any]:
        narrow = vars(self)["_narrow"] and (queries is None or queries.dtype == np.float32)
        return np.dtype(np.float32 if narrow else np.float64)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and indices of each row's nearest fitted rows, nearest first.

        A tie goes to the lowest index. Without `X`, the queries are the fitted rows, and none is
        its own neighbour. Without `return_distance`, only the indices are returned.
        """
        with self._queries(X) as queries, self._context() as ctx:
            k = self.n_neighbors if n_neighbors is None else n_neighbors
            rules.check("kneighbors", {"n_neighbors": _POSITIVE}, {"n_neighbors": k})
            dtype = self._distance_type(queries) if return_distance else None
            index = self._items.index_for(ctx, self._space, queries)
            found = nearest(ctx, index, queries, self.n_samples_fit_, k, dtype)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix of ones ("connectivity") or of distances ("distance")."""
        rules.check("kneighbors_graph", _MODE, locals())
        found = self.kneighbors(X, n_neighbors, mode == "distance")
        distances, indices = found if mode == "distance" else (None, found)
        return self._graph(distances, indices, np.arange(0, indices.size + 1, indices.shape[1]))

    def _graph(self, distances: Any, indices: Any, offsets: Any) -> Any:
        from scipy import sparse

        as_array = sklearn_bridge.setting("sparse_interface", "spmatrix") == "sparray"
        steps, shape = 100 * indices.size, (len(offsets) - 1, self.n_samples_fit_)
        values = (
            interruptible(np.ones, steps)(indices.size) if distances is None else distances.ravel()
        )
        return interruptible(sparse.csr_array if as_array else sparse.csr_matrix, steps)(
            (values, indices.ravel(), offsets), shape
        )


_POSITIVE = rules.integer(1)


class NearestNeighbors(NeighborsModel):
    """Find the exactly nearest rows, or those within a radius, under any metric.

    The model refers to `X` and does not copy it, so leave `X` unchanged while it is in use.

    Parameters
    ----------
    n_neighbors : int, default=5
        For `kneighbors`.
    radius : float, default=1.0
        For `radius_neighbors`.
    algorithm : "auto", "kd_tree", "ball_tree" or "brute", default="auto"
        All give the same answer. "auto" tries a tree on a sample, and turns to tiled brute force
        if the tree rules out too little.
    leaf_size : int, default=30
        Has no effect, since leaves are sized for the kernels.
    metric : str or callable, default="minkowski"
        Any that `pairwise_distances` takes. With "precomputed", `X` holds distances to the fitted
        rows; the entries that a sparse matrix lacks are out of reach.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    n_samples_fit_ : int
    effective_metric_ : str or callable
    effective_metric_params_ : dict
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.NearestNeighbors(n_neighbors=2).fit([[0.0], [3.0], [4.0]])
    >>> model.kneighbors([[5.0]])
    (array([[1., 2.]]), array([[2, 1]]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **NeighborsModel._rules,
        "radius": rules.NONE | rules.number(0) | rules.POWER,
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the items of `X` now if a tree suits them, and otherwise once queries repay it."""
        space, items = self._fit_items(X)
        fitted = self._keep(space, items)
        suits_tree = items.n_cols < 16 and not space.sparse and space.name in _TREE_METRICS
        with items, self._context() as ctx:
            if self.algorithm.endswith("tree") or (self.algorithm == "auto" and suits_tree):
                fitted["_items"].index(ctx, space, items)
            else:
                fitted["_items"].put_off_index(ctx, space, items)
        return self._set_fitted(items, **fitted)

    def _within(
        self, X: Any, radius: Any, by_distance: bool, with_distances: bool
    ) -> tuple[Any, Any, Any]:
        with self._queries(X) as queries, self._context() as ctx:
            count = queries.count if queries else self.n_samples_fit_
            radii = radii_of(self.radius if radius is None else radius, count)
            index = self._items.index_for(ctx, self._space, queries)
            distances, indices, offsets = within(
                ctx, index, queries, radii, by_distance=by_distance, with_distances=with_distances
            )
        if with_distances:
            distances = distances.astype(self._distance_type(queries), copy=False)
        return distances, indices, offsets

    def _count_within(self, X: Any, radius: Any) -> Any:
        with self._new_items(X) as queries, self._context() as ctx:
            index = self._items.index_for(ctx, self._space, queries)
            return np.diff(index.count_within(ctx, queries.core, radii_of(radius, queries.count)))

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and indices of the fitted rows within `radius` of each row, ends included.

        Each is an array of arrays, in order of index or, with `sort_results`, of distance.
        `radius` may be one number for each row. `X` and `return_distance` are as in `kneighbors`.
        """
        distances, indices, offsets = self._within(X, radius, sort_results, return_distance)
        rows = ragged(indices, offsets)
        return (ragged(distances, offsets), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones ("connectivity") or distances ("distance")."""
        rules.check("radius_neighbors_graph", _MODE, locals())
        return self._graph(*self._within(X, radius, sort_results, mode == "distance"))
