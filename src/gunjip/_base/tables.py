"""Data frames in and out, through narwhals."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def read(X: Any, name: str) -> tuple[NDArray[Any], NDArray[np.object_] | None] | None:
    """The cells and column names of a table; None if `X` is no table."""
    # Going through narwhals takes most of a millisecond, which is long for one row.
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.DataFrame):
        types = {getattr(dtype, "numpy_dtype", dtype) for dtype in X.dtypes.tolist()}
        if types and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
            narrow = np.result_type(*types) == np.float32
            cells = X.to_numpy(np.float32 if narrow else np.float64, na_value=np.nan)
            return cells, column_names(X.columns.tolist())
    frame = as_frame(X)
    return None if frame is None else (_cells(frame, name), column_names(frame.columns))


def refuse_dask(X: Any, name: str) -> None:
    if hasattr(type(X), "__dask_graph__"):
        raise TypeError(
            f"{name} is a Dask collection, which would be pulled into memory. Use gunjip.dask, "
            "which has estimators and apply, or call compute() on it first."
        )


def as_frame(X: Any) -> Any:
    """The narwhals view of a pandas, Polars or Arrow table; None for anything else."""
    refuse_dask(X, "X")
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(_in_common_types(X), pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy {type(X).__name__}; collect it first, or pass its batches to partial_fit."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def _in_common_types(X: Any) -> Any:
    """narwhals knows no Arrow batch, and would pass these pandas columns off as categories."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if arrow and isinstance(X, arrow.RecordBatch):
        return arrow.Table.from_batches([X])
    if not (pandas and isinstance(X, pandas.DataFrame)):
        return X
    changed = {}
    for j, dtype in enumerate(X.dtypes.tolist()):
        if isinstance(dtype, pandas.SparseDtype):
            changed[j] = X.iloc[:, j].sparse.to_dense()
        elif isinstance(dtype, pandas.PeriodDtype):
            changed[j] = X.iloc[:, j].dt.to_timestamp()
        elif dtype == np.dtype(object):
            column = X.iloc[:, j]
            if pandas.api.types.infer_dtype(column) in ("date", "datetime"):
                with contextlib.suppress(ValueError):  # beyond the years that pandas holds
                    changed[j] = pandas.to_datetime(column, utc=True)
    X = X.copy(deep=False) if changed else X
    for j, column in changed.items():
        X.isetitem(j, column)
    return X


def ordered_levels(column: Any) -> list[Any] | None:
    """Of a narwhals series whose type puts its categories in order."""
    import narwhals as nw

    if isinstance(column.dtype, nw.Enum):
        return list(column.dtype.categories)
    # Before version 1.32, Polars called the order of first appearance an order.
    if column.implementation.is_polars() or not nw.is_ordered_categorical(column):
        return None
    return list(column.to_arrow().dictionary.to_pylist())


def is_absent(value: Any) -> bool:
    return value is None or value is getattr(sys.modules.get("pandas"), "NA", None)


def is_null(value: Any) -> bool:
    """NaN and NaT too."""
    return is_absent(value) or bool(value != value)


def by_position(
    kinds: Mapping[Any, Any], names: NDArray[np.object_] | None, n_cols: int, name: str
) -> dict[int, Any]:
    """Users key the kinds of columns by name or by position."""
    positions: dict[Any, int] = {j: j for j in range(n_cols)}
    positions |= {} if names is None else {column: j for j, column in enumerate(names)}
    for column in kinds:
        if column not in positions:
            raise ValueError(f"kinds names the column {column!r}, which {name} lacks.")
    return {positions[column]: kind for column, kind in kinds.items()}


def column_names(names: list[Any]) -> NDArray[np.object_] | None:
    """None unless every column is named by a string."""
    if not all(isinstance(name, str) for name in names):
        return None
    return np.array(names, dtype=object)


def _cells(frame: Any, name: str) -> NDArray[Any]:
    """The table's cells, with missing ones as NaN or None."""
    import narwhals as nw

    schema = frame.schema
    for column, dtype in schema.items():
        if dtype.is_temporal() or dtype.is_nested():
            raise TypeError(
                f"Column {column!r} of {name} holds {dtype} values; convert it to numbers first."
            )
    if any(isinstance(dtype, (nw.String, nw.Categorical, nw.Enum)) for dtype in schema.values()):
        # Side by side with text, some libraries would turn the numbers into text as well.
        return np.column_stack(
            [column.to_numpy().astype(object) for column in frame.iter_columns()]
        )
    return np.asarray(frame.to_numpy()) if frame.columns else np.empty((len(frame), 0))


def to_frame(values: NDArray[Any], names: NDArray[np.object_], library: str, source: Any) -> Any:
    """A "pandas" or "polars" table; a pandas one keeps the index of `source`."""
    if library == "polars":
        import polars

        return polars.DataFrame(values, schema=list(names), orient="row")
    import pandas

    index = source.index if isinstance(source, (pandas.DataFrame, pandas.Series)) else None
    return pandas.DataFrame(values, index=index, columns=names, copy=False)
