"""Plots of densities and of outlier scores."""

from typing import Any

import numpy as np

from gunjip._base import rules, tables
from gunjip._base.inputs import Data, cells_of
from gunjip.density._kernel import KernelDensity
from gunjip.metrics._labels import Labelling, distinct_rows
from gunjip.mixture._shapes import as_matrix
from gunjip.plot._canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    Doubles,
    Plane,
    axes_or_new,
    fitted_attribute,
    legend_beside,
    legend_inside,
    like_frame,
    literal,
    point_style,
    scatter_by_cluster,
    visible,
)

_LEAST_WEIGHT = 0.005
_SHARES = (0.99, 0.95, 0.8, 0.5, 0.2)
_MOST_KERNELS = 100
_MOST_SUMMED = 20_000
_BINS = 60


def _for_drawing(model: Any) -> Any:
    """A kernel density of many rows, with those of each cell a fifth of a bandwidth wide merged at
    their mean. That narrows the kernels by under 0.2%, and spares most of the sums."""
    is_plain = isinstance(model, KernelDensity) and model.metric == "euclidean"
    if (
        not is_plain
        or model.metric_params
        or len(fitted_attribute(model, "_items", "KernelDensity").source) < _MOST_SUMMED
    ):
        return model
    rows, weights = model._items.source, model._items.weights
    cells = distinct_rows(np.floor((rows - rows.min(axis=0)) / model.bandwidth_ * 5))[0]
    masses = np.bincount(cells, weights)
    means = np.column_stack([np.bincount(cells, weights * column) / masses for column in rows.T])
    merged = KernelDensity(bandwidth=model.bandwidth_, kernel=model.kernel, n_jobs=model.n_jobs)
    return merged.fit(means, sample_weight=masses)


