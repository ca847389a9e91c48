"""Gaussian mixtures over blocks."""

import operator
from functools import partial
from typing import Any, Self

import numpy as np
from dask import is_dask_collection

from gunjip import _core, mixture
from gunjip._base import runtime
from gunjip._base.inputs import Data
from gunjip.dask import _seeding
from gunjip.dask._blocks import Block, Blocks, Doubles, Sample
from gunjip.dask._model import OnBlocks
from gunjip.mixture._base import Mixture, responsibilities

# As many as a local start with missing cells looks at.
_ROWS_FOR_MISSING = 20_000


def _sum_block(request: dict[str, Any], block: Block) -> Doubles:
    with runtime.context(None) as ctx:
        return _core.mixture_accumulate(
            ctx, request, block.matrix(), block.weights, block.first, block.extra
        )


def _table(k: int, part: Any) -> Doubles:
    return responsibilities(k, part, len(part))


def _likelihood(model: Mixture, block: Block) -> Doubles:
    with runtime.context(None) as ctx:
        total = model._model()[0].apply(
            ctx, block.matrix(), block.weights, model._marginalizes, "log_likelihood", None
        )
    return np.array([total, len(block.values) if block.weights is None else block.weights.sum()])


class _OnBlocks(OnBlocks, Mixture):
    def _fit(self, X: Any, sample_weight: Any, *, resumes: bool, warns: bool = True) -> Self:
        if not is_dask_collection(X):
            return super()._fit(X, sample_weight, resumes=resumes, warns=warns)
        if getattr(self, "inference", None) == "black_box":
            raise ValueError(
                "inference='black_box' reads a few rows at each step, which does not suit a Dask "
                "collection; use 'mean_field', or fit on a sample that is in memory."
            )
        blocks = self._blocks(X, is_new=resumes).weigh(sample_weight)
        self._check_size(blocks.n_rows, blocks.n_cols)
        if not resumes and not isinstance(self.init_params, str):
            blocks.attach(self.init_params, "init_params", partial(_table, self.n_components))
        spaced = blocks.keep_if_small().spaced(_core.SPACED_ROWS)
        remote = _core.MixtureBlocks(
            blocks.n_rows,
            _core.Matrix(spaced.values),
            spaced.weights,
            lambda request: blocks.reduce(partial(_sum_block, request), operator.add),
        )
        sample = None if resumes else self._sample_for_start(blocks)
        sample = _seeding.padded(sample or spaced._replace(weights=None), self.n_components)
        data = Data(sample.values.astype(blocks.dtype, copy=False))
        data.names = blocks.names
        return self._solve(
            data, sample.weights, sample.extra, resumes=resumes, warns=warns, blocks=remote
        )

    def _sample_for_start(self, blocks: Blocks) -> Sample | None:
        """None if the start needs only sums."""
        k, seed = self.n_components, runtime.seed_from(self.random_state)
        given = self._given(blocks.n_cols)
        named = self.init_params if isinstance(self.init_params, str) else None
        if self._marginalizes and any(part is None for part in given):
            return _seeding.draw(blocks, _ROWS_FOR_MISSING + 50 * k, seed)
        if given[1] is not None or k == 1 or named in (None, "random"):
            return None
        if named == "random_from_data":
            return _seeding.draw(blocks, 4 * k * self.n_init, seed)
        return _seeding.cells(blocks.check_spread(), k, "euclidean", seed)

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        if not is_dask_collection(X):
            return super()._likelihood(X, sample_weight)
        blocks = self._blocks(X, is_new=True).weigh(sample_weight)
        sums: Doubles = blocks.reduce(partial(_likelihood, self.to_local()), operator.add)
        return float(sums[0]), float(sums[1])


class GaussianMixture(_OnBlocks, mixture.GaussianMixture):
    """`gunjip.GaussianMixture` on a Dask array or data frame, with one pass an iteration.

    From the same start it finds the parameters of the local fit. The starts "kmeans" and
    "k-means++" choose their means by k-means||. `sample_weight`, and labels or responsibilities in
    `init_params`, may be Dask collections.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0.0], [2.0], [20.0], [22.0]], chunks=2)
    >>> sorted(gunjip.dask.GaussianMixture(2, random_state=0).fit(X).means_.ravel().tolist())
    [1.0, 21.0]
    """

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """As the local method, on a batch that is in memory."""
        if is_dask_collection(X):
            raise TypeError(
                "partial_fit takes a batch that is in memory. To carry on from the fitted model on "
                "a Dask collection, set warm_start=True and call fit."
            )
        return super().partial_fit(X, y, sample_weight)


class BayesianGaussianMixture(_OnBlocks, mixture.BayesianGaussianMixture):
    """`gunjip.BayesianGaussianMixture` on a Dask array or data frame, by coordinate ascent.

    It starts as `gunjip.dask.GaussianMixture` does. Each trial deletion of a component takes a few
    more passes.

    Examples
    --------
    >>> import dask.array as da
    >>> X, _ = gunjip.make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = gunjip.dask.BayesianGaussianMixture(5, random_state=0).fit(da.from_array(X, 100))
    >>> int((model.weights_ > 0.05).sum())
    2
    """
