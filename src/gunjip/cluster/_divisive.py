"""Divisive clustering."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import check_enough_rows
from gunjip._base.weights import checked_weights
from gunjip.cluster._dendrogram import cut_tree
from gunjip.cluster._placement import MetricHierarchy, Placement
from gunjip.distance._model import METRIC_RULES


class DivisiveClustering(MetricHierarchy):
    """Split the widest cluster in turn, from all the rows down (DIANA), and cut the tree.

    Its first splits see all the data, so it suits a few large clusters under any metric. It needs
    8 n**2 bytes; for many rows of numbers use `BisectingKMeans`. `predict` gives the cluster of
    least mean distance.

    Parameters
    ----------
    n_clusters : int, default=2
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
    linkage_ : ndarray of shape (n_samples - 1, 4)
        SciPy's linkage matrix. A height is the diameter of the cluster that was split.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.DivisiveClustering(2).fit([[0.0], [1.0], [10.0], [14.0]])
    >>> model.labels_, model.linkage_[:, 2]
    (array([1, 1, 0, 0]), array([ 1.,  4., 14.]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "n_clusters": rules.integer(1),
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        n_clusters: int = 2,
        metric: Any = "euclidean",
        *,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree of `X` and cut it. A weight of 2 repeats a row."""
        space, items = self._fit_items(X)
        weights = checked_weights(sample_weight, items.count)
        present = items.count if weights is None else int(np.count_nonzero(weights))
        check_enough_rows(present, self.n_clusters)
        with items, self._context(fitting=True) as ctx:
            matrix = _core.linkage(ctx, space.metric(), items.core, "divisive", weights)
        labels = cut_tree(matrix, self.n_clusters)[0]
        placement = Placement(
            space, items, "average", labels, None if weights is None else weights.copy()
        )
        return self._set_fitted(
            items, labels_=labels, linkage_=matrix, _space=space, _placement=placement
        )
