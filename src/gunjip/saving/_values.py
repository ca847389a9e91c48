"""A model's Python state, as JSON that refers to arrays.

JSON's own values stand for themselves. Every other is an object with one key, its tag.
"""

import datetime
import json
import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import state, tables
from gunjip._base.estimator import Estimator
from gunjip._base.inputs import cells_of, is_sparse
from gunjip.saving import _foreign

_ENTRY = "python/state"
# Searching sparse rows takes memory for each column, so a file has a byte for each beyond these.
_FREE_COLUMNS = 1 << 20
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# Values that are stored as text: their type, and the ways to and from it.
_SPELT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
}


def _widest_sparse(saved: state.State) -> int:
    arrays = saved["arrays"]
    return max([0, *(int(arrays[name]) for name in arrays if name.endswith("/shape/1"))])


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.widest = 0

    def value(self, value: Any, path: str) -> Any:
        kind, pandas = type(value), sys.modules.get("pandas")
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if pandas and (value is pandas.NA or value is pandas.NaT):
            return None
        if isinstance(value, np.generic):
            return {"scalar": self.array(np.asarray(value), path)}
        if isinstance(value, np.ndarray):
            return self.array(np.asarray(value), path)
        if kind in (list, tuple, range):
            entries = [self.value(entry, f"{path}/{i}") for i, entry in enumerate(value)]
            return {"tuple": entries} if kind is tuple else entries
        if isinstance(value, dict):
            pairs = [[self.value(k, path), self.value(v, f"{path}/{k}")] for k, v in value.items()]
            return {"dict": pairs}
        for tag, (spelt, spell, _) in _SPELT.items():
            if isinstance(value, spelt):
                return {tag: spell(value)}
        return self.structure(value, path)

    def structure(self, value: Any, path: str) -> Any:
        if isinstance(value, Estimator) and type(value).__module__.startswith("gunjip."):
            saved = value.__getstate__()
            self.widest = max(self.widest, _widest_sparse(saved))
            parts = {name: self.value(saved[name], path) for name in ("params", "arrays", "extras")}
            return {"estimator": {"format": saved["format"], "kind": saved["kind"], **parts}}
        if name := _foreign.name_of(value):
            kept = ("steps", "verbose") if name == "Pipeline" else vars(value)
            return {"sklearn": [name, self.value({key: vars(value)[key] for key in kept}, path)]}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.value(value.get_state(legacy=False), path)}
        if isinstance(value, np.random.Generator):
            return {"generator": self.value(value.bit_generator.state, path)}
        if is_sparse(value):
            packed = state.pack("", {}, {"_": value.tocsr()})
            return {"sparse": self.value(packed["arrays"], path)}
        if hasattr(value, "__array__") or tables.as_frame(value) is not None:
            return self.array(cells_of(value, path)[0], path)
        what = getattr(value, "__qualname__", None) if callable(value) else None
        what = (
            f"the callable {what}" if what else f"a {type(value).__module__}.{type(value).__name__}"
        )
        raise TypeError(
            f"{path.removeprefix('state/')} is {what}, which a model file cannot hold. "
            "Replace it by plain data, or use pickle."
        )

    def array(self, values: NDArray[Any], path: str) -> Any:
        if values.dtype.kind in "OT":
            cells = [self.value(cell, path) for cell in values.ravel().tolist()]
            return {"objects": [values.shape, cells]}
        if values.dtype.hasobject:
            raise TypeError(f"{path.removeprefix('state/')} holds records of Python objects.")
        if (
            values.ndim == 0
            and values.dtype in (bool, np.int64, np.float64)
            and np.isfinite(values)
        ):
            return {"single": values.item()}
        by_columns = values.flags.f_contiguous and not values.flags.c_contiguous
        dtype = values.dtype if values.dtype.isnative else values.dtype.newbyteorder("=")
        stored = np.require(values.T if by_columns else values, dtype, ["C", "A"])
        name = re.sub(r"[^\w/]", "_", path, flags=re.ASCII)[:200]
        name += f"#{len(self.arrays)}" if name in self.arrays else ""
        typed = stored.dtype in _core.ARRAY_TYPES and stored.ndim <= 4
        self.arrays[name] = stored if typed else stored.reshape(-1).view(np.uint8)
        return {
            "array": [name, np.lib.format.dtype_to_descr(stored.dtype), stored.shape, by_columns]
        }


