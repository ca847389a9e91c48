"""Drawing rows from blocks, and k-means|| (Bahmani et al., 2012)."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.weights import rows_at
from gunjip.dask._blocks import Block, Blocks, Doubles, Sample

_LEAST_DRAWS = 48
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 8
# Another round follows one that cut the cost to less than this share.
_PROGRESS = 0.6


def sum_block(request: dict[str, Any], block: Block, distances: Doubles | None = None) -> Doubles:
    with runtime.context(None) as ctx:
        return _core.kmeans_accumulate(ctx, block.matrix(), block.weights, distances, **request)


def merge_sums(first: Doubles, second: Doubles) -> Doubles:
    with runtime.context(None) as ctx:
        return _core.kmeans_merge(ctx, first, second)


class _Race(NamedTuple):
    """Each block's draws arrive as a Poisson process at the rate of its mass. The earliest over
    all blocks are then independent draws by mass, though no block knew the total."""

    times: Doubles
    rows: Sample

    @classmethod
    def of(cls, block: Block, masses: Doubles, count: int, seed: list[int]) -> "_Race":
        generator, total = np.random.default_rng([*seed, block.first + 1]), masses.sum()
        count = count if total > 0 else 0
        rows = rows_at(masses, generator.random(count))
        with np.errstate(over="ignore"):
            return cls(generator.exponential(size=count).cumsum() / total, block.take(rows))

    def merged(self, other: "_Race") -> "_Race":
        times = np.concatenate([self.times, other.times])
        first = np.argsort(times, kind="stable")[: max(len(self.times), len(other.times))]
        return _Race(times[first], self.rows.joined(other.rows).take(first))


def _draw_by_weight(count: int, seed: int, block: Block) -> Sample:
    assert block.weights is not None
    drawn = _Race.of(block, block.weights, count, [seed]).rows
    _, first, counts = np.unique(drawn.numbers, return_index=True, return_counts=True)
    return drawn.take(first)._replace(weights=counts.astype(float))


def draw(blocks: Blocks, count: int, seed: int) -> Sample:
    """Up to `count` distinct rows, in their order, under weights that make them stand for all."""
    if count >= blocks.n_rows or not blocks.is_weighted:
        return blocks.take(runtime.some_rows(blocks.n_rows, count, seed))
    generator = np.random.default_rng(seed)
    shares = generator.multinomial(count, blocks.totals / blocks.totals.sum()).tolist()
    return blocks.gather(partial(_draw_by_weight, n, seed) if n else None for n in shares)


def padded(rows: Sample, count: int) -> Sample:
    """With rows of no weight added, if there are fewer than `count`."""
    have = len(rows.values)
    if have >= count:
        return rows
    weights = np.zeros(count)
    weights[:have] = 1 if rows.weights is None else rows.weights
    return rows.take(np.arange(count) % have)._replace(weights=weights)


def _round(
    request: dict[str, Any], count: int, seed: list[int], block: Block
) -> tuple[Doubles, _Race]:
    costs = np.empty(block.values.shape[0])
    sums = sum_block(request, block, costs)
    return sums, _Race.of(
        block, costs if block.weights is None else costs * block.weights, count, seed
    )


def _merge_rounds(a: tuple[Doubles, _Race], b: tuple[Doubles, _Race]) -> tuple[Doubles, _Race]:
    return merge_sums(a[0], b[0]), a[1].merged(b[1])


def _as_centers(rows: NDArray[Any], metric: str) -> Doubles:
    centers = rows.astype(np.float64)
    if metric == "cosine":
        centers /= np.abs(centers).max(axis=1, keepdims=True)
        centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    return centers


def cells(blocks: Blocks, k: int, metric: str, seed: int) -> Sample:
    """A small weighted set on which to find `k` centres.

    Each round draws 2k candidates by their cost under those so far. The set is the mean and the
    weight of the rows nearest to each candidate.
    """
    first = np.ones((1, blocks.n_cols)) if metric == "cosine" else blocks.head[:1]
    centers, before = _as_centers(first, metric), np.inf
    for number in range(_MOST_ROUNDS + 1):
        request = {"metric": metric, "centers": centers}
        step = partial(_round, request, max(2 * k, _LEAST_DRAWS), [seed, number])
        sums, race = blocks.reduce(step, _merge_rounds)
        table = sums.sum(axis=0)
        cost, filled = table[-1, 0], table[:-1][table[:-1, -2] > 0]
        if not cost or (number >= _LEAST_ROUNDS and len(filled) >= k and cost > _PROGRESS * before):
            break
        drawn = race.rows.values[np.unique(race.rows.numbers, return_index=True)[1]]
        centers, before = np.vstack([centers, _as_centers(drawn, metric)]), cost
    if not len(filled):
        raise ValueError(
            "Under the cosine metric, X needs a row that has weight and is not all zeros."
        )
    weights = filled[:, -2].copy()
    means = filled[:, :-2] / weights[:, None]
    return padded(Sample(np.arange(len(means)), means, weights, None), k)
