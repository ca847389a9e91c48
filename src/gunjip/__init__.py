"""Fast, exact clustering with scikit-learn's interface."""

from gunjip import _core, cluster, datasets, density, distance, mixture, neighbors, outlier
from gunjip._base.errors import ConvergenceWarning, NotFittedError
from gunjip._base.runtime import threads
from gunjip.cluster import (
    DBSCAN,
    HDBSCAN,
    AffinityPropagation,
    AgglomerativeClustering,
    Birch,
    BisectingKMeans,
    DivisiveClustering,
    KMeans,
    MeanShift,
    MiniBatchKMeans,
    MSTClustering,
    SpectralClustering,
    estimate_bandwidth,
    kmeans_plusplus,
    linkage,
)
from gunjip.datasets import load_penguins, make_blobs, make_moons
from gunjip.density import HistogramDensity, KernelDensity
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
    "AffinityPropagation",
    "AgglomerativeClustering",
    "BayesianGaussianMixture",
    "Birch",
    "BisectingKMeans",
    "ConvergenceWarning",
    "DivisiveClustering",
    "GaussianMixture",
    "HistogramDensity",
    "KDTree",
    "KMeans",
    "KernelDensity",
    "LocalOutlierFactor",
    "MSTClustering",
    "MeanShift",
    "MiniBatchKMeans",
    "NearestNeighbors",
    "NotFittedError",
    "SpectralClustering",
    "cluster",
    "datasets",
    "density",
    "distance",
    "distance_to_similarity",
    "estimate_bandwidth",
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
