"""What sets each cluster apart, in the table's own terms."""

import datetime
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.text import aligned, printable
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.workflows._columns import Column, RawTable, in_natural_order, mean_and_deviation

_MOST_LEVELS = 200
_LEAST_EFFECT = 0.2  # what Cohen calls small


class _Contrast(NamedTuple):
    """A mean, or with a level its share: by cluster, and in the whole table."""

    level: str
    values: NDArray[np.float64]
    overall: float
    effects: NDArray[np.float64]


@dataclass(repr=False)
class ClusterProfile:
    """The result of `profile_clusters`.

    Attributes
    ----------
    clusters, sizes : ndarrays of shape (n_clusters,)
        The sorted labels, and how many rows have each.
    table : dict of arrays
        An entry for each cluster and column, the most telling first; `pandas.DataFrame` and
        `polars.DataFrame` take it. Its keys are "cluster", "column", "level", "value", "overall"
        and "effect". Where the level is "", the values are means, and otherwise its shares.
    """

    clusters: NDArray[Any]
    sizes: NDArray[np.int64]
    table: dict[str, NDArray[Any]]
    _text: str

    def __repr__(self) -> str:
        return self._text


def _share_contrast(level: str, counts: NDArray[Any], sizes: NDArray[np.int64]) -> _Contrast:
    """Cohen's h, which reads like a difference in standard deviations."""
    shares, overall = counts / sizes, counts.sum() / sizes.sum()
    effects = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(overall)))
    return _Contrast(level, shares, overall, effects)


def _number_contrasts(
    values: NDArray[np.float64], labelling: Labelling, sizes: NDArray[np.int64]
) -> Iterator[_Contrast]:
    codes, counts = labelling.codes, sizes
    if (gaps := np.isnan(values)).any():
        values, codes = values[~gaps], codes[~gaps]
        counts = np.bincount(codes, minlength=len(sizes))
    mean, deviation = mean_and_deviation(values)
    sums = np.bincount(codes, values - mean, len(sizes))
    shifts = np.divide(sums, counts, np.full(len(sizes), np.nan), where=counts > 0)
    effects = np.nan_to_num(shifts / (deviation or 1))
    yield _Contrast("", mean + shifts, mean if len(values) else math.nan, effects)
    if gaps.any():
        yield _share_contrast("missing", sizes - counts, sizes)


def _level_contrasts(
    column: Column, labelling: Labelling, sizes: NDArray[np.int64]
) -> Iterator[_Contrast]:
    codes, names = column.categories()
    totals = np.bincount(codes)
    common = {names[code]: code for code in np.argsort(-totals, kind="stable")[:_MOST_LEVELS]}
    kept = in_natural_order(list(common))
    places = np.full(len(names), len(kept))
    places[[common[name] for name in kept]] = np.arange(len(kept))
    cells = places.take(codes) * len(sizes) + labelling.codes
    counts = np.bincount(cells, minlength=(len(kept) + 1) * len(sizes)).reshape(-1, len(sizes))
    for name, row in zip(kept, counts, strict=False):
        yield _share_contrast(name or "missing", row, sizes)


def _shown(value: float, unit: str, step: float) -> str:
    """With enough digits to show a difference of `step`."""
    if unit == "date":
        return str(np.datetime64(round(value), "s").astype("M8[D]" if step > 2e5 else "M8[s]"))
    if unit == "duration":
        return "-" * int(value < 0) + str(
            datetime.timedelta(seconds=round(abs(value), 3 if step < 9 else 0))
        )
    decimals = 1 - math.floor(math.log10(step))
    return f"{value:,.{max(decimals, 0)}f}" if decimals < 7 and step < 1e12 else f"{value:.4g}"


def _line(name: str, unit: str, contrast: _Contrast, cluster: int) -> list[str]:
    value, overall = contrast.values[cluster], contrast.overall
    if contrast.level:
        verb = " is " if contrast.level == "missing" else " = "
        cells = [name + verb + contrast.level, f"{value:.0%}", f"{overall:.0%}"]
    else:
        cells = [name, *(_shown(v, unit, abs(value - overall)) for v in (value, overall))]
    return [f"  {printable(cells[0])}", *cells[1:]]


