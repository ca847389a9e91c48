from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs

class Reader:
    def __init__(
        self, fetch: Callable[[NDArray[np.int64]], Matrix], rows: int, cols: int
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
def bisecting_fit(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    kmeans: KMeansOptions,
    by_size: bool,
    along_axis: bool,
    start: Callable[[_Longs], NDArray[Any]] | None,
) -> tuple[_Doubles, _Longs, _Doubles, NDArray[np.int32], float, int, int]: ...
def bisecting_predict(
    ctx: Context, centers: _Doubles, children: _Longs, x: Matrix, labels: NDArray[np.int32]
) -> None: ...
