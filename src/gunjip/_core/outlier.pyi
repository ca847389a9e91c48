from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs

def moments(ctx: Context, x: Matrix, weights: _Doubles | None) -> tuple[_Doubles, _Doubles]: ...
def project(
    ctx: Context,
    origin: _Doubles,
    basis: Matrix,
    scales: _Doubles | None,
    x: Matrix,
    out: NDArray[Any],
) -> None: ...
def subspace_distances(
    ctx: Context,
    origin: _Doubles,
    basis: Matrix,
    scales: _Doubles | None,
    residual_scale: float,
    x: Matrix,
    out: _Doubles,
) -> None: ...
def score_offset(
    ctx: Context, scores: _Doubles, weights: _Doubles | None, contamination: float
) -> float: ...

class Forest:
    @staticmethod
    def fit(
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        previous: Forest | None,
        *,
        n_trees: int,
        max_samples: int,
        max_features: int,
        bootstrap: bool,
        contamination: float,
        seed: int,
    ) -> Forest: ...
    @staticmethod
    def of(ctx: Context, cols: int, **arrays: NDArray[Any]) -> Forest: ...
    def nodes(self) -> tuple[dict[str, NDArray[Any]], float]: ...
    def score(self, ctx: Context, x: Matrix, out: _Doubles) -> None: ...
    def explain(self, ctx: Context, x: Matrix, out: _Doubles) -> None: ...

SVM_KERNELS: tuple[str, ...]

def svm_fit(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    kernel: Mapping[str, Any],
    *,
    nu: float,
    tol: float,
    shrinking: bool,
    cache_bytes: float,
    max_iter: int,
) -> tuple[_Doubles, float, float, int, bool]: ...
def svm_score(
    ctx: Context,
    kernel: Mapping[str, Any],
    vectors: Matrix | None,
    support: _Longs,
    coefficients: _Doubles,
    x: Matrix,
    out: _Doubles,
) -> None: ...
def mcd_fit(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    support: int,
    assume_centered: bool,
    seed: int,
) -> tuple[dict[str, NDArray[Any]], float, float]: ...
