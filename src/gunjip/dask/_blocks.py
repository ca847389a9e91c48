"""A Dask collection as checked blocks of rows, each of which knows its place in the whole."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import dask.array as da
import numpy as np
from dask import is_dask_collection
from dask.sizeof import sizeof
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.inputs import Data, check_shape
from gunjip._base.weights import are_counts, checked_weights, row_weights
from gunjip.dask._graph import Graph, check_collection, may_reorder, sized_array, task, whole_rows

T = TypeVar("T")
Doubles = NDArray[np.float64]
# Workers start to spill at 60%, and the blocks may be copies of rows that they hold already.
_KEPT_SHARE = 0.25


class Block(NamedTuple):
    values: Any
    first: int
    weights: Doubles | None = None
    extra: NDArray[Any] | None = None

    def matrix(self) -> _core.Matrix:
        return Data(self.values).matrix()

    def take(self, rows: NDArray[np.intp]) -> "Sample":
        weights, extra = (None if a is None else a[rows] for a in (self.weights, self.extra))
        return Sample(self.first + rows, Data(self.values).take(rows), weights, extra)


class Sample(NamedTuple):
    """Some rows, dense, with their numbers in the whole."""

    numbers: NDArray[np.intp]
    values: NDArray[Any]
    weights: Doubles | None
    extra: NDArray[Any] | None

    def joined(self, other: "Sample") -> "Sample":
        pairs: Any = zip(self, other, strict=True)
        return Sample._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)

    def take(self, rows: Any) -> "Sample":
        fields: Any = self
        return Sample._make(None if a is None else a[rows] for a in fields)


class _Survey(NamedTuple):
    n_rows: int
    error: Exception | None = None
    size: int = 0
    names: NDArray[np.object_] | None = None
    head: Any = None
    is_sparse: bool = False


def renumbered(error: Exception, place: Callable[[int], object]) -> Exception:
    """Gives the row in a block's error its place in the whole."""
    found = re.fullmatch(r"(.*(?:at row|but entry) )(\d+)(.*)", str(error), re.DOTALL)
    if found:
        error.args = (f"{found[1]}{place(int(found[2]))}{found[3]}",)
    return error


