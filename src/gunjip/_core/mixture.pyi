from typing import Any

from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles
from .blocks import MixtureBlocks

class Mixture:
    def __init__(self, kind: str, arrays: dict[str, _Doubles]) -> None: ...
    def has_upper_factors(self, ctx: Context) -> bool: ...
    def fit(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        ridge: _Doubles,
        *,
        start: str,
        responsibilities: _Doubles | None,
        given: tuple[Any, Any, Any],
        n_init: int,
        max_iter: int,
        tol: float,
        reg_covar: float,
        marginalize: bool,
        prior: dict[str, Any] | None,
        seed: int,
        bound: float,
        blocks: MixtureBlocks | None = None,
    ) -> tuple[bool, int, float, _Doubles, float]: ...
    def step(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        ridge: _Doubles,
        marginalize: bool,
        weight_seen: float,
        bound: float,
        scout: Mixture,
    ) -> tuple[float, float]: ...
    def apply(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        marginalize: bool,
        wanted: str,
        out: NDArray[Any] | None,
    ) -> float: ...
