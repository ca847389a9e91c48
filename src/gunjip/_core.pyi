from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]
_Longs = NDArray[np.int64]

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
    def require_memory(self, size: float, purpose: str, advice: str) -> None: ...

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
        self, fetch: Callable[[NDArray[np.int64]], Matrix], rows: int, cols: int
    ) -> None: ...

class Metric:
    def __init__(
        self,
        kind: str,
        p: float,
        weights: _Doubles | None,
        whitening: _Doubles | None,
        band: int,
        cols: int,
    ) -> None: ...

class Items:
    count: int
    def __init__(
        self,
        count: int,
        x: Matrix | None = None,
        *,
        text: NDArray[np.uint32] | None = None,
        offsets: _Longs | None = None,
        rows: Any = None,
        function: Callable[[Any, Any], Any] | None = None,
    ) -> None: ...

def pairwise(
    ctx: Context, metric: Metric, a: Items, b: Items | None, out: NDArray[Any]
) -> None: ...

class Index:
    def __init__(self, ctx: Context, metric: Metric, items: Items, algorithm: str) -> None: ...
    def method(self) -> str: ...
    def nearest(
        self, ctx: Context, queries: Items | None, k: int, dtype: np.dtype[Any] | None
    ) -> tuple[Any, _Longs]: ...
    def count_within(self, ctx: Context, queries: Items | None, radii: _Doubles) -> _Longs: ...
    def list_within(
        self,
        ctx: Context,
        queries: Items | None,
        radii: _Doubles,
        offsets: _Longs,
        by_distance: bool,
        with_distances: bool,
    ) -> tuple[Any, _Longs]: ...
    def dbscan(
        self, ctx: Context, weights: _Doubles | None, eps: float, min_samples: float
    ) -> tuple[_Longs, NDArray[np.bool_]]: ...
    def set_labels(self, ctx: Context, labels: _Longs) -> None: ...
    def lowest_label(self, ctx: Context, queries: Items, radius: float) -> _Longs: ...
    def outlier_factors(
        self, ctx: Context, queries: Items | None, k: int, k_distances: _Doubles, spreads: _Doubles
    ) -> _Doubles: ...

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

class Mixture:
    def __init__(self, kind: str, arrays: dict[str, _Doubles]) -> None: ...
    def has_upper_factors(self) -> bool: ...
    def fit(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        ridge: _Doubles,
        *,
        start: str,
        responsibilities: _Doubles | None,
        given: tuple[Any, Any, Any],
        n_init: int,
        max_iter: int,
        tol: float,
        reg_covar: float,
        marginalize: bool,
        prior: dict[str, Any] | None,
        seed: int,
        bound: float,
    ) -> tuple[bool, int, float, _Doubles, float]: ...
    def step(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        ridge: _Doubles,
        marginalize: bool,
        weight_seen: float,
        bound: float,
    ) -> tuple[float, float]: ...
    def apply(
        self,
        ctx: Context,
        x: Matrix,
        weights: _Doubles | None,
        marginalize: bool,
        wanted: str,
        out: NDArray[Any] | None,
    ) -> float: ...

def bisecting_fit(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    kmeans: KMeansOptions,
    by_size: bool,
    start: Callable[[_Longs], NDArray[Any]] | None,
) -> tuple[_Doubles, _Longs, _Doubles, NDArray[np.int32], float, int, int]: ...
def bisecting_predict(
    ctx: Context, centers: _Doubles, children: _Longs, x: Matrix, labels: NDArray[np.int32]
) -> None: ...

LINKAGE_METHODS: tuple[str, ...]

def linkage(
    ctx: Context,
    metric: Metric,
    items: Items,
    method: str,
    weights: _Doubles | None = None,
    pairs: _Longs | None = None,
) -> _Doubles: ...
def linkage_of_condensed(ctx: Context, distances: _Doubles, n: int, method: str) -> _Doubles: ...
def cut(ctx: Context, matrix: _Doubles, n_clusters: int) -> tuple[_Longs, _Longs, _Longs]: ...
def spanning_tree(
    ctx: Context, index: Index, min_samples: int, alpha: float
) -> tuple[_Doubles, _Longs, _Doubles]: ...
def inconsistency(
    ctx: Context, matrix: _Doubles, pairs: _Longs, depth: int, factor: float, deviations: float
) -> _Doubles: ...
def hdbscan(
    ctx: Context,
    matrix: _Doubles,
    *,
    min_cluster_size: int,
    max_cluster_size: int,
    epsilon: float,
    leaves: bool,
    allow_single_cluster: bool,
) -> tuple[_Longs, _Doubles, _Doubles, NDArray[np.void], _Doubles]: ...
def birch_insert(
    ctx: Context,
    tree: dict[str, Any] | None,
    x: Matrix,
    weights: _Doubles | None,
    *,
    threshold: float,
    branching_factor: int,
    max_subclusters: int,
    refine: bool,
    outlier_fraction: float,
) -> dict[str, Any]: ...

KERNELS: tuple[str, ...]

def set_weights(ctx: Context, index: Index, weights: _Doubles | None) -> None: ...
def kernel_density(
    ctx: Context,
    index: Index,
    queries: Items,
    kernel: str,
    bandwidth: float,
    rtol: float,
    atol: float,
    skips_equal: bool = False,
) -> _Doubles: ...
def mean_shift(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    *,
    bandwidth: float,
    gaussian: bool,
    seeds: Matrix | None,
    min_bin_weight: float,
    max_iter: int,
) -> tuple[_Doubles, int]: ...
def affinity_propagation(
    ctx: Context,
    table: Matrix,
    preferences: _Doubles,
    responsibilities: _Doubles | None,
    availabilities: _Doubles | None,
    *,
    damping: float,
    max_iter: int,
    convergence_iter: int,
    seed: int,
) -> tuple[_Longs, _Longs, int, float, bool]: ...
def chebyshev_filter(
    ctx: Context, a: Matrix, low: float, high: float, degree: int, block: _Doubles
) -> None: ...
