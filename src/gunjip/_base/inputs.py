"""From input as users hold it to rows that the core can read.

scikit-learn's estimator checks look for certain phrases in several of these messages.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from types import TracebackType
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import runtime, tables
from gunjip._base.waiting import column_ends, interruptible

_BLOCK_BYTES = 4 << 20
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Columns(Protocol):
    """What a fit remembers of its input's shape."""

    n_cols: int
    names: NDArray[np.object_] | None


class Data:
    """Rows of numbers, converted only when and as far as a caller needs.

    The core checks values as it reads them. Call it inside `with data:`, so that its report of a
    bad cell gets the row's number in the whole and the column's name.
    """

    def __init__(self, X: Any, name: str = "X", n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs
        self.names: NDArray[np.object_] | None = None
        self.is_sparse = type(X) is not np.ndarray and is_sparse(X)
        self._first_row = 0
        if self.is_sparse:
            check_shape(X.shape, name)
            self.values: Any = _canonical_csr(X, name)
        else:
            cells, self.names = cells_of(X, name)
            check_shape(cells.shape, name)
            self.values = as_numbers(cells, name, self.names)
            # On Windows and Apple silicon this equals float64, but NumPy sums it in another order.
            if self.values.dtype.char == "g" and self.values.itemsize == 8:
                self.values = self.values.view(_FLOAT64)
        self.n_rows: int = self.values.shape[0]
        self.n_cols: int = self.values.shape[1]
        self.dtype = _FLOAT32 if self.values.dtype.char == "f" else _FLOAT64

    @property
    def is_readable(self) -> bool:
        """Whether the core can read the values where they are."""
        return self.is_sparse or _has_contiguous_rows(self.values, self.dtype)

    def array(self) -> Any:
        """All rows in a form that the core can read, which takes the place of the present one."""
        if not self.is_readable:
            self.values = self._converted(self.values)
        return self.values

    def set_layout(self, *, sparse: bool) -> Self:
        """Make the rows sparse or dense."""
        if sparse and not self.is_sparse:
            from scipy.sparse import csr_array

            self.values = csr_array(self.array())
        elif self.is_sparse and not sparse:
            with runtime.context(1) as ctx:
                size = self.n_rows * self.n_cols * self.dtype.itemsize
                ctx.require_memory(size, "A dense copy of X", "use a metric for sparse rows")
            self.values = self.values.astype(self.dtype, copy=False).toarray()
        self.is_sparse = sparse
        return self

    def matrix(self) -> _core.Matrix:
        values = self.array()
        if not self.is_sparse:
            return _core.Matrix(values)
        return _core.Matrix(
            np.ascontiguousarray(values.data, self.dtype),
            np.ascontiguousarray(values.indptr, np.int64),
            np.ascontiguousarray(values.indices, np.int32),
            self.n_cols,
        )

    def blocks(self, ctx: _core.Context) -> Iterator[tuple[slice, _core.Matrix]]:
        """Runs of rows, so that input in another form is never converted all at once."""
        if self.is_readable:
            yield slice(None), self.matrix()
            return
        step = max(_BLOCK_BYTES // (self.n_cols * self.dtype.itemsize), 256)
        for first in range(0, self.n_rows, step):
            self._first_row, rows = first, slice(first, first + step)
            yield rows, _core.Matrix(self._converted(self.values[rows], ctx))
        self._first_row = 0

    def by_blocks(
        self,
        ctx: _core.Context,
        write: Callable[[_core.Matrix, NDArray[Any]], object],
        *width: int,
        dtype: Any = float,
    ) -> NDArray[Any]:
        """What `write(block, out)` gives for each row."""
        if width:
            size = self.n_rows * width[0] * np.dtype(dtype).itemsize
            ctx.require_memory(size, "The result", "pass some rows at a time")
        out = np.empty((self.n_rows, *width), dtype)
        for rows, block in self.blocks(ctx):
            write(block, out[rows])
        return out

    def check_values(self, ctx: _core.Context) -> None:
        """For a caller that will not have the core read every row."""
        for _, block in self.blocks(ctx):
            block.check(ctx)

    def checked(self) -> Self:
        """`check_values`, for a caller that is not inside a call to the core."""
        with self, runtime.context(self._n_jobs) as ctx:
            self.check_values(ctx)
        return self

    def check_spread(self) -> None:
        """For a caller that squares differences itself."""
        lows, highs = column_ends(self.array())
        with runtime.context(1) as ctx:
            ctx.check_spread(self.dtype, float((highs - lows).max()))

    def source(self) -> _core.Matrix | _core.Reader:
        """For a method that reads rows at random, again without converting them all."""
        if self.is_readable:
            return self.matrix()
        return _core.Reader(lambda rows: _core.Matrix(self.take(rows)), *self.values.shape)

    def take(self, rows: Any) -> NDArray[Any]:
        """Some rows as a dense array."""
        taken = self.values[rows]
        return self._converted(taken.toarray() if self.is_sparse else taken)

    def _converted(self, values: NDArray[Any], ctx: _core.Context | None = None) -> NDArray[Any]:
        if (
            values.size > 1 << 13
            and min(values.shape) > 1
            and _has_contiguous_rows(values.T, self.dtype)
        ):
            with nullcontext(ctx) if ctx else runtime.context(self._n_jobs) as threads:
                return _core.Matrix(values.T).transposed(threads)
        # Too large a value becomes infinity, which the core reports by row and column.
        with np.errstate(over="ignore"):
            require = interruptible(np.require, 100 * values.size)
            return np.asarray(require(values, self.dtype, ["C", "A"]))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is ValueError and error is not None:
            found = re.fullmatch(r"(X .*) at row (\d+), column (\d+)", str(error))
            if found:
                cell = cell_name(int(found[2]) + self._first_row, int(found[3]), self.names)
                error.args = (f"{found[1]} at {cell}.",)


def _has_contiguous_rows(values: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    if values.dtype != dtype or not values.flags.aligned:
        return False
    (row_step, col_step), width = values.strides, values.shape[1]
    return values.flags.c_contiguous or (
        (width == 1 or col_step == dtype.itemsize) and row_step >= width * dtype.itemsize
    )


def is_sparse(X: Any) -> bool:
    """Whoever holds a sparse matrix has imported SciPy already."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def cells_of(X: Any, name: str) -> tuple[NDArray[Any], NDArray[np.object_] | None]:
    """A plain array of any dtype, and the names of its columns if it had any."""
    if type(X) is np.ndarray and X.dtype.names is None:
        return X, None
    tables.refuse_dask(X, name)
    if (table := tables.read(X, name)) is not None:
        return table
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        columns = [cells_of(X[field], name)[0] for field in X.dtype.names]
        if any(column.dtype.kind not in "biuf" for column in columns):
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns), np.array(X.dtype.names, dtype=object)
    if hasattr(X, "mask") and np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        return np.where(X.mask, np.nan, X.data), None
    try:
        return np.asarray(X), None
    except ValueError as error:
        raise ValueError(f"The rows of {name} do not form a table: {error}") from None


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a 2D array of rows and columns, but its shape is {shape}. "
            "Reshape your data: reshape(-1, 1) makes one column, and reshape(1, -1) makes one row."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )


def cell_name(row: int, column: int, names: NDArray[np.object_] | None) -> str:
    return f"row {row}, column {column}" + ("" if names is None else f" ({names[column]!r})")


def _refuse_unless_real(dtype: np.dtype[Any], name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}.")
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {dtype}; convert it to numbers first.")


def as_numbers(cells: NDArray[Any], name: str, names: NDArray[np.object_] | None) -> NDArray[Any]:
    if cells.dtype.kind not in "OUST":
        _refuse_unless_real(cells.dtype, name)
        return cells
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    numbers = np.empty(cells.shape)
    for column in range(cells.shape[1]):
        try:
            numbers[:, column] = cells[:, column]
        except (TypeError, ValueError, OverflowError):
            numbers[:, column] = [
                _number(value, name, row, column, names)
                for row, value in enumerate(cells[:, column].tolist())
            ]
    return numbers


def _number(
    value: Any, name: str, row: int, column: int, names: NDArray[np.object_] | None
) -> float:
    if tables.is_absent(value):
        return np.nan
    try:
        return float(value)
    except OverflowError:
        return np.inf
    except ValueError:
        raise ValueError(
            f"{name} contains the text {value!r:.60} at {cell_name(row, column, names)}; "
            "encode it as a number or leave the column out."
        ) from None
    except TypeError as error:
        raise TypeError(
            f"{name} contains {value!r:.60} at {cell_name(row, column, names)}: {error}"
        ) from None


def _canonical_csr(X: Any, name: str) -> Any:
    _refuse_unless_real(X.dtype, name)
    if X.shape[1] >= 2**31:
        raise ValueError(f"{name} has {X.shape[1]} columns; a sparse matrix may have 2**31 - 1.")
    csr = X.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy() if csr is X else csr
        interruptible(csr.sum_duplicates, 100 * csr.nnz)()
    return csr


def dense_floats(values: Any, name: str) -> NDArray[Any]:
    """A small table, such as a set of centres, as a contiguous float array."""
    if (
        type(values) is np.ndarray
        and values.ndim == 2
        and values.flags.carray
        and values.dtype in (_FLOAT64, _FLOAT32)
    ):
        return values
    return Data(values, name).take(slice(None))


def check_enough_rows(n_rows: int, n_clusters: int) -> None:
    if n_rows < n_clusters:
        raise ValueError(f"Too few rows: n_samples={n_rows} should be >= n_clusters={n_clusters}.")
