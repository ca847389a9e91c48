"""Choosing a kernel's width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base.weights import as_repeats
from gunjip.distance._space import Space

Weights = NDArray[np.float64] | None
_MOST_HELD_OUT = 3000


def effective_count(weights: Weights, n_rows: int) -> float:
    """Weights are counts, unless they sum to less than Kish's effective size."""
    if weights is None:
        return n_rows
    shares = weights / weights.max()
    return float(max(weights.sum(), shares.sum() ** 2 / (shares @ shares)))


def rule_factor(rule: str, count: float, cols: int) -> float:
    power = 1 / (cols + 4)
    constant = 1 if rule == "scott" else 1.06 if cols == 1 else (4 / (cols + 2)) ** power
    return float(constant * count**-power)


def deviations(rows: NDArray[Any], weights: Weights) -> NDArray[np.float64]:
    """Of the population. A constant column borrows the geometric mean of the others."""
    shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    step = max(2**14 // rows.shape[1], 1)
    parts = [slice(first, first + step) for first in range(0, len(rows), step)]
    origin = rows[0].astype(np.float64)
    mean = sum(shares[part] @ (rows[part] - origin) for part in parts)
    found = np.sqrt(sum(shares[part] @ (rows[part] - origin - mean) ** 2 for part in parts))
    varying = found > 0
    return np.where(varying, found, np.exp(np.log(found[varying]).mean()) if varying.any() else 1)


def cross_validated(
    ctx: _core.Context,
    index: _core.Index,
    space: Space,
    rows: NDArray[Any],
    weights: Weights,
    kernel: str,
    start: float,
) -> float:
    """A row is left out together with its copies, or rounded data would drive the width to zero."""
    from scipy.optimize import minimize_scalar

    if (rows == rows[0]).all():
        return start
    if len(rows) > _MOST_HELD_OUT:
        rows, weights = rows[as_repeats(weights, len(rows), _MOST_HELD_OUT, exact=False)], None
    queries = space.read(rows).core

    def loss(log_ratio: float) -> float:
        found = _core.kernel_density(
            ctx, index, queries, kernel, start * np.exp(log_ratio), 1e-8, 0, True
        )
        return -float(np.average(np.maximum(found, -1e100), weights=weights))

    grid = np.arange(-7, 4.1, 0.5)
    best = grid[np.argmin([loss(point) for point in grid])]
    refined = minimize_scalar(loss, bounds=(best - 0.5, best + 0.5), options={"xatol": 1e-3})
    return float(start * np.exp(refined.x if refined.fun < loss(best) else best))
