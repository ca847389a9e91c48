"""An estimator's versioned state: its kind, parameters and fitted values as named arrays.

Pickles name `blank` and `Estimator.__setstate__` and nothing else of the package, so classes may
move between modules but `blank` must stay here. To change what a kind stores, raise FORMAT and add
the step from the old format to MIGRATIONS.
"""

import importlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

FORMAT = 1
State = dict[str, Any]
MIGRATIONS: dict[int, Callable[[State], State]] = {}


def blank(kind: str) -> Any:
    return object.__new__(getattr(importlib.import_module("gunjip"), kind))


def is_exported(cls: type) -> bool:
    return getattr(importlib.import_module("gunjip"), cls.__name__, None) is cls


class Part:
    """A fitted attribute with a structure of its own. Its public attributes are saved; the others
    are caches, which must start as class attributes."""

    _classes: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        Part._classes[cls.__name__] = cls


def _taken_apart(value: Any) -> tuple[str, dict[str, Any]] | None:
    if isinstance(value, Part):
        return type(value).__name__, {k: v for k, v in vars(value).items() if k[0] != "_"}
    if hasattr(value, "get_params") and is_exported(type(value)):
        return f"gunjip.{type(value).__name__}", vars(value)
    if type(value) is dict and all(type(key) is str and "/" not in key for key in value):
        return "dict", value
    if type(value) is list and value and all(type(entry) is float for entry in value):
        return "floats", {"values": np.array(value)}
    if type(value) in (list, tuple):
        return type(value).__name__, {str(i): entry for i, entry in enumerate(value)}
    if type(value).__name__ in ("csr_matrix", "csr_array"):
        fields = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
        return type(value).__name__, fields
    return ("None", {}) if value is None else None


def _put_together(kind: str, fields: dict[str, Any]) -> Any:
    if kind in Part._classes:
        part = object.__new__(Part._classes[kind])
        vars(part).update(fields)
        return part
    if kind.startswith("gunjip."):
        model = blank(kind.removeprefix("gunjip."))
        model._restore(fields)
        return model
    if kind in ("csr_matrix", "csr_array"):
        arrays = (fields["data"], fields["indices"], fields["indptr"])
        matrix = getattr(importlib.import_module("scipy.sparse"), kind)(arrays, fields["shape"])
        matrix.check_format(full_check=True)
        return matrix
    if kind == "floats":
        return fields["values"].tolist()
    values = [fields[name] for name in sorted(fields, key=lambda name: (len(name), name))]
    return {"dict": fields, "list": values, "tuple": tuple(values), "None": None}[kind]


def _store(name: str, value: Any, arrays: State, extras: State) -> None:
    """A structure "a" becomes its fields, "a/b" and so on, and then "a/", which names its kind."""
    if type(value) in (bool, int, float, str) and np.asarray(value).item() == value:
        arrays[name] = np.asarray(value)
    elif isinstance(value, np.ndarray) and value.ndim > 0:
        arrays[name] = value
    elif structure := _taken_apart(value):
        for field, inner in structure[1].items():
            _store(f"{name}/{field}", inner, arrays, extras)
        arrays[f"{name}/"] = np.asarray(structure[0])
    else:
        extras[name] = value


def pack(kind: str, params: dict[str, Any], attributes: dict[str, Any]) -> State:
    """Numbers and strings become arrays of no dimensions. What users attached stays as it is."""
    arrays: State = {}
    extras: State = {}
    for name, value in attributes.items():
        if name in params:
            continue
        if name.startswith("_") or name.endswith("_"):
            _store(name, value, arrays, extras)
        else:
            extras[name] = value
    return {"format": FORMAT, "kind": kind, "params": params, "arrays": arrays, "extras": extras}


def unpack(state: State) -> dict[str, Any]:
    """The attributes that `pack` was given, parameters included."""
    if state["format"] > FORMAT:
        raise ValueError(
            f"This {state['kind']} was saved in format {state['format']} by a newer gunjip; "
            f"this one reads up to format {FORMAT}. Upgrade gunjip to load it."
        )
    for version in range(state["format"], FORMAT):
        state = MIGRATIONS[version](state)
    # Buffers that were pickled out of band, as Dask sends them, may lie at any address.
    found = {
        name: a.item() if a.ndim == 0 else a if a.flags.aligned else a.copy()
        for name, a in state["arrays"].items()
    }
    fields: dict[str, State] = {"": {}}
    # A structure's name follows its fields, so each is whole by the time that it is put together.
    for name, value in (state["extras"] | found).items():
        if name.endswith("/"):
            name, value = name[:-1], _put_together(value, fields.pop(name[:-1], {}))
        owner, _, field = name.rpartition("/")
        fields.setdefault(owner, {})[field] = value
    return {**state["params"], **fields[""]}
