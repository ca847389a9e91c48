"""Declared limits on parameters."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np


class Rule:
    """A test of one value, and how to say what passes it. Combine rules with `|`."""

    def __init__(self, description: str, accepts: Callable[[Any], bool]) -> None:
        self.description = description
        self.accepts = accepts

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value; callers may catch it as either."""


def check(owner: str, rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.description}, "
                f"not {values[name]!r}."
            )


def plain(value: Any) -> Any:
    """Python's own value for a NumPy scalar, whose arithmetic would keep its narrow type."""
    return value.item() if isinstance(value, (np.number, np.bool_, np.str_)) else value


def integer(low: int) -> Rule:
    return Rule(
        f"an integer from {low} to 2**63 - 1",
        lambda value: isinstance(value, (int, Integral)) and low <= int(value) < 2**63,
    )


def number(low: float = -math.inf, high: float = math.inf, *, closed: str = "both") -> Rule:
    """A finite number; `closed` names the ends that count: "both", "low", "high" or "neither"."""
    with_low = closed in ("both", "low") and low > -math.inf
    with_high = closed in ("both", "high") and high < math.inf

    def accepts(value: Any) -> bool:
        if not isinstance(value, (float, int, Real)):
            return False
        inside = low < float(value) < high
        return bool(inside or (with_low and value == low) or (with_high and value == high))

    return Rule(f"a number in {'(['[with_low]}{low}, {high}{')]'[with_high]}", accepts)


def one_of(*names: str) -> Rule:
    return Rule(
        " or ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
MAPPING = Rule("a dict", lambda value: isinstance(value, Mapping))
CALLABLE = Rule("a callable", callable)
ARRAY = Rule(
    "an array",
    lambda value: (
        not isinstance(value, (str, bytes, dict, np.generic))
        and (hasattr(value, "shape") or hasattr(value, "__len__"))
    ),
)
POWER = number(0, closed="neither") | Rule(
    "infinity", lambda value: isinstance(value, float) and value == math.inf
)
VERBOSE = BOOLEAN | integer(0)
N_JOBS = NONE | Rule(
    "a nonzero integer", lambda value: isinstance(value, (int, Integral)) and value != 0
)
RANDOM_STATE = (
    NONE
    | integer(0)
    | Rule(
        "a NumPy RandomState or Generator",
        lambda value: isinstance(value, (np.random.RandomState, np.random.Generator)),
    )
)
