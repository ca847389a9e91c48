"""Making room for the methods that start clusters as they meet rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FIRST_CELLS = 1 << 14


def learn_with_room(
    learn: Callable[..., tuple[int, int]], n_rows: int, *arrays: NDArray[Any]
) -> tuple[NDArray[np.int32], list[NDArray[np.float64]]]:
    """Call `learn(labels, next_row, count, *arrays)`, on ever longer copies of the arrays, until it
    has labelled every row. They have an entry for each cluster, and are not changed."""
    labels, row, count = np.empty(n_rows, np.int32), 0, len(arrays[0])
    while row < n_rows:
        spare = min(max(3 * count, _FIRST_CELLS // arrays[0].shape[1], 16), n_rows - row)
        arrays = tuple(np.concatenate([a, np.empty((spare, *a.shape[1:]))]) for a in arrays)
        row, count = learn(labels, row, count, *arrays)
    return labels, [array[:count].copy() for array in arrays]
