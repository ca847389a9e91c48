from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]

class _Reporter(Protocol):
    def report(self, stage: str, done: int, total: int) -> None: ...
    def close(self) -> None: ...

def version() -> str: ...
def available_threads() -> int: ...

class Context:
    def __init__(self, threads: int, reporter: _Reporter | None = None) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def simd(self) -> str | None: ...

class Matrix:
    dtype: np.dtype[Any]
    def __init__(
        self,
        values: NDArray[Any],
        indptr: NDArray[np.int64] | None = None,
        indices: NDArray[np.int32] | None = None,
        cols: int = 0,
    ) -> None: ...
    def check(self, ctx: Context) -> None: ...
    def transposed(self, ctx: Context) -> NDArray[Any]: ...

class Reader:
    def __init__(
        self, ctx: Context, fetch: Callable[[NDArray[np.int64]], Matrix], rows: int, cols: int
    ) -> None: ...

class KMeansOptions:
    def __init__(
        self,
        *,
        n_clusters: int,
        metric: str,
        init: str | _Doubles,
        n_init: int,
        max_iter: int,
        tol: float,
        refine: bool,
        seed: int,
    ) -> None: ...

def kmeans_fit(
    ctx: Context, x: Matrix, weights: _Doubles | None, options: KMeansOptions
) -> tuple[_Doubles, NDArray[np.int32], float, int, int]: ...
def kmeans_plusplus(
    ctx: Context, x: Matrix, weights: _Doubles | None, k: int, trials: int, seed: int
) -> NDArray[np.int64]: ...
def kmeans_predict(
    ctx: Context,
    centers: Matrix,
    metric: str,
    x: Matrix,
    weights: _Doubles | None,
    labels: NDArray[np.int32] | None,
    want_inertia: bool,
) -> float: ...
def kmeans_transform(
    ctx: Context, centers: Matrix, metric: str, x: Matrix, out: NDArray[Any]
) -> None: ...
def minibatch_advance(
    ctx: Context,
    source: Matrix | Reader,
    weights: _Doubles | None,
    kmeans: KMeansOptions,
    centers: _Doubles,
    counts: _Doubles,
    *,
    one_step: bool,
    batch_size: int,
    init_size: int,
    max_no_improvement: int,
    reassignment_ratio: float,
    n_steps: int,
    rows_since_reassignment: int,
) -> tuple[int, int, float]: ...
