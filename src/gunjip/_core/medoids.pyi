import numpy as np
from numpy.typing import NDArray

from .base import Context, _Doubles, _Longs
from .distance import Items, Metric

def medoids_fit(
    ctx: Context,
    metric: Metric,
    items: Items,
    weights: _Doubles | None,
    medoids: _Longs,
    *,
    init: str,
    max_iter: int,
    sample_size: int,
    n_draws: int,
    seed: int,
) -> tuple[NDArray[np.int32], float, int]: ...
