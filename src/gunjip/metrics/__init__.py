"""Scores of a clustering, against true labels or against the data."""

from gunjip.metrics._agreement import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    contingency_matrix,
    matched_accuracy,
    mutual_info_score,
    normalized_mutual_info_score,
    rand_score,
)
from gunjip.metrics._validity import (
    calinski_harabasz_score,
    davies_bouldin_score,
    dbcv_score,
    silhouette_samples,
    silhouette_score,
)

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "contingency_matrix",
    "davies_bouldin_score",
    "dbcv_score",
    "matched_accuracy",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "rand_score",
    "silhouette_samples",
    "silhouette_score",
]
