"""The mass of a box under a normal or a Student distribution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def box_ends(lower: Any, upper: Any, cols: int) -> tuple[Doubles, Doubles]:
    """Each is one number or one per column, for one box or for a row of boxes."""
    try:
        low, high, _ = np.broadcast_arrays(
            np.asarray(lower, float), np.asarray(upper, float), np.empty(cols)
        )
    except ValueError:
        low = high = np.empty(0)
    if low.ndim > 2 or low.shape[-1] != cols:
        raise ValueError(
            f"lower and upper must be numbers or have shape ({cols},) or (n_boxes, {cols}), "
            f"not {np.shape(lower)} and {np.shape(upper)}."
        )
    if not (low <= high).all():
        raise ValueError("lower must not exceed upper, and neither may be NaN; use -inf and inf.")
    return low, high


def interval_mass(low: Any, high: Any, degrees: float | None = None) -> Any:
    """Under the standard normal or Student's t, accurate in both tails."""
    from scipy import special

    flipped = low > 0
    ends = np.where(flipped, -high, low), np.where(flipped, -low, high)
    below, above = (
        special.ndtr(end) if degrees is None else special.stdtr(degrees, end) for end in ends
    )
    return above - below


def box_mass(low: Doubles, high: Doubles, scale: Doubles, degrees: float | None) -> float:
    """Under a centred normal, or a t of that many degrees, by Genz's method where it is needed."""
    deviations = np.sqrt(np.diag(scale))
    low, high = low / deviations, high / deviations
    margins = interval_mass(low, high, degrees)
    binding = margins < 1 - 1e-12
    correlation = (scale / deviations / deviations[:, None])[np.ix_(binding, binding)]
    independent = degrees is None and np.count_nonzero(correlation) == len(correlation)
    if independent or len(correlation) <= 1 or margins.min() < 1e-12:
        return float(margins.prod())
    from scipy import stats

    if degrees is None:
        law = stats.multivariate_normal(cov=correlation, allow_singular=True, seed=0)
        mass = law.cdf(high[binding], lower_limit=low[binding])
    else:
        law = stats.multivariate_t(shape=correlation, df=degrees, allow_singular=True, seed=0)
        mass = law.cdf(high[binding], lower_limit=low[binding], maxpts=50_000 * len(correlation))
    return float(np.clip(mass, 0, margins.min()))
