"""Distances between rows, mixed records, strings and series."""

from gunjip.distance._pairwise import pairwise_distances
from gunjip.distance._sets import set_distance
from gunjip.distance._similarity import distance_to_similarity, similarity_to_distance

__all__ = ["distance_to_similarity", "pairwise_distances", "set_distance", "similarity_to_distance"]
