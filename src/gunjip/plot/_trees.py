"""Plots of hierarchies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip.cluster._dendrogram import cut_tree
from gunjip.metrics._agreement import rand_score
from gunjip.plot._canvas import (
    GREY,
    INK,
    axes_or_new,
    color_of,
    evenly,
    fitted_attribute,
    legend_inside,
    literal,
)

_RULES = {"n_clusters": rules.NONE | rules.integer(1), "max_leaves": rules.integer(2)}
_MOST_SPLITS = 30


def _leaf_labels(model: Any, matrix: NDArray[np.float64], n_clusters: int | None) -> NDArray[Any]:
    """Without `n_clusters`, the model's own labels if they are a cut of its tree."""
    own = np.asarray(getattr(model, "labels_", ()))
    if n_clusters is None and len(own) == len(matrix) + 1 and own.min() >= 0:
        cut = cut_tree(matrix, int(own.max()) + 1)[0]
        return own if rand_score(own, cut) == 1 else np.zeros_like(cut)
    return cut_tree(matrix, n_clusters or 1)[0]


def _tips_in_order(children: NDArray[np.intp], first_drawn: int) -> list[int]:
    count = len(children) + 1
    tips, waiting = [], [2 * count - 2]
    while waiting:
        if (node := waiting.pop()) < first_drawn:
            tips.append(node)
        else:
            waiting += children[node - count].tolist()[::-1]
    return tips


def dendrogram(
    model: Any,
    n_clusters: int | None = None,
    *,
    names: Any = None,
    max_leaves: int = 40,
    ax: Any = None,
) -> Any:
    """The top of a tree of merges, coloured by cluster, with the height of the cut.

    Parameters
    ----------
    model : a fitted model with `linkage_`, or a linkage matrix
    n_clusters : int, optional
        Where to cut. By default, where the model did.
    names : sequence, optional
        One for each row, in place of its number.
    max_leaves : int, default=40
        Beyond this many, a leaf is a group of rows, and shows their number in brackets.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.dendrogram(gunjip.AgglomerativeClustering(3).fit(X))
    """
    from matplotlib.collections import LineCollection

    rules.check("dendrogram", _RULES, locals())
    is_model = hasattr(model, "get_params")
    matrix = fitted_attribute(model, "linkage_", "hierarchy") if is_model else model
    matrix = np.ascontiguousarray(matrix, np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != 4 or not len(matrix):
        raise ValueError(f"A linkage matrix has the shape (n - 1, 4), not {matrix.shape}.")
    count, labels = len(matrix) + 1, _leaf_labels(model, matrix, n_clusters)
    if names is not None and len(names := list(names)) != count:
        raise ValueError(f"names has {len(names)} entries, but the tree has {count} leaves.")
    children, sizes = matrix[:, :2].astype(np.intp), np.r_[np.ones(count), matrix[:, 3]]
    finite = np.isfinite(matrix[:, 2])
    heights = np.where(finite, matrix[:, 2], 1.2 * matrix[finite, 2].max(initial=0) or 1)
    first_drawn, first_cut = 2 * count - min(max_leaves, count), 2 * count - 1 - int(labels.max())

    def color(node: int) -> str:
        if node >= first_cut:
            return GREY
        while node >= count:
            node = min(children[node - count], key=lambda child: sizes[child])
        return color_of(labels[node])

    tips = _tips_in_order(children, first_drawn)
    places = {node: (float(x), 0.0) for x, node in enumerate(tips)}
    lines, colors = [], []
    for node in range(first_drawn, 2 * count - 1):
        pair, height = children[node - count].tolist(), heights[node - count]
        left, right = (places[child][0] for child in pair)
        places[node] = ((left + right) / 2, height)
        lines += [[(left, height), (right, height)]]
        lines += [[places[child], (places[child][0], height)] for child in pair]
        colors += [color(node), *map(color, pair)]
    ax = axes_or_new(ax)
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=1.4, capstyle="projecting"))
    if count < first_cut < 2 * count - 1:
        cut = heights[first_cut - count - 1 : first_cut - count + 1].mean()
        label = f"Cut into {labels.max() + 1:,} clusters"
        ax.axhline(cut, color=INK, linestyle="--", linewidth=1, label=label)
        legend_inside(ax, "upper right")
    ticks = [
        f"({sizes[tip]:,.0f})" if tip >= count else literal(tip if names is None else names[tip])
        for tip in tips
    ]
    ax.set_xticks(range(len(tips)), ticks, rotation=90, fontsize=min(10, 320 / len(tips)))
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
    ax.set(xlim=(-0.7, len(tips) - 0.3), ylim=(0, 1.13 * heights.max() or 1), ylabel="Merge height")
    ax.set_xlabel("Row, or (number of rows)" if len(tips) < count else "")
    return ax


