"""Plots of clusters, of the evidence for a choice, of trees and of densities.

Each draws on the matplotlib axes `ax`, or on those of a new figure, and returns them. They need
matplotlib: pip install "gunjip[plot]".
"""

from gunjip.plot._choices import elbow, information_criteria, k_distance, silhouette_by_k
from gunjip.plot._clusters import (
    clusters,
    comparison,
    decision_boundaries,
    silhouette_diagram,
    u_matrix,
)
from gunjip.plot._densities import density_1d, density_contours, mixture_ellipses, outlier_scores
from gunjip.plot._trees import condensed_tree, dendrogram

__all__ = [
    "clusters",
    "comparison",
    "condensed_tree",
    "decision_boundaries",
    "dendrogram",
    "density_1d",
    "density_contours",
    "elbow",
    "information_criteria",
    "k_distance",
    "mixture_ellipses",
    "outlier_scores",
    "silhouette_by_k",
    "silhouette_diagram",
    "u_matrix",
]
