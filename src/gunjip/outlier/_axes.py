"""The principal axes of rows: from their scatter, their Gram matrix, or products with them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import blas
from gunjip._base.inputs import Data
from gunjip._base.waiting import interruptible

Doubles = NDArray[np.float64]
# Sums of squares along each axis, falling, and the axes as columns.
Axes = tuple[Doubles, Doubles]
_SMALL = 1100  # columns, up to which the leading axes take tens of milliseconds
_EPSILON = float(np.finfo(np.float64).eps)


class Moments(NamedTuple):
    weight: float
    mean: Doubles
    scatter: Doubles

    @staticmethod
    def of(ctx: _core.Context, block: _core.Matrix, n_rows: int, weights: Any) -> "Moments":
        weight = n_rows if weights is None else float(weights.sum())
        return Moments(weight, *_core.moments(ctx, block, weights))

    def merged(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque (1983)."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = np.outer(gap, gap) * (self.weight * other.weight / weight)
        mean = self.mean + gap * (other.weight / weight)
        return Moments(weight, mean, self.scatter + other.scatter + between)


def moments_along(
    ctx: _core.Context, data: Data, weights: Doubles | None, origin: Doubles, basis: Doubles
) -> Moments:
    """Of the rows' projections, which are made in double, a few rows at a time."""
    step, parts = max((1 << 17) // basis.shape[1], basis.shape[1]), []
    columns = _core.Matrix(np.ascontiguousarray(basis))
    for first in range(0, data.n_rows, step):
        block = Data(data.values[first : first + step])
        masses = None if weights is None else weights[first : first + step]
        if masses is None or masses.any():
            moved = np.empty((block.n_rows, basis.shape[1]))
            _core.project(ctx, origin, columns, None, block.matrix(), moved)
            parts.append(Moments.of(ctx, _core.Matrix(moved), len(moved), masses))
            parts = [functools.reduce(Moments.merged, parts)]
    return parts[0]


def _lanczos(operator: Any, count: int) -> Axes:
    from scipy.sparse.linalg import eigsh

    start = np.random.default_rng(0).standard_normal(operator.shape[0])
    with blas.one_thread(len(start) <= _SMALL):
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-10)
    return values[::-1], vectors[:, ::-1]


def _leading(table: Doubles, count: int) -> Axes:
    size = len(table)
    if size > 300 and count <= size / 30 and table.any():
        return _lanczos(table, count)
    # SciPy finds a few vectors sooner, but holds the GIL, and so is deaf to Ctrl-C.
    if 64 < size <= _SMALL and count <= size / 5:
        from scipy.linalg import eigh

        with blas.one_thread():
            values, vectors = eigh(
                table, subset_by_index=(size - count, size - 1), check_finite=False
            )
    else:
        with blas.one_thread(25 < size <= 500):
            values, vectors = interruptible(np.linalg.eigh, 10 * size**3)(table)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def axes_of_scatter(
    scatter: Doubles, count: int, dtype: np.dtype[Any], along: Callable[[Doubles], Doubles]
) -> Axes:
    """`along(basis)` gives the scatter of the rows' projections, for a second look at weak axes.

    Products of the rows are rounded, which swamps an axis whose spread is under the root of that
    rounding. Once the strong axes are projected out, it does not.
    """
    spreads = scatter.diagonal()
    live = np.flatnonzero(spreads)
    table = scatter if len(live) == len(scatter) else scatter[np.ix_(live, live)]
    wanted, trusted = min(count, len(live)), 1e-4 if dtype == np.float32 else 1e-9

    def are_weak(values: Doubles, vectors: Doubles) -> NDArray[np.bool_]:
        weak = (
            values
            < trusted * np.einsum("i,ij,ij->j", spreads[live], vectors, vectors) + 1e-9 * values[:1]
        )
        return np.logical_or.accumulate(weak)

    values, vectors = _leading(table, wanted)
    if wanted < len(live) and are_weak(values, vectors).any():
        values, vectors = _leading(table, len(live))
    weak = are_weak(values, vectors)
    axes = np.zeros((len(scatter), max(count, len(values))))
    axes[live, : len(values)] = vectors
    constant = np.flatnonzero(spreads == 0)[: count - wanted]
    axes[constant, len(values) + np.arange(len(constant))] = 1
    values, strongest = values.copy(), values[:1]
    for _ in range(3):
        if not weak.any():
            break
        # Middling axes come along, since their own errors would leak into the weak ones.
        places = np.flatnonzero(weak | (values < 1e-4 * strongest))
        values[places], turn = _leading(along(axes[:, places]), len(places))
        axes[:, places] = interruptible(np.matmul, 2 * len(axes) * turn.size)(axes[:, places], turn)
        strongest = values[places[:1]]
        weak = (values < 1e-9 * strongest) & (np.arange(len(values)) < count)
    values = np.concatenate([np.maximum(values, 0), np.zeros(len(constant))])
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], axes[:, order]


