"""A fitted model's methods on a collection."""

import copy
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from gunjip._base.errors import NotFittedError
from gunjip.dask._blocks import renumbered
from gunjip.dask._graph import Graph, check_collection, on_one_thread, task, whole_rows

ROW_METHODS = (
    "predict",
    "transform",
    "score_samples",
    "predict_proba",
    "decision_function",
    "inverse_transform",
    "quantize",
    "impute",
    "explain",
)


def _on_part(part: Any, model: Any, method: str, empty: Any, number: int, first: float) -> Any:
    if not part.shape[0]:
        return empty
    try:
        return np.asarray(on_one_thread(getattr(model, method), part))
    except (ValueError, TypeError) as error:
        renumbered(error, lambda row: int(first) + row if first >= 0 else f"{row} of part {number}")
        raise


def _on_chunk(
    part: Any, model: Any, method: str, empty: Any, firsts: Any, block_id: tuple[int, ...] = ()
) -> Any:
    return _on_part(part, model, method, empty, block_id[0], firsts[block_id[0]])


def _on_partition(part: Any, model: Any, method: str, like: Any, partition_info: Any = None) -> Any:
    values = _on_part(part, model, method, like.to_numpy(), partition_info["number"], np.nan)
    labels = {"name": like.name} if like.ndim == 1 else {"columns": like.columns}
    return type(like)(values, index=part.index, **labels)


def _made_up_row(X: Any) -> Any:
    """Its text reads as a number, since that of the collection may."""
    if isinstance(X, da.Array):
        return np.ones((1, *X.shape[1:]), X.dtype)
    row = X._meta_nonempty.iloc[:1].copy()
    if row.ndim == 1:
        return row.astype(str)
    for column in row:
        if isinstance(row[column].iloc[0], str) or row[column].dtype == object:
            row[column] = "1"
    return row


def _first_row(part: Any) -> Any:
    return getattr(part, "iloc", part)[:1]


def _trial(function: Callable[[Any], Any], X: Any) -> tuple[Any, Any]:
    """A row and its result, which shows the type of the rest. A model that cannot serve fails here.

    A model may know only certain categories, and then a row of the collection is computed.
    """
    row = _made_up_row(X)
    try:
        return row, function(row)
    except (ValueError, TypeError) as error:
        if isinstance(error, NotFittedError) or np.asarray(row).dtype.kind in "biuf":
            raise
        graph = Graph(X)
        rows = (graph.run([task(_first_row, key)])[0] for key in graph.add(X))
        if (row := next(filter(len, rows), None)) is None:
            raise
    return row, function(row)


def apply(model: Any, method: str, X: Any) -> Any:
    """Lazily call a method of any fitted model on each part of a Dask collection.

    The model is copied as it is now, and is sent to each worker once. If it knows only certain
    categories or strings, the first part of `X` is computed at once, to learn the result's type.

    Parameters
    ----------
    model : fitted estimator or pipeline
    method : str
        "predict", "transform", "score_samples", or any other that gives a result for each row.
    X : Dask array, data frame or series

    Returns
    -------
    An array with the row chunks of `X`. For a data frame, a series or data frame with its index.

    Examples
    --------
    >>> import dask.array as da
    >>> model = gunjip.DBSCAN(eps=1.5, min_samples=2).fit([[0], [1], [7], [8]])
    >>> gunjip.dask.apply(model, "predict", da.from_array([[9], [4], [0]], chunks=2)).compute()
    array([ 1, -1,  0])
    """
    check_collection(X)
    if not isinstance(method, str) or "fit" in method or not callable(getattr(model, method, None)):
        raise ValueError(
            f"{method!r} is not a method that applies a fitted {type(model).__name__}."
        )
    model = copy.deepcopy(model)
    X = whole_rows(X)

    row, result = _trial(getattr(model, method), X)
    result = np.asarray(result)
    if result.ndim not in (1, 2) or len(result) != 1:
        raise ValueError(f"{type(model).__name__}.{method} does not give a result for each row.")
    name = f"{method}-{uuid.uuid4().hex}"
    held = dask.delayed(model, name=f"model-{name}", traverse=False)
    if isinstance(X, da.Array):
        return da.map_blocks(
            _on_chunk,
            X,
            held,
            method,
            result[:0],
            np.cumsum([0, *X.chunks[0]]),
            name=name,
            chunks=(X.chunks[0], *((width,) for width in result.shape[1:])),
            drop_axis=range(result.ndim, X.ndim),
            new_axis=range(X.ndim, result.ndim) or None,
            meta=result[:0],
        )
    import pandas

    if result.ndim == 1:
        like = pandas.Series(result[:0], row.index[:0], name=method)
    else:
        named = method == "transform" and hasattr(model, "get_feature_names_out")
        names = model.get_feature_names_out() if named else None
        like = pandas.DataFrame(result[:0], row.index[:0], names)
    return X.map_partitions(
        partial(_on_partition, method=method, like=like), held, meta=like, enforce_metadata=False
    )
