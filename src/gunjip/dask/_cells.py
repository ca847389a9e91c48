"""Cutting space into boxes, and sending each box its rows and those within reach of it."""

from functools import partial
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gunjip._base.inputs import Data
from gunjip.dask._blocks import Block, Blocks, Doubles
from gunjip.distance._space import Space

_BOUNDED = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "haversine")
_SAMPLE_PER_CELL = 256
# A cut is not worth making unless each side, with its halo, has less than this share of the rows.
_USEFUL_SHARE = 0.8
# A row's part in a cell. One on the rim is also in another cell's halo.
INNER, RIM, HALO = range(3)


class Ruler(NamedTuple):
    """Coordinates in which rows within eps of each other differ by at most `reach` in each."""

    on_sphere: bool
    reach: float

    @classmethod
    def of(cls, space: Space, eps: float) -> "Ruler":
        if space.name not in _BOUNDED or space.params.get("w") is not None:
            raise ValueError(
                f"On a Dask collection the metric must be one of {', '.join(_BOUNDED)}, with no "
                "column weights, so that space can be cut into boxes; rescale the columns instead."
            )
        on_sphere = space.name == "haversine"
        reach = eps**0.5 if space.name == "sqeuclidean" else eps
        # The margins outweigh rounding, of distances and of points on the unit sphere.
        return cls(on_sphere, reach * (1 + 1e-6) + 1e-14 * on_sphere)

    def coordinates(self, rows: NDArray[Any]) -> Doubles:
        """One row for each axis."""
        axes = rows.T.astype(np.float64, copy=False)
        if not self.on_sphere:
            return axes
        across = np.cos(axes[0])
        return np.stack([across * np.cos(axes[1]), across * np.sin(axes[1]), np.sin(axes[0])])


class Cut(NamedTuple):
    """A node of a KD-tree, whose leaves are the numbers of cells."""

    axis: int
    at: float
    below: "Cut | int"
    above: "Cut | int"


def _sides(values: Doubles, at: Any, reach: float) -> tuple[Any, Any]:
    gaps = values - at
    return gaps <= reach, gaps >= -reach


def _cut(points: Doubles, owned: Any, cells: int, reach: float, sizes: list[int]) -> Cut | int:
    """Cuts along the axis that leaves the fewest rows on both sides. `sizes` gets each cell's."""
    share, count = cells // 2 / cells, points.shape[1]
    if cells > 1 and owned.any():
        marks = np.quantile(points[:, owned], share, axis=1)
        below, above = _sides(points, marks[:, None], reach)
        loads = np.maximum(below.sum(axis=1), above.sum(axis=1))
        axis = int((below & above).sum(axis=1).argmin())
        if loads[axis] < _USEFUL_SHARE * count:
            low, below, above = points[axis] < marks[axis], below[axis], above[axis]
            return Cut(
                axis,
                float(marks[axis]),
                _cut(points[:, below], (owned & low)[below], cells // 2, reach, sizes),
                _cut(points[:, above], (owned & ~low)[above], cells - cells // 2, reach, sizes),
            )
    sizes.append(count)
    return len(sizes) - 1


def plan(blocks: Blocks, ruler: Ruler, cells: int) -> tuple[Cut | int, Doubles]:
    """Up to that many cells, and about how many rows each will get."""
    points = ruler.coordinates(blocks.spaced(_SAMPLE_PER_CELL * max(cells, 16)).values)
    sizes: list[int] = []
    root = _cut(points, np.ones(points.shape[1], bool), cells, ruler.reach, sizes)
    return root, np.multiply(sizes, blocks.n_rows / points.shape[1])


def _route(root: Cut | int, ruler: Ruler, block: Block) -> pd.DataFrame:
    values = Data(block.values).take(slice(None))
    points, n_rows = ruler.coordinates(values), len(values)
    pending, leaves = [(root, np.arange(n_rows), np.ones(n_rows, bool))], []
    while pending:
        node, rows, owned = pending.pop()
        if isinstance(node, int):
            leaves.append((np.full(len(rows), node, np.int32), rows, owned))
            continue
        along = points[node.axis][rows]
        low, (below, above) = along < node.at, _sides(along, node.at, ruler.reach)
        pending.append((node.below, rows[below], (owned & low)[below]))
        pending.append((node.above, rows[above], (owned & ~low)[above]))
    cell, rows, owned = map(np.concatenate, zip(*leaves, strict=True))
    shared = np.bincount(rows[~owned], minlength=n_rows)[rows] > 0
    role = np.where(owned, np.where(shared, RIM, INNER), HALO).astype(np.int8)
    columns = {"cell": cell, "number": block.first + rows, "role": role}
    if block.weights is not None:
        columns["weight"] = block.weights[rows]
    return pd.DataFrame(columns | {f"x{j}": x[rows] for j, x in enumerate(values.T)}, copy=False)


def shuffled(blocks: Blocks, root: Cut | int, ruler: Ruler, cells: int) -> Any:
    """A data frame with a partition for each cell: each row's number, role, any weight, and values
    in the columns from "x0"."""
    route = partial(_route, root, ruler)
    like = route(Block(blocks.head[:1], 0, np.ones(1) if blocks.is_weighted else None)).iloc[:0]
    frame = dd.from_delayed(blocks.delayed(route), meta=like, verify_meta=False)
    return frame.set_index("cell", divisions=[*range(cells), cells])
