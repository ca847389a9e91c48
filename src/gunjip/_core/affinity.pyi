from .base import Context, Matrix, _Doubles, _Longs

def affinity_propagation(
    ctx: Context,
    table: Matrix,
    preferences: _Doubles,
    responsibilities: _Doubles | None,
    availabilities: _Doubles | None,
    *,
    damping: float,
    max_iter: int,
    convergence_iter: int,
    seed: int,
) -> tuple[_Longs, _Longs, int, float, bool]: ...
def chebyshev_filter(
    ctx: Context, a: Matrix, low: float, high: float, degree: int, block: _Doubles
) -> None: ...
def graph_pieces(ctx: Context, a: Matrix) -> _Longs: ...
def graph_band(ctx: Context, a: Matrix) -> float: ...

class SparseFactor:
    entries: int
    def __init__(self, ctx: Context, a: Matrix, diagonal: float) -> None: ...
    def solve(self, ctx: Context, block: _Doubles) -> _Doubles: ...
