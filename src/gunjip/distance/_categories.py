"""Tables of numbers, ranks and categories, coded for Gower's and Hamming's metrics."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import tables
from gunjip._base.inputs import cell_name, cells_of, check_shape
from gunjip._base.spelling import kind_of_levels, number_of
from gunjip._base.state import Part
from gunjip._base.waiting import row_runs

_KINDS = ("numeric", "ordinal", "nominal")


class Table:
    """Cells as floats or as objects, and the kinds of column that the table's own types declare."""

    def __init__(self, X: Any, name: str) -> None:
        self.name = name
        self.declared: dict[int, Any] = {}
        if (frame := tables.as_frame(X)) is not None:
            self.names = tables.column_names(frame.columns)
            columns = [self._read_column(j, c) for j, c in enumerate(frame.iter_columns())]
            self.cells = np.column_stack(columns) if columns else np.empty((len(frame), 0))
        elif isinstance(X, (list, tuple)):
            self.cells, self.names = np.array(X, dtype=object), None
        else:
            self.cells, self.names = cells_of(X, name)
        check_shape(self.cells.shape, name)
        self.n_cols = self.cells.shape[1]
        if self.cells.dtype.kind in "cmMV":
            raise TypeError(f"{name} has dtype {self.cells.dtype}; convert it to numbers first.")
        if self.cells.dtype.kind not in "biuf":
            self.cells = self.cells.astype(object, copy=False)

    def _read_column(self, position: int, column: Any) -> NDArray[Any]:
        import narwhals as nw

        if column.dtype.is_nested():
            raise TypeError(f"Column {column.name!r} of {self.name} holds {column.dtype} values.")
        if isinstance(column.dtype, nw.Duration):
            column = column.dt.total_microseconds()
        elif isinstance(column.dtype, (nw.Date, nw.Datetime)):
            column = column.dt.timestamp("us")
        if column.dtype.is_numeric():
            return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
        if (levels := tables.ordered_levels(column)) is not None:
            self.declared[position] = levels
        elif not isinstance(column.dtype, (nw.Object, nw.String)):
            self.declared[position] = "nominal"
        return np.fromiter(column.to_list(), object, len(column))


def _is_missing(value: Any) -> bool:
    return tables.is_null(value) or bool(value == "")


def _values_of(table: Table, column: int) -> Iterator[list[Any]]:
    """In runs, between which Ctrl-C is heard."""
    return (table.cells[run, column].tolist() for run in row_runs(len(table.cells), 8))


def _distinct(values: list[Any], table: Table, column: int) -> list[Any]:
    try:
        return [value for value in dict.fromkeys(values) if not _is_missing(value)]
    except TypeError as error:
        raise TypeError(f"Column {column} of {table.name} is not of categories: {error}") from None


def _as_numbers(table: Table, column: int) -> NDArray[np.float64]:
    cells = table.cells[:, column]
    with contextlib.suppress(TypeError, ValueError):
        return cells.astype(np.float64)
    numbers = np.empty(len(cells))
    for row, value in enumerate(cells.tolist()):
        try:
            number = number_of(value)
            numbers[row] = float(value) if number is None else number
        except (TypeError, ValueError):
            where = cell_name(row, column, table.names)
            raise ValueError(
                f"{table.name} contains {value!r:.60} at {where}, a numeric column."
            ) from None
    return numbers


def _guess_kind(table: Table, column: int, measures: bool) -> Any:
    """Marks for gaps count only under a metric that `measures` how far apart numbers are."""
    if column in table.declared or table.cells.dtype != object:
        return table.declared.get(column, "numeric")
    values = table.cells[:, column].tolist()
    types = set(map(type, values))
    if not all(issubclass(t, (Number, str)) or t.__name__ in ("NoneType", "NAType") for t in types):
        return "nominal"
    if not any(issubclass(t, str) for t in types):
        return "numeric"
    is_all_text = all(isinstance(value, str) for value in table.cells[0].tolist())
    if not measures:
        numbers = (number_of(level) for level in _distinct(values, table, column))
        are_digits = is_all_text and all(n is not None and n == n for n in numbers)
        return "numeric" if are_digits else "nominal"
    where = f"{cell_name(0, column, table.names).partition(', ')[2]} of {table.name}"
    kind = kind_of_levels(list(dict.fromkeys(values)), where, maybe_codes=not is_all_text)
    return "numeric" if kind == "strays" else kind