def arrays_of(model: Any) -> dict[str, NDArray[Any]]:
    writer = _Writer()
    text = json.dumps(writer.value(model, "state"), separators=(",", ":"), allow_nan=False)
    if writer.widest > _FREE_COLUMNS:
        writer.arrays["model/padding"] = np.zeros(writer.widest - _FREE_COLUMNS, np.uint8)
    return writer.arrays | {_ENTRY: np.frombuffer(text.encode("ascii"), np.uint8)}


def _bit_generator(saved: dict[str, Any]) -> Any:
    if saved["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("a random generator is of an unknown kind")
    # NumPy indexes with these two unchecked.
    if saved["state"].get("pos", 0) not in range(625) or saved.get("buffer_pos", 0) not in range(5):
        raise ValueError("a random generator's position is out of range")
    bits = getattr(np.random, saved["bit_generator"])()
    bits.state = saved
    return bits


class _Reader:
    def __init__(self, file: _core.Model) -> None:
        self.file = file
        # Arrays that were the same memory are stored once, but only a few times over.
        self.allowance = 8 * len(memoryview(file))

    def value(self, tagged: dict[str, Any]) -> Any:
        """For each object of the JSON, the innermost first."""
        if tagged.keys() == {"format", "kind", "params", "arrays", "extras"}:
            return tagged
        ((tag, content),) = tagged.items()
        return _SPELT[tag][2](content) if tag in _SPELT else getattr(self, f"read_{tag}")(content)

    read_tuple, read_dict, read_single = tuple, dict, staticmethod(np.asarray)

    def read_scalar(self, array: NDArray[Any]) -> Any:
        return array[()]

    def read_objects(self, content: list[Any]) -> NDArray[np.object_]:
        shape, cells = content
        return np.fromiter(cells, object, len(cells)).reshape(shape)

    def read_array(self, content: list[Any]) -> NDArray[Any]:
        name, description, shape, by_columns = content
        stored = self.file.array(name)
        if stored is None:
            raise ValueError(f"{name} is missing")
        self.allowance -= stored.nbytes
        if self.allowance < 0:
            raise ValueError("its arrays are larger than its file")
        dtype = np.lib.format.descr_to_dtype(description)
        values = np.frombuffer(stored.reshape(-1).view(np.uint8), dtype).reshape(shape).copy()
        return values.T if by_columns else values

    def read_sparse(self, arrays: state.State) -> Any:
        return state.unpack({"format": state.FORMAT, "params": {}, "arrays": arrays, "extras": {}})[
            "_"
        ]

    def read_random_state(self, saved: dict[str, Any]) -> np.random.RandomState:
        generator = np.random.RandomState(_bit_generator(saved))
        generator.set_state(saved)
        return generator

    def read_generator(self, saved: dict[str, Any]) -> np.random.Generator:
        return np.random.Generator(_bit_generator(saved))

    def read_estimator(self, saved: state.State) -> Any:
        if _widest_sparse(saved) > _FREE_COLUMNS + len(memoryview(self.file)):
            raise ValueError("its sparse rows are too wide for its size")
        model = state.blank(saved["kind"])
        Estimator.__setstate__(model, saved)
        return model

    def read_sklearn(self, content: list[Any]) -> Any:
        return _foreign.rebuilt(*content)


def model_in(file: _core.Model) -> Any:
    """None if the file has no Python state."""
    text = file.array(_ENTRY)
    return None if text is None else json.loads(text.tobytes(), object_hook=_Reader(file).value)
