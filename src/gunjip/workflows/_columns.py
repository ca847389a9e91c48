"""A raw table as columns of numbers and of categories, however its library typed them."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import tables
from gunjip._base.inputs import cell_name, cells_of, check_shape, is_sparse
from gunjip._base.spelling import kind_of_levels, moment_of, name_of, number_of
from gunjip.metrics._labels import factorize

_LARGEST = 1e140
_MICROSECONDS = 1e6


def in_natural_order(names: list[str]) -> list[str]:
    """Numbers by size, then text, and the missing category last."""

    def place(name: str) -> tuple[bool, float, str]:
        number = number_of(name)
        return not name, math.inf if number is None or math.isnan(number) else number, name

    return sorted(names, key=place)


class Column:
    """Holds either `values`, which are numbers, or `codes` into `levels`.

    `declared` is what the column's type says of it: "text", "nominal", ordered levels or nothing.
    Dates and durations are seconds, as `unit` says.
    """

    def __init__(self, cells: Any, position: int, table: "RawTable") -> None:
        self.position, self._table = position, table
        self.declared: Any = None
        self.unit = ""
        self.values: NDArray[Any] | None = None
        cells = (
            self._from_array(cells) if isinstance(cells, np.ndarray) else self._from_frame(cells)
        )
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
            self.values = cells
            return
        try:
            self.codes, levels = factorize(cells)
        except TypeError as error:
            raise TypeError(
                f"In {self}, each argument must be a string or a number: {error}."
            ) from None
        self.levels = levels.tolist()
        if any(map(moment_of, self.levels[:9])):
            self.unit = "date"

    def __str__(self) -> str:
        where = cell_name(0, self.position, self._table.names).partition(", ")[2]
        return f"{where} of {self._table.name}"

    def _from_array(self, cells: NDArray[Any]) -> NDArray[Any]:
        if cells.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {self} has dtype {cells.dtype}.")
        if cells.dtype.kind in "mM":
            self.unit = "date" if cells.dtype.kind == "M" else "duration"
            start = np.datetime64(0, "s") if self.unit == "date" else np.timedelta64(0, "s")
            return np.asarray((cells - start) / np.timedelta64(1, "s"))
        if cells.dtype == object and {*map(type, cells.tolist())} <= {float, int, bool}:
            with contextlib.suppress(OverflowError):
                return cells.astype(np.float64)
        return cells

    def _from_frame(self, series: Any) -> Any:
        import narwhals as nw

        dtype = series.dtype
        if dtype.is_nested():
            raise TypeError(f"{self} holds {dtype} values; spread them over columns first.")
        if isinstance(dtype, (nw.Duration, nw.Date, nw.Datetime)):
            self.unit = "duration" if isinstance(dtype, nw.Duration) else "date"
            ticks = (
                series.dt.timestamp("us") if self.unit == "date" else series.dt.total_microseconds()
            )
            return np.asarray(ticks.cast(nw.Float64).to_numpy(), np.float64) / _MICROSECONDS
        if dtype.is_numeric():
            values = series.to_numpy()
            return values if values.dtype != object else series.cast(nw.Float64).to_numpy()
        if (levels := tables.ordered_levels(series)) is not None:
            self.declared = levels
        elif isinstance(dtype, (nw.Categorical, nw.String)):
            self.declared = "text" if isinstance(dtype, nw.String) else "nominal"
        return series.to_native()

    def _refuse(self, row: Any, value: Any, why: str) -> ValueError:
        where = cell_name(int(row), self.position, self._table.names)
        return ValueError(f"{self._table.name} contains {value} at {where}{why}.")

    def _refuse_text(self, numbers: list[float | None], why: str) -> ValueError:
        row = np.array([number is None for number in numbers])[self.codes].argmax()
        return self._refuse(row, f"the text {self.levels[self.codes[row]]!r:.60}", why)

    def guess_kind(self) -> Any:
        """Digits count as numbers where a file's reader may have left them as text: among marks
        for gaps, or in a table that is all text. Otherwise, someone made them text on purpose."""
        if self.values is not None:
            return "numeric"
        if self.declared not in (None, "text"):
            return self.declared
        maybe_codes = bool(self.declared) and not self._table.is_all_text
        kind = kind_of_levels(self.levels, self, maybe_codes=maybe_codes)
        if kind == "strays":
            raise self._refuse_text(
                [number_of(level) for level in self.levels],
                ', among numbers; mend the cell, or call the column "nominal" in kinds',
            )
        return kind

    def numbers(self, order: Any = ()) -> NDArray[np.float64]:
        """NaN where missing. Given the names of its levels in `order`, their ranks."""
        if len(order):
            codes, names = self.categories()
            ranks = {name: float(rank) for rank, name in enumerate(order)}
            return np.array([ranks.get(name, math.nan) for name in names]).take(codes)
        if self.values is not None:
            values = np.ascontiguousarray(self.values, np.float64)
        else:
            numbers = [number_of(level) for level in self.levels]
            if None in numbers:
                raise self._refuse_text(numbers, ", a numeric column")
            values = np.array(numbers, np.float64).take(self.codes)
        if (wild := np.abs(values) > _LARGEST).any():
            value = values[wild.argmax()]
            shown = "infinity" if np.isinf(value) else f"{value:g}, whose square would overflow,"
            raise self._refuse(wild.argmax(), shown, "")
        return values

    def categories(self) -> tuple[NDArray[Any], list[str]]:
        """Codes, and the distinct names that they stand for."""
        codes, levels = (self.codes, self.levels) if self.values is None else factorize(self.values)
        seen: dict[str, int] = {}
        merged = [seen.setdefault(name_of(level), len(seen)) for level in levels]
        return codes if len(seen) == len(levels) else np.take(merged, codes), list(seen)


class RawTable:
    def __init__(self, X: Any, name: str) -> None:
        if is_sparse(X):
            raise TypeError(f"{name} is sparse, and a raw table is needed; use {name}.toarray().")
        self.name = name
        self.names: NDArray[np.object_] | None
        if (frame := tables.as_frame(X)) is not None:
            shape, self.names = frame.shape, tables.column_names(frame.columns)
            columns = list(frame.iter_columns())
        elif isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
            shape, self.names = (len(X), len(X.dtype.names)), np.array(X.dtype.names, object)
            columns = [cells_of(X[field], name)[0] for field in X.dtype.names]
        else:
            cells, self.names = cells_of(X, name)
            if isinstance(X, (list, tuple)) and cells.dtype.kind in "US":
                cells = np.array(X, object)
            shape, columns = cells.shape, list(cells.T) if cells.ndim == 2 else []
        check_shape(shape, name)
        self.n_rows, self.n_cols = shape
        self.columns = [Column(cells, j, self) for j, cells in enumerate(columns)]
        self.is_all_text = all(column.declared == "text" for column in self.columns)
        narrow = all(c.values is not None and c.values.dtype == np.float32 for c in self.columns)
        self.dtype = np.float32 if narrow else np.float64

    def kinds(self, chosen: Mapping[Any, Any] | None) -> list[tuple[str, list[str]]]:
        """Each column is "numeric", "nominal", or "ordinal" with the names of its levels."""
        given = tables.by_position(chosen or {}, self.names, self.n_cols, self.name)
        for key, kind in (chosen or {}).items():
            if kind not in ("numeric", "nominal") if isinstance(kind, str) else not np.ndim(kind):
                raise ValueError(
                    f"kinds[{key!r}] must be 'numeric', 'nominal' or a list of the levels in "
                    f"order, not {kind!r}."
                )
        found: list[tuple[str, list[str]]] = []
        for j, column in enumerate(self.columns):
            kind = given[j] if j in given else column.guess_kind()
            order = [] if isinstance(kind, str) else [name_of(level) for level in kind]
            if order and (unlisted := {*column.categories()[1]} - {"", *order}):
                raise ValueError(
                    f"kinds lists no {min(unlisted)!r:.60} among the levels of {column}."
                )
            found.append(("ordinal", order) if order else (kind if len(kind) else "nominal", []))
        return found


def mean_and_deviation(values: NDArray[np.float64]) -> tuple[float, float]:
    """Of values with no gaps. Equal values have no deviation, and tiny ones keep theirs."""
    if not len(values):
        return 0.0, 0.0
    offsets = values - values[0]
    reach = max(offsets.max(), -offsets.min())
    if reach == 0:
        return float(values[0]), 0.0
    offsets /= reach
    return float(values[0] + offsets.mean() * reach), float(offsets.std() * reach)
