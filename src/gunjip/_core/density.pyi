from typing import Any

from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles
from .distance import Items
from .neighbors import Index

KERNELS: tuple[str, ...]

def set_weights(ctx: Context, index: Index, weights: _Doubles | None) -> None: ...
def kernel_density(
    ctx: Context,
    index: Index,
    queries: Items,
    kernel: str,
    bandwidth: float,
    rtol: float,
    atol: float,
    skips_equal: bool = False,
) -> _Doubles: ...
def mean_shift(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    *,
    bandwidth: float,
    gaussian: bool,
    seeds: Matrix | None,
    min_bin_weight: float,
    max_iter: int,
) -> tuple[_Doubles, int]: ...
def histogram_density(ctx: Context, x: Matrix, **grid: NDArray[Any]) -> _Doubles: ...
