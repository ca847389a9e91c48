"""Fits on Dask arrays and data frames, with the core's kernels on each worker.

Each class has the parameters and attributes of the local one, and is a subclass of it.
"""

from gunjip.dask._apply import apply
from gunjip.dask._birch import Birch
from gunjip.dask._dbscan import DBSCAN
from gunjip.dask._forest import IsolationForest
from gunjip.dask._kmeans import KMeans
from gunjip.dask._mixture import BayesianGaussianMixture, GaussianMixture
from gunjip.dask._pca import PCA

__all__ = [
    "DBSCAN",
    "PCA",
    "BayesianGaussianMixture",
    "Birch",
    "GaussianMixture",
    "IsolationForest",
    "KMeans",
    "apply",
]
