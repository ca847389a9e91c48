from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs

class Metric:
    def __init__(
        self,
        kind: str,
        p: float,
        weights: _Doubles | None,
        whitening: _Doubles | None,
        band: int,
        cols: int,
    ) -> None: ...

class Items:
    count: int
    def __init__(
        self,
        count: int,
        x: Matrix | None = None,
        *,
        text: NDArray[np.uint32] | None = None,
        offsets: _Longs | None = None,
        rows: Any = None,
        function: Callable[[Any, Any], Any] | None = None,
    ) -> None: ...

def pairwise(
    ctx: Context, metric: Metric, a: Items, b: Items | None, out: NDArray[Any]
) -> None: ...
