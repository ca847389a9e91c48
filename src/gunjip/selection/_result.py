"""What a choice among models returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMATS = {
    "coverage": ".1%",
    "bic": ",.1f",
    "aic": ",.1f",
    "inertia": ",.6g",
    "eps": ".4g",
    "from": ".4g",
    "to": ".4g",
}


def printable(text: str) -> str:
    """On one line, and short enough for a table."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= 60 else line[:57] + "..."


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, NDArray[Any]]:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def _cell(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return printable(str(value))
    return "-" if np.isnan(value) else format(value, _FORMATS.get(key, ".3f"))


@dataclass(repr=False, eq=False)
class Selection:
    """The result of `choose_k`, `choose_eps` or `compare`. It prints as a table.

    Attributes
    ----------
    table : dict of arrays
        An entry for each candidate, named in the first array. `pandas.DataFrame` and
        `polars.DataFrame` take it. A score that does not exist is NaN.
    best : int, float or str
        The chosen k, `eps` or model's name.
    model : estimator
        That model, fitted.
    labels : ndarray of shape (n_samples,)
        Its label for each row.
    criterion : str
        What the choice was made by.
    """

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

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence for the choice, on `ax` or in a new figure, and return the axes.

        The result of `compare` takes and returns an array of axes, one for each model.
        """
        from gunjip import plot

        if "eps" in self.table:
            return plot.k_distance(self, ax=ax)
        if "model" in self.table:
            return plot.comparison(self, axes=ax)
        by_criterion = {"silhouette": plot.silhouette_by_k, "elbow": plot.elbow}
        return by_criterion.get(self.criterion, plot.information_criteria)(self, ax=ax)
