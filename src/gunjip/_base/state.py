"""An estimator's versioned state: its kind, parameters and fitted values as named arrays.

Pickles name `blank` and `Estimator.__setstate__` and nothing else of the package, so classes may
move between modules but `blank` must stay here. To change what a kind stores, raise FORMAT and add
the step from the old format to MIGRATIONS.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

FORMAT = 1
State = dict[str, Any]
MIGRATIONS: dict[int, Callable[[State], State]] = {}


def blank(kind: str) -> Any:
    return object.__new__(getattr(importlib.import_module("gunjip"), kind))


def is_exported(cls: type) -> bool:
    return getattr(importlib.import_module("gunjip"), cls.__name__, None) is cls


def pack(kind: str, params: dict[str, Any], attributes: dict[str, Any]) -> State:
    """Numbers and strings become arrays of no dimensions. What users attached stays as it is."""
    arrays, extras = {}, {}
    for name, value in attributes.items():
        if name in params:
            continue
        if type(value) in (bool, int, float, str) and np.asarray(value).item() == value:
            arrays[name] = np.asarray(value)
        elif isinstance(value, np.ndarray) and value.ndim > 0:
            arrays[name] = value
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
    fitted = {name: a.item() if a.ndim == 0 else a for name, a in state["arrays"].items()}
    return {**state["params"], **fitted, **state["extras"]}
