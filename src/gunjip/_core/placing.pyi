from typing import Any

from .base import Context, Matrix, _Doubles, _Longs
from .distance import Items
from .neighbors import Index

def hdbscan_predict(
    ctx: Context, index: Index, queries: Items, reach: dict[str, Any]
) -> _Longs: ...
def nearest_group(
    ctx: Context, offsets: _Longs, factors: _Doubles | None, table: Matrix
) -> _Longs: ...
def kmeans_distances(
    ctx: Context, centers: Matrix, metric: str, x: Matrix, out: _Doubles
) -> None: ...
