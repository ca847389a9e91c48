"""The weights of rows: reading them, and drawing rows by them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import runtime
from gunjip._base.inputs import as_numbers, cells_of
from gunjip._base.waiting import interruptible


def row_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """The core checks the values."""
    if sample_weight is None:
        return None
    cells = cells_of(sample_weight, "sample_weight")[0]
    if cells.ndim == 0:
        cells = np.full(n_rows, cells)
    if cells.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {cells.shape}, but X has {n_rows} rows, "
            f"so it must have shape ({n_rows},)."
        )
    numbers = as_numbers(cells[:, None], "sample_weight", None)[:, 0]
    return np.require(numbers, np.float64, ["C", "A"])


def checked_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """For a method that works on the weights before the core sees them."""
    weights = row_weights(sample_weight, n_rows)
    if weights is not None:
        with runtime.context(1) as ctx:
            ctx.check_weights(weights)
    return weights


def are_counts(weights: NDArray[np.float64]) -> bool:
    return bool((weights == np.round(weights)).all())


def weighted_median(values: NDArray[np.float64], weights: NDArray[np.float64] | None) -> float:
    """For positive counts, NumPy's median of the repeated values."""
    if weights is None:
        return float(np.median(values))
    order = values.argsort()
    ends = weights[order].cumsum()
    middle = [ends.searchsorted(ends[-1] / 2, "left"), ends.searchsorted(ends[-1] / 2, "right")]
    return float(values[order[middle]].mean())


def rows_at(weights: Any, fractions: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows that lie at these fractions of the total weight. Uniform ones draw by weight."""
    ends = np.cumsum(weights)
    search = interruptible(np.searchsorted, 1e4 * len(fractions))
    return np.asarray(search(ends[:-1], fractions * ends[-1], "right"))


def as_repeats(
    weights: NDArray[np.float64] | None, n_rows: int, most: int, *, exact: bool = True
) -> NDArray[np.intp]:
    """Up to `most` row numbers, in proportion to the weights: each as often as its weight if
    `exact` and they are few enough counts, and otherwise a fixed, stratified draw."""
    weights = np.ones(n_rows) if weights is None else weights
    if exact and weights.sum() <= most and are_counts(weights):
        return np.repeat(np.arange(n_rows), weights.astype(np.intp))
    count = min(most, int(np.count_nonzero(weights)))
    return rows_at(weights, (np.arange(count) + np.random.default_rng(0).random(count)) / count)
