"""What every method that builds a tree of merges shares."""

import heapq

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.roles import Clusterer

Labels = NDArray[np.int64]
_CUT = {"n_clusters": rules.NONE | rules.integer(1), "height": rules.NONE | rules.number(0)}


def cut_tree(matrix: NDArray[np.float64], n_clusters: int) -> tuple[Labels, Labels]:
    """Each leaf's cluster, and its depth in it.

    Clusters are numbered as scikit-learn's are, by their place in a heap of the latest merges.
    """
    leaves = len(matrix) + 1
    with runtime.context(1) as ctx:
        labels, roots, depths = _core.cut(ctx, matrix, n_clusters)
    undone = (-matrix[leaves - n_clusters :, :2].astype(np.int64))[::-1].tolist()
    heap = [2 - 2 * leaves]
    for first, second in undone:
        heapq.heappush(heap, first)
        heapq.heappushpop(heap, second)
    numbers = np.empty(n_clusters, np.int64)
    numbers[np.argsort(-roots)] = np.argsort(heap)
    return numbers[labels], depths


def count_clusters(matrix: NDArray[np.float64], height: float) -> int:
    """How many are left when merging stops at the first merge above `height`."""
    above = matrix[:, 2] > height
    return len(matrix) + 1 - int(above.argmax()) if above.any() else 1


class Hierarchy(Clusterer):
    """Has `linkage_`. If its leaves are not the rows, a subclass gives `_rows_from`."""

    linkage_: NDArray[np.float64]

    def _rows_from(self, leaf_labels: Labels) -> Labels:
        return leaf_labels

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Labels:
        """Label the fitted rows by another cut of the tree, without refitting.

        Give either the number of clusters, or the height above which no merge is made.
        """
        self._check_fitted()
        rules.check("cut", _CUT, locals())
        matrix = self.linkage_
        if n_clusters is None and height is not None:
            n_clusters = count_clusters(matrix, height)
        elif n_clusters is None or height is not None:
            raise ValueError("cut needs exactly one of n_clusters and height.")
        return self._rows_from(cut_tree(matrix, int(n_clusters))[0])
