"""Outliers by distance from every cluster."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.errors import ConvergenceWarning
from gunjip._base.inputs import Data, dense_floats
from gunjip.cluster import KMeans
from gunjip.outlier._population import Population, Weights
from gunjip.outlier._wrapper import ModelDetector, having, rare_groups, weighted_fit


class CentroidDetector(ModelDetector):
    """Flag the rows that are far from every cluster.

    The score is minus the distance to the nearest centre. It suits round clusters of like spread.
    A clump of anomalies can win a centre of its own, so rare clusters do not count.

    Parameters
    ----------
    model : clusterer that has `cluster_centers_` once fitted, optional
        A copy of it is fitted. Distances are Euclidean, or cosine if that is its metric. The
        default is `KMeans` with 8 clusters.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags scores far below the bulk of those of
        held-out rows.
    rare_share : float in [0, 0.5], default=0.05
        The most rows that rare clusters may hold between them. To be rare, a cluster must also be
        under a quarter of the mean size. With 0, every cluster that has a row is normal.
    random_state : int, NumPy generator or None, default=None
        For the default model, and for choosing the held-out rows.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    model_ : estimator
    centers_ : ndarray of shape (n_normal_clusters, n_features)
    offset_ : float
        Scores below it are outliers.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(600, centers=[[0, 0], [20, 0]], random_state=0)
    >>> gunjip.CentroidDetector(random_state=0).fit(X).predict([[0, 0], [10, 0], [20, 0]])
    array([ 1, -1,  1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **ModelDetector._rules,
        "model": having("fit", "predict"),
        "rare_share": rules.number(0, 0.5),
    }

    def __init__(
        self,
        model: Any = None,
        contamination: float | str = "auto",
        *,
        rare_share: float = 0.05,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.contamination = contamination
        self.rare_share = rare_share
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _default_model(self, population: Population, seed: int) -> KMeans:
        most = min(population.data.n_rows, 8)
        return KMeans(int(np.clip(population.size // 10, 1, most)), random_state=seed % 2**63)

    def _fit_model(self, model: Any, rows: NDArray[Any], weights: Weights) -> dict[str, Any]:
        metric = getattr(model, "metric", "euclidean")
        if metric not in ("euclidean", "cosine"):
            raise ValueError(f"The model's metric must be 'euclidean' or 'cosine', not {metric!r}.")
        # The default model may well have more clusters than there are distinct rows.
        action = "ignore" if self.model is None else None
        with warnings.catch_warnings(action=action, category=ConvergenceWarning):  # type: ignore
            weighted_fit(model, rows, weights)
        if not hasattr(model, "cluster_centers_"):
            raise TypeError(f"The model must have cluster_centers_, and {model!r} has none.")
        centers = dense_floats(model.cluster_centers_, "cluster_centers_")
        labels = model.labels_ if hasattr(model, "labels_") else model.predict(rows)
        rare = rare_groups(labels, weights, len(centers), self.rare_share)
        return {"model_": model, "centers_": centers[~rare], "_metric": str(metric)}

    def _scores(self, fitted: Mapping[str, Any], data: Data) -> NDArray[Any]:
        centers, metric = _core.Matrix(fitted["centers_"]), fitted["_metric"]
        with self._context() as ctx:
            return -data.by_blocks(
                ctx, lambda block, out: _core.kmeans_distances(ctx, centers, metric, block, out)
            )
