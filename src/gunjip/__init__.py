"""Fast, exact clustering with scikit-learn's interface."""

from gunjip import _core, cluster, datasets, distance, neighbors, outlier, mixture
from gunjip._base.errors import ConvergenceWarning, NotFittedError
from gunjip._base.runtime import threads
from gunjip.cluster import DBSCAN, KMeans, kmeans_plusplus, MiniBatchKMeans, AgglomerativeClustering, Birch, BisectingKMeans, DivisiveClustering, HDBSCAN, linkage, MSTClustering
from gunjip.datasets import load_penguins, make_blobs, make_moons
from gunjip.distance import pairwise_distances, set_distance, distance_to_similarity, similarity_to_distance
from gunjip.neighbors import KDTree, NearestNeighbors
from gunjip.outlier import LocalOutlierFactor
from gunjip.mixture import BayesianGaussianMixture, GaussianMixture

__version__ = _core.version()

__all__ = ['AgglomerativeClustering', 'BayesianGaussianMixture', 'Birch', 'BisectingKMeans', 'ConvergenceWarning', 'DBSCAN', 'DivisiveClustering', 'GaussianMixture', 'HDBSCAN', 'KDTree', 'KMeans', 'LocalOutlierFactor', 'MSTClustering', 'MiniBatchKMeans', 'NearestNeighbors', 'NotFittedError', 'cluster', 'datasets', 'distance', 'distance_to_similarity', 'kmeans_plusplus', 'linkage', 'load_penguins', 'make_blobs', 'make_moons', 'mixture', 'neighbors', 'outlier', 'pairwise_distances', 'set_distance', 'similarity_to_distance', 'threads']
