"""How far two labellings of the same rows agree."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data
from gunjip.metrics._labels import distinct_rows, read_labels

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}
_AVERAGE_RULES = {"average_method": rules.one_of(*_AVERAGES)}


class _Overlaps(NamedTuple):
    """The cells of a contingency table that are not zero, and its margins."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    counts: NDArray[Any]
    row_sizes: NDArray[Any]
    column_sizes: NDArray[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_sizes), len(self.column_sizes)

    @property
    def is_one_to_one(self) -> bool:
        return len(self.counts) == self.shape[0] == self.shape[1]

    def information(self) -> float:
        if min(self.shape) <= 1:
            return 0.0
        total = float(self.counts.sum())
        by_chance = self.row_sizes[self.rows] * (self.column_sizes[self.columns] / total)
        return max(float(np.sum(self.counts * np.log(self.counts / by_chance))) / total, 0.0)

    def mean_entropy(self, average_method: str) -> float:
        shares = (sizes / sizes.sum() for sizes in (self.row_sizes, self.column_sizes))
        return _AVERAGES[average_method](*(-float(np.sum(p * np.log(p))) for p in shares))

    def pairs(self) -> tuple[int, int, int, int]:
        """Pairs of rows together in both labellings, in the first and in the second, and all."""
        total = self.counts.sum(keepdims=True)
        both, first, second, every = (
            int(sizes @ (sizes - 1)) // 2
            for sizes in (self.counts, self.row_sizes, self.column_sizes, total)
        )
        return both, first, second, every


def _overlaps(labels_true: Any, labels_pred: Any) -> _Overlaps:
    first = read_labels(labels_true, "labels_true")
    second = read_labels(labels_pred, "labels_pred", len(first.codes))
    height, width = len(first.levels), len(second.levels)
    cells = np.multiply(first.codes, width, dtype=np.int64)
    cells += second.codes
    if height * width <= 4 * len(cells):
        counts = np.bincount(cells)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:
        codes, firsts = distinct_rows(cells[:, None])
        cells, counts = cells[firsts], np.bincount(codes)
    rows, columns = np.divmod(cells, max(width, 1))
    margins = (np.bincount(side, counts).astype(np.int64) for side in (rows, columns))
    return _Overlaps(rows, columns, counts.astype(np.int64, copy=False), *margins)


def _given_overlaps(contingency: Any) -> _Overlaps:
    from scipy.sparse import coo_array

    table = coo_array(Data(contingency, "contingency").values.astype(np.float64))
    if not (np.isfinite(table.data) & (table.data >= 0)).all():
        raise ValueError("contingency must hold finite counts that are not negative.")
    table.eliminate_zeros()
    margins = (np.bincount(side, table.data) for side in (table.row, table.col))
    return _Overlaps(table.row, table.col, table.data, *margins)


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """Count the rows that have each pair of labels.

    Parameters
    ----------
    labels_true, labels_pred : arrays, lists or series of shape (n_samples,)
        Numbers or text. Their sorted values name the table's rows and its columns.
    eps : float, optional
        Added to every count of a dense table.
    sparse : bool, default=False
        Return a CSR matrix.
    dtype : dtype, default=np.int64

    Examples
    --------
    >>> gunjip.contingency_matrix(["a", "a", "b", "b", "b"], [1, 2, 2, 3, 3])
    array([[1, 1, 0],
           [0, 1, 2]])
    """
    allowed = {"eps": rules.NONE | rules.number(0), "sparse": rules.BOOLEAN}
    rules.check("contingency_matrix", allowed, locals())
    if sparse and eps is not None:
        raise ValueError("eps would fill every cell, so it cannot go with sparse=True.")
    found = _overlaps(labels_true, labels_pred)
    if sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix((found.counts, (found.rows, found.columns)), found.shape, dtype)
    with runtime.context(1) as ctx:
        size = math.prod(found.shape) * np.dtype(dtype).itemsize
        ctx.require_memory(size, f"A table of shape {found.shape}", "use sparse=True")
    table = np.zeros(found.shape, dtype)
    table[found.rows, found.columns] = found.counts
    return table if eps is None else table + eps


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of pairs of rows that two labellings both join or both part.

    Labels are numbers or text, and only the partitions matter. Random labels score well above 0;
    `adjusted_rand_score` corrects for that.

    Examples
    --------
    >>> gunjip.rand_score([1, 2, 2, 3, 3], [1, 1, 2, 2, 2])
    0.6
    """
    both, first, second, every = _overlaps(labels_true, labels_pred).pairs()
    return (every + 2 * both - first - second) / every if every else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The Rand index, rescaled so that chance scores 0 and equal partitions 1.

    Labels are numbers or text. Pairs are counted in whole numbers, so the result is exact.

    Examples
    --------
    >>> gunjip.adjusted_rand_score([0, 0, 1, 1, 0], ["b", "b", "a", "a", "b"])
    1.0
    """
    both, first, second, every = _overlaps(labels_true, labels_pred).pairs()
    if both == first == second:
        return 1.0
    chance = 2 * first * second
    return (2 * both * every - chance) / ((first + second) * every - chance)


