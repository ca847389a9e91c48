"""Strings and series, laid end to end for the core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import tables
from gunjip._base.inputs import Data, cells_of


def _entries(X: Any, name: str, what: str) -> list[Any]:
    if isinstance(X, (str, bytes)) or not hasattr(X, "__len__"):
        raise TypeError(f"{name} must be a list of {what}, not a {type(X).__name__}.")
    listed = next((m for m in ("to_pylist", "to_list") if hasattr(X, m)), None)
    entries = getattr(X, listed)() if listed else list(X)
    if not entries:
        raise ValueError(f"{name} has 0 sample(s) while a minimum of 1 is required.")
    return entries


def _offsets(entries: list[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(entries) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, entries), np.int64, len(entries)), out=offsets[1:])
    return offsets


def _as_objects(entries: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(entries, object, len(entries))


def read_strings(
    X: Any, name: str
) -> tuple[NDArray[np.object_], NDArray[np.uint32], NDArray[np.int64]]:
    """The strings, their code points and their offsets. Takes one column too."""
    if tables.as_frame(X) is not None or getattr(X, "ndim", 1) == 2:
        X = cells_of(X, name)[0].tolist()
    entries = _entries(X, name, "strings")
    if isinstance(entries[0], (list, tuple)) and {len(entry) for entry in entries} == {1}:
        entries = [entry[0] for entry in entries]
    try:
        joined = "".join(entries)
    except TypeError:
        row, value = next((i, v) for i, v in enumerate(entries) if not isinstance(v, str))
        raise TypeError(
            f"The metric 'levenshtein' takes strings, but row {row} of {name} is {value!r:.60}."
        ) from None
    text = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    return _as_objects(entries), text, _offsets(entries)


def read_series(X: Any, name: str) -> tuple[NDArray[np.object_], Data, NDArray[np.int64]]:
    """The series, all their steps as rows, and their offsets. NaN at the end of one is padding."""
    if tables.as_frame(X) is not None or isinstance(X, np.matrix) or np.ma.isMaskedArray(X):
        X = cells_of(X, name)[0]
    series = []
    for row, entry in enumerate(_entries(X, name, "series")):
        cells = cells_of(entry, name)[0]
        if cells.ndim not in (1, 2) or cells.size == 0:
            raise ValueError(
                f"The metric 'dtw' takes a list of series, each of shape (steps,) or "
                f"(steps, channels), but series {row} of {name} has shape {cells.shape}."
            )
        steps = Data(cells.reshape(len(cells), -1), f"Series {row} of {name}").values
        if not (finite := np.isfinite(steps)).all():
            steps = steps[: max(len(steps) - np.isnan(steps[::-1]).all(axis=1).argmin(), 1)]
            if len(bad := np.argwhere(~finite[: len(steps)])):
                value = "NaN" if np.isnan(steps[tuple(bad[0])]) else "infinity"
                raise ValueError(f"Series {row} of {name} contains {value} at step {bad[0, 0]}.")
        series.append(steps if cells.ndim == 2 else steps[:, 0])
    rows = [steps.reshape(len(steps), -1) for steps in series]
    if len(channels := {steps.shape[1] for steps in rows}) > 1:
        raise ValueError(f"The series of {name} differ in their channels: {sorted(channels)}.")
    return _as_objects(series), Data(np.concatenate(rows), name), _offsets(series)
