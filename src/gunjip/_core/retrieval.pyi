from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Longs

class InvertedFile:
    def __init__(
        self, ctx: Context, x: Matrix, centers: Matrix, labels: NDArray[np.int32], cosine: bool
    ) -> None: ...
    def search(
        self, ctx: Context, queries: Matrix, k: int, n_probe: int
    ) -> tuple[NDArray[Any], _Longs]: ...
