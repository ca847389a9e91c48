"""What C is to do with new rows, as docs/model-format.md describes it."""

import functools
from typing import Any

import numpy as np

# An operation's name under "op", and its fields. None is a field that is left out.
Operation = dict[str, Any]
# An operation for each method that C has, any "steps" before them, and any "limit" on C.
Plan = dict[str, Any]


class OnlyInPython(Exception):
    """Says why C cannot run a model."""


@functools.singledispatch
def plan_of(model: Any) -> Plan:
    raise OnlyInPython(f"it holds a {type(model).__name__}")


def thresholded(detector: Any, score: Operation) -> Plan:
    """NumPy rounds a plain number to the type of the scores that it is taken from."""
    offset = detector.offset_
    rule = {"offset": float(np.asarray(offset).item()), "rounds": type(offset) in (int, float)}
    return {"score": score, "predict": {"op": "threshold", **rule}}
