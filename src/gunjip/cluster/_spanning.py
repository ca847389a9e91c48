"""Clustering by cutting the minimum spanning tree."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import check_enough_rows
from gunjip._base.weights import checked_weights
from gunjip.cluster._linkage import spanning_index
from gunjip.cluster._placement import MetricHierarchy, Placement
from gunjip.distance._model import METRIC_RULES


class MSTClustering(MetricHierarchy):
    """Cut edges of the minimum spanning tree, to find clusters of any shape that gaps set apart.

    Cutting the longest edges is single linkage, except that stray rows use up no cluster. Cutting
    those that are inconsistent with the edges around them (Zahn) also parts clusters of different
    density.
    `predict` gives the cluster of the nearest fitted row.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None cuts every inconsistent edge.
    criterion : "longest" or "inconsistent", default="longest"
        Which n_clusters - 1 edges to cut.
    min_share : float, default=0.2
        A group with less than this share of the mean cluster's rows, or weight, does not count
        towards `n_clusters`, and stays attached. 0 gives plain single linkage.
    depth : int, default=8
        An edge is compared with those up to this many steps away, on each side. It is consistent
        if a side has fewer edges than that.
    factor, deviations : float, default=3.0 and 3.0
        An edge is inconsistent if, on both sides, it is longer than `factor` times their mean, and
        than their mean plus `deviations` standard deviations.
    group_factor : float or None, default=2.5
        With `n_clusters=None`, an edge between two groups of at least 4 * `depth` distinct rows is
        also inconsistent if it is longer than this times the mean edge of each, and clearly longer
        than the gaps within them. None leaves this test out.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes.
    metric_params : dict, optional
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    linkage_ : ndarray of shape (n_samples - 1, 4)
        SciPy's linkage matrix. Its heights are the lengths of the edges, and `cut` goes by them
        alone.
    edges_ : ndarray of shape (n_samples - 1, 2)
        The rows that each of those edges joins.
    inconsistency_ : ndarray of shape (n_samples - 1,)
        Above 1 for an inconsistent edge. Only when such edges are cut.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.MSTClustering(2).fit([[0.0], [1.0], [10.0], [14.0]])
    >>> model.labels_, model.edges_.tolist()
    (array([0, 0, 1, 1]), [[0, 1], [2, 3], [1, 2]])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "n_clusters": rules.NONE | rules.integer(1),
        "criterion": rules.one_of("longest", "inconsistent"),
        "min_share": rules.number(0, 1),
        "depth": rules.integer(1),
        "factor": rules.number(0, closed="neither"),
        "deviations": rules.number(0),
        "group_factor": rules.NONE | rules.number(0, closed="neither"),
        "verbose": rules.VERBOSE,
    }

    edges_: NDArray[np.int64]

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        criterion: str = "longest",
        min_share: float = 0.2,
        depth: int = 8,
        factor: float = 3.0,
        deviations: float = 3.0,
        group_factor: float | None = 2.5,
        metric: Any = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.criterion = criterion
        self.min_share = min_share
        self.depth = depth
        self.factor = factor
        self.deviations = deviations
        self.group_factor = group_factor
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Span the rows of `X`, and cut the tree.

        A weight of 2 repeats a row. A row of weight 0 is a leaf, tied to its nearest that has some.
        """
        space, items = self._fit_items(X)
        check_enough_rows(items.count, self.n_clusters or 1)
        weights = checked_weights(sample_weight, items.count)
        present = None if weights is None or weights.all() else np.sign(weights)
        if present is not None and space.name == "precomputed":
            raise ValueError("With precomputed distances, no sample_weight may be 0.")
        scores: Any = None
        with items, self._context(fitting=True) as ctx:
            index = spanning_index(ctx, space, items)
            matrix, edges, _ = _core.spanning_tree(ctx, index, 1, 1, present)
            if self.n_clusters is None or self.criterion == "inconsistent":
                by_groups = None if self.n_clusters else self.group_factor
                limits = self.factor, self.deviations, by_groups or np.inf
                scores = _core.inconsistency(ctx, matrix, edges, present, self.depth, *limits)
            count = self.n_clusters or 1 + int((scores > 1).sum())
            keys = matrix[:, 2].copy() if scores is None else scores
            share = 0 if self.n_clusters is None else self.min_share
            labels = _core.cut_edges(ctx, edges, keys, weights, count, share)
        if present is None:
            placement = Placement(space, items, "single", labels)
        else:
            rows = np.flatnonzero(present)
            placement = Placement(space, space.read(items.source[rows]), "single", labels[rows])
        return self._set_fitted(
            items,
            labels_=labels,
            n_clusters_=int(count),
            linkage_=matrix,
            edges_=edges,
            inconsistency_=scores,
            _space=space,
            _placement=placement,
        )