def _survey(part: Any, *, allows_nan: bool) -> _Survey:
    if not (n_rows := part.shape[0]):
        return _Survey(0)
    try:
        with Data(part) as data, runtime.context(None) as ctx:
            if allows_nan and data.is_sparse:
                data.values = data.values.copy()
                data.values.data[np.isnan(data.values.data)] = 0
            elif allows_nan:
                data.values = np.where(np.isnan(data.values), 0, data.values)
            data.check_values(ctx)
    except (ValueError, TypeError) as error:
        return _Survey(n_rows, error)
    size = sizeof(data.values) if data.is_sparse else data.values.size * data.dtype.itemsize
    head = data.take([0, n_rows // 2])
    return _Survey(n_rows, None, size, data.names, head, data.is_sparse)


def _weigh(signed: bool, part: Any) -> tuple[float, ...] | Exception:
    """The least and greatest weight, their sum and sum of squares, and whether all are whole."""
    try:
        weights: Any = row_weights(part, len(part))
    except (ValueError, TypeError) as error:
        return error
    if (sound := np.isfinite(weights) & (signed | (weights >= 0))).all():
        with np.errstate(over="ignore"):
            sums = weights.sum(), np.square(weights).sum()
        return weights.min(), weights.max(), *sums, are_counts(weights)
    return ValueError(
        f"sample_weight must be finite{'' if signed else ' and not negative'}, "
        f"but entry {sound.argmin()} is {weights[sound.argmin()]}."
    )


def _read(first: int, n_rows: int, dtype: np.dtype[Any], part: Any) -> Block:
    if part.shape[0] != n_rows:
        raise ValueError(
            f"A part of X had {n_rows} rows and now has {part.shape[0]}. A fit reads X several "
            "times, so persist a collection that is random or still changing."
        )
    return Block(Data(part).array().astype(dtype, copy=False), first)


def _with_weights(unit: float, block: Block, part: Any) -> Block:
    weights: Any = row_weights(part, len(part))
    return block._replace(weights=weights / unit)


def _with_extra(convert: Callable[[Any], NDArray[Any]], block: Block, part: Any) -> Block:
    return block._replace(extra=convert(part))


def _bounds(block: Block) -> NDArray[Any]:
    ends = [block.values.min(axis=0), block.values.max(axis=0)]
    return np.vstack([end.toarray() if hasattr(end, "toarray") else end for end in ends])


def _take(numbers: NDArray[np.intp], block: Block) -> Sample:
    return block.take(numbers - block.first)


class Blocks:
    """Making one reads every part, to count its rows and to refuse bad values. Empty parts are
    left out."""

    def __init__(self, X: Any, *, allows_nan: bool = False) -> None:
        check_collection(X)
        if X.ndim != 2:
            check_shape(X.shape if isinstance(X, da.Array) else (len(X),), "X")
        self._source = X = whole_rows(X)
        self.graph = Graph(X)
        keys = self.graph.add(X)
        surveys = self.graph.run([task(partial(_survey, allows_nan=allows_nan), k) for k in keys])
        keys = [key for key, survey in zip(keys, surveys, strict=True) if survey.n_rows]
        surveys = [survey for survey in surveys if survey.n_rows]
        self.sizes = tuple(survey.n_rows for survey in surveys)
        self.firsts: list[int] = np.cumsum([0, *self.sizes]).tolist()
        self.n_rows = self.firsts.pop()
        check_shape((self.n_rows, X.shape[1]), "X")
        for first, survey in zip(self.firsts, surveys, strict=True):
            if survey.error:
                raise renumbered(survey.error, first.__add__)
        self.head: NDArray[Any] = np.vstack([survey.head for survey in surveys])
        self.n_cols: int = self.head.shape[1]
        self.dtype = self.head.dtype
        self.names: NDArray[np.object_] | None = surveys[0].names
        self.is_sparse = any(survey.is_sparse for survey in surveys)
        self.size: int = sum(survey.size for survey in surveys)
        self.is_weighted, self.has_negative, self.weight_unit = False, False, 1.0
        self.totals = np.array(self.sizes, float)
        self.squared_weight, self.has_whole_weights = float(self.n_rows), True
        self.tasks: list[Any] = [
            task(partial(_read, first, n_rows, self.dtype), key)
            for first, n_rows, key in zip(self.firsts, self.sizes, keys, strict=True)
        ]

    def _aligned(self, values: Any, name: str, most_dimensions: int) -> list[Any]:
        """References to parts of `values`, however it was divided, that match the blocks."""
        if is_dask_collection(values) and not getattr(type(values), "ndim", None):
            values = values.compute()
        if not is_dask_collection(values):
            values = np.asanyarray(values)
            values = da.from_array(values, -1)
        if not values.ndim:
            values = da.full(self.n_rows, np.asarray(values))
        elif may_reorder(self._source) or may_reorder(values):
            raise ValueError(
                "After a shuffle or a join, rows can come in another order each time, so X and "
                f"{name} would not match. Persist the data frame before taking them from it, or "
                "shuffle with shuffle_method='tasks'."
            )
        values = sized_array(values)
        if not 1 <= values.ndim <= most_dimensions or len(values) != self.n_rows:
            raise ValueError(f"{name} has shape {values.shape}, but X has {self.n_rows} rows.")
        return self.graph.add(values.rechunk({0: self.sizes}))

    def weigh(self, sample_weight: Any, *, signed: bool = False, rescale: bool = False) -> Self:
        """With `rescale`, the blocks' weights are in a `weight_unit` that keeps them below 2."""
        if sample_weight is None:
            return self
        keys = self._aligned(sample_weight, "sample_weight", 1)
        found = self.graph.run([task(partial(_weigh, signed), key) for key in keys])
        for first, ends in zip(self.firsts, found, strict=True):
            if isinstance(ends, Exception):
                raise renumbered(ends, first.__add__)
        least, greatest, self.totals, squares, whole = np.array(found).T
        largest = float(max(greatest.max(), -least.min()))
        checked_weights(largest, 1)
        self.is_weighted, self.has_negative = True, bool(least.min() < 0)
        self.squared_weight, self.has_whole_weights = sum(squares.tolist()), bool(whole.all())
        self.weight_unit = math.ldexp(0.5, math.frexp(largest)[1]) if rescale else 1.0
        return self._extend(partial(_with_weights, self.weight_unit), keys)

    def attach(self, values: Any, name: str, convert: Callable[[Any], NDArray[Any]]) -> Self:
        """Gives each block its part of `values`, converted, as its `extra`."""
        return self._extend(partial(_with_extra, convert), self._aligned(values, name, 2))

    def _extend(self, function: Callable[[Block, Any], Block], keys: list[Any]) -> Self:
        self.tasks = [task(function, *pair) for pair in zip(self.tasks, keys, strict=True)]
        return self

    def keep_if_small(self) -> Self:
        """For a fit of many passes. Blocks that do not fit in memory are read anew in each."""
        if self.size <= _KEPT_SHARE * sum(size for _, size in self.graph.threads_and_memory()):
            self.tasks = self.graph.keep(self.tasks)
        return self

    def check_spread(self) -> Self:
        """The rows that the survey brought back nearly always settle this without a pass."""
        if np.ptp(self.head, axis=0).max() < 1e-19:
            Data(self.reduce(_bounds, lambda a, b: np.vstack([a, b]))).check_spread()
        return self

    def reduce(self, step: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self.graph.reduce([task(step, block) for block in self.tasks], merge)

    def delayed(self, step: Callable[[Block], Any]) -> list[Any]:
        return self.graph.delayed([task(step, block) for block in self.tasks])

    def gather(self, steps: Iterable[Callable[[Block], Sample] | None]) -> Sample:
        """Joins what each block's own step takes from it. A block with none is not read."""
        pairs = zip(steps, self.tasks, strict=True)
        return self.graph.reduce(
            [task(step, block) for step, block in pairs if step], Sample.joined
        )

    def take(self, numbers: NDArray[np.intp]) -> Sample:
        """The rows of these numbers, which do not fall."""
        parts = np.split(numbers, np.searchsorted(numbers, self.firsts[1:]))
        return self.gather(partial(_take, part) if len(part) else None for part in parts)

    def spaced(self, most: int) -> Sample:
        """Rows at even steps."""
        count = min(most, self.n_rows)
        return self.take(np.arange(count) * self.n_rows // count)
