"""An isolation forest from a sample of all blocks."""

from typing import Any, Self

from dask import is_dask_collection

from gunjip import outlier
from gunjip._base import runtime
from gunjip.dask import _seeding
from gunjip.dask._model import OnBlocks

_LEAST_ROWS, _MOST_ROWS_FOR_OFFSET = 1 << 14, 1 << 20
# With this many sampled rows below `offset_`, the share that it flags is right to a fiftieth.
_FLAGGED_ROWS = 2500


class IsolationForest(OnBlocks, outlier.IsolationForest):
    """`gunjip.IsolationForest` on a Dask array or data frame.

    Every row has the same chance to be in one sample, which is large enough to give each tree rows
    of its own. The trees are grown on it in this process, and `offset_` comes from its scores.

    Examples
    --------
    >>> import dask.array as da
    >>> X, _ = gunjip.make_blobs(500, centers=[[0, 0, 0]], random_state=0)
    >>> model = gunjip.dask.IsolationForest(random_state=0).fit(da.from_array(X, (100, 3)))
    >>> model.predict([[0, 0, 0], [5, -5, 5]])
    array([ 1, -1])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees on rows of `X`. The weights may be a Dask collection too."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        blocks = self._blocks(X, is_new=resumes).weigh(sample_weight)
        repeats = int(blocks.totals.sum()) if blocks.has_whole_weights else blocks.n_rows
        per_tree = min(self._rows_per_tree(repeats, None), repeats)
        count = max(self.n_estimators * per_tree, _LEAST_ROWS)
        if not isinstance(self.contamination, str):
            count = max(count, int(min(_FLAGGED_ROWS / self.contamination, _MOST_ROWS_FOR_OFFSET)))
        with self._context() as ctx:
            size = 3.0 * min(count, blocks.n_rows) * blocks.n_cols * blocks.dtype.itemsize
            ctx.require_memory(size, "The forest's sample", "lower max_samples")
        # Trees that are added later must not see the same sample.
        seed = runtime.seed_from(self.random_state) + (len(self._trees) if resumes else 0)
        sample = _seeding.draw(blocks, count, seed)
        local = self.to_local().set_params(max_samples=per_tree)
        vars(local).pop("feature_names_in_", None)
        local.fit(sample.values, None, sample.weights)
        return self._set_fitted(
            blocks, offset_=local.offset_, max_samples_=local.max_samples_, _trees=local._trees
        )
