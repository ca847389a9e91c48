"""A graph of affinities, as spectral methods need it."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.inputs import Data
from gunjip._base.waiting import interruptible
from gunjip._base.weights import weighted_median
from gunjip.cluster._eigen import leading_vectors, on_graph, scaled

_LEAST_SHARE = 1e-20  # of the greatest weight; a lighter vertex's entries would be all rounding


class Graph:
    """Without loops, and without vertices under `weakest` of the median degree
    while `least` others remain.

    `pieces` numbers the connected pieces from the largest. A dense table that is not `borrowed` has
    its diagonal cleared in place, until the end of the `with` block.

    With `weights`, a vertex stands for that many copies. Its edges are the sums of theirs, and
    those between the copies make a loop, so a random walk moves as it would among the copies.
    """

    def __init__(
        self,
        affinities: Any,
        *,
        borrowed: bool,
        least: int,
        weakest: float = 1e-12,
        weights: NDArray[np.float64] | None = None,
    ) -> None:
        self._diagonal = affinities.diagonal().astype(np.float64)
        self._cleared, loops = self._diagonal, np.zeros(len(self._diagonal))
        shares = np.ones(len(loops)) if weights is None else weights / weights.max()
        if weights is not None:
            loops = self._diagonal * shares * (np.maximum(weights - 1, 0) / weights.max())
            self._cleared = self._diagonal * shares**2 - loops
        if sparse.issparse(affinities):
            self._whole = sparse.csr_array(
                affinities - sparse.diags(self._diagonal), dtype=np.float64
            )
            if weights is not None:
                self._whole = sparse.csr_array(scaled(self._whole, shares) + sparse.diags(loops))
            self._whole.eliminate_zeros()
        else:
            self._whole = (
                affinities.astype(np.float64, copy=borrowed)
                if weights is None
                else scaled(affinities, shares)
            )
            np.fill_diagonal(self._whole, loops)
        degrees = self._whole @ np.ones(len(self._diagonal))
        present = np.flatnonzero(shares > _LEAST_SHARE)
        each = degrees[present] / shares[present]
        # Below the default, an eigenvector's entries would be all rounding.
        middle = weighted_median(each, None if weights is None else weights[present])
        self.kept = present[each > weakest * middle]
        if len(self.kept) < least:
            self.kept = np.flatnonzero(shares)
        self.weights = None if weights is None else weights[self.kept]
        self.matrix = self._whole
        if len(self.kept) < len(degrees):
            self.matrix = self._whole[np.ix_(self.kept, self.kept)]
        self.degrees = np.maximum(
            self.matrix @ np.ones(len(self.kept)) if self.matrix is not self._whole else degrees,
            1e-300,
        )
        pieces = self._find_pieces()
        self.pieces = np.argsort(np.argsort(-np.bincount(pieces, self.weights), kind="stable"))[
            pieces
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not sparse.issparse(self._whole):
            np.fill_diagonal(self._whole, self._diagonal)

    def _find_pieces(self) -> NDArray[Any]:
        if sparse.issparse(self.matrix):
            with runtime.context(1) as ctx:
                return _core.graph_pieces(ctx, Data(self.matrix).matrix())
        pieces, waiting, count = np.zeros(len(self.kept), int), np.arange(len(self.kept)), 0
        while len(waiting):
            reached, waiting = [waiting[0]], waiting[1:]
            for vertex in reached:
                if len(waiting) and (linked := self.matrix[vertex, waiting] > 0).any():
                    reached.extend(waiting[linked])
                    waiting = waiting[~linked]
            pieces[reached], count = count, count + 1
        return pieces

    def embed(
        self, ctx: _core.Context, count: int, *, tol: float, seed: int, semidefinite: bool
    ) -> NDArray[np.float64]:
        """The `count` slowest modes of a random walk, a column each, and roughly the next few."""
        roots = np.sqrt(self.degrees)[:, None]
        known = roots * (self.pieces[:, None] == np.arange(self.pieces.max() + 1))
        known /= np.linalg.norm(known, axis=0)
        vectors = [known]
        if (more := min(count, len(roots)) - known.shape[1]) > 0:
            # Clearing the diagonal lowers an eigenvalue by no more than this.
            floor = -min((self._cleared[self.kept] / self.degrees).max(), 1) if semidefinite else -1
            shares = None if self.weights is None else self.weights / self.weights.max()
            vectors.append(
                leading_vectors(
                    ctx,
                    self.matrix,
                    self.degrees,
                    known,
                    more,
                    floor=floor,
                    tol=tol,
                    seed=seed,
                    shares=shares,
                )
            )
        return np.asarray(np.hstack(vectors) * (np.linalg.norm(roots) / roots))

    def links(self, labels: NDArray[Any]) -> NDArray[np.float64]:
        """The summed affinity between each two of the groups that `labels` numbers."""
        n, count = len(labels), labels.max() + 1
        members = sparse.csr_array((np.ones(n), labels, np.arange(n + 1)), shape=(n, count))
        if sparse.issparse(self.matrix):
            summed = on_graph(lambda: members.T @ (self.matrix @ members), self.matrix)()
            return np.asarray(summed.toarray())
        times = interruptible(np.matmul, 2 * n * n * int(count))
        return np.asarray(members.T @ times(self.matrix, members.toarray()))

    def spread(self, labels: NDArray[Any]) -> NDArray[np.int64]:
        """From the kept vertices to all, with -1 for the others."""
        whole = np.full(len(self._diagonal), -1)
        whole[self.kept] = labels
        return whole
