"""Fast, exact clustering with scikit-learn's interface."""

from gunjip import _core, cluster, datasets, distance, mixture, neighbors, outlier
from gunjip._base.errors import ConvergenceWarning, NotFittedError
from gunjip._base.runtime import threads
from gunjip.cluster import (
    DBSCAN,
    HDBSCAN,
    AgglomerativeClustering,
    Birch,
    BisectingKMeans,
    DivisiveClustering,
    KMeans,
    MiniBatchKMeans,
    MSTClustering,
    kmeans_plusplus,
    linkage,
)
from gunjip.datasets import load_penguins, make_blobs, make_moons
from gunjip.distance import (
    distance_to_similarity,
    pairwise_distances,
    set_distance,
    similarity_to_distance,
)
from gunjip.mixture import BayesianGaussianMixture, GaussianMixture
from gunjip.neighbors import KDTree, NearestNeighbors
from gunjip.outlier import LocalOutlierFactor

__version__ = _core.version()

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "AgglomerativeClustering",
    "BayesianGaussianMixture",
    "Birch",
    "BisectingKMeans",
    "ConvergenceWarning",
    "DivisiveClustering",
    "GaussianMixture",
    "KDTree",
    "KMeans",
    "LocalOutlierFactor",
    "MSTClustering",
    "MiniBatchKMeans",
    "NearestNeighbors",
    "NotFittedError",
    "cluster",
    "datasets",
    "distance",
    "distance_to_similarity",
    "kmeans_plusplus",
    "linkage",
    "load_penguins",
    "make_blobs",
    "make_moons",
    "mixture",
    "neighbors",
    "outlier",
    "pairwise_distances",
    "set_distance",
    "similarity_to_distance",
    "threads",
]
