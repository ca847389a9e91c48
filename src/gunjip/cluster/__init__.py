"""Clustering."""

from gunjip.cluster._affinity import AffinityPropagation
from gunjip.cluster._agglomerative import AgglomerativeClustering
from gunjip.cluster._birch import Birch
from gunjip.cluster._bisecting import BisectingKMeans
from gunjip.cluster._chameleon import Chameleon
from gunjip.cluster._cure import CURE
from gunjip.cluster._dbscan import DBSCAN
from gunjip.cluster._divisive import DivisiveClustering
from gunjip.cluster._hdbscan import HDBSCAN
from gunjip.cluster._kmeans import KMeans, kmeans_plusplus
from gunjip.cluster._linkage import linkage
from gunjip.cluster._mean_shift import MeanShift, estimate_bandwidth
from gunjip.cluster._medoids import KMedoids
from gunjip.cluster._minibatch import MiniBatchKMeans
from gunjip.cluster._resonance import ART1, FuzzyART
from gunjip.cluster._rock import ROCK
from gunjip.cluster._search import AnnealedKMeans, GeneticKMeans
from gunjip.cluster._sequential import SequentialClustering
from gunjip.cluster._som import SelfOrganizingMap
from gunjip.cluster._spanning import MSTClustering
from gunjip.cluster._spectral import SpectralClustering

__all__ = [
    "ART1",
    "CURE",
    "DBSCAN",
    "HDBSCAN",
    "ROCK",
    "AffinityPropagation",
    "AgglomerativeClustering",
    "AnnealedKMeans",
    "Birch",
    "BisectingKMeans",
    "Chameleon",
    "DivisiveClustering",
    "FuzzyART",
    "GeneticKMeans",
    "KMeans",
    "KMedoids",
    "MSTClustering",
    "MeanShift",
    "MiniBatchKMeans",
    "SelfOrganizingMap",
    "SequentialClustering",
    "SpectralClustering",
    "estimate_bandwidth",
    "kmeans_plusplus",
    "linkage",
]
