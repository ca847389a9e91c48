"""Exact neighbour search."""

from gunjip.neighbors._kdtree import KDTree
from gunjip.neighbors._nearest import NearestNeighbors

__all__ = ["KDTree", "NearestNeighbors"]
