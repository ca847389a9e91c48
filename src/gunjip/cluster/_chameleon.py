"""Chameleon."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import check_enough_rows
from gunjip._base.roles import Clusterer
from gunjip.cluster._centroids import warn_if_unfilled
from gunjip.cluster._linkage import spanning_index
from gunjip.cluster._placement import Placement
from gunjip.distance._model import METRIC_RULES, MetricModel


class Chameleon(Clusterer, MetricModel):
    """Cut the neighbour graph into pieces, and merge those that are joined as they are within.

    Each cluster is judged by its own density, so it finds a known number of clusters of any shape,
    even where they touch or thin noise bridges them. Every row gets a label.

    Parameters
    ----------
    n_clusters : int, default=2
    n_neighbors : int or None, default=None
        Edges from each row. None is log2 of the rows, from 5 to 13.
    n_subclusters : int or None, default=None
        The graph is bisected until no piece has more than one part in so many of the rows. None
        chooses from the rows and `n_clusters`.
    alpha : float, default=2.0
        Pieces merge by relative interconnectivity times relative closeness to this power.
    min_share : float, default=0.1
        A group with less than this share of the mean cluster's rows is outliers. It does not count
        towards `n_clusters`, and joins the cluster that it is most tied to.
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
    subcluster_labels_ : ndarray of shape (n_samples,)
        The piece of each row.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, moon = gunjip.make_moons(1000, noise=0.05, random_state=0)
    >>> labels = gunjip.Chameleon(2).fit_predict(X)
    >>> bool(((labels == labels[0]) == (moon == moon[0])).all())
    True
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "n_clusters": rules.integer(1),
        "n_neighbors": rules.NONE | rules.integer(1),
        "n_subclusters": rules.NONE | rules.integer(1),
        "alpha": rules.number(0, 1e6),
        "min_share": rules.number(0, 1),
        "verbose": rules.VERBOSE,
    }

    _placement: Placement

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_neighbors: int | None = None,
        n_subclusters: int | None = None,
        alpha: float = 2.0,
        min_share: float = 0.1,
        metric: Any = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.n_subclusters = n_subclusters
        self.alpha = alpha
        self.min_share = min_share
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the items of `X`."""
        space, items = self._fit_items(X)
        check_enough_rows(items.count, self.n_clusters)
        with items, self._context(fitting=True) as ctx:
            labels, pieces = _core.chameleon_fit(
                ctx,
                spanning_index(ctx, space, items),
                n_clusters=self.n_clusters,
                n_neighbors=self.n_neighbors or 0,
                n_subclusters=self.n_subclusters or 0,
                alpha=self.alpha,
                min_share=self.min_share,
            )
        warn_if_unfilled(int(labels.max()) + 1, self.n_clusters)
        return self._set_fitted(
            items,
            labels_=labels,
            subcluster_labels_=pieces,
            _space=space,
            _placement=Placement(space, items, "single", labels),
        )

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The cluster of each item's nearest fitted one."""
        with self._new_items(X) as queries, self._context() as ctx:
            return self._placement.place(ctx, self._space, queries)
