"""Axes, colours, and rows as points of a plane."""

import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import tables
from gunjip._base.inputs import Data
from gunjip._base.text import printable
from gunjip.metrics._labels import Labelling, distinct_rows
from gunjip.outlier._pca import PCA

if importlib.util.find_spec("matplotlib") is None:
    raise ImportError('gunjip.plot needs matplotlib: pip install "gunjip[plot]"')

Doubles = NDArray[np.float64]
# Six of Okabe and Ito's colours and three of Tol's, which were chosen for colour-blind readers.
COLORS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#332288",
    "#999933",
    "#882255",
)
BLUE, ORANGE, RED = COLORS[0], COLORS[1], COLORS[5]
INK, GREY, PALE = "#222222", "#808080", "#DDDDDD"
_MARKERS = "os^Dv"  # for when the colours come round again
_MOST_POINTS = 20_000
_CELLS = 400


def axes_or_new(ax: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="compressed")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return printable(str(text)).replace("$", r"\$")


def color_of(cluster: int) -> str:
    return COLORS[cluster % len(COLORS)]


def marker_of(cluster: int) -> str:
    return _MARKERS[cluster // len(COLORS) % len(_MARKERS)]


def legend_beside(ax: Any, handles: Sequence[Any], names: Sequence[str], title: str = "") -> None:
    """Outside the axes, so that it hides nothing and needs no search among the points."""
    if handles:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
        ax.legend(handles, names, title=title, frameon=False, handletextpad=0.4, **place)


def legend_inside(ax: Any, place: str = "best") -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=place, edgecolor="none", framealpha=0.85)


def key(marker: str, color: str) -> Any:
    from matplotlib.lines import Line2D

    return Line2D([], [], linestyle="", marker=marker, color=color)


def fitted_attribute(model: Any, name: str, kind: str) -> Any:
    if not hasattr(model, name):
        raise ValueError(f"This plot needs a fitted {kind}, but {model!r:.100} has no {name}.")
    return getattr(model, name)


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` of `count` positions, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


class Plane:
    """Two columns as they are, one against the row number, or else two principal components."""

    def __init__(self, X: Any, *, for_model: str | None = None) -> None:
        """`for_model` names a plot that asks a model about the plane's own points."""
        data = Data(X).checked()
        if for_model and data.n_cols != 2:
            raise ValueError(
                f"{for_model} needs a model of 2 columns, but X has {data.n_cols}; "
                "fit one on two of them, or on PCA(2)."
            )
        self.n_cols, self._frame = data.n_cols, tables.as_frame(X)
        self.origin, self.basis = np.zeros(data.n_cols), np.eye(data.n_cols, 2)
        self.names = ["x0", "x1"] if data.names is None else [*map(literal, data.names[:2])]
        if data.n_cols > 2:
            self._find_components(data)
        step = max(2**22 // data.n_cols, 1)
        blocks = (data.take(slice(first, first + step)) for first in range(0, data.n_rows, step))
        self.points = np.concatenate([self.project(block) for block in blocks])
        if data.n_cols == 1:
            self.points[:, 1], self.names = np.arange(data.n_rows), [self.names[0], "Row"]

    def _find_components(self, data: Data) -> None:
        size = min(data.n_rows, max(2**23 // data.n_cols, 50), 50_000)
        sample = data.take(np.random.default_rng(0).choice(data.n_rows, size, replace=False))
        if size > 2 and np.ptp(sample, axis=0).any():
            pca: Any = PCA(2, random_state=0).fit(sample)
            self.origin, self.basis = pca.mean_.astype(np.float64), pca.components_.T
            self.names = [
                f"Principal component {number} ({share:.0%})"
                for number, share in enumerate(pca.explained_variance_ratio_, 1)
            ]

    def project(self, rows: Any) -> Doubles:
        return np.asarray((np.asarray(rows, np.float64) - self.origin) @ self.basis)

    def frame(self, ax: Any) -> None:
        """Distances are to scale, unless that would leave a sliver."""
        ax.set(xlabel=self.names[0], ylabel=self.names[1])
        width, height = np.ptp(self.points, axis=0)
        if self.n_cols > 1 and height / 3 < width < 3 * height:
            ax.set_aspect("equal")

    def grid(self, resolution: int, margin: float) -> tuple[Doubles, Doubles, Any]:
        """Steps along each axis, and all their pairs in the form that the rows came in."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        room = margin * np.where(high > low, high - low, np.abs(high) + 1)
        xs, ys = np.linspace(low - room, high + room, resolution).T
        return xs, ys, like_frame(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2), self._frame)


def like_frame(rows: Doubles, frame: Any) -> Any:
    """A model that was fitted on a table expects its columns' names."""
    if frame is None or tables.column_names(frame.columns) is None:
        return rows
    import narwhals as nw

    return nw.from_numpy(rows, frame.columns, backend=frame.implementation).to_native()


def visible(points: Doubles) -> NDArray[Any]:
    """The rows to draw, shuffled. Of many, one for each cell of a fine grid: that looks the same as
    all of them and, unlike a sample, keeps every outlier and small cluster."""
    order = np.random.default_rng(0).permutation(len(points))
    if len(points) <= _MOST_POINTS:
        return order
    cells = np.empty(points.shape, np.int16)
    for axis, values in enumerate(points.T):
        cells[:, axis] = (values - values.min()) / (np.ptp(values) or 1) * _CELLS
    return order[distinct_rows(cells.take(order, axis=0))[1]]


def point_style(count: int, scale: float = 1) -> dict[str, Any]:
    size = scale * float(np.clip(700 / np.sqrt(count + 1), 1.5, 32))
    return {"s": size, "linewidths": 0, "rasterized": count > 5000}


def scatter_by_cluster(ax: Any, points: Doubles, clusters: Labelling, scale: float = 1) -> None:
    """The code -1 is noise, which goes underneath."""
    from matplotlib.colors import to_rgba_array

    style = point_style(len(points), scale)
    noise, members = points[clusters.codes < 0], np.flatnonzero(clusters.codes >= 0)
    if len(noise):
        crosses = {"linewidths": min(np.sqrt(style["s"]) / 5, 0.9), "s": 0.7 * style["s"]}
        ax.scatter(*noise[visible(noise)].T, color=GREY, marker="x", **style | crosses)
    shown = members[visible(points[members])]
    codes = clusters.codes[shown]
    shapes, colors = codes // len(COLORS) % len(_MARKERS), to_rgba_array(COLORS)
    for shape in np.unique(shapes):
        own = shapes == shape
        ax.scatter(
            *points[shown[own]].T,
            c=colors[codes[own] % len(COLORS)],
            marker=_MARKERS[shape],
            **style,
        )
