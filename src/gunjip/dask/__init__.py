"""Fits on Dask arrays and data frames, with the core's kernels on each worker.

Each class has the parameters and attributes of the local one, and is a subclass of it.
"""

from gunjip.dask._apply import apply
from gunjip.dask._birch import Birch
from gunjip.dask._dbscan import DBSCAN
from gunjip.dask._kmeans import KMeans
from gunjip.dask._mixture import BayesianGaussianMixture, GaussianMixture

__all__ = ["DBSCAN", "BayesianGaussianMixture", "Birch", "GaussianMixture", "KMeans", "apply"]
