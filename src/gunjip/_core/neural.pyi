from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles

def som_train(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    grid: tuple[int, int, bool],
    centers: _Doubles,
    progress: float | None,
    *,
    init: str,
    online: bool,
    shuffle: bool,
    max_iter: int,
    sigma: float | None,
    final_sigma: float,
    learning_rate: float,
    final_learning_rate: float,
    seed: int,
) -> float: ...
def som_assess(
    ctx: Context,
    grid: tuple[int, int, bool],
    centers: _Doubles,
    x: Matrix,
    weights: _Doubles | None,
) -> tuple[NDArray[np.int32], float, float, _Doubles]: ...
def sequential_learn(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    threshold: float,
    most: int,
    labels: NDArray[np.int32],
    next_row: int,
    count: int,
    means: _Doubles,
    masses: _Doubles,
) -> tuple[int, int]: ...
def art_learn(
    ctx: Context,
    x: Matrix,
    settings: dict[str, Any],
    most: int,
    labels: NDArray[np.int32],
    next_row: int,
    count: int,
    templates: _Doubles,
) -> tuple[int, int]: ...
def art_predict(
    ctx: Context,
    x: Matrix,
    settings: dict[str, Any],
    templates: _Doubles,
    labels: NDArray[np.int32],
) -> None: ...
