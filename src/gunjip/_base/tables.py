"""Data frames in and out, through narwhals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_frame(X: Any) -> Any:
    """The narwhals view of a pandas, Polars or Arrow table; None for anything else."""
    if not hasattr(X, "columns") and not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy {type(X).__name__}; collect it first, or pass its batches to partial_fit."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(frame: Any) -> NDArray[np.object_] | None:
    """None unless every column is named by a string."""
    names = frame.columns
    if not all(isinstance(name, str) for name in names):
        return None
    return np.array(names, dtype=object)


def values_of(frame: Any, name: str) -> NDArray[Any]:
    """The table's cells, with missing ones as NaN or None."""
    import narwhals as nw

    for column, dtype in frame.schema.items():
        if dtype.is_temporal() or dtype.is_nested():
            raise TypeError(
                f"Column {column!r} of {name} holds {dtype} values; convert it to numbers first."
            )
        if isinstance(dtype, (nw.String, nw.Categorical, nw.Enum)):
            # Side by side with text, some libraries would turn the numbers into text as well.
            cells = [series.to_numpy().astype(object) for series in frame.iter_columns()]
            return np.column_stack(cells)
    return np.asarray(frame.to_numpy()) if frame.columns else np.empty((len(frame), 0))


def to_frame(values: NDArray[Any], names: NDArray[np.object_], library: str, source: Any) -> Any:
    """A "pandas" or "polars" table; a pandas one keeps the index of `source`."""
    if library == "polars":
        import polars

        return polars.DataFrame(values, schema=list(names), orient="row")
    import pandas

    index = source.index if isinstance(source, (pandas.DataFrame, pandas.Series)) else None
    return pandas.DataFrame(values, index=index, columns=names, copy=False)
