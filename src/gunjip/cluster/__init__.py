"""Clustering."""

from gunjip.cluster._dbscan import DBSCAN
from gunjip.cluster._kmeans import KMeans, kmeans_plusplus
from gunjip.cluster._minibatch import MiniBatchKMeans

__all__ = ["DBSCAN", "KMeans", "MiniBatchKMeans", "kmeans_plusplus"]
