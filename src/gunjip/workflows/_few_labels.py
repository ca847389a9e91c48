"""Labelling one row of each cluster, and spreading its label to the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import cells_of, dense_floats
from gunjip.distance._pairwise import table_of
from gunjip.distance._sets import medoid_of
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.metrics._validity import means_of, read_items


def _remoteness(
    owner: str, X: Any, labels: Any, metric: Any, params: Mapping[str, Any]
) -> tuple[Labelling, NDArray[np.float64]]:
    """The labels without noise, and what ranks each row from the middle of its cluster outwards."""
    space, items = read_items(owner, X, metric, params)
    everything = read_labels(labels, n_rows=items.count)
    labelling = everything.without_noise()
    if space.name in ("euclidean", "sqeuclidean") and space.weights is None and items.data:
        return labelling, means_of(items.data, everything)[1]
    remoteness = np.zeros(items.count)
    with items, runtime.context(params.get("n_jobs")) as ctx:
        space.check(ctx, items, items.count)
        for rows in labelling.groups():
            if space.name == "precomputed":
                given = dense_floats(items.source[rows][:, rows], "X")
                medoid = int(given.sum(axis=1, dtype=np.float64).argmin())
                remoteness[rows] = given[medoid]
            else:
                members = space.read(items.source[rows])
                medoid = medoid_of(ctx, space, members)
                middle = space.read(members.source[[medoid]])
                remoteness[rows] = table_of(ctx, space, middle, members)[0]
            remoteness[rows[medoid]] = -1
    return labelling, remoteness


def representatives(
    X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any
) -> NDArray[np.int64]:
    """The most typical row of each cluster: the rows to label, if only a few can be.

    Under Euclidean distance it is the member nearest to the cluster's mean, and under any other
    metric the medoid. It is always a member, even where a row of another cluster lies nearer.

    Parameters
    ----------
    X : anything that `pairwise_distances` takes
    labels : array, list or series of shape (n_samples,)
        Each row's cluster. Negative numbers are noise, which has no representative.
    metric : str or callable, default="euclidean"
    **kwds
        The metric's parameters.

    Returns
    -------
    ndarray of shape (n_clusters,)
        Row numbers, in the order of the sorted labels. A tie goes to the first row.

    Examples
    --------
    >>> gunjip.representatives([[0], [1], [3], [10], [12], [13], [50]], [0, 0, 0, 1, 1, 1, -1])
    array([1, 4])
    """
    (codes, levels), remoteness = _remoteness("representatives", X, labels, metric, kwds)
    least = np.full(len(levels) + 1, np.inf)
    np.minimum.at(least, codes, remoteness)
    rows = np.flatnonzero((remoteness == least[codes]) & (codes >= 0))
    return rows[np.unique(codes[rows], return_index=True)[1]].astype(np.int64, copy=False)


def propagate_labels(
    X: Any,
    labels: Any,
    known: Any,
    *,
    closest: float = 1.0,
    metric: Any = "euclidean",
    **kwds: Any,
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Give the rows of each cluster the class of its representative.

    Parameters
    ----------
    X, labels, metric, **kwds
        As in `representatives`.
    known : array of shape (n_clusters,), or dict
        The class of each row that `representatives` gave. A dict from cluster to class may leave
        clusters out.
    closest : float, default=1.0
        The share of each cluster to label, from its middle outwards and rounded up. Less gives
        fewer wrong labels, but also fewer rows to train on.

    Returns
    -------
    rows : ndarray
        The row numbers that got a class, in rising order. Noise gets none.
    classes : ndarray
        Their classes, as in `classifier.fit(X[rows], classes)`.

    Examples
    --------
    >>> X, labels = [[0], [1], [3], [10], [12], [13]], [0, 0, 0, 1, 1, 1]
    >>> rows, classes = gunjip.propagate_labels(X, labels, ["low", "high"], closest=0.5)
    >>> rows.tolist(), classes.tolist()
    ([0, 1, 4, 5], ['low', 'low', 'high', 'high'])
    """
    rules.check("propagate_labels", {"closest": rules.number(0, 1, closed="high")}, locals())
    labelling, remoteness = _remoteness("propagate_labels", X, labels, metric, kwds)
    if isinstance(known, Mapping):
        clusters = labelling.levels.tolist()
        if strangers := set(known) - set(clusters):
            raise ValueError(f"known names {strangers.pop()!r}, which is no cluster of labels.")
        unknown = np.array([cluster not in known for cluster in clusters], bool)
        labelling = labelling.without(unknown)
        known = [known[cluster] for cluster in labelling.levels.tolist()]
    classes = cells_of(known, "known")[0]
    if classes.shape[:1] != labelling.levels.shape:
        raise ValueError(
            f"known must hold a class for each of the {len(labelling.levels)} clusters, "
            f"but its shape is {classes.shape}."
        )
    chosen = labelling.codes >= 0
    for rows in labelling.groups() if closest < 1 else ():
        # The product may round up past a whole number, as 0.1 * 30 does.
        count = int(np.ceil(closest * len(rows) * (1 - 1e-15)))
        chosen[rows[np.argsort(remoteness[rows], kind="stable")[count:]]] = False
    return np.flatnonzero(chosen).astype(np.int64, copy=False), classes[labelling.codes[chosen]]
