"""Candidates with their scores, and the rules that pick the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base.text import aligned, printable

_FORMATS = {
    "coverage": ".1%",
    "bic": ",.1f",
    "aic": ",.1f",
    "inertia": ",.6g",
    "eps": ".4g",
    "from": ".4g",
    "to": ".4g",
}


def best_row(scores: Any, coverages: Any) -> int | None:
    """A model may not win by calling the hard rows noise, so a score above 0 counts only for the
    rows that it covers. None if no model has a score."""
    merits = np.minimum(scores, np.multiply(scores, coverages))
    return None if np.isnan(merits).all() else int(np.nanargmax(merits))


def elbow_of(ks: NDArray[Any], inertias: NDArray[Any]) -> int:
    """Where the logarithm of the inertia lies farthest below the line between its ends. On the
    inertia itself, the first splits dwarf the later ones, and the bend comes too early."""
    if (inertias <= 0).any():
        return int((inertias <= 0).argmax())
    logs = np.log(inertias)
    return int((np.interp(ks, ks[[0, -1]], logs[[0, -1]]) - logs).argmax())


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, NDArray[Any]]:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def _cell(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return printable(str(value))
    return "-" if np.isnan(value) else format(value, _FORMATS.get(key, ".3f"))


@dataclass(repr=False, eq=False)
class Ranking:
    """The data of a `Selection`, which the plots read."""

    table: dict[str, NDArray[Any]]
    best: Any
    model: Any
    labels: NDArray[Any]
    criterion: str
    # What the plots need beyond the table.
    _extras: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        rows = list(zip(*(column.tolist() for column in self.table.values()), strict=True))
        lines = [[*self.table, ""]] + [
            [*map(_cell, self.table, row), "<- best" if row[0] == self.best else ""] for row in rows
        ]
        key = next(iter(self.table))
        return f"Best {key} by {self.criterion}: {_cell(key, self.best)}\n{aligned(lines)}"
