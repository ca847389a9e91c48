"""Placing new items in the clusters of a hierarchy, as its linkage would."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base.inputs import is_sparse
from gunjip._base.state import Part
from gunjip.cluster._dendrogram import Hierarchy, Labels
from gunjip.distance._model import MetricModel
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable

_CELLS = 1 << 21


class Placement(Part):
    """A new item joins the cluster that it is closest to, as a cluster of one.

    `shares` weigh the items in their clusters' means. What a rule needs is made on first use.
    """

    _prepared: tuple[Items | None, NDArray[Any], NDArray[Any]] | None = None

    def __init__(
        self,
        space: Space,
        items: Items,
        method: str,
        labels: Labels,
        shares: NDArray[np.float64] | None = None,
    ) -> None:
        self.method, self.labels, self.shares = method, labels, shares
        self.items = Searchable(
            None if space.name == "precomputed" else items.source, count=items.count
        )

    def _prepare(self, space: Space) -> tuple[Items | None, NDArray[Any], NDArray[Any]]:
        """What to measure against, its order by cluster, and a factor for each distance."""
        shares = np.ones(len(self.labels)) if self.shares is None else self.shares
        sizes = np.bincount(self.labels, shares)
        order = np.argsort(self.labels, kind="stable")
        order = order[shares[order] > 0]
        shares, source = shares / sizes[self.labels], self.items.source
        if self.method not in ("ward", "centroid", "median"):
            return None if source is None else space.read(source[order]), order, shares[order]
        from scipy.sparse import csr_array

        means = csr_array((shares, (self.labels, np.arange(len(shares))))) @ source
        return (
            space.read(means),
            order,
            np.sqrt(sizes / (sizes + 1)) if self.method == "ward" else np.ones(len(sizes)),
        )

    def place(self, ctx: _core.Context, space: Space, queries: Items) -> Labels:
        if self.method == "single":
            return self.labels[
                self.items.index(ctx, space).nearest(ctx, queries.core, 1, None)[1][:, 0]
            ]
        if self._prepared is None:
            self._prepared = self._prepare(space)
        targets, order, factors = self._prepared
        starts = np.flatnonzero(np.diff(self.labels[order], prepend=-1))
        step = max(_CELLS // len(factors), 1)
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
            if self.method == "complete":
                costs = np.maximum.reduceat(table, starts, axis=1)
            else:
                costs = np.multiply(table, factors, out=None if targets is None else table)
                costs = (
                    np.add.reduceat(costs, starts, axis=1) if len(factors) > len(starts) else costs
                )
            labels[begin:end] = costs.argmin(axis=1)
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
