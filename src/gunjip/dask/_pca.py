"""Principal components over blocks."""

from functools import partial
from typing import Any, Self

from dask import is_dask_collection

from gunjip import outlier
from gunjip._base import runtime
from gunjip._base.inputs import Data
from gunjip.dask._apply import apply
from gunjip.dask._blocks import Block, Doubles
from gunjip.dask._model import OnBlocks
from gunjip.outlier._axes import Moments, moments_along


def _moments(projection: tuple[Doubles, Doubles] | None, block: Block) -> Any:
    """None for a block of no weight."""
    if block.weights is not None and not block.weights.any():
        return None
    with runtime.context(None) as ctx:
        if projection:
            return moments_along(ctx, Data(block.values), block.weights, *projection)
        return Moments.of(ctx, block.matrix(), block.values.shape[0], block.weights)


def _merge(first: Any, second: Any) -> Any:
    return first.merged(second) if first and second else first or second


class PCA(OnBlocks, outlier.PCA):
    """`gunjip.PCA` on a Dask array or data frame, from each block's mean and scatter.

    The components are those of the local fit. A block sends a table of columns by columns, so this
    suits up to some thousands of them.

    Examples
    --------
    >>> import dask.array as da
    >>> gunjip.dask.PCA(1).fit(da.from_array([[0, 0], [3, 4], [6, 8]], (2, 2))).components_
    array([[0.6, 0.8]])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of `X`. The weights may be a Dask collection too."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        blocks = self._blocks(X).weigh(sample_weight).check_spread()
        count = self._axes_wanted(blocks.n_rows, blocks.n_cols)
        with self._context() as ctx:
            ctx.require_memory(200.0 * blocks.n_cols**2, "Merging covariances", "use fewer columns")
        moments: Any = blocks.reduce(partial(_moments, None), _merge)
        found = self._scatter_axes(
            moments,
            count,
            blocks.dtype,
            lambda basis: blocks.reduce(partial(_moments, (moments.mean, basis)), _merge),
        )
        weight = moments.weight
        freedom = weight - (1 if blocks.has_whole_weights else blocks.squared_weight / weight)
        return self._store(blocks, blocks.dtype, blocks.n_rows, freedom, *found)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        if not is_dask_collection(X):
            return super().score(X, y)
        return float(apply(self, "score_samples", X).astype(float).mean().compute())
