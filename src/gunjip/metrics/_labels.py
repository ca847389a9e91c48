"""From labels or categories of any type to whole numbers."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.errors import warn
from gunjip._base.inputs import cells_of
from gunjip._base.tables import is_null

Codes = NDArray[np.int32]


class Labelling(NamedTuple):
    """Row i has the label levels[codes[i]]. Levels are sorted."""

    codes: Codes
    levels: NDArray[Any]

    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.codes, minlength=len(self.levels)).astype(np.int64, copy=False)

    def noise(self) -> NDArray[np.bool_]:
        """By level. Clusterers mark noise, and rows that they cannot use, by negative numbers."""
        if self.levels.dtype.kind in "if":
            return self.levels < 0
        return np.array([isinstance(v, Real) and v < 0 for v in self.levels.tolist()], bool)

    def without(self, dropped: NDArray[np.bool_]) -> "Labelling":
        """The rows of the dropped levels get the code -1."""
        numbers = np.where(dropped, -1, np.cumsum(~dropped) - 1).astype(np.int32)
        return Labelling(np.append(numbers, np.int32(-1)).take(self.codes), self.levels[~dropped])

    def without_noise(self) -> "Labelling":
        return self.without(self.noise())

    def groups(self) -> list[NDArray[np.intp]]:
        """The rows of each level."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.searchsorted(self.codes[order], np.arange(len(self.levels))))[1:]


def distinct_rows(values: NDArray[Any]) -> tuple[Codes, Codes]:
    """Numbers the rows of a 2D array by their bytes, and gives the first row of each number."""
    if values.strides[1] != values.itemsize:
        values = values.copy()
    if not values.size:
        return np.empty(0, np.int32), np.empty(0, np.int32)
    with runtime.context(None) as ctx:
        return _core.number_distinct(ctx, values.view(np.uint8))


def factorize(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Codes and levels of a 1D array or series, in no order. A missing value is a level too."""
    if hasattr(column, "factorize"):
        codes, uniques = column.factorize(use_na_sentinel=False)
        return codes, np.asarray(uniques)
    if not isinstance(column, np.ndarray):
        import narwhals as nw

        series = nw.from_native(column, series_only=True)
        if not isinstance(series.dtype, (nw.String, nw.Categorical, nw.Enum)):
            plain = series.dtype.is_numeric() or not series.null_count()
            return factorize(series.to_numpy() if plain else np.array(series.to_list(), object))
        text = series.cast(nw.String)
        found = text.drop_nulls().unique().to_list()
        if not found:
            return factorize(np.full(len(text), None))
        numbers = text.replace_strict(found, range(len(found)), return_dtype=nw.Int32)
        levels = np.array([*found, None] if text.null_count() else found, object)
        return numbers.fill_null(len(found)).to_numpy(), levels
    if column.dtype.kind not in "OT":
        codes, firsts = distinct_rows(column[:, None])
        return codes, column[firsts]
    values = column.tolist()
    seen = {value: code for code, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(seen.__getitem__, values), np.int32, len(values))
    return codes, np.fromiter(seen, object, len(seen))


def _as_column(labels: Any, name: str) -> Any:
    library = type(labels).__module__.partition(".")[0]
    if library in ("pandas", "polars") and type(labels).__name__ == "Series":
        return labels
    if isinstance(labels, (list, tuple)) and labels and isinstance(labels[0], str):
        return np.fromiter(labels, object, len(labels))
    column = cells_of(labels, name)[0]
    if column.ndim == 2 and column.shape[1] == 1:
        return column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one label for each row, not the shape {column.shape}.")
    return column


def read_labels(labels: Any, name: str = "labels", n_rows: int | None = None) -> Labelling:
    codes, levels = factorize(_as_column(labels, name))
    if n_rows is not None and len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} entries, but there are {n_rows} rows.")
    missing = levels != levels if levels.dtype != object else np.array([*map(is_null, levels)])
    if missing.any():
        raise ValueError(
            f"{name} is missing at row {missing[codes].argmax()}; "
            "give such rows a label of their own, or leave them out."
        )
    if levels.dtype.kind == "f" and (levels != np.round(levels)).any():
        warn(f"{name} holds fractions; each distinct value counts as a label.", UserWarning)
    try:
        levels, ranks = np.unique(levels, return_inverse=True)
    except TypeError:
        order = np.argsort([f"{type(level).__name__} {level}" for level in levels])
        levels, ranks = levels[order], np.argsort(order)
    return Labelling(ranks.astype(np.int32).take(codes), levels)
