"""Conversion between distances and similarities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gunjip._base import rules
from gunjip._base.inputs import is_sparse

_Map = Callable[[Any], Any]
# From a distance in units of the scale, and back.
_METHODS: dict[str, tuple[_Map, _Map]] = {
    "inverse": (lambda d: 1 / (1 + d), lambda s: (1 - s) / s),
    "exponential": (lambda d: np.exp(-d), lambda s: 0 - np.log(s)),
    "gaussian": (lambda d: np.exp(-d * d / 2), lambda s: np.sqrt(0 - 2 * np.log(s))),
    "linear": (lambda d: 1 - d, lambda s: 1 - s),
}
_RULES = {"method": rules.one_of(*_METHODS), "scale": rules.number(0, closed="neither")}


def _convert(values: Any, convert: _Map, name: str, low: float, high: float) -> Any:
    if is_sparse(values):
        result = values.tocsr(copy=True)
        result.sum_duplicates()
        result.data = _convert(result.data, convert, name, low, high)
        return result
    array = np.asarray(values)
    array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    # A cosine, for one, can exceed 1 by its rounding.
    inside = (array >= low) & (array <= high * (1 + 16 * np.finfo(array.dtype).eps))
    if not inside.all():
        where = tuple(np.argwhere(~inside)[0].tolist()) if array.ndim else ()
        raise ValueError(
            f"{name} must lie in [{low}, {high}], but entry {where} is {array[where]}."
        )
    with np.errstate(divide="ignore", over="ignore"):
        return convert(np.minimum(array, high))


def distance_to_similarity(distances: Any, method: str = "inverse", *, scale: float = 1.0) -> Any:
    """Similarities that are 1 at distance zero, and fall as the distance grows.

    Parameters
    ----------
    distances : number, array or sparse matrix
        Only the stored entries of a sparse matrix are converted.
    method : "inverse", "exponential", "gaussian" or "linear", default="inverse"
        With d the distance over `scale`: 1 / (1 + d), exp(-d), exp(-d**2 / 2) or 1 - d. The last
        undoes the cosine, correlation, Jaccard and Gower distances.
    scale : float, default=1.0
        In the distances' unit.

    Examples
    --------
    >>> gunjip.distance_to_similarity([0, 2, 6], scale=2)
    array([1.  , 0.5 , 0.25])
    """
    rules.check("distance_to_similarity", _RULES, locals())
    return _convert(distances, lambda d: _METHODS[method][0](d / scale), "Distances", 0, np.inf)


def similarity_to_distance(
    similarities: Any, method: str = "inverse", *, scale: float = 1.0
) -> Any:
    """The inverse of `distance_to_similarity`, with the same parameters.

    Similarities are at most 1, and only under "linear" may they be negative.

    Examples
    --------
    >>> gunjip.similarity_to_distance([1, 0.5, -1], "linear")
    array([0. , 0.5, 2. ])
    """
    rules.check("similarity_to_distance", _RULES, locals())
    low = -np.inf if method == "linear" else 0
    return _convert(similarities, lambda s: _METHODS[method][1](s) * scale, "Similarities", low, 1)
