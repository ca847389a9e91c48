"""Tables of distances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip.distance._metrics import METRIC
from gunjip.distance._space import Items, Space

_RULES = {
    "metric": METRIC,
    "n_jobs": rules.N_JOBS,
    "ensure_all_finite": rules.BOOLEAN | rules.one_of("allow-nan"),
}


def table_of(
    ctx: _core.Context, space: Space, rows: Items, columns: Items | None, dtype: Any = np.float64
) -> NDArray[Any]:
    shape = rows.count, (columns or rows).count
    ctx.require_memory(
        shape[0] * shape[1] * np.dtype(dtype).itemsize,
        f"A table of {shape[0]} by {shape[1]} distances",
        "take some rows at a time, or use NearestNeighbors",
    )
    table = np.empty(shape, dtype)
    _core.pairwise(ctx, space.metric(), rows.core, columns.core if columns else None, table)
    return table


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool | str = True,
    **kwds: Any,
) -> Any:
    """The distance from each item of `X` to each of `Y`, or of `X` itself.

    Without `Y` the table is exactly symmetric. Close rows that lie far from the origin lose no
    accuracy.

    Parameters
    ----------
    X, Y : arrays, tables or sparse matrices, or lists of strings or of series
    metric : str or callable, default="euclidean"
        For numbers: "euclidean", "sqeuclidean", "seuclidean", "manhattan", "chebyshev",
        "minkowski", "cosine", "correlation", "mahalanobis", "haversine", "canberra" or
        "braycurtis". For binary rows: "jaccard", "dice", "matching", "rogerstanimoto",
        "sokalsneath" or "yule". For categories: "hamming". For mixed tables with missing cells:
        "gower". For strings: "levenshtein". For series: "dtw". A callable takes two rows.
        "precomputed" checks `X` and returns it.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    ensure_all_finite : bool or "allow-nan", default=True
        Has no effect: only "gower" and "dtw" take NaN.
    **kwds
        The metric's parameters, such as `p`, column weights `w`, `VI`, `kinds` and `band`; the
        manual's page on distances lists them.

    Returns
    -------
    ndarray of shape (len(X), len(Y))
        float32 if the rows of both sets are, and otherwise float64.

    Examples
    --------
    >>> gunjip.pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    >>> gunjip.pairwise_distances(["kitten"], ["sitting", "mitten"], metric="levenshtein")
    array([[3., 1.]])
    """
    rules.check("pairwise_distances", _RULES, locals())
    sets = {"X": X} if Y is None or Y is X or metric == "precomputed" else {"X": X, "Y": Y}
    space, items = Space.learn(metric, kwds, sets, n_jobs)
    with runtime.context(n_jobs) as ctx:
        if space.name == "precomputed":
            return _checked_table(
                ctx, space, items[0], items[0].count if Y is None else np.shape(Y)[0]
            )
        try:
            dtype = np.result_type(*(each.dtype for each in items))
            return table_of(ctx, space, items[0], items[1] if len(items) > 1 else None, dtype)
        except ValueError:
            blame(ctx, space, dict(zip(sets, items, strict=True)))
            raise


def blame(ctx: _core.Context, space: Space, sets: dict[str, Items]) -> None:
    """The core calls every set "X". If one set alone is refused, raises that under its name."""
    for name, items in sets.items():
        try:
            with items:
                space.check(ctx, items)
        except ValueError as error:
            raise ValueError(str(error).replace("X ", f"{name} ", 1)) from None


def _checked_table(ctx: _core.Context, space: Space, items: Items, n_cols: int) -> Any:
    if items.n_cols != n_cols:
        raise ValueError(
            f"Precomputed distances of shape {items.source.shape} need {n_cols} columns."
        )
    with items:
        space.check(ctx, items, n_cols)
    return items.source
