"""From a raw table to numbers that can be clustered."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.roles import Transformer
from gunjip.workflows._columns import Column, RawTable, in_natural_order, mean_and_deviation

_BLOCK_CELLS = 1 << 19


class TableEncoder(Transformer):
    """Turn a table of numbers, text, dates and gaps into numbers on one scale.

    Numbers, dates, durations and the ranks of ordered categories become standard deviations from
    their mean, and a gap becomes that mean. Other categories get a column of 0 or 1 each, as do
    their gaps; an unseen one is "other" if there is such a column, and otherwise all zeros.
    Booleans, and numbers with only two values, stay one column and lie as far apart as categories.

    Two categories are then as far apart as two numbers typically are, so neither kind drowns out
    the other. Leave out columns that only identify a row.

    Parameters
    ----------
    kinds : dict, optional
        Overrides what the columns' types suggest. From a column's name or position to "numeric",
        "nominal", or a list of its levels in order.
    max_categories : int, default=50
        A column with more keeps the most common ones that occur twice or more. The rest share one
        output column, "other".
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    kinds_ : ndarray of shape (n_features,)
        "numeric", "ordinal" or "nominal".
    categories_ : list of ndarrays
        Each column's levels as text, in which "" is a gap. A numeric column has none.
    means_, scales_ : ndarrays of shape (n_features,)
        What a number or a rank has subtracted, and is then divided by.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> encoder = gunjip.TableEncoder().fit([[20, "cash"], [30, "card"], [40, None]])
    >>> encoder.get_feature_names_out().tolist()
    ['x0', 'x1=card', 'x1=cash', 'x1 missing']
    >>> encoder.transform([[None, "cash"], [30, "cheque"]])
    array([[0., 0., 1., 0.],
           [0., 0., 0., 0.]])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "kinds": rules.NONE | rules.MAPPING,
        "max_categories": rules.integer(1),
        "n_jobs": rules.N_JOBS,
    }

    kinds_: NDArray[np.str_]
    categories_: list[NDArray[np.str_]]
    means_: NDArray[Any]
    scales_: NDArray[Any]
    _has_other: NDArray[np.bool_]

    def __init__(
        self,
        *,
        kinds: Mapping[Any, Any] | None = None,
        max_categories: int = 50,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.max_categories = max_categories
        self.n_jobs = n_jobs

    def _input_tags(self) -> dict[str, bool]:
        return {"allow_nan": True, "string": True}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, and its scale or its categories."""
        self._check_params()
        table = RawTable(X, "X")
        kinds = table.kinds(self.kinds)
        means, scales = np.zeros(table.n_cols), np.ones(table.n_cols)
        has_other, categories = np.zeros(table.n_cols, bool), []
        for j, (column, (kind, levels)) in enumerate(zip(table.columns, kinds, strict=True)):
            if kind == "nominal":
                levels, has_other[j] = self._common_levels(column)
            else:
                means[j], scales[j] = _mean_and_scale(column.numbers(levels))
            categories.append(np.array(levels, str))
        return self._set_fitted(
            table,
            kinds_=np.array([kind for kind, _ in kinds]),
            categories_=categories,
            means_=means.astype(table.dtype),
            scales_=np.maximum(scales, np.finfo(table.dtype).tiny).astype(table.dtype),
            _has_other=has_other,
        )

    def _common_levels(self, column: Column) -> tuple[list[str], bool]:
        codes, names = column.categories()
        if len(names) <= self.max_categories:
            return in_natural_order(names), False
        counts = np.bincount(codes)
        least = max(np.sort(counts)[-self.max_categories], 2)
        ranked = sorted((-counts[code], names[code]) for code in np.flatnonzero(counts >= least))
        return in_natural_order([name for _, name in ranked[: self.max_categories]]), True

    def _widths(self) -> NDArray[np.int64]:
        levels = np.array([len(names) for names in self.categories_]) + self._has_other
        return np.where(self.kinds_ == "nominal", levels, 1)

    def _transform(self, X: Any) -> NDArray[Any]:
        self._check_fitted()
        table = RawTable(X, "X")
        self._check_columns(table.n_cols, table.names)
        widths = self._widths()
        starts, width = np.cumsum(widths) - widths, int(widths.sum())
        with self._context() as ctx:
            ctx.require_memory(
                table.n_rows * width * np.dtype(table.dtype).itemsize,
                f"A table of {table.n_rows} rows and {width} encoded columns",
                "lower max_categories, or transform some rows at a time",
            )
        # Each numeric column by its place, and where each nominal one puts a row's 1.
        numbers, places = {}, []
        for j, column in enumerate(table.columns):
            levels = self.categories_[j].tolist()
            if self.kinds_[j] == "nominal":
                codes, names = column.categories()
                known = {name: place for place, name in enumerate(levels, starts[j])}
                rare = starts[j] + len(levels) if self._has_other[j] else -1
                places.append(np.array([known.get(name, rare) for name in names]).take(codes))
            else:
                scaled = (column.numbers(levels) - self.means_[j]) / self.scales_[j]
                scaled[np.isnan(scaled)] = 0
                numbers[starts[j]] = scaled
        encoded = np.zeros((table.n_rows, width), table.dtype)
        step = max(_BLOCK_CELLS // width, 256)

        def fill(first: int) -> None:
            rows = slice(first, first + step)
            block = encoded[rows]
            for place, values in numbers.items():
                block[:, place] = values[rows]
            row_starts = np.arange(0, block.size, width)
            for own in places:
                block.reshape(-1)[(row_starts + own[rows])[own[rows] >= 0]] = 1

        runtime.mapped(fill, range(0, table.n_rows, step), self.n_jobs)
        return encoded

    def _n_outputs(self) -> int:
        return int(self._widths().sum())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as "age", "city=Oslo", "city missing" and "city other"."""
        super().get_feature_names_out(input_features)
        columns = vars(self).get("feature_names_in_", input_features)
        names = []
        for j, levels in enumerate(self.categories_):
            column = f"x{j}" if columns is None else str(list(columns)[j])
            if self.kinds_[j] != "nominal":
                names.append(column)
                continue
            names += [f"{column}={level}" if level else f"{column} missing" for level in levels]
            names += [f"{column} other"] * int(self._has_other[j])
        return np.array(names, object)


def _mean_and_scale(values: NDArray[np.float64]) -> tuple[float, float]:
    gaps = np.isnan(values)
    present = values[~gaps] if gaps.any() else values
    mean, deviation = mean_and_deviation(present)
    if deviation == 0:
        return mean, 1.0
    low, high = present.min(), present.max()
    # In standard deviations, a rare flag would outweigh every other column.
    is_flag = ((present == low) | (present == high)).all()
    return mean, (high - low) / math.sqrt(2) if is_flag else deviation
