"""DBSCAN over cells of space.

A cell also holds the rows within eps of it, so the local algorithm finds exactly which of its own
rows are core, and links them. A link between two cells has a core row on the rim at each end.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from dask import is_dask_collection
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gunjip import _core, cluster
from gunjip._base import runtime
from gunjip._base.errors import warn
from gunjip._base.inputs import Data
from gunjip.dask import _cells
from gunjip.dask._blocks import Blocks
from gunjip.dask._graph import task
from gunjip.dask._model import OnBlocks
from gunjip.distance._space import Space
from gunjip.neighbors._index import Searchable, within

Numbers = NDArray[np.int64]
_CELL_ROWS = 2_000_000
_QUERIES = 1 << 14


class _Search(NamedTuple):
    space: Space
    algorithm: str
    eps: float

    def indexed(self, ctx: _core.Context, rows: NDArray[Any]) -> _core.Index:
        return _core.Index(ctx, self.space.metric(), self.space.read(rows).core, self.algorithm)

    def linked(self, ctx: _core.Context, cores: NDArray[Any]) -> Numbers:
        """The clusters of rows that are all core."""
        if not len(cores):
            return np.empty(0, np.int64)
        return self.indexed(ctx, cores).dbscan(ctx, None, self.eps, 1)[0]


class _Found(NamedTuple):
    """What a cell reports. All but the last describe its own core rows."""

    numbers: Numbers
    values: NDArray[Any]
    clusters: Numbers
    on_rim: NDArray[np.bool_]
    weightless: NDArray[np.bool_]
    # Pairs of row numbers: one that is not core, and a row near it through which it may join.
    contacts: Numbers


def _contacts(
    ctx: _core.Context,
    search: _Search,
    index: _core.Index,
    rows: Any,
    border: Numbers,
    delegates: Numbers,
) -> Iterator[Numbers]:
    """Distinct pairs of a `border` row and the delegate of a row near it, if that has one."""
    radii = np.array([search.eps])
    for first in range(0, len(border), _QUERIES):
        some = border[first : first + _QUERIES]
        queries = search.space.read(rows[some])
        _, near, ends = within(ctx, index, queries, radii, by_distance=False, with_distances=False)
        pairs = some.repeat(np.diff(ends)) * len(rows) + delegates[near]
        yield np.stack(np.divmod(np.unique(pairs[delegates[near] >= 0]), len(rows)))


def _cluster_cell(search: _Search, min_samples: int, signed: bool, frame: Any) -> _Found | None:
    if not len(frame):
        return None
    numbers, roles = frame["number"].to_numpy(), frame["role"].to_numpy()
    rows, owned = Data(frame.loc[:, "x0":]).array(), roles != _cells.HALO
    weights = frame["weight"].to_numpy(copy=True) if "weight" in frame else None
    with runtime.context(None) as ctx:
        index = search.indexed(ctx, rows)
        if weights is None or weights.any():
            labels, is_core = index.dbscan(ctx, weights, search.eps, min_samples)
        else:
            labels, is_core = np.full(len(rows), -1), np.zeros(len(rows), bool)
        core = np.flatnonzero(is_core & owned)
        values = rows.take(core, axis=0)
        # Under negative weights, a halo row can seem core for want of its other neighbours.
        clusters = search.linked(ctx, values) if signed else labels[core]
        # One row stands for each cluster. A halo row stands for itself, since it may be core.
        one_of = np.empty(clusters.max(initial=-1) + 1, np.int64)
        one_of[clusters] = core
        delegates = np.where(owned, -1, np.arange(len(rows)))
        delegates[core] = one_of[clusters]
        border = np.flatnonzero(owned & ~is_core & ((labels >= 0) | (roles == _cells.RIM)))
        pairs = [
            np.empty((2, 0), np.int64),
            *_contacts(ctx, search, index, rows, border, delegates),
        ]
    weightless = np.zeros(len(core), bool) if weights is None else weights[core] == 0
    on_rim = roles[core] == _cells.RIM
    return _Found(numbers[core], values, clusters, on_rim, weightless, numbers[np.hstack(pairs)])


def _join(ctx: _core.Context, search: _Search, cells: list[_Found]) -> list[Numbers]:
    """The final labels of each cell's core rows, numbered by first core row."""
    firsts = np.cumsum([0] + [cell.clusters.max(initial=-1) + 1 for cell in cells])
    pieces = [cell.clusters + first for cell, first in zip(cells, firsts, strict=False)]
    on_rim = np.concatenate([p[cell.on_rim] for p, cell in zip(pieces, cells, strict=True)])
    across = firsts[-1] + search.linked(ctx, np.vstack([c.values[c.on_rim] for c in cells]))
    size = max(across.max(initial=0) + 1, firsts[-1])
    links = coo_array((np.ones(len(on_rim), bool), (on_rim, across)), shape=(size, size))
    count, components = connected_components(links, directed=False)
    earliest = np.full(size, np.iinfo(np.int64).max)
    for piece, cell in zip(pieces, cells, strict=True):
        np.minimum.at(earliest, piece, cell.numbers)
    starts = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(starts, components, earliest)
    ranks = starts.argsort().argsort()[components]
    return [ranks[piece] for piece in pieces]


