"""BIRCH over blocks."""

from functools import partial
from typing import Any, Self

import numpy as np
from dask import is_dask_collection

from gunjip import _core, cluster
from gunjip._base import runtime
from gunjip._base.inputs import check_enough_rows
from gunjip.dask._apply import apply
from gunjip.dask._blocks import Block, Blocks
from gunjip.dask._model import OnBlocks

Tree = dict[str, Any]


def _grow(options: dict[str, Any], block: Block) -> Tree:
    """A block adds to an empty tree, since it may have no weight or no spread of its own."""
    empty = {
        "node_sizes": np.zeros(1, np.int64),
        "entries": np.empty((0, block.values.shape[1] + 2)),
    } | dict.fromkeys(("n_subclusters", "n_outliers", "threshold"), 0)
    with runtime.context(None) as ctx:
        return _core.birch_insert(ctx, empty, block.matrix(), block.weights, **options)


def _merge(options: dict[str, Any], first: Tree, second: Tree) -> Tree:
    with runtime.context(None) as ctx:
        return _core.birch_insert(ctx, first, second, None, **options)


class Birch(OnBlocks, cluster.Birch):
    """`gunjip.Birch` on a Dask array or data frame: a tree for each block, merged.

    The subclusters differ from the local fit's, as they would for rows in another order. `labels_`
    is lazy, and `cut` is not available; set `n_clusters` and call `partial_fit()` instead.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0.0], [10.0], [1.0], [14.0]], chunks=2)
    >>> model = gunjip.dask.Birch(threshold=1, n_clusters=2).fit(X)
    >>> model.subcluster_centers_.ravel(), model.labels_.compute()
    (array([ 0.5, 10. , 14. ]), array([1, 0, 1, 0]))
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. The weights may be a Dask collection too, divided in any way."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        blocks = self._blocks(X).check_spread()
        if not hasattr(self.n_clusters, "fit_predict"):
            check_enough_rows(blocks.n_rows, self.n_clusters or 1)
        return self._add(X, blocks.weigh(sample_weight), is_first=True)

    def partial_fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Add any rows of `X` to the tree, and group the subclusters again."""
        if not is_dask_collection(X):
            return super().partial_fit(X, y, sample_weight)
        fitted = self.__sklearn_is_fitted__()
        return self._add(
            X, self._blocks(X, is_new=fitted).weigh(sample_weight), is_first=not fitted
        )

    def _add(self, X: Any, blocks: Blocks, *, is_first: bool) -> Self:
        options = self._tree_options()
        tree = blocks.reduce(partial(_grow, options), partial(_merge, options))
        dtype = blocks.dtype
        if not is_first:
            tree, dtype = _merge(options, self._tree, tree), self.subcluster_centers_.dtype
        fitted = self._attributes(tree, dtype)
        self._set_fitted(blocks if is_first else None, **fitted, labels_=None, _nearest=None)
        return self._set_fitted(
            None, labels_=apply(self, "predict", X) if self.compute_labels else None
        )
