"""How well labels fit the data, without true labels to compare them with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, is_sparse
from gunjip.distance._metrics import METRIC
from gunjip.distance._pairwise import pairwise_distances
from gunjip.distance._space import Items, Space, check_square
from gunjip.metrics._labels import Labelling, read_labels

_TABLE_CELLS = 1 << 21
SAMPLE_RULES = {"sample_size": rules.NONE | rules.integer(3), "random_state": rules.RANDOM_STATE}
WITHOUT_COLUMNS = ("precomputed", "levenshtein", "dtw")


def read_items(owner: str, X: Any, metric: Any, params: Mapping[str, Any]) -> tuple[Space, Items]:
    """As in scikit-learn, the metric's parameters may hold `n_jobs`."""
    left = dict(params)
    n_jobs = left.pop("n_jobs", None)
    rules.check(owner, {"metric": METRIC, "n_jobs": rules.N_JOBS}, locals())
    space, (items,) = Space.learn(metric, left, {"X": X}, n_jobs)
    check_square(space, items)
    return space, items


def some_items(space: Space, items: Items, rows: NDArray[Any]) -> Items:
    if space.name != "precomputed":
        return space.read(items.source[rows])
    table = items.source
    return space.read(table[rows][:, rows] if is_sparse(table) else table[np.ix_(rows, rows)])


def _check_cluster_count(labelling: Labelling) -> None:
    if not 2 <= len(labelling.levels) < len(labelling.codes):
        raise ValueError(
            f"The score needs at least 2 clusters, and fewer than the {len(labelling.codes)} rows, "
            f"but there are {len(labelling.levels)}."
        )


def _check_given_distances(items: Items) -> None:
    table = items.source
    diagonal = np.abs(table.diagonal().astype(np.float64))
    # Checking the largest distance costs a pass, which an exact diagonal saves.
    if diagonal.any() and diagonal.max() > 100 * np.finfo(items.dtype).eps * table.max():
        raise ValueError(
            f"Precomputed distances must have zeros on the diagonal, but row {diagonal.argmax()} "
            f"has {diagonal.max():.3g}."
        )
    if is_sparse(table):
        # Items at distance zero are copies, so the rows with m zeros come in groups of m.
        apart = np.asarray((table != 0).sum(axis=1)).ravel() - (diagonal != 0)
        zeros, rows = np.unique(items.count - apart, return_counts=True)
        if (rows % zeros).any():
            raise ValueError(
                "The silhouette needs every distance, but the sparse matrix lacks some, as a "
                "neighbour graph does. Pass the rows and their metric instead."
            )


def silhouettes_of(
    space: Space, items: Items, labelling: Labelling, n_jobs: int | None = None
) -> NDArray[np.float64]:
    _check_cluster_count(labelling)
    if space.name == "precomputed":
        _check_given_distances(items)
    with items, runtime.context(n_jobs) as ctx:
        count = len(labelling.levels)
        return _core.silhouettes(ctx, space.metric(), items.core, labelling.codes, count)


