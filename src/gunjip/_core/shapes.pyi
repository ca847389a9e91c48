import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs
from .distance import Items, Metric
from .neighbors import Index

def cure_fit(
    ctx: Context,
    x: Matrix,
    *,
    n_clusters: int,
    n_representatives: int,
    shrink: float,
    min_share: float,
    max_samples: int,
    seed: int,
) -> tuple[_Doubles, NDArray[np.int32], NDArray[np.int32]]: ...
def rock_fit(
    ctx: Context,
    metric: Metric,
    items: Items,
    n_clusters: int,
    theta: float,
    radius: float,
    min_share: float,
) -> tuple[_Longs, _Longs]: ...
def rock_predict(
    ctx: Context, index: Index, members: _Longs, theta: float, radius: float, queries: Items
) -> _Longs: ...
def chameleon_fit(
    ctx: Context,
    index: Index,
    *,
    n_clusters: int,
    n_neighbors: int,
    n_subclusters: int,
    alpha: float,
    min_share: float,
) -> tuple[_Longs, _Longs]: ...
