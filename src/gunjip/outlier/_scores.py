"""What the detectors share: the contamination, and the type of their scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules

CONTAMINATION = rules.one_of("auto") | rules.number(0, 0.5, closed="high")


def share_of(contamination: float | str) -> float:
    """The core writes "auto" as zero."""
    return 0.0 if isinstance(contamination, str) else float(contamination)


def narrowed(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """In `dtype`, whose largest number stands for all that it cannot hold."""
    if values.dtype == dtype:
        return values
    limit = np.finfo(dtype).max
    return np.asarray(values.clip(-limit, limit), dtype)
