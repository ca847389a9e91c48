"""Whole jobs that rest on clustering: segments, colours, few labels and similar items."""

from gunjip.workflows._colors import segment_colors
from gunjip.workflows._encoder import TableEncoder
from gunjip.workflows._few_labels import propagate_labels, representatives
from gunjip.workflows._index import ClusterIndex
from gunjip.workflows._profile import profile_clusters
from gunjip.workflows._queries import query_samples

__all__ = [
    "ClusterIndex",
    "TableEncoder",
    "profile_clusters",
    "propagate_labels",
    "query_samples",
    "representatives",
    "segment_colors",
]