class _Branches:
    """The clusters of a condensed tree, numbered from the root, each after its parent.

    Only the most even splits are `drawn`. The other branches count as part of their parents.
    """

    def __init__(self, tree: NDArray[np.void], labels: NDArray[Any]) -> None:
        root = int(tree["parent"].min())
        parents, children = tree["parent"] - root, tree["child"] - root
        is_branch = children > 0
        self.sizes = np.bincount(parents, tree["child_size"])
        self.parents, self.births = np.zeros(len(self.sizes), np.intp), np.zeros(len(self.sizes))
        self.parents[children[is_branch]] = parents[is_branch]
        self.births[children[is_branch]] = tree["lambda_val"][is_branch]
        self.labels = self._shared_labels(parents[~is_branch], labels[tree["child"][~is_branch]])
        self.is_selected = (self.labels >= 0) & (self.labels[self.parents] < 0)
        self.is_selected[0] = self.labels[0] >= 0

        is_drawn, owners = self._worth_drawing(), list(range(len(self.sizes)))
        for branch in np.flatnonzero(~is_drawn).tolist():
            owners[branch] = owners[self.parents[branch]]
        self.drawn = np.flatnonzero(is_drawn).tolist()
        self.parents = np.take(owners, self.parents)
        leaves = ~is_branch | is_drawn[np.maximum(children, 0)]
        self._leaving, self._owners = tree[leaves], np.take(owners, parents[leaves])

    def _shared_labels(self, branches: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
        """The label of all the rows under each branch, or -1 if they differ."""
        low, high = np.full(len(self.sizes), len(labels)), np.full(len(self.sizes), -1)
        np.minimum.at(low, branches, labels)
        np.maximum.at(high, branches, labels)
        for branch, parent in reversed(list(enumerate(self.parents.tolist()))):
            low[parent] = min(low[parent], low[branch])
            high[parent] = max(high[parent], high[branch])
        return np.where(low == high, low, -1)

    def _worth_drawing(self) -> NDArray[np.bool_]:
        by_size = 1 + np.lexsort((-self.sizes[1:], self.parents[1:]))
        lesser = by_size[1:][np.diff(self.parents[by_size]) == 0]
        kept = lesser[np.argsort(-self.sizes[lesser], kind="stable")[:_MOST_SPLITS]]
        is_drawn = self.sizes >= (self.sizes[kept[-1]] if len(kept) < len(lesser) else 0)
        is_drawn[lesser] = False
        is_drawn &= np.isin(self.parents, self.parents[kept]) | self.is_selected
        is_drawn[np.append(kept, 0)] = True
        return is_drawn

    def outline(self, branch: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Densities, and how many rows are left from each."""
        own = self._leaving[self._owners == branch]
        own = own[np.argsort(own["lambda_val"])]
        left = self.sizes[branch] - np.r_[0, np.cumsum(own["child_size"])]
        shown = evenly(len(left), 300)
        return np.r_[self.births[branch], own["lambda_val"]][shown], left[shown]

    def lay_out(self) -> dict[int, float]:
        """The middle of each branch, with its children side by side under it."""
        gap = 0.07 * self.sizes[0] * min(1, 30 / len(self.drawn))
        needs = dict.fromkeys(self.drawn, 0.0)
        widths = {}
        for branch in reversed(self.drawn):
            widths[branch] = max(self.sizes[branch] + gap, needs[branch])
            needs[self.parents[branch]] += widths[branch] if branch else 0
        middles, free = {}, {0: 0.0}
        for branch in self.drawn:
            middles[branch] = free[self.parents[branch]] + widths[branch] / 2
            free[self.parents[branch]] += widths[branch]
            free[branch] = middles[branch] - needs[branch] / 2
        return middles


def condensed_tree(model: Any, *, ax: Any = None) -> Any:
    """HDBSCAN's clusters as they split and shed rows with rising density.

    A branch is as wide as the rows that it still holds, so its area is its stability. The selected
    clusters are in colour and numbered. Of a large tree, the 30 largest splits are drawn.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, random_state=1)
    >>> ax = gunjip.plot.condensed_tree(gunjip.HDBSCAN(15).fit(X))
    """
    tree = fitted_attribute(model, "condensed_tree_", "HDBSCAN")
    branches = _Branches(tree, model.labels_[model.labels_ >= -1])
    drawn, middles = branches.drawn, branches.lay_out()
    # Copies of a row never part, and a few close rows part very late.
    finite = tree["lambda_val"][np.isfinite(tree["lambda_val"])]
    births = branches.births[drawn]
    deepest = max(np.quantile(finite, 0.995) if len(finite) else 0, births[births < np.inf].max())
    bottom = 1.08 * deepest or 1
    ax = axes_or_new(ax)
    for branch in drawn:
        densities, rows = branches.outline(branch)
        x, parent, label = middles[branch], branches.parents[branch], branches.labels[branch]
        color, birth = "#BBBBBB" if label < 0 else color_of(label), min(densities[0], bottom)
        ax.fill_betweenx(
            np.minimum(densities, bottom),
            x - rows / 2,
            x + rows / 2,
            step="post",
            snap=False,
            color=color,
            lw=0,
        )
        ax.plot(
            [middles[parent], x],
            [birth, birth],
            color=GREY if branches.labels[parent] < 0 else color,
            lw=1.2,
        )
        if branches.is_selected[branch] and rows[0] > 0.025 * branches.sizes[0]:
            box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": color}
            place = {"xytext": (0, -6), "textcoords": "offset points", "ha": "center", "va": "top"}
            ax.annotate(str(label), (x, birth), fontsize="small", bbox=box, **place)
    ax.spines["bottom"].set_visible(False)
    ax.set(xticks=[], ylim=(bottom, 0), ylabel="Density (1 / distance)")
    ax.set_xlabel(f"Width: rows still in the cluster, of {branches.sizes[0]:,.0f}")
    return ax