def _chosen_kinds(table: Table, kinds: Mapping[Any, Any]) -> dict[int, Any]:
    chosen = tables.by_position(kinds, table.names, table.n_cols, table.name)
    for column, kind in kinds.items():
        if kind not in _KINDS if isinstance(kind, str) else not hasattr(kind, "__len__"):
            raise ValueError(
                f"kinds[{column!r}] must be one of {_KINDS} or the levels in order, not {kind!r}."
            )
    return chosen


class Coding(Part):
    """Nominal values become whole numbers and ordinal ones their ranks. With `scaled`, ranks and
    numbers are then divided by their range. A missing cell is NaN."""

    def __init__(self, seen: Sequence[Table], kinds: Mapping[Any, Any], *, scaled: bool) -> None:
        width = seen[0].cells.shape[1]
        chosen = _chosen_kinds(seen[0], kinds)
        self.kinds = np.empty(width, "U7")
        self.levels = np.empty(width, object)
        self.lows, self.ranges = np.zeros(width), np.ones(width)
        for column in range(width):
            guesses = [] if column in chosen else [_guess_kind(t, column, scaled) for t in seen]
            kind = chosen.get(column, next((g for g in guesses if g != "numeric"), "numeric"))
            self._learn_levels(seen, column, kind)
            if scaled and self.kinds[column] != "nominal":
                values = np.concatenate([self._unscaled(table, column) for table in seen])
                if len(values := values[np.isfinite(values)]):
                    self.lows[column], self.ranges[column] = values.min(), np.ptp(values)

    def _learn_levels(self, seen: Sequence[Table], column: int, kind: Any) -> None:
        levels = []
        if not isinstance(kind, str):
            kind, levels = "ordinal", list(kind)
        elif kind == "nominal":
            runs = (run for table in seen for run in _values_of(table, column))
            levels = list({v: None for run in runs for v in _distinct(run, seen[0], column)})
        elif kind == "ordinal":
            if _guess_kind(seen[0], column, True) == "nominal":
                raise ValueError(
                    f"Column {column} holds text, so give its levels in order in kinds."
                )
            if column in seen[0].declared:
                levels = seen[0].declared[column]
            else:
                values = np.unique(np.concatenate([_as_numbers(table, column) for table in seen]))
                kind, levels = "ranked", values[np.isfinite(values)].tolist() or [0.0]
        self.kinds[column], self.levels[column] = kind, np.fromiter(levels, object, len(levels))

    def _unscaled(self, table: Table, column: int) -> NDArray[np.float64]:
        kind, levels = self.kinds[column], self.levels[column]
        if kind in ("numeric", "ranked"):
            numbers = _as_numbers(table, column)
            if (infinite := np.isinf(numbers)).any():
                where = cell_name(int(infinite.argmax()), column, table.names)
                raise ValueError(f"{table.name} contains infinity at {where}.")
            if kind == "numeric":
                return numbers
            ranks = np.interp(numbers, levels.astype(float), np.arange(len(levels)))
            return np.where(np.isnan(numbers), np.nan, ranks)
        codes = {level: float(code) for code, level in enumerate(levels.tolist())}
        coded, first = np.empty(len(table.cells)), 0
        for values in _values_of(table, column):
            for value in _distinct(values, table, column):
                if value not in codes and kind == "ordinal":
                    where = cell_name(first + values.index(value), column, table.names)
                    raise ValueError(
                        f"{table.name} contains {value!r:.60} at {where}, "
                        f"which is not among the levels {levels.tolist()!r:.200}."
                    )
                codes.setdefault(value, float(len(codes)))
            coded[first : first + len(values)] = np.array(list(map(codes.get, values)), np.float64)
            first += len(values)
        return coded

    def encode(self, table: Table) -> NDArray[np.float64]:
        coded = np.empty(table.cells.shape)
        for column, spread in enumerate(self.ranges):
            shifted = self._unscaled(table, column) - self.lows[column]
            # In a column that was constant, any other value is wholly different.
            for run in row_runs(len(coded), table.n_cols):
                coded[run, column] = shifted[run] / spread if spread else np.sign(shifted[run])
        return coded