def axes_of_wide_rows(centered: Doubles, count: int) -> Axes:
    """For fewer rows than columns. The last step restores the accuracy that squaring loses."""
    times = interruptible(np.matmul, 2 * len(centered) * centered.size)
    gram = times(centered, centered.T)
    values, left = _leading(gram, count)
    if values[-1] > 1e-6 * values[0]:
        return values, times(left.T, centered).T / np.sqrt(values)
    left = left if count == len(gram) else _leading(gram, len(gram))[1]
    svd = interruptible(np.linalg.svd, 20 * len(centered) * centered.size)
    axes, lengths, _ = svd(times(left.T, centered).T, full_matrices=False)
    return lengths[:count] ** 2, axes[:, :count]


def axes_of_sparse_rows(rows: Any, weights: Doubles, mean: Doubles, count: int) -> Axes:
    from scipy.sparse.linalg import LinearOperator

    columns, roots = rows.T, np.sqrt(weights)

    def forth(vector: Doubles) -> Any:
        return (rows @ vector - (mean * vector).sum()) * roots

    def back(vector: Doubles) -> Any:
        moved = vector * roots
        return columns @ moved - mean * moved.sum()

    def leading(size: int, product: Callable[[Doubles], Any]) -> Axes:
        return _lanczos(LinearOperator((size, size), product, dtype=np.float64), count)

    # The iteration's own work grows with its vectors, so it runs on the shorter side if it can.
    if len(roots) < len(mean):
        values, left = leading(len(roots), lambda vector: forth(back(vector)))
        if values[-1] > 1e-6 * values[0]:
            return values, np.column_stack([back(vector) for vector in left.T]) / np.sqrt(values)
    return leading(len(mean), lambda vector: back(forth(vector)))


def most_likely_rank(variances: Doubles, n_rows: float) -> int:
    """Laplace's approximation to the evidence for each rank (Minka, 2000)."""
    from scipy.special import gammaln

    cols, evidence = len(variances), []
    variances = np.maximum(variances / (variances[0] or 1), _EPSILON**2)
    gaps = np.maximum(variances[:, None] - variances, _EPSILON * variances[:, None])
    log_gaps, log_variances = np.triu(np.log(gaps), 1), np.log(variances)
    log_inverse_gaps = np.triu(log_gaps - log_variances[:, None] - log_variances, 1)
    among_kept, from_kept = log_inverse_gaps.sum(axis=0).cumsum(), log_gaps.sum(axis=1).cumsum()
    halves = (cols - np.arange(cols)) / 2
    priors = (gammaln(halves) - halves * np.log(np.pi) - np.log(2)).cumsum()
    for rank in range(1, cols):
        noise, turns = variances[rank:].mean(), cols * rank - rank * (rank + 1) / 2
        to_noise = np.log(np.maximum(1 / noise - 1 / variances[:rank], _EPSILON / noise)).sum()
        curvature = from_kept[rank - 1] + among_kept[rank - 1] + (cols - rank) * to_noise
        fit = log_variances[:rank].sum() + (cols - rank) * np.log(noise)
        volume = (turns + rank) * np.log(2 * np.pi / n_rows)
        evidence.append(priors[rank - 1] + (volume - n_rows * fit - curvature) / 2)
    return 1 + int(np.argmax(evidence)) if evidence else 1
