"""Fast, exact clustering with scikit-learn's interface."""

from gunjip import _core, cluster, datasets
from gunjip._base.errors import ConvergenceWarning, NotFittedError
from gunjip._base.runtime import threads
from gunjip.cluster import KMeans, MiniBatchKMeans, kmeans_plusplus
from gunjip.datasets import load_penguins, make_blobs, make_moons

__version__ = _core.version()

__all__ = [
    "ConvergenceWarning",
    "KMeans",
    "MiniBatchKMeans",
    "NotFittedError",
    "cluster",
    "datasets",
    "kmeans_plusplus",
    "load_penguins",
    "make_blobs",
    "make_moons",
    "threads",
]