def mixture_ellipses(model: Any, X: Any, *, ax: Any = None) -> Any:
    """A mixture's components over the rows, as ellipses of one and two standard deviations.

    Each shows its weight. Those under 0.5%, which a Bayesian mixture has switched off, are left
    out. More than two columns are projected on the first two principal components.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.mixture_ellipses(gunjip.GaussianMixture(3).fit(X), X)
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Ellipse

    covariances, plane = fitted_attribute(model, "covariances_", "mixture"), Plane(X)
    if plane.n_cols == 1:
        raise ValueError("mixture_ellipses needs 2 or more columns; for one, use density_1d.")
    weights = model.weights_
    live = np.flatnonzero(weights >= min(_LEAST_WEIGHT, weights.max() / 20))
    places = np.full(len(weights), -1, np.int32)
    places[live] = np.arange(len(live))
    ax = axes_or_new(ax)
    scatter_by_cluster(ax, plane.points, Labelling(places[model.predict(X)], live), 0.45)
    for component, center in zip(live.tolist(), plane.project(model.means_[live]), strict=True):
        whole = as_matrix(covariances, model.covariance_type, component, plane.n_cols)
        variances, directions = np.linalg.eigh(plane.basis.T @ whole @ plane.basis)
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        for deviations, dashes in ((1, "-"), (2, "--")):
            width, height = 2 * deviations * np.sqrt(np.maximum(variances, 0))
            outline = {"fill": False, "color": INK, "linewidth": 1, "linestyle": dashes}
            ax.add_patch(Ellipse(center, width, height, angle=angle, **outline))
        if len(live) <= 20:
            box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85}
            text = f"{weights[component]:.0%}"
            ax.text(*center, text, ha="center", va="center", fontsize="small", bbox=box)
    plane.frame(ax)
    keys = [Line2D([], [], color=INK, linewidth=1, linestyle=dashes) for dashes in ("-", "--")]
    legend_beside(ax, keys, ["1", "2"], "Standard\ndeviations")
    return ax


def density_contours(model: Any, X: Any, *, resolution: int = 150, ax: Any = None) -> Any:
    """The densest regions that hold 20%, 50%, 80%, 95% and 99% of the rows of `X`.

    `X` has two columns, and the fitted model has `score_samples`, as mixtures, kernel densities and
    outlier detectors do. It is asked about `resolution` squared points.

    Examples
    --------
    >>> X, _ = gunjip.make_moons(300, noise=0.1, random_state=0)
    >>> ax = gunjip.plot.density_contours(gunjip.KernelDensity().fit(X), X)
    """
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    rules.check("density_contours", {"resolution": rules.integer(2)}, locals())
    plane = Plane(X, for_model="density_contours")
    xs, ys, grid = plane.grid(resolution, 0.12)
    model = _for_drawing(model)
    surface = np.asarray(model.score_samples(grid), np.float64).reshape(resolution, resolution)
    sample = np.random.default_rng(0).permutation(plane.points)[:5000]
    scores = model.score_samples(like_frame(sample, tables.as_frame(X))).astype(np.float64)
    heights = np.quantile(scores, 1 - np.array(_SHARES), method="lower")
    # Where a density is flat, several shares have one contour, which holds the largest.
    levels, firsts = np.unique(heights, return_index=True)
    levels, firsts = levels[np.isfinite(levels)], firsts[np.isfinite(levels)]
    ax = axes_or_new(ax)
    if len(levels):
        colors = colormaps["Blues"](0.12 + 0.15 * firsts)
        spread = np.ptp(levels) + 1
        surface = np.clip(surface, levels[0] - 10 * spread, levels[-1] + spread)
        ax.contourf(xs, ys, surface, [*levels, levels[-1] + 2 * spread], colors=colors)
        ax.contour(xs, ys, surface, levels, colors=BLUE, linewidths=0.5, linestyles="-")
        keys = [Patch(facecolor=color, edgecolor=BLUE, linewidth=0.5) for color in colors[::-1]]
        legend_beside(ax, keys, [f"{_SHARES[i]:.0%}" for i in firsts[::-1]], "Rows inside")
    # Too many points would hide the contours.
    ax.scatter(*sample[:1500].T, color=INK, alpha=0.6, **point_style(len(sample[:1500]), 0.2))
    plane.frame(ax)
    return ax


def _draw_parts(ax: Any, model: Any, grid: Any, steps: Doubles, density: Doubles) -> None:
    if hasattr(model, "predict_proba"):
        parts = density[:, None] * model.predict_proba(grid)
        lines = ax.plot(steps, parts, color=ORANGE, linestyle="--", linewidth=1.2)
        lines[0].set_label("Components")
    elif isinstance(model, KernelDensity) and len(model._items.source) <= _MOST_KERNELS:
        centers, weights = model._items.source[:, 0], np.asarray(model._items.weights)
        one = KernelDensity(bandwidth=model.bandwidth_, kernel=model.kernel).fit([[0.0]])
        kernels = np.exp(one.score_samples((steps[:, None] - centers).reshape(-1, 1)))
        parts = kernels.reshape(len(steps), -1) * weights / weights.sum()
        ax.plot(steps, parts, color=ORANGE, linewidth=0.8)[0].set_label("Single kernels")


def density_1d(model: Any, x: Any, *, bins: Any = None, ax: Any = None) -> Any:
    """A fitted density of one column, over a histogram and a rug of the values `x`.

    The single kernels of a kernel density on up to 100 rows are drawn too, as are the components of
    a mixture. `bins` is as in `numpy.histogram`.

    Examples
    --------
    >>> x = [[1.0], [1.5], [2.0], [5.0], [5.5]]
    >>> ax = gunjip.plot.density_1d(gunjip.KernelDensity(bandwidth=0.5).fit(x), x)
    """
    frame = tables.as_frame(x.to_frame() if hasattr(x, "to_frame") else x)
    cells = cells_of(x, "x")[0]
    data = Data(cells[:, None] if cells.ndim == 1 else cells).checked()
    if data.n_cols != 1:
        raise ValueError(f"density_1d needs one column, but x has {data.n_cols}.")
    values = data.take(slice(None))[:, 0].astype(np.float64)
    room = max(0.1 * np.ptp(values), 3 * getattr(model, "bandwidth_", 0)) or 1
    steps = np.linspace(values.min() - room, values.max() + room, 600)
    grid = like_frame(steps[:, None], frame if hasattr(model, "feature_names_in_") else None)
    density = np.exp(_for_drawing(model).score_samples(grid))
    bins = int(np.clip(2 * np.cbrt(len(values)), 5, 100)) if bins is None else bins
    ax = axes_or_new(ax)
    ax.stairs(*np.histogram(values, bins, density=True), fill=True, color=PALE, label="Histogram")
    _draw_parts(ax, model, grid, steps, density)
    ax.plot(steps, density, color=BLUE, linewidth=2, label="Density")
    top = ax.get_ylim()[1]
    rug = values[visible(np.column_stack([values, np.zeros(len(values))]))]
    ax.vlines(
        rug, -0.05 * top, -0.015 * top, color=INK, lw=0.6, alpha=0.7, rasterized=len(rug) > 5000
    )
    named = frame is not None and isinstance(frame.columns[0], str)
    ax.set(xlim=(steps[0], steps[-1]), ylim=(-0.06 * top, top), ylabel="Density")
    ax.set_xlabel(literal(frame.columns[0]) if named else "Value")
    legend_inside(ax)
    return ax


def _scores_of(model: Any, X: Any) -> Doubles:
    if not hasattr(model, "get_params"):
        scores = model
    elif X is not None and hasattr(model, "score_samples"):
        scores = model.score_samples(X)
    elif (scores := getattr(model, "negative_outlier_factor_", None)) is None:
        raise ValueError("outlier_scores needs a fitted detector and the rows X, or their scores.")
    scores = np.asarray(scores, np.float64)
    if scores.ndim != 1 or np.isnan(scores).any() or not np.isfinite(scores).any():
        raise ValueError("The scores must be one number for each row, none NaN and some finite.")
    return scores


def outlier_scores(
    model: Any, X: Any = None, *, threshold: float | None = None, ax: Any = None
) -> Any:
    """A histogram of a detector's scores for `X`, with its threshold and the rows that it flags.

    `model` may also be the scores themselves, higher for more normal rows. `threshold` is by
    default the detector's `offset_`. Counts are on a log scale, so that single outliers show, and
    scores far below the rest share the first bar.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.outlier_scores(gunjip.IsolationForest().fit(X), X)
    """
    rules.check("outlier_scores", {"threshold": rules.NONE | rules.number()}, locals())
    scores = _scores_of(model, X)
    if threshold is None and hasattr(model, "offset_"):
        threshold = float(np.ravel(model.offset_)[0])
    finite = scores[np.isfinite(scores)]
    has_line = threshold is not None and np.isfinite(threshold)
    line = threshold if threshold is not None and has_line else finite.min()
    high, bulk = max(finite.max(), line), min(np.quantile(finite, 0.05), line)
    low = min(max(finite.min(), bulk - 4 * (high - bulk)) if high > bulk else finite.min(), line)
    # The threshold is an edge, so each bar lies on one side of it.
    width = (high - low) / _BINS or 1
    places = np.floor((np.clip(scores, low, high) - line) / width).astype(np.int64)
    places = np.where(scores < line, np.minimum(places, -1), places)
    counts = np.bincount(places - places.min())
    lefts = np.arange(places.min(), places.max() + 1)
    ax = axes_or_new(ax)
    for side, color, name in ((lefts < 0, RED, "Flagged"), (lefts >= 0, BLUE, "Normal")):
        total = counts[side].sum()
        label = f"{name}: {total:,} ({total / len(scores):.1%})" if has_line else None
        bars = {"color": color if has_line else GREY, "align": "edge", "label": label}
        if side.any():
            ax.bar(line + lefts[side] * width, counts[side], width, **bars)
    if has_line:
        ax.axvline(line, color=INK, linestyle="--", linewidth=1, label=f"Threshold {line:.4g}")
    ax.set(yscale="log", ylim=(0.6, 1.5 * counts.max()), ylabel="Rows (log scale)")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_formatter("")
    note = f"; the first bar reaches down to {scores.min():.4g}" if scores.min() < low else ""
    ax.set_xlabel(f"Score (lower is more unusual{note})")
    legend_inside(ax)
    return ax
