"""Agglomeration as a function."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip.distance._metrics import METRIC
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Items, Space, check_square

METHOD = rules.one_of(*_core.LINKAGE_METHODS)
_RULES = {
    "method": METHOD,
    "metric": METRIC,
    "optimal_ordering": rules.BOOLEAN,
    "n_jobs": rules.N_JOBS,
}
_MOST_TABLED = 8000


def _measured_once(
    ctx: _core.Context, space: Space, items: Items
) -> tuple[_core.Metric, _core.Items]:
    """For a spanning tree, which measures some pairs several times: a slow metric's table."""
    if space.name not in ("custom", "dtw") or items.count > _MOST_TABLED:
        return space.metric(), items.core
    table = _core.Matrix(table_of(ctx, space, items, None))
    return Space("precomputed", {}).metric(), _core.Items(items.count, table)


def spanning_index(
    ctx: _core.Context, space: Space, items: Items, algorithm: str = "auto"
) -> _core.Index:
    return _core.Index(ctx, *_measured_once(ctx, space, items), algorithm)


def agglomerate(
    ctx: _core.Context,
    space: Space,
    items: Items,
    method: str,
    weights: NDArray[np.float64] | None = None,
    pairs: NDArray[np.int64] | None = None,
) -> NDArray[np.float64]:
    spanning = method == "single" and pairs is None
    metric, core = _measured_once(ctx, space, items) if spanning else (space.metric(), items.core)
    return _core.linkage(ctx, metric, core, method, weights, pairs)


def _is_condensed(y: Any, metric: Any) -> bool:
    if (
        metric in ("levenshtein", "edit", "dtw")
        or getattr(y, "ndim", 1) != 1
        or hasattr(y, "columns")
    ):
        return False
    first: Any = next(iter(y), None)
    return np.ndim(first) == 0 and np.asarray(first).dtype.kind in "biuf"


def _require_for_ordering(ctx: _core.Context, leaves: int) -> None:
    """The search holds two tables of all pairs, beside the condensed distances."""
    ctx.require_memory(20 * leaves**2, "Ordering the leaves", "use optimal_ordering=False")


def _condensed(ctx: _core.Context, space: Space, items: Items) -> NDArray[np.float64]:
    table = items.source if space.name == "precomputed" else table_of(ctx, space, items, None)
    n = items.count
    distances = np.empty(n * (n - 1) // 2)
    for row, part in enumerate(np.split(distances, np.arange(n - 1, 1, -1).cumsum())):
        part[:] = table[row, row + 1 :]
    return distances


def linkage(
    y: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    n_jobs: int | None = None,
    **kwds: Any,
) -> NDArray[np.float64]:
    """Merge the closest clusters in turn, and return the tree as SciPy's linkage matrix.

    Parameters
    ----------
    y : items as `pairwise_distances` takes them, or a condensed vector of distances
    method : str, default="single"
        The distance between clusters: the least ("single"), greatest ("complete") or mean
        ("average") between their items; the mean over the two parts last merged ("weighted"); the
        root of twice the rise in squared error ("ward"); or that between their means ("centroid")
        or midpoints ("median"). The last three need Euclidean distances.
    metric : str or callable, default="euclidean"
    optimal_ordering : bool, default=False
        Flip branches so that the distances between neighbouring leaves have the least sum, which
        takes up to cubic time.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    **kwds
        The metric's parameters.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row i joins two nodes into node n + i, and gives its height and size.

    Examples
    --------
    >>> gunjip.linkage([[0.0], [1.0], [5.0]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    rules.check("linkage", _RULES, locals())
    with runtime.context(n_jobs) as ctx:
        if condensed := _is_condensed(y, metric):
            y = np.ascontiguousarray(y, np.float64)
            n = (1 + math.isqrt(1 + 8 * len(y))) // 2
            if n * (n - 1) // 2 != len(y):
                raise ValueError(
                    f"A condensed vector has n (n - 1) / 2 distances, not {len(y)}. "
                    "For one column of values, use reshape(-1, 1)."
                )
            _require_for_ordering(ctx, n if optimal_ordering else 0)
            matrix = _core.linkage_of_condensed(ctx, y, n, method)
        else:
            space, (items,) = Space.learn(metric, kwds, {"X": y}, n_jobs)
            check_square(space, items)
            _require_for_ordering(ctx, items.count if optimal_ordering else 0)
            with items:
                matrix = agglomerate(ctx, space, items, method)
        if not optimal_ordering or len(matrix) < 2:
            return matrix
        _core.order_leaves(ctx, y if condensed else _condensed(ctx, space, items), matrix)
        return matrix
