"""k-means over blocks."""

import operator
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from dask import is_dask_collection

from gunjip import _core, cluster
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, check_enough_rows
from gunjip.cluster._centroids import assign, warn_if_unfilled
from gunjip.dask import _seeding
from gunjip.dask._apply import apply
from gunjip.dask._blocks import Block, Blocks, Doubles, Sample
from gunjip.dask._model import OnBlocks

_PARALLEL = "k-means||"
_ROWS_FOR_CALLABLE = 10_000


def _farthest(request: dict[str, Any], count: int, block: Block) -> Sample:
    distances = np.empty(block.values.shape[0])
    _seeding.sum_block(request, block, distances)
    rows = np.unique(distances, return_index=True)[1][-count:]
    return block.take(np.sort(rows[distances[rows] > 0]))


def _inertia(centers: Any, metric: str, block: Block) -> float:
    with runtime.context(None) as ctx:
        return assign(ctx, centers, metric, Data(block.values), block.weights)


class KMeans(OnBlocks, cluster.KMeans):
    """`gunjip.KMeans` on a Dask array or data frame, with one pass over the blocks an iteration.

    From given centres it finds those of the local fit. The default start is k-means||, and `init`
    takes that name too: a few passes reduce the rows to several weighted means for each cluster, on
    which the local algorithm runs and, if `refine` calls for it, makes its repairs. A callable
    `init` gets a sample of the rows. `labels_` is lazy.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[0.0], [2.0], [10.0], [12.0]], chunks=2)
    >>> model = gunjip.dask.KMeans(2, random_state=0).fit(X)
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([1.0, 11.0], 4.0)
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **cluster.KMeans._rules,
        "init": rules.one_of(_PARALLEL) | cluster.KMeans._rules["init"],
    }

    def to_local(self) -> Any:
        local = super().to_local()
        if isinstance(self.init, str) and self.init == _PARALLEL:
            local.init = "k-means++"
        return local

    def _count_starts(self) -> int:
        return cluster.KMeans._count_starts(self.to_local())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. The weights may be a Dask collection too, divided in any way."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        blocks = self._blocks(X)
        check_enough_rows(blocks.n_rows, self.n_clusters)
        blocks.weigh(sample_weight, rescale=True).keep_if_small()
        if self.metric != "cosine":
            blocks.check_spread()
        remote = _core.KMeansBlocks(
            blocks.n_rows,
            blocks.n_cols,
            blocks.dtype,
            lambda request: blocks.reduce(
                partial(_seeding.sum_block, request), _seeding.merge_sums
            ),
            lambda request, count: _core.Matrix(
                blocks.reduce(partial(_farthest, request, count), Sample.joined).values
            ),
        )
        with self._context(fitting=True) as ctx:
            runs = (remote.fit(ctx, self._one_run(start)) for start in self._starts(ctx, blocks))
            centers, inertia, n_iter, n_filled = min(runs, key=lambda run: run[1])
        warn_if_unfilled(n_filled, self.n_clusters)
        self._set_fitted(
            blocks,
            cluster_centers_=centers.astype(blocks.dtype, copy=False),
            labels_=None,
            inertia_=inertia * blocks.weight_unit,
            n_iter_=n_iter,
            _fitted_metric=str(self.metric),
        )
        return self._set_fitted(None, labels_=apply(self, "predict", X))

    def _one_run(self, start: Any, *, refine: bool = False, seed: int = 0) -> _core.KMeansOptions:
        return _core.KMeansOptions(
            n_clusters=self.n_clusters,
            metric=self.metric,
            init=start,
            n_init=1,
            max_iter=self.max_iter,
            tol=self.tol,
            refine=refine,
            seed=seed,
        )

    def _starts(self, ctx: _core.Context, blocks: Blocks) -> Iterator[Doubles]:
        k, count, seed = self.n_clusters, self._count_starts(), runtime.seed_from(self.random_state)
        seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
        named = self.init if isinstance(self.init, str) else None
        refine = bool(named and self.n_init == "auto" if self.refine == "auto" else self.refine)
        starts: Any = ["k-means++"] * count
        if named == "random":
            starts = (self._random_rows(blocks, each) for each in seeds)
        elif not named:
            rows = blocks.head
            if callable(self.init):
                rows = _seeding.draw(blocks, max(_ROWS_FOR_CALLABLE, 10 * k), seed).values
            starts = self._given_starts(Data(rows), count).reshape(count, -1)
        if not refine and named in (None, "random"):
            yield from starts
            return
        cells = _seeding.cells(blocks, k, self.metric, seed)
        for start, each in zip(starts, seeds, strict=True):
            options = self._one_run(start, refine=refine, seed=each)
            yield _core.kmeans_fit(ctx, _core.Matrix(cells.values), cells.weights, options)[0]

    def _random_rows(self, blocks: Blocks, seed: int) -> Doubles:
        """Passes over rows that cannot be centres. A repeat is soon moved, as an empty cluster."""
        rows = _seeding.draw(blocks, 4 * self.n_clusters, seed)
        masses = np.ones(len(rows.values)) if rows.weights is None else rows.weights
        usable = np.flatnonzero(masses * (self.metric != "cosine" or rows.values.any(axis=1)))
        times = np.random.default_rng([seed, 1]).exponential(size=len(usable)) / masses[usable]
        values = rows.values[usable[times.argsort()]] if len(usable) else np.ones(blocks.n_cols)
        return np.resize(values.astype(np.float64), self.n_clusters * blocks.n_cols)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` under the fitted centres, so that higher is better."""
        if not is_dask_collection(X):
            return super().score(X, y, sample_weight)
        blocks = self._blocks(X, is_new=True).weigh(sample_weight)
        step = partial(_inertia, self._centers(), self._fitted_metric)
        return -float(blocks.reduce(step, operator.add))
