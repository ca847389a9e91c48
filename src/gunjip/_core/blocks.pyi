from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles
from .kmeans import KMeansOptions

SPACED_ROWS: int

def kmeans_accumulate(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    distances: _Doubles | None = None,
    *,
    metric: str,
    centers: _Doubles,
    taken: _Doubles | None = None,
    takers: NDArray[np.int32] | None = None,
) -> _Doubles: ...
def kmeans_merge(ctx: Context, first: _Doubles, second: _Doubles) -> _Doubles: ...

class KMeansBlocks:
    def __init__(
        self,
        rows: int,
        cols: int,
        dtype: np.dtype[Any],
        summed: Callable[[dict[str, Any]], _Doubles],
        farthest: Callable[[dict[str, Any], int], Matrix],
    ) -> None: ...
    def fit(self, ctx: Context, options: KMeansOptions) -> tuple[_Doubles, float, int, int]: ...

def mixture_accumulate(
    ctx: Context,
    fields: dict[str, Any],
    x: Matrix,
    weights: _Doubles | None,
    first_row: int,
    responsibilities: _Doubles | None,
) -> _Doubles: ...

class MixtureBlocks:
    def __init__(
        self,
        rows: int,
        spaced: Matrix,
        weights: _Doubles | None,
        summed: Callable[[dict[str, Any]], _Doubles],
    ) -> None: ...
