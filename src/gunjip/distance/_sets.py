"""Distances between a point and a set, or between two sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import is_sparse
from gunjip.distance._metrics import BINARY, METRIC, resolve
from gunjip.distance._pairwise import blame, table_of
from gunjip.distance._space import Items, Space

_RULES = {
    "method": rules.one_of("min", "max", "average", "mean", "medoid"),
    "metric": METRIC,
    "n_jobs": rules.N_JOBS,
}
_WITHOUT_MEANS = (*BINARY, "hamming", "gower", "levenshtein", "dtw", "haversine")
_BLOCK = 2048


def _as_set(X: Any, metric: str) -> Any:
    if isinstance(X, str):
        return [X]
    if is_sparse(X):
        return X.reshape(1, -1) if X.ndim == 1 else X
    if metric == "levenshtein" or hasattr(type(X), "columns"):
        return X
    first: Any = next(iter(X), [])
    is_entry = np.ndim(first) == 0 and not (
        metric == "hamming" and isinstance(first, str) and len({*map(len, X)}) == 1 < len(first)
    )
    return (X[None] if isinstance(X, np.ndarray) else [list(X)]) if is_entry else X


def _blocks(space: Space, items: Items) -> list[Items]:
    if items.count <= _BLOCK:
        return [items]
    return [space.read(items.source[i : i + _BLOCK]) for i in range(0, items.count, _BLOCK)]


def _tables(
    ctx: _core.Context, space: Space, rows: Items, columns: Items
) -> Iterator[Iterator[NDArray[Any]]]:
    """The table of distances in bands of rows, each in blocks, so that memory stays linear."""
    across = _blocks(space, columns)
    for band in _blocks(space, rows):
        yield (table_of(ctx, space, band, block) for block in across)


def _row_sums(
    ctx: _core.Context,
    space: Space,
    rows: Items,
    columns: Items,
    weights: NDArray[Any] | None = None,
) -> NDArray[Any]:
    parts = np.split(
        np.ones(columns.count) if weights is None else weights, range(_BLOCK, columns.count, _BLOCK)
    )
    bands = _tables(ctx, space, rows, columns)
    return np.concatenate(
        [
            np.sum([np.einsum("ij,j->i", *pair) for pair in zip(band, parts, strict=True)], axis=0)
            for band in bands
        ]
    )


def medoid_of(
    ctx: _core.Context, space: Space, items: Items, weights: NDArray[Any] | None = None
) -> int:
    return int(_row_sums(ctx, space, items, items, weights).argmin())


def _representative(ctx: _core.Context, space: Space, items: Items, method: str) -> Items:
    if method == "medoid":
        return space.read(items.source[[medoid_of(ctx, space, items)]])
    total = items.source.sum(axis=0, dtype=np.float64)
    return space.read(np.reshape(np.asarray(total), (1, -1)) / items.count)


def set_distance(
    A: Any,
    B: Any,
    method: str = "min",
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """The distance between two sets, either of which may be a single point, string or series.

    Parameters
    ----------
    A, B : sets, as `pairwise_distances` takes them, or single items
    method : "min", "max", "average", "mean" or "medoid", default="min"
        The first three are over all pairs with an item from each set. "mean" is the distance
        between the sets' mean rows. "medoid" is that between their most central members, each of
        which has the least summed distance to its own set; a tie goes to the first.
    metric : str or callable, default="euclidean"
    n_jobs : int or None, default=None
    **kwds
        The metric's parameters.

    Examples
    --------
    >>> cluster = [[3.0], [4.0], [11.0]]
    >>> [gunjip.set_distance([0.0], cluster, method) for method in ("min", "mean", "medoid")]
    [3.0, 6.0, 4.0]
    """
    rules.check("set_distance", _RULES, locals())
    name = resolve(metric, kwds)[0]
    if name == "precomputed" or (method == "mean" and name in _WITHOUT_MEANS):
        advice = "take the table's min, max or mean" if name == "precomputed" else "use 'medoid'"
        raise ValueError(f"method={method!r} does not work under the metric {name!r}; {advice}.")
    space, (a, b) = Space.learn(
        metric, kwds, {"A": _as_set(A, name), "B": _as_set(B, name)}, n_jobs
    )
    with runtime.context(n_jobs) as ctx:
        try:
            return _between(ctx, space, a, b, method)
        except ValueError:
            blame(ctx, space, {"A": a, "B": b})
            raise


def _between(ctx: _core.Context, space: Space, a: Items, b: Items, method: str) -> float:
    if method == "min":
        index = _core.Index(ctx, space.metric(), b.core, "auto")
        return float(index.nearest(ctx, a.core, 1, np.dtype(np.float64))[0].min())
    if method == "max":
        return float(max(table.max() for band in _tables(ctx, space, a, b) for table in band))
    if method == "average":
        return float(_row_sums(ctx, space, a, b).mean() / b.count)
    a, b = (_representative(ctx, space, items, method) for items in (a, b))
    return float(table_of(ctx, space, a, b)[0, 0])