def _contrasts(
    column: Column, kind: str, labelling: Labelling, sizes: NDArray[np.int64]
) -> tuple[list[_Contrast], NDArray[np.intp]]:
    """All of a column's, and the most telling one for each cluster."""
    if kind != "numeric":
        contrasts = list(_level_contrasts(column, labelling, sizes))
        return contrasts, np.argmax([contrast.effects for contrast in contrasts], axis=0)
    contrasts = list(_number_contrasts(column.numbers(), labelling, sizes))
    strengths = [c.effects if c.level else np.abs(c.effects) for c in contrasts]
    return contrasts, np.argmax(strengths, axis=0)


def profile_clusters(
    table: Any, labels: Any, *, top: int = 5, kinds: Mapping[Any, Any] | None = None
) -> ClusterProfile:
    """Describe each cluster by its size, and by the columns that set it apart.

    A numeric column is told by its mean, in its own unit, and ranked by how many standard
    deviations that lies from the overall mean. A categorical one is told by the level that is most
    over-represented, and ranked by Cohen's h, which is on a like scale. Gaps count as a level.

    Parameters
    ----------
    table : table, array or list of rows
        The raw table, as `TableEncoder` takes it. It may have columns that were not clustered.
    labels : array, list or series of shape (n_samples,)
        Numbers or text. Noise is described as a cluster is.
    top : int, default=5
        The most columns to print for each cluster. Effects under 0.2 are not printed.
    kinds : dict, optional
        As in `TableEncoder`.

    Returns
    -------
    ClusterProfile
        Prints as a report, and has `clusters`, `sizes` and the whole `table`.

    Examples
    --------
    >>> rows = [[21, "cash"], [25, "cash"], [60, "card"], [66, "card"], [63, "cash"]]
    >>> gunjip.profile_clusters(rows, [0, 0, 1, 1, 1])
    Cluster 0: 2 rows (40%)  here  overall
      x1 = cash              100%      60%
      x0                       23       47
    <BLANKLINE>
    Cluster 1: 3 rows (60%)  here  overall
      x0                       63       47
      x1 = card               67%      40%
    """
    allowed = {"top": rules.integer(1), "kinds": rules.NONE | rules.MAPPING}
    rules.check("profile_clusters", allowed, locals())
    raw = RawTable(table, "table")
    labelling = read_labels(labels, n_rows=raw.n_rows)
    sizes, is_noise = labelling.sizes(), labelling.noise()
    names = [f"x{j}" for j in range(raw.n_cols)] if raw.names is None else raw.names.tolist()
    by_column = [
        _contrasts(column, kind, labelling, sizes)
        for column, (kind, _) in zip(raw.columns, raw.kinds(kinds), strict=True)
    ]
    records, lines = [], []
    for c, label in enumerate(labelling.levels.tolist()):
        telling = [contrasts[best[c]] for contrasts, best in by_column]
        order = np.argsort([-abs(contrast.effects[c]) for contrast in telling], kind="stable")
        ranked = [(j, telling[j]) for j in order]
        records += [
            (label, names[j], one.level, one.values[c], one.overall, one.effects[c])
            for j, one in ranked
        ]
        title = f"Noise ({label})" if is_noise[c] else f"Cluster {printable(str(label))}"
        share = sizes[c] / raw.n_rows
        size = f"{sizes[c]:,} row{'s' * int(sizes[c] > 1)} ({share:.{int(share < 0.1)}%})"
        shown = [
            _line(names[j], raw.columns[j].unit, one, c)
            for j, one in ranked[:top]
            if abs(one.effects[c]) >= _LEAST_EFFECT
        ]
        lines += [["", "", ""]] * (c > 0) + [[f"{title}: {size}", "here", "overall"]]
        lines += shown or [["  like the whole table", "", ""]]
    keys = ("cluster", "column", "level", "value", "overall", "effect")
    columns = dict(zip(keys, map(np.array, zip(*records, strict=True)), strict=True))
    return ClusterProfile(labelling.levels, sizes, columns, aligned(lines))