def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any
) -> NDArray[Any]:
    """How much nearer each row is to its own cluster than to the next, from -1 to 1.

    With a the row's mean distance to the rest of its cluster, and b the least such mean over the
    other clusters, it is (b - a) / max(a, b). A row that is alone in its cluster scores 0. The
    arguments are those of `silhouette_score`.

    Examples
    --------
    >>> gunjip.silhouette_samples([[0], [2], [10]], ["low", "low", "high"])
    array([0.8 , 0.75, 0.  ])
    """
    space, items = read_items("silhouette_samples", X, metric, kwds)
    labelling = read_labels(labels, n_rows=items.count)
    found = silhouettes_of(space, items, labelling, kwds.get("n_jobs"))
    return found.astype(items.dtype, copy=False)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`: near 1 for compact clusters that lie far apart.

    It favours round clusters; for other shapes, use `dbcv_score`. Memory is linear. Time is
    quadratic, except under "sqeuclidean", "cosine" and "correlation".

    Parameters
    ----------
    X : anything that `pairwise_distances` takes
    labels : array, list or series of shape (n_samples,)
        Numbers or text. As in scikit-learn, -1 is a cluster like any other, so leave noise out
        first, as `compare` does.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes.
    sample_size : int, optional
        Score only this many rows, drawn at random.
    random_state : int, RandomState, Generator or None, default=None
        For that draw.
    **kwds
        The metric's parameters, and `n_jobs`.

    Examples
    --------
    >>> round(gunjip.silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.9
    """
    allowed = {"sample_size": rules.NONE | rules.integer(1), "random_state": rules.RANDOM_STATE}
    rules.check("silhouette_score", allowed, locals())
    space, items = read_items("silhouette_score", X, metric, kwds)
    labelling = read_labels(labels, n_rows=items.count)
    if sample_size is not None and sample_size < items.count:
        with items, runtime.context(kwds.get("n_jobs")) as ctx:
            space.check(ctx, items, items.count)
        rows = runtime.numpy_generator(random_state).permutation(items.count)[:sample_size]
        items, labelling = some_items(space, items, rows), read_labels(labelling.codes[rows])
    return float(silhouettes_of(space, items, labelling, kwds.get("n_jobs")).mean())


def dbcv_of(
    space: Space,
    items: Items,
    labelling: Labelling,
    n_dims: float | None = None,
    n_jobs: int | None = None,
) -> float:
    sizes = labelling.sizes()
    noise = labelling.noise() | (sizes < 2)
    codes, levels = labelling.without(noise)
    if len(levels) < 2:
        raise ValueError(
            f"DBCV needs at least 2 clusters of 2 or more rows, but there are {len(levels)}."
        )
    if n_dims is None and space.name in WITHOUT_COLUMNS:
        raise ValueError(
            f"Under the metric {space.name!r}, dbcv_score needs n_dims: the number of dimensions "
            "that the items vary in."
        )
    with items, runtime.context(n_jobs) as ctx:
        validities = _core.density_validities(
            ctx, space.metric(), items.core, codes, len(levels), n_dims or items.n_cols
        )
    return float(validities @ sizes[~noise] / items.count)


def dbcv_score(
    X: Any, labels: Any, *, metric: Any = "euclidean", n_dims: float | None = None, **kwds: Any
) -> float:
    """Density-based validity, from -1 to 1, for clusters of any shape.

    A cluster scores above 0 if its sparsest inner part is denser than the gap to any other cluster
    (Moulavi and others, 2014). Each counts by its share of all the rows, so noise draws the score
    towards 0. The definition leaves ties in its spanning trees open. They go to the first row, as
    in the hdbscan package, so the score varies with the order of the rows. Memory is linear, and
    time quadratic.

    Parameters
    ----------
    X : anything that `pairwise_distances` takes
    labels : array, list or series of shape (n_samples,)
        Negative numbers are noise, as is a row that is alone in its cluster.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes.
    n_dims : float, optional
        The dimension in which density is measured, by default the number of columns. Strings,
        series and precomputed distances need it.
    **kwds
        The metric's parameters, and `n_jobs`.

    Examples
    --------
    >>> X, moon = gunjip.make_moons(200, noise=0.05, random_state=0)
    >>> gunjip.dbcv_score(X, moon) > 0 > gunjip.dbcv_score(X, X[:, 0] > 0.5)
    True
    """
    rules.check("dbcv_score", {"n_dims": rules.NONE | rules.number(1)}, locals())
    space, items = read_items("dbcv_score", X, metric, kwds)
    labelling = read_labels(labels, n_rows=items.count)
    return dbcv_of(space, items, labelling, n_dims, kwds.get("n_jobs"))


def means_of(data: Data, labelling: Labelling) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each cluster's mean, and each row's squared distance to its own."""
    count = len(labelling.levels)
    with data, runtime.context(None) as ctx:
        purpose = f"A table of {count} means of {data.n_cols} columns"
        ctx.require_memory(24 * count * data.n_cols, purpose, "use fewer columns or clusters")
        return _core.cluster_means(ctx, data.matrix(), labelling.codes, count)


def _moments(X: Any, labels: Any) -> tuple[Labelling, NDArray[np.float64], NDArray[np.float64]]:
    data = Data(X)
    labelling = read_labels(labels, n_rows=data.n_rows)
    _check_cluster_count(labelling)
    return labelling, *means_of(data, labelling)


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """The variance between clusters over that within them; higher is better.

    `X` is an array, a table or a sparse matrix, and `labels` are numbers or text. As in
    scikit-learn, clusters without any spread score 1.

    Examples
    --------
    >>> gunjip.calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    labelling, means, squares = _moments(X, labels)
    sizes, within = labelling.sizes(), squares.sum()
    means -= means[0].copy()
    means -= np.average(means, axis=0, weights=sizes)
    between = sizes @ np.einsum("ij,ij->i", means, means)
    freedom = (len(squares) - len(means)) / (len(means) - 1)
    return float(between / within * freedom) if within else 1.0


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """How much each cluster resembles the one most like it, on average; lower is better.

    Two clusters resemble each other by the sum of their mean radii, over the distance between their
    means. `X` is an array, a table or a sparse matrix, and `labels` are numbers or text. As in
    scikit-learn, two clusters with the same mean are not compared.

    Examples
    --------
    >>> gunjip.davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    labelling, means, squares = _moments(X, labels)
    radii = np.bincount(labelling.codes, np.sqrt(squares)) / labelling.sizes()
    total, step = 0.0, max(_TABLE_CELLS // len(means), 1)
    for first in range(0, len(means), step):
        some = slice(first, first + step)
        gaps = pairwise_distances(means[some], means)
        gaps[gaps == 0] = np.inf
        total += ((radii[some, None] + radii) / gaps).max(axis=1).sum()
    return float(total / len(means))
