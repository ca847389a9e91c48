"""Placing new items in the clusters of a hierarchy, as its linkage would."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base.inputs import Data, is_sparse
from gunjip._base.state import Part
from gunjip.cluster._dendrogram import Hierarchy, Labels
from gunjip.distance._model import MetricModel
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable

_CELLS = 1 << 21


class Targets(NamedTuple):
    """What new items are measured against, by cluster."""

    items: Items | None  # None under precomputed distances
    order: NDArray[np.int64]  # of the fitted items
    groups: NDArray[np.int64]  # where each cluster starts, and the end
    factors: (
        NDArray[np.float64] | None
    )  # of the distances in a cluster's sum; None for the greatest


class Placement(Part):
    """A new item joins the cluster that it is closest to, as a cluster of one.

    `shares` weigh the items in their clusters' means. What a rule needs is made on first use.
    """

    _targets: Targets | None = None

    def __init__(
        self,
        space: Space,
        items: Items,
        method: str,
        labels: Labels,
        shares: NDArray[np.float64] | None = None,
    ) -> None:
        self.method, self.labels, self.shares = method, labels, shares
        self.items = Searchable.of(space, items)

    def targets(self, space: Space) -> Targets:
        if self._targets is None:
            self._targets = self._prepare(space)
        return self._targets

    def _prepare(self, space: Space) -> Targets:
        shares = np.ones(len(self.labels)) if self.shares is None else self.shares
        sizes = np.bincount(self.labels, shares)
        order = np.argsort(self.labels, kind="stable")
        order = order[shares[order] > 0]
        shares, source = shares / sizes[self.labels], self.items.source
        if self.method not in ("ward", "centroid", "median"):
            return Targets(
                None if source is None else space.read(source[order]),
                order,
                np.searchsorted(self.labels[order], np.arange(len(sizes) + 1)),
                None if self.method == "complete" else shares[order],
            )
        from scipy.sparse import csr_array

        means = csr_array((shares, (self.labels, np.arange(len(shares))))) @ source
        factors = np.sqrt(sizes / (sizes + 1)) if self.method == "ward" else np.ones(len(sizes))
        return Targets(space.read(means), order, np.arange(len(sizes) + 1), factors)

    def place(self, ctx: _core.Context, space: Space, queries: Items) -> Labels:
        if self.method == "single":
            return self.labels[
                self.items.index(ctx, space).nearest(ctx, queries.core, 1, None)[1][:, 0]
            ]
        targets, order, groups, factors = self.targets(space)
        step = max(_CELLS // groups[-1], 1)
        if targets is None or queries.count > step:
            space.check(ctx, queries, len(self.labels))
        if targets is None and is_sparse(queries.source):
            raise TypeError(f"{self.method} linkage needs dense distances to the fitted rows.")
        labels = np.empty(queries.count, np.int64)
        for begin, end in itertools.pairwise([*range(0, queries.count, step), queries.count]):
            if targets is None:
                table = queries.source[begin:end, order]
            else:
                block = queries if queries.count <= step else space.read(queries.source[begin:end])
                table = table_of(ctx, space, block, targets)
            labels[begin:end] = _core.nearest_group(ctx, groups, factors, Data(table).matrix())
        return labels


class MetricHierarchy(Hierarchy, MetricModel):
    """A hierarchy over items, whose fit stores a `_placement`."""

    _placement: Placement

    def predict(self, X: Any) -> Labels:
        """The cluster that each row is closest to under the linkage, as a cluster of one.

        A fitted row need not get its own label, since a tree never goes back on a step.
        """
        with self._new_items(X) as queries, self._context() as ctx:
            return self._placement.place(ctx, self._space, queries)
