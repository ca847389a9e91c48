"""The evidence for a choice of k or of a radius."""

from typing import Any

import numpy as np

from gunjip._base import rules
from gunjip.metrics._ranking import Ranking, best_row, elbow_of
from gunjip.neighbors._nearest import NearestNeighbors
from gunjip.plot._canvas import BLUE, INK, ORANGE, PALE, axes_or_new, evenly, legend_inside

_RING = {"s": 190, "facecolor": "none", "edgecolor": INK, "linewidth": 1.3, "zorder": 3}


def _table_with(result: Any, key: str, criterion: str) -> dict[str, Any]:
    if not isinstance(result, Ranking) or not {"k", key} <= result.table.keys():
        raise ValueError(f"This plot takes the result of choose_k(X, criterion={criterion!r}).")
    return result.table


def _draw_by_k(ax: Any, ks: Any, values: Any, chosen: int | None, note: str, **style: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.plot(ks, values, **{"color": BLUE, "marker": "o", "markersize": 5} | style)
    if chosen is not None:
        ax.scatter(ks[chosen], values[chosen], **_RING)
    if chosen is not None and note:
        side = 1 if 3 * chosen < 2 * len(ks) else -1
        ax.annotate(
            f"{note} at k = {ks[chosen]}",
            (ks[chosen], values[chosen]),
            xytext=(10 * side, 10),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
        )
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set_xlabel("Number of clusters, k")
    ax.grid(axis="y", color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.margins(y=0.1)


def _use_plain_log_scale(ax: Any) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

    ax.set_yscale("log")
    low, high = ax.get_ylim()
    steps = (1, 2, 5) if high < 1e3 * low else (1,)
    ax.yaxis.set_major_locator(LogLocator(subs=steps) if high > 10 * low else MaxNLocator(6))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))


def elbow(result: Ranking, *, ax: Any = None) -> Any:
    """The inertia at each k of a `choose_k` result, on a log scale, with its bend marked.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.elbow(gunjip.choose_k(X, criterion="elbow"))
    """
    table = _table_with(result, "inertia", "elbow")
    ks, inertias = table["k"], table["inertia"]
    ax = axes_or_new(ax)
    _draw_by_k(ax, ks, inertias, elbow_of(ks, inertias) if len(ks) > 2 else None, "Elbow")
    if (inertias > 0).all():
        _use_plain_log_scale(ax)
    ax.set_ylabel("Inertia (log scale)" if (inertias > 0).all() else "Inertia")
    return ax


def silhouette_by_k(result: Ranking, *, ax: Any = None) -> Any:
    """The mean silhouette at each k of a `choose_k` result, with the best marked.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.silhouette_by_k(gunjip.choose_k(X))
    """
    table = _table_with(result, "silhouette", "silhouette")
    ax = axes_or_new(ax)
    best = best_row(table["silhouette"], table["coverage"])
    _draw_by_k(ax, table["k"], table["silhouette"], best, "Best")
    ax.set_ylabel("Mean silhouette")
    return ax


def information_criteria(result: Ranking, *, ax: Any = None) -> Any:
    """BIC and AIC at each k of a `choose_k` result, with the lowest of the chosen one marked.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.information_criteria(gunjip.choose_k(X, criterion="bic"))
    """
    table = _table_with(result, "bic", "bic")
    ax = axes_or_new(ax)
    for key, style in (("bic", {}), ("aic", {"color": ORANGE, "marker": "s", "linestyle": "--"})):
        lowest = table[key].argmin() if key == result.criterion else None
        _draw_by_k(ax, table["k"], table[key], lowest, "", label=key.upper(), **style)
    ax.set(xlabel="Number of components, k", ylabel="Information criterion")
    ax.yaxis.set_major_formatter("{x:,.8g}")
    legend_inside(ax)
    ax.get_legend().set_title(f"Lowest {result.criterion.upper()} at k = {result.best}")
    return ax


def k_distance(
    X: Any, min_samples: int = 5, *, eps: float | None = None, ax: Any = None, **search: Any
) -> Any:
    """Each row's distance to its `min_samples`-th nearest, itself included, in rising order.

    At a given `eps`, the rows under the line are DBSCAN's core rows. `X` may be the result of
    `choose_eps`, which adds its choice and the stable range. `search` goes to `NearestNeighbors`,
    as `metric` does.

    Examples
    --------
    >>> X, _ = gunjip.make_moons(300, noise=0.05, random_state=0)
    >>> ax = gunjip.plot.k_distance(X, 5, eps=0.2)
    """
    allowed = {"min_samples": rules.integer(1), "eps": rules.NONE | rules.number(0)}
    rules.check("k_distance", allowed, locals())
    if not isinstance(X, Ranking):
        distances = NearestNeighbors(**search).fit(X).kneighbors(X, min_samples)[0][:, -1]
    elif "eps" in X.table:
        distances, min_samples = X._extras["k_distances"], X.model.min_samples
    else:
        raise ValueError("k_distance takes rows, or the result of choose_eps.")
    ranked = np.sort(distances)
    # The curve's two ends are steep.
    tail = np.arange(min(len(ranked), 200))
    shown = np.unique(np.r_[evenly(len(ranked), 2000), tail, len(ranked) - 1 - tail])
    ax = axes_or_new(ax)
    ax.plot(100 * (shown + 1) / len(ranked), ranked[shown], color=BLUE)
    if isinstance(X, Ranking):
        row = X.table["eps"].tolist().index(X.best)
        low, high, eps = X.table["from"][row], X.table["to"][row], X.best if eps is None else eps
        label = f"Stable from {low:.3g} to {high:.3g}"
        ax.axhspan(low, high, color=ORANGE, alpha=0.22, linewidth=0, label=label)
    if eps is not None:
        label = f"eps = {eps:.3g}: {np.mean(ranked <= eps):.1%} of rows are core"
        ax.axhline(eps, color=INK, linestyle="--", linewidth=1, label=label)
    legend_inside(ax, "upper left")
    top = 1.2 * max(ranked[-1], ax.get_ylim()[1] / 1.05) or 1
    ax.set(xlim=(0, 101), ylim=(0, top), xlabel="Rows, sorted")
    ax.set_ylabel(f"Radius that holds {min_samples} rows")
    ax.xaxis.set_major_formatter("{x:.0f}%")
    return ax