class DBSCAN(OnBlocks, cluster.DBSCAN):
    """`gunjip.DBSCAN` on a Dask array or data frame of few columns, with the same labels.

    Space is cut into boxes, and each is clustered on a worker, together with the rows within `eps`
    of it. The metric is a Minkowski distance, "sqeuclidean" or "haversine". As in any DBSCAN, the
    model holds the core rows, so they and `labels_` must fit in this process.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0], [8], [7], [1], [20]], chunks=2)
    >>> gunjip.dask.DBSCAN(eps=1.5, min_samples=2).fit(X).labels_
    array([ 0,  1,  1,  0, -1])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. The weights may be a Dask collection too, divided in any way."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        self._check_params()
        ruler = _cells.Ruler.of(Space(self.metric, self._metric_params()), self.eps)
        blocks = self._blocks(X).weigh(sample_weight, signed=True).check_spread()
        space = self._fit_items(blocks.head)[0]
        search = _Search(space, self.algorithm, float(self.eps))
        step = partial(_cluster_cell, search, self.min_samples, blocks.has_negative)
        reports = blocks.graph.run([task(step, key) for key in _cell_keys(blocks, ruler)])
        cells = [report for report in reports if report]

        labels = np.full(blocks.n_rows, -1)
        with self._context() as ctx:
            for cell, found in zip(cells, _join(ctx, search, cells), strict=True):
                labels[cell.numbers] = found
        is_core = labels >= 0
        core, places = np.flatnonzero(is_core), is_core.cumsum() - 1
        components, reaching = np.empty((len(core), blocks.n_cols), blocks.dtype), labels[core]
        for cell in cells:
            components[places[cell.numbers]] = cell.values
            reaching[places[cell.numbers[cell.weightless]]] = -1
        rows, near = np.hstack([cell.contacts for cell in cells])
        # As unsigned numbers, noise is above every cluster.
        lowest = labels.view(np.uint64)
        np.minimum.at(lowest, rows[is_core[near]], lowest[near[is_core[near]]])
        if not len(core):
            warn(
                f"DBSCAN(eps={self.eps}, min_samples={self.min_samples}) left every row as noise. "
                "Raise eps or lower min_samples.",
                UserWarning,
            )
        return self._set_fitted(
            blocks,
            labels_=labels,
            core_sample_indices_=core,
            components_=components,
            _space=space,
            _cores=Searchable(components, self.algorithm, reaching, count=blocks.n_rows),
            _radius=search.eps,
        )


def _cell_keys(blocks: Blocks, ruler: _cells.Ruler) -> list[Any]:
    workers = blocks.graph.threads_and_memory()
    # The shuffled frame, a copy of its rows, the index and the report.
    row_bytes = 100 + 5 * blocks.n_cols * blocks.dtype.itemsize
    roomy = min(memory / threads for threads, memory in workers) / 3 / row_bytes
    wanted = math.ceil(blocks.n_rows / min(_CELL_ROWS, roomy))
    threads = sum(threads for threads, _ in workers)
    root, sizes = _cells.plan(blocks, ruler, math.ceil(wanted / threads) * threads)
    needed, most = sizes.max() * row_bytes, max(memory for _, memory in workers)
    if needed > most:
        raise MemoryError(
            f"About {sizes.max():.3g} rows cannot be cut apart at this eps. They need {needed:.3g} "
            f"bytes, and a worker has {most:.3g}; lower eps, use fewer columns, or use Birch."
        )
    return blocks.graph.add(_cells.shuffled(blocks, root, ruler, len(sizes)))
