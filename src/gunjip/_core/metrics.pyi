import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs
from .distance import Items, Metric

def silhouettes(
    ctx: Context, metric: Metric, items: Items, labels: NDArray[np.int32], n_clusters: int
) -> _Doubles: ...
def density_validities(
    ctx: Context,
    metric: Metric,
    items: Items,
    labels: NDArray[np.int32],
    n_clusters: int,
    dimensions: float,
) -> _Doubles: ...
def cluster_means(
    ctx: Context, x: Matrix, labels: NDArray[np.int32], n_clusters: int
) -> tuple[_Doubles, _Doubles]: ...
def expected_mutual_information(ctx: Context, sizes: _Longs, other_sizes: _Longs) -> float: ...
def number_distinct(
    ctx: Context, records: NDArray[np.uint8]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
