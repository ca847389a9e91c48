"""Choosing a detector's threshold from labelled rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.inputs import cells_of
from gunjip._base.waiting import interruptible


def choose_threshold(
    scores: Any, y: Any, *, precision: float | None = None, recall: float | None = None
) -> float:
    """The threshold that meets a target on labelled rows; scores below it are flagged.

    Assign it to a detector's `offset_`. It lies halfway between two scores. Rows that the detector
    was not fitted on give the more honest figures.

    Parameters
    ----------
    scores : array of shape (n_samples,)
        From `score_samples`, so higher is more normal.
    y : array of shape (n_samples,)
        Outliers are True or 1 among zeros, or -1 among ones as `predict` writes them.
    precision : float in (0, 1], optional
        Find the most outliers while at least this share of the flagged rows are outliers.
    recall : float in (0, 1], optional
        Flag the fewest rows that include this share of the outliers.

    Examples
    --------
    >>> gunjip.choose_threshold([-9, -7, -5, -3, -1], [1, 0, 1, 0, 0], precision=1)
    -8.0
    >>> gunjip.choose_threshold([-9, -7, -5, -3, -1], [1, 0, 1, 0, 0], recall=1)
    -4.0
    """
    target = rules.NONE | rules.number(0, 1, closed="high")
    rules.check("choose_threshold", {"precision": target, "recall": target}, locals())
    if (precision is None) == (recall is None):
        raise ValueError("Give choose_threshold one target: precision or recall.")
    values, outliers = cells_of(scores, "scores")[0].astype(np.float64), _outliers_in(y)
    if values.ndim != 1 or values.shape != outliers.shape:
        raise ValueError(
            f"scores and y must be equally long lists, not of shapes {values.shape} and "
            f"{outliers.shape}."
        )
    if not (sound := values < np.inf).all():
        raise ValueError(f"Entry {sound.argmin()} of scores is {values[sound.argmin()]}.")
    unique = interruptible(np.unique, 2e3 * len(values))
    levels, level_of, sizes = unique(values, return_inverse=True, return_counts=True)
    found = np.bincount(level_of, outliers).cumsum()
    if recall is not None:
        last = int(np.argmax(found / found[-1] >= recall))
    else:
        precisions = found / sizes.cumsum()
        if precisions.max() < precision:
            raise ValueError(
                f"No threshold reaches precision={precision}; the best is {precisions.max():.3g}."
            )
        last = int(np.argmax(found * (precisions >= precision)))
    if last + 1 == len(levels):
        return np.inf
    middle = levels[last] / 2 + levels[last + 1] / 2
    return float(middle if middle > levels[last] else levels[last + 1])


def _outliers_in(y: Any) -> NDArray[np.bool_]:
    labels = cells_of(y, "y")[0]
    seen = set(labels.ravel().tolist())
    if seen not in ({0, 1}, {-1, 1}):
        raise ValueError(
            "y must hold both normal rows and outliers, as 0 and 1 or as 1 and -1, but it holds "
            f"{sorted(seen, key=str)[:5]}."
        )
    return np.asarray(labels == (-1 if -1 in seen else 1))
