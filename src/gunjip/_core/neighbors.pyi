from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, _Doubles, _Longs
from .distance import Items, Metric

class Index:
    def __init__(self, ctx: Context, metric: Metric, items: Items, algorithm: str) -> None: ...
    def method(self) -> str: ...
    def nearest(
        self, ctx: Context, queries: Items | None, k: int, dtype: np.dtype[Any] | None
    ) -> tuple[Any, _Longs]: ...
    def count_within(self, ctx: Context, queries: Items | None, radii: _Doubles) -> _Longs: ...
    def list_within(
        self,
        ctx: Context,
        queries: Items | None,
        radii: _Doubles,
        offsets: _Longs,
        by_distance: bool,
        with_distances: bool,
    ) -> tuple[Any, _Longs]: ...
    def dbscan(
        self, ctx: Context, weights: _Doubles | None, eps: float, min_samples: float
    ) -> tuple[_Longs, NDArray[np.bool_]]: ...
    def set_labels(self, ctx: Context, labels: _Longs) -> None: ...
    def lowest_label(self, ctx: Context, queries: Items, radius: float) -> _Longs: ...
    def outlier_factors(
        self,
        ctx: Context,
        queries: Items | None,
        k: int,
        k_distances: _Doubles,
        spreads: _Doubles,
        weights: _Doubles | None,
    ) -> _Doubles: ...
