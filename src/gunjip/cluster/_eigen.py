"""The leading eigenvectors of a graph's normalised affinities, by subspace iteration.

The vector of each connected piece is known, and is projected out. The rest are drawn out of a
block, which finds repeated eigenvalues too, by Chebyshev polynomials (Zhou and Saad, 2007) or,
where the gaps are tiny and factoring is cheap, by solving with the Laplacian.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from gunjip import _core
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import Data
from gunjip._base.waiting import interruptible, row_runs
from gunjip.cluster._kernels import symmetrized

Block = NDArray[np.float64]
_T = TypeVar("_T")
_SHIFT = 1e-10  # keeps the Laplacian definite
_MOST_ROUNDS = 300
_PANEL = 256


def on_graph(function: Callable[..., _T], affinities: Any) -> Callable[..., _T]:
    """For a few of SciPy's passes over sparse affinities. Dense ones go by runs of rows."""
    return interruptible(function, 200 * affinities.nnz if sparse.issparse(affinities) else 0)


def _on_block(function: Callable[..., _T], block: Block) -> Callable[..., _T]:
    return interruptible(function, (100 + 8 * block.shape[1]) * block.size)


def scaled(affinities: Any, factors: Block) -> Any:
    """A copy, with each entry multiplied by the factors of its row and its column."""
    if sparse.issparse(affinities):
        copy = sparse.csr_array(affinities, dtype=np.float64, copy=True)
        for run in row_runs(len(factors), copy.nnz // len(factors)):
            ends = copy.indptr[run.start : run.stop + 1]
            values = copy.data[ends[0] : ends[-1]]
            values *= factors[run].repeat(np.diff(ends))
            values *= factors[copy.indices[ends[0] : ends[-1]]]
        return copy
    table = np.empty(affinities.shape)
    for run in row_runs(*table.shape):
        np.multiply(affinities[run], factors[run, None], out=table[run])
        table[run] *= factors
    return table


class _Operator:
    """Multiplies by the affinities, each over the roots of its ends' degrees."""

    def __init__(self, ctx: _core.Context, affinities: Any, degrees: Block) -> None:
        self.ctx, self.scales, self.n = ctx, degrees[:, None] ** -0.5, len(degrees)
        self.is_sparse = sparse.issparse(affinities)
        self.matrix = affinities
        if self.is_sparse:
            self.matrix = on_graph(scaled, affinities)(affinities, self.scales[:, 0])
            self.core = on_graph(lambda a: Data(a).matrix(), affinities)(self.matrix)

    def __call__(self, block: Block) -> Block:
        if self.is_sparse:
            return self.polynomial(_on_block(np.copy, block)(block), -1, 1, 1)
        times = interruptible(np.matmul, 2 * self.n * block.size)
        return np.asarray(self.scales * times(self.matrix, self.scales * block))

    def polynomial(self, block: Block, low: float, high: float, degree: int) -> Block:
        if self.is_sparse:
            block = np.ascontiguousarray(block)
            _core.chebyshev_filter(self.ctx, self.core, low, high, degree, block)
            return block
        earlier = np.zeros_like(block)
        for step in range(degree):
            moved = (self(block) - (high + low) / 2 * block) * ((4 if step else 2) / (high - low))
            earlier, block = block, moved - earlier
        return block

    def dense(self) -> Block:
        if self.is_sparse:
            return np.asarray(self.matrix.toarray())
        return np.asarray(scaled(self.matrix, self.scales[:, 0]))

    def products_before_factoring(self) -> float:
        """A graph's factor stays sparse if it has small separators, as a planar one does."""
        if not self.is_sparse:
            return 20 + self.n / 60
        return 400 if _core.graph_band(self.ctx, self.core) ** 2 < 10 * self.n else math.inf

    def solver(self) -> Callable[[Block], Block]:
        if self.is_sparse:
            mean = on_graph(lambda a: Data(symmetrized(a)).matrix(), self.matrix)(self.matrix)
            factor = _core.SparseFactor(self.ctx, mean, 1 + _SHIFT)
            return lambda block: factor.solve(self.ctx, np.ascontiguousarray(block))
        self.ctx.require_memory(
            8 * self.n**2, "Factoring the affinities", "use affinity='nearest_neighbors'"
        )
        laplacian = self.dense()
        laplacian.flat[:: self.n + 1] -= 1 + _SHIFT
        interruptible(_factor_negated, self.n**3 / 3)(laplacian)
        return lambda block: linalg.cho_solve((laplacian.T, False), block, check_finite=False)


def _factor_negated(table: Block) -> None:
    """Leaves the Cholesky factor of -table in its lower triangle. SciPy's would hold the GIL."""
    for first in range(0, len(table), _PANEL):
        end = first + _PANEL
        panel = -table[first:, first:end] - table[first:, :first] @ table[first:end, :first].T
        table[first:end, first:end] = corner = np.linalg.cholesky(panel[:_PANEL])
        if end < len(table):
            below = linalg.solve_triangular(
                corner, panel[_PANEL:].T, lower=True, check_finite=False
            )
            table[end:, first:end] = below.T


def leading_vectors(
    ctx: _core.Context,
    affinities: Any,
    degrees: Block,
    known: Block,
    count: int,
    *,
    floor: float,
    tol: float,
    seed: int,
    shares: Block | None,
) -> Block:
    """`count` orthonormal vectors beyond those `known`, whose eigenvalue is 1, then rough ones.

    No eigenvalue is below `floor`. A residual must be within `tol` of the last one's gap from 1.
    A vertex's entries shrink with the root of its share of the weight, and so must their noise.
    """
    operator = _Operator(ctx, affinities, degrees)
    n, width = operator.n, 8 * math.ceil((count * 1.25 + 5) / 8)
    if n <= max(200, 4 * width + known.shape[1]):
        matrix = operator.dense() - 3 * known @ known.T
        vectors = interruptible(np.linalg.eigh, 10 * n**3)(matrix)[1]
        return np.asarray(vectors[:, ::-1][:, : min(width, n - known.shape[1])])
    ctx.require_memory(
        48 * n * width, f"A block of {width} eigenvectors", "ask for fewer clusters, or use KMeans"
    )
    block, generator = np.empty((n, width)), np.random.default_rng(seed)
    for run in row_runs(n, width):
        generator.standard_normal(out=block[run])
        if shares is not None:
            block[run] *= np.sqrt(shares[run, None])
    block = operator(block)
    products, solve, allowed = 0, None, None
    for _ in range(_MOST_ROUNDS):
        block = _on_block(_beside, block)(block, known)
        block, values, residual = _on_block(_ritz_pairs, block)(block, operator(block), count)
        if residual <= max(tol * (1 - values[count]), 1e-11):
            return np.asarray(block)
        if allowed is None and products >= (150 if operator.is_sparse else 0):
            allowed = operator.products_before_factoring()
        if solve is None and products >= (allowed or math.inf):
            solve = operator.solver()
        if solve is not None:
            block = solve(block)
            continue
        # As far as the leading direction can grow before it swamps the last.
        high = min(max(values[-1], floor + 1e-3), 1 - 1e-12)
        growth = math.acosh((2 - high - floor) / (high - floor))
        degree = int(min(max(12 / growth, 1), 150 if operator.is_sparse else 6 + products))
        block, products = operator.polynomial(block, floor, high, degree), products + degree
    warn(
        "The spectral embedding did not converge; the graph may have no clear cut.",
        ConvergenceWarning,
    )
    return _orthonormal(block)


def _beside(block: Block, known: Block) -> Block:
    for _ in range(2):
        block = _orthonormal(block - known @ (known.T @ block))
    return block


def _ritz_pairs(block: Block, image: Block, count: int) -> tuple[Block, Block, float]:
    """Vectors and values, the leading first, and the largest residual among the first `count`."""
    values, turn = np.linalg.eigh(block.T @ image)
    values, turn = values[::-1], turn[:, ::-1].copy()
    block = block @ turn
    residuals = image @ turn[:, :count] - block[:, :count] * values[:count]
    return block, values, float(np.sqrt(np.einsum("ij,ij->j", residuals, residuals).max()))


def _orthonormal(block: Block) -> Block:
    """Through the Gram matrix, which is far faster than QR, and as good when done twice."""
    gram = block.T @ block
    scales = np.maximum(np.diag(gram), 1e-300) ** -0.5
    values, turn = np.linalg.eigh(gram * scales * scales[:, None])
    return np.asarray(
        block @ (scales[:, None] * turn * np.maximum(values, 1e-15) ** -0.5)[:, ::-1].copy()
    )
