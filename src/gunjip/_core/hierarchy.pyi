from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles, _Longs
from .distance import Items, Metric
from .neighbors import Index

LINKAGE_METHODS: tuple[str, ...]

def linkage(
    ctx: Context,
    metric: Metric,
    items: Items,
    method: str,
    weights: _Doubles | None = None,
    pairs: _Longs | None = None,
) -> _Doubles: ...
def order_leaves(ctx: Context, distances: _Doubles, matrix: _Doubles) -> None: ...
def linkage_of_condensed(ctx: Context, distances: _Doubles, n: int, method: str) -> _Doubles: ...
def cut(ctx: Context, matrix: _Doubles, n_clusters: int) -> tuple[_Longs, _Longs, _Longs]: ...
def spanning_tree(
    ctx: Context, index: Index, min_samples: int, alpha: float, weights: _Doubles | None = None
) -> tuple[_Doubles, _Longs, _Doubles]: ...
def inconsistency(
    ctx: Context,
    matrix: _Doubles,
    pairs: _Longs,
    weights: _Doubles | None,
    depth: int,
    factor: float,
    deviations: float,
    group_factor: float,
) -> _Doubles: ...
def cut_edges(
    ctx: Context,
    pairs: _Longs,
    scores: _Doubles,
    weights: _Doubles | None,
    n_clusters: int,
    min_share: float,
) -> _Longs: ...
def hdbscan(
    ctx: Context,
    matrix: _Doubles,
    weights: _Doubles | None,
    cores: _Doubles,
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
    added: Matrix | dict[str, Any],
    weights: _Doubles | None,
    *,
    threshold: float,
    branching_factor: int,
    max_subclusters: int,
    refine: bool,
    outlier_fraction: float,
) -> dict[str, Any]: ...
