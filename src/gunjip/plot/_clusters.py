"""Plots of the clusters themselves."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import dense_floats
from gunjip._base.models import count_rows, take_rows
from gunjip.metrics._agreement import adjusted_rand_score
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.metrics._ranking import Ranking
from gunjip.metrics._validity import SAMPLE_RULES, read_items, silhouettes_of, some_items
from gunjip.plot._canvas import (
    COLORS,
    GREY,
    INK,
    Plane,
    axes_or_new,
    color_of,
    evenly,
    fitted_attribute,
    key,
    legend_beside,
    legend_inside,
    literal,
    marker_of,
    scatter_by_cluster,
)

_MOST_LISTED = 14
_MOST_NAMED = 30
_CENTER = {"marker": "X", "facecolor": INK, "edgecolor": "white", "linewidth": 1, "zorder": 3}


def _was_fitted_on(model: Any, X: Any) -> bool:
    """Other rows may be as many, but then their predictions bear no relation to `labels_`."""
    own = np.asarray(getattr(model, "labels_", ()))
    if own.shape != (count_rows(X),):
        return False
    if not hasattr(model, "predict") or np.shape(X)[1:] != (model.n_features_in_,):
        return True
    rows = np.random.default_rng(0).choice(len(own), min(len(own), 200), replace=False)
    return adjusted_rand_score(own[rows], model.predict(take_rows(X, rows))) > 0.25


def _read_clusters(labels: Any, X: Any) -> Labelling:
    """From labels, a selection or a fitted model. Noise gets the code -1."""
    if isinstance(labels, Ranking):
        labels = labels.labels
    elif hasattr(labels, "get_params"):
        labels = labels.labels_ if _was_fitted_on(labels, X) else labels.predict(X)
    everything = read_labels(labels, n_rows=count_rows(X))
    return everything.without_noise()


def _centers_of(source: Any) -> Any:
    model = source.model if isinstance(source, Ranking) else source
    if not hasattr(model, "get_params"):
        return None
    return getattr(model, "cluster_centers_", getattr(model, "means_", None))


def _add_legend(ax: Any, found: Labelling, has_centers: bool, title: str = "Cluster") -> None:
    listed = found.levels.tolist() if len(found.levels) <= _MOST_LISTED else []
    keys = [(key(marker_of(c), color_of(c)), literal(level)) for c, level in enumerate(listed)]
    keys += [(key("x", GREY), "Noise")] * bool((found.codes < 0).any())
    keys += [(key("X", INK), "Centre")] * has_centers
    title = title if listed else f"{len(found.levels):,} clusters"
    legend_beside(ax, [handle for handle, _ in keys], [name for _, name in keys], title)


def _draw_clusters(ax: Any, plane: Plane, found: Labelling, centers: Any, scale: float = 1) -> None:
    scatter_by_cluster(ax, plane.points, found, scale)
    if centers is not None:
        rows = dense_floats(centers, "centers")
        if rows.shape[1] != plane.n_cols:
            raise ValueError(f"centers has {rows.shape[1]} columns, but X has {plane.n_cols}.")
        places = plane.project(rows)
        if plane.n_cols == 1:
            places[:, 1] = plane.points[:, 1].mean()
        ax.scatter(*places.T, s=np.clip(2000 / len(places), 12, 110), **_CENTER)
    plane.frame(ax)
    _add_legend(ax, found, centers is not None)


def clusters(X: Any, labels: Any, *, centers: Any = None, ax: Any = None) -> Any:
    """Scatter the rows by cluster, with noise as grey crosses.

    Rows of more than two columns are shown on their first two principal components. Of very many
    rows, only those that would be seen are drawn, so no outlier or small cluster is lost.

    Parameters
    ----------
    X : array, table or sparse matrix
    labels : array, fitted model or the result of `choose_k`, `choose_eps` or `compare`
        A model gives its `labels_` for the rows of its fit, and predicts for others.
    centers : array of shape (n_clusters, n_features), optional
        By default the model's, if it has any.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=0)
    >>> ax = gunjip.plot.clusters(X, gunjip.KMeans(3).fit(X))
    """
    plane, found = Plane(X), _read_clusters(labels, X)
    if centers is None and np.shape(own := _centers_of(labels))[1:] == (plane.n_cols,):
        centers = own
    ax = axes_or_new(ax)
    _draw_clusters(ax, plane, found, centers)
    return ax


def decision_boundaries(model: Any, X: Any, *, resolution: int = 400, ax: Any = None) -> Any:
    """Shade the plane by the label that a fitted model predicts, under the rows of `X`.

    `X` has two columns. Where the model predicts noise or an outlier, the plane stays white. It is
    asked about `resolution` squared points.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=0)
    >>> ax = gunjip.plot.decision_boundaries(gunjip.KMeans(3).fit(X), X)
    """
    from matplotlib.colors import to_rgba_array

    rules.check("decision_boundaries", {"resolution": rules.integer(2)}, locals())
    plane = Plane(X, for_model="decision_boundaries")
    xs, ys, grid = plane.grid(resolution, 0.08)
    everything = read_labels(np.concatenate([model.predict(grid), model.predict(X)]))
    codes, levels = everything.without_noise()
    regions = codes[: resolution**2].reshape(resolution, resolution)
    image = to_rgba_array(COLORS)[regions % len(COLORS)]
    image[..., 3] = np.where(regions < 0, 0, 0.16)
    edges = np.diff(regions, axis=0, append=regions[-1:]) | np.diff(regions, append=regions[:, -1:])
    image[edges != 0] = (0.3, 0.3, 0.3, 0.9)
    ax = axes_or_new(ax)
    ax.imshow(image, extent=(xs[0], xs[-1], ys[0], ys[-1]), origin="lower", aspect="auto")
    centers = _centers_of(model)
    centers = centers if np.shape(centers)[1:] == (2,) else None
    _draw_clusters(ax, plane, Labelling(codes[resolution**2 :], levels), centers, 0.7)
    if getattr(model, "_kind", None) == "outlier_detector":
        legend = ax.get_legend()
        legend.set_title("")
        for text in legend.get_texts():
            text.set_text({"1": "Normal", "Noise": "Outlier"}.get(text.get_text(), "Centre"))
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
    return ax


def _draw_comparison(result: Ranking, axes: NDArray[Any]) -> None:
    table, plane, last = result.table, None, None
    name = {"silhouette": "silhouette"}.get(result.criterion, result.criterion.upper())
    for place, (ax, (rows, labels)) in enumerate(zip(axes, result._extras["panels"], strict=True)):
        plane, last = plane if plane and rows is last else Plane(rows), rows
        scatter_by_cluster(ax, plane.points, _read_clusters(labels, rows), 0.4)
        plane.frame(ax)
        count, score = table["n_clusters"][place], table[result.criterion][place]
        facts = [f"{count:,} cluster{'s' * int(count != 1)}"]
        facts += [f"{1 - table['coverage'][place]:.1%} noise"] * int(table["coverage"][place] < 1)
        facts += [] if np.isnan(score) else [f"{name} {score:.2f}"]
        is_best = table["model"][place] == result.best
        title = literal(table["model"][place]).replace("(", "\n(", 1) + " (best)" * int(is_best)
        ax.set_title(title, fontsize="medium", fontweight="bold" if is_best else "normal")
        ax.set(xticks=[], yticks=[], ylabel="")
        ax.set_xlabel(", ".join(facts), fontsize="small")
        ax.spines[:].set(
            visible=True, color=INK if is_best else GREY, linewidth=0.6 + 0.8 * is_best
        )


def comparison(results: Any, *, axes: Any = None) -> Any:
    """A grid with a panel for each model of a `compare` result, and the best one marked.

    A dict from names to results gives a row for each data set. `axes` is an array with one for each
    panel. Returns the axes, as a 2D array if they are new.

    Examples
    --------
    >>> X, y = gunjip.make_moons(300, noise=0.05, random_state=0)
    >>> gunjip.plot.comparison(gunjip.compare([gunjip.KMeans(2), gunjip.HDBSCAN()], X, y)).shape
    (1, 2)
    """
    named = dict(results) if isinstance(results, Mapping) else {"": results}
    if not named or not all(isinstance(r, Ranking) and "model" in r.table for r in named.values()):
        raise TypeError("comparison takes the result of compare, or a dict of them.")
    count = max(len(result.table["model"]) for result in named.values())
    if axes is None:
        from matplotlib import pyplot

        width = count if len(named) > 1 else math.ceil(count / math.ceil(count / 4))
        height = len(named) * math.ceil(count / width)
        size = (2.9 * width, 2.7 * height)
        axes = pyplot.subplots(height, width, figsize=size, squeeze=False, layout="constrained")[1]
    flat = np.ravel(np.array(axes, object))
    if len(flat) < count * len(named):
        raise ValueError(f"There are {count * len(named)} panels, but only {len(flat)} axes.")
    for row, (name, result) in zip(np.array_split(flat, len(named)), named.items(), strict=True):
        used = len(result.table["model"])
        _draw_comparison(result, row[:used])
        row[0].set_ylabel(literal(name))
        for ax in row[used:]:
            ax.set_axis_off()
    return axes


def silhouette_diagram(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = 20_000,
    random_state: Any = 0,
    ax: Any = None,
    **kwds: Any,
) -> Any:
    """Each row's silhouette, sorted within its cluster, against the mean of all.

    A cluster that falls short of the mean, or has rows below 0, is poorly set apart. Noise is left
    out, and at most `sample_size` rows are measured. `labels` is as in `clusters`, and the other
    arguments as in `silhouette_score`.

    Examples
    --------
    >>> X, y = gunjip.make_blobs(300, random_state=0)
    >>> ax = gunjip.plot.silhouette_diagram(X, y)
    """
    rules.check("silhouette_diagram", SAMPLE_RULES, locals())
    space, items = read_items("silhouette_diagram", X, metric, kwds)
    found = _read_clusters(labels, X)
    members = np.flatnonzero(found.codes >= 0)
    rows = members[runtime.some_rows(len(members), sample_size, runtime.seed_from(random_state))]
    drawn = read_labels(found.codes[rows])
    if 0 < len(rows) < items.count:
        items = some_items(space, items, rows)
    values = silhouettes_of(space, items, drawn)
    ax = axes_or_new(ax)
    top, gap, ticks = 0.0, len(rows) * min(0.02, 0.2 / len(drawn.levels)), {}
    for cluster, own in zip(drawn.levels.tolist(), drawn.groups(), strict=True):
        ranked, shown = np.sort(values[own])[::-1], evenly(len(own), 300)
        heights, widths = top + np.append(shown, len(own)), np.append(ranked[shown], ranked[-1])
        ax.fill_betweenx(
            heights, widths, step="post", snap=False, color=color_of(cluster), linewidth=0
        )
        if len(own) + gap > len(rows) / _MOST_NAMED:
            ticks[top + len(own) / 2] = literal(found.levels[cluster])
        top += len(own) + gap
    ax.vlines(
        values.mean(), -gap, top, color=INK, linestyle="--", lw=1, label=f"Mean {values.mean():.2f}"
    )
    ax.set_yticks(list(ticks), ticks.values())
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set(xlim=(min(values.min() - 0.02, 0), 1), ylim=(top, -0.09 * top))
    ax.set(xlabel="Silhouette", ylabel="Rows, by cluster")
    legend_inside(ax, "upper right")
    return ax


def u_matrix(model: Any, X: Any = None, labels: Any = None, *, ax: Any = None) -> Any:
    """A self-organising map's units, shaded by the distance to their neighbours.

    Dark ridges part the clusters. With `X`, each unit that wins rows gets a dot, larger for more,
    and with `labels` too, in the colour of their most common label.

    Examples
    --------
    >>> X, y = gunjip.make_blobs(300, 5, random_state=0)
    >>> ax = gunjip.plot.u_matrix(gunjip.SelfOrganizingMap(grid=(6, 8)).fit(X), X, y)
    """
    from matplotlib.collections import PolyCollection

    heights = fitted_attribute(model, "u_matrix_", "SelfOrganizingMap")
    row, column = np.indices(heights.shape).reshape(2, -1)
    sides, pitch = (6, math.sqrt(3) / 2) if model.topology == "hexagonal" else (4, 1)
    units = np.column_stack([column + (sides == 6) * (row % 2) / 2, row * pitch])
    angles = np.pi * (2 * np.arange(sides) + 1) / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    cells = PolyCollection(units[:, None] + corners, array=heights.ravel(), cmap="Greys", ec="face")
    ax = axes_or_new(ax)
    ax.add_collection(cells)
    ax.figure.colorbar(
        cells,
        ax=ax,
        label="Mean distance to neighbouring units",
        location="bottom",
        shrink=0.6,
        pad=0.04,
    )
    if X is not None:
        winners = model.predict(X)
        found = read_labels(
            np.zeros(len(winners)) if labels is None else labels, n_rows=len(winners)
        )
        votes = np.zeros((len(units), len(found.levels)))
        np.add.at(votes, (winners, found.codes), 1)
        sizes = votes.sum(axis=1) / votes.sum(axis=1).max() * (150 / max(heights.shape)) ** 2
        for code in range(len(found.levels)):
            own = (votes.argmax(axis=1) == code) & (sizes > 0)
            style = {"color": color_of(code), "marker": marker_of(code), "edgecolor": "white"}
            ax.scatter(*units[own].T, sizes[own], linewidth=0.5, **style)
        if labels is not None:
            _add_legend(ax, found, False, "Label")
    ax.autoscale(tight=True)
    ax.set(aspect="equal", ylim=sorted(ax.get_ylim(), reverse=True))
    ax.set_axis_off()
    return ax
