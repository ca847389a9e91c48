"""Items kept for searching."""

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base.state import Part
from gunjip.distance._space import Items, Space


class Searchable(Part):
    """Only the items are saved. The core's index is built on first use."""

    _core_index: _core.Index | None = None
    _scanner: _core.Index | None = None
    _scans_left = 0

    def __init__(
        self,
        source: Any,
        algorithm: str = "auto",
        labels: NDArray[np.int64] | None = None,
        *,
        count: int = 0,
        weights: NDArray[np.float64] | None = None,
    ) -> None:
        """Without a source, the items are the `count` columns of precomputed distances."""
        self.source, self.algorithm, self.labels, self.count = source, algorithm, labels, count
        self.weights = weights

    @classmethod
    def of(cls, space: Space, items: Items, algorithm: str = "auto") -> Self:
        """Precomputed distances between the items are of no use to new ones, so are not kept."""
        source = None if space.name == "precomputed" else items.source
        return cls(source, algorithm, count=items.count)

    def index(self, ctx: _core.Context, space: Space, items: Items | None = None) -> _core.Index:
        if self._core_index is None:
            if self.source is None:
                core = _core.Items(self.count)
            else:
                core = (items or space.read(self.source)).core
            index = _core.Index(ctx, space.metric(), core, self.algorithm)
            if self.labels is not None:
                index.set_labels(ctx, self.labels)
            if self.weights is not None:
                _core.set_weights(ctx, index, self.weights)
            self._core_index = index
        return self._core_index

    def put_off_index(self, ctx: _core.Context, space: Space, items: Items) -> None:
        """Only check the items. `index_for` then scans them until that has cost about as much as
        the index will."""
        self._scanner = _core.Index(ctx, space.metric(), items.core, "scan")
        self._scans_left = 16

    def index_for(self, ctx: _core.Context, space: Space, queries: Items | None) -> _core.Index:
        scanner = self._scanner
        if scanner is not None and queries is not None and queries.count <= self._scans_left:
            self._scans_left -= queries.count
            return scanner
        self._scanner = None
        return self.index(ctx, space)


def require_lists(ctx: _core.Context, rows: int, k: int, dtype: np.dtype[Any] | None) -> None:
    size = rows * int(k) * (8 + (0 if dtype is None else dtype.itemsize))
    purpose = f"A list of {k} neighbours for {rows} rows"
    ctx.require_memory(size, purpose, "query some rows at a time")


def nearest(
    ctx: _core.Context,
    index: _core.Index,
    queries: Items | None,
    n_items: int,
    k: int,
    dtype: np.dtype[Any] | None,
) -> tuple[Any, NDArray[np.int64]]:
    """Gives no distances if `dtype` is None."""
    if k > n_items - (queries is None):
        bound = "<" if queries is None else "<="
        raise ValueError(
            f"Too few rows: n_neighbors={k} should be {bound} n_samples={n_items} of the fit."
        )
    require_lists(ctx, n_items if queries is None else queries.count, k, dtype)
    return index.nearest(ctx, queries.core if queries else None, k, dtype)


def radii_of(radius: Any, count: int) -> NDArray[np.float64]:
    try:
        radii = np.array(radius, np.float64, ndmin=1)
    except (TypeError, ValueError):
        radii = np.array([])
    if radii.shape not in ((1,), (count,)) or not (radii >= 0).all():
        raise ValueError(
            f"The radius must be a number that is not negative, or one for each of the {count} "
            f"queries, not {radius!r:.100}."
        )
    return radii


def within(
    ctx: _core.Context,
    index: _core.Index,
    queries: Items | None,
    radii: NDArray[np.float64],
    *,
    by_distance: bool,
    with_distances: bool,
) -> tuple[Any, NDArray[np.int64], NDArray[np.int64]]:
    """Distances, indices and offsets, as in a CSR matrix."""
    core = queries.core if queries else None
    offsets = index.count_within(ctx, core, radii)
    total = int(offsets[-1])
    size = total * (16 if by_distance or with_distances else 8)
    ctx.require_memory(
        size, f"A list of {total} neighbours", "lower the radius or query fewer rows"
    )
    return *index.list_within(ctx, core, radii, offsets, by_distance, with_distances), offsets


def ragged(values: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.object_]:
    rows = (values[begin:end] for begin, end in itertools.pairwise(offsets.tolist()))
    return np.fromiter(rows, object, len(offsets) - 1)