def mutual_info_score(labels_true: Any, labels_pred: Any, *, contingency: Any = None) -> float:
    """What one labelling tells of the other, in nats.

    Labels are numbers or text. They are not read if `contingency`, their dense or sparse table of
    counts, is given.

    Examples
    --------
    >>> round(gunjip.mutual_info_score([1, 2, 2, 3, 3], [1, 1, 2, 2, 2]), 6)
    0.395753
    """
    if contingency is not None:
        return _given_overlaps(contingency).information()
    return _overlaps(labels_true, labels_pred).information()


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Mutual information over the mean of the two entropies, from 0 to 1.

    `average_method` is "arithmetic", "geometric", "min" or "max". Many small clusters score high by
    chance; `adjusted_mutual_info_score` corrects for that.

    Examples
    --------
    >>> round(gunjip.normalized_mutual_info_score([1, 2, 2, 3, 3], [1, 1, 2, 2, 2]), 6)
    0.458065
    """
    rules.check("normalized_mutual_info_score", _AVERAGE_RULES, locals())
    found = _overlaps(labels_true, labels_pred)
    if found.is_one_to_one:
        return 1.0
    information = found.information()
    return information and min(information / found.mean_entropy(average_method), 1.0)


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Mutual information, rescaled so that chance scores 0 and equal partitions 1.

    `average_method`, which combines the two entropies, is "arithmetic", "geometric", "min" or
    "max".

    Examples
    --------
    >>> round(gunjip.adjusted_mutual_info_score([1, 2, 2, 3, 3], [1, 1, 2, 2, 2]), 6)
    0.105892
    """
    rules.check("adjusted_mutual_info_score", _AVERAGE_RULES, locals())
    found = _overlaps(labels_true, labels_pred)
    if found.is_one_to_one:
        return 1.0
    # Against one cluster, or one for each row, every labelling does exactly as chance would.
    if {1, int(found.counts.sum())} & set(found.shape):
        return 0.0
    with runtime.context(None) as ctx:
        chance = _core.expected_mutual_information(ctx, found.row_sizes, found.column_sizes)
    best = found.mean_entropy(average_method)
    return min((found.information() - chance) / (best - chance), 1.0)


def matched_accuracy(labels_true: Any, labels_pred: Any) -> float:
    """The share of rows labelled rightly, once clusters are paired one to one with classes.

    The pairing is the best there is. Rows of a cluster that is left over count as wrong. As in the
    other comparisons, -1 is a label like any other.

    Examples
    --------
    >>> gunjip.matched_accuracy(["cat", "cat", "dog", "dog", "dog"], [1, 1, 0, 0, 1])
    0.8
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    found = _overlaps(labels_true, labels_pred)
    if found.is_one_to_one:
        return 1.0
    rows, columns = found.rows, found.columns
    if found.shape[0] > found.shape[1]:
        rows, columns = columns, rows
    height, width = sorted(found.shape)
    # A spare partner for each row makes a full matching exist. Weights may not be zero.
    spare = np.arange(height)
    cells = np.r_[rows, spare].astype(np.int32), np.r_[columns, width + spare].astype(np.int32)
    weights = csr_array((np.r_[found.counts + 1.0, np.ones(height)], cells))
    matched = weights[min_weight_full_bipartite_matching(weights, maximize=True)]
    return float((matched.sum() - height) / found.counts.sum())
