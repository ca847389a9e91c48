"""Agglomerative clustering."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.errors import warn
from gunjip._base.inputs import check_enough_rows, is_sparse
from gunjip._base.weights import checked_weights
from gunjip.cluster._dendrogram import count_clusters, cut_tree
from gunjip.cluster._linkage import METHOD, agglomerate, spanning_index
from gunjip.cluster._placement import MetricHierarchy, Placement
from gunjip.distance._model import METRIC_RULES
from gunjip.distance._space import Items, Space


class AgglomerativeClustering(MetricHierarchy):
    """Merge the two closest clusters in turn, from single rows up, and cut the tree.

    Ward, single, centroid and median linkage on rows need linear memory. The others need 4 n**2
    bytes, unless there is a `connectivity`. `cut` gives other cuts without refitting.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes; a Euclidean one for "ward", "centroid" and "median".
    memory : str or joblib.Memory, optional
        Has no effect; use `cut`.
    connectivity : array, sparse matrix or callable, optional
        Only clusters that it links may merge. A callable makes it from `X`.
    compute_full_tree : "auto" or bool, default="auto"
        With a `connectivity`, False leaves the merges above the cut out of `children_` and
        `distances_`. So does "auto" for many clusters. `linkage_` is always whole.
    linkage : str, default="ward"
        "ward", "single", "complete", "average", "weighted", "centroid" or "median"; see `linkage`.
    distance_threshold : float, optional
        Merging stops at the first merge that is this high.
    compute_distances : bool, default=False
        Keep `distances_` even without a threshold.
    metric_params : dict, optional
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples - 1, 4)
        SciPy's linkage matrix.
    children_, distances_ : ndarrays
        Its first two columns, and its third.
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.AgglomerativeClustering(2).fit([[0.0], [1.0], [10.0], [14.0]])
    >>> model.labels_, model.cut(3), model.predict([[9.0]])
    (array([1, 1, 0, 0]), array([0, 0, 2, 1]), array([0]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "n_clusters": rules.NONE | rules.integer(1),
        "memory": rules.NONE
        | rules.Rule(
            "a path or a joblib.Memory", lambda v: isinstance(v, str) or hasattr(v, "cache")
        ),
        "connectivity": rules.NONE | rules.ARRAY | rules.CALLABLE,
        "compute_full_tree": rules.one_of("auto") | rules.BOOLEAN,
        "linkage": METHOD,
        "distance_threshold": rules.NONE | rules.number(0),
        "compute_distances": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_params(self) -> None:
        super()._check_params()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be None.")
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True or 'auto' with a distance_threshold.")
        if self.metric == "precomputed" and self.linkage in ("ward", "centroid", "median"):
            raise ValueError(
                f"linkage={self.linkage!r} needs rows, not precomputed distances; use 'average', "
                "or the function linkage if the distances are Euclidean."
            )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree of `X` and cut it. A weight of 2 repeats a row."""
        space, items = self._fit_items(X)
        check_enough_rows(items.count, self.n_clusters or 1)
        with items, self._context(fitting=True) as ctx:
            weights = checked_weights(sample_weight, items.count)
            pairs, pieces = self._pairs(ctx, space, items)
            counted, sizes = self._without_weightless(ctx, space, items, weights)
            matrix = agglomerate(ctx, space, counted, self.linkage, sizes, pairs)
        count = self.n_clusters or count_clusters(
            matrix, np.nextafter(self.distance_threshold or 0, -1)
        )
        labels, depths = cut_tree(matrix, count)
        shares = np.exp2(depths.min() - depths) if self.linkage in ("weighted", "median") else sizes
        whole = self.compute_full_tree
        if isinstance(whole, str):
            whole = self.n_clusters is None or count < max(100, items.count / 50)
        shown = matrix if whole or pairs is None else matrix[: items.count - count]
        return self._set_fitted(
            items,
            labels_=labels,
            linkage_=matrix,
            children_=shown[:, :2].astype(np.int64),
            distances_=shown[:, 2].copy()
            if self.compute_distances or not self.n_clusters
            else None,
            n_clusters_=int(count),
            n_leaves_=items.count,
            n_connected_components_=pieces,
            _space=space,
            _placement=Placement(space, counted, self.linkage, labels, shares),
        )

    def _without_weightless(
        self, ctx: _core.Context, space: Space, items: Items, weights: NDArray[np.float64] | None
    ) -> tuple[Items, NDArray[np.float64] | None]:
        """A row of no weight becomes a copy of its nearest that has some, so changes nothing."""
        if weights is None or weights.all():
            return items, weights
        if self.connectivity is not None or space.name == "precomputed":
            raise ValueError(
                "With connectivity or precomputed distances, no sample_weight may be 0."
            )
        space.check(ctx, items)
        stand_ins, present = np.arange(items.count), np.flatnonzero(weights)
        index = _core.Index(ctx, space.metric(), space.read(items.source[present]).core, "auto")
        absent = space.read(items.source[np.flatnonzero(weights == 0)])
        stand_ins[weights == 0] = present[index.nearest(ctx, absent.core, 1, None)[1][:, 0]]
        return space.read(items.source[stand_ins]), np.where(
            weights, weights, 1e-20 * weights[present].min()
        )

    def _pairs(
        self, ctx: _core.Context, space: Space, items: Items
    ) -> tuple[NDArray[np.int64] | None, int]:
        """The linked pairs, and the number of pieces that they leave before any are added."""
        if self.connectivity is None:
            return None, 1
        from scipy.sparse import coo_array, csgraph

        given = (
            self.connectivity(items.source) if callable(self.connectivity) else self.connectivity
        )
        if np.shape(given) != (items.count,) * 2:
            raise ValueError(
                f"connectivity has shape {np.shape(given)}, but X has {items.count} rows."
            )
        graph = coo_array(given if is_sparse(given) else np.asarray(given))
        pairs = np.column_stack([graph.row, graph.col]).astype(np.int64)
        count, pieces = csgraph.connected_components(graph, directed=False)
        if count == 1:
            return pairs, 1
        warn(
            f"connectivity falls into {count} pieces; the shortest links that join them are added.",
            UserWarning,
        )
        index = spanning_index(ctx, space, items)
        links = _core.spanning_tree(ctx, index, 1, 1)[1]
        return np.vstack([pairs, links[pieces[links[:, 0]] != pieces[links[:, 1]]]]), int(count)
