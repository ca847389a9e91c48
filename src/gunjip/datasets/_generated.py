"""Generated data. A seed gives the same rows as it does in scikit-learn."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import dense_floats

_SHARED_RULES = {
    "n_samples": rules.integer(1) | rules.ARRAY,
    "shuffle": rules.BOOLEAN,
    "random_state": rules.RANDOM_STATE,
}
_BLOB_RULES = _SHARED_RULES | {
    "n_features": rules.integer(1),
    "centers": rules.NONE | rules.integer(1) | rules.ARRAY,
    "cluster_std": rules.number(0) | rules.ARRAY,
}
_MOON_RULES = _SHARED_RULES | {"noise": rules.NONE | rules.number(0)}


def _one_each(values: Any, count: int, name: str) -> NDArray[Any]:
    if np.shape(values) != (count,):
        raise ValueError(f"{name}={values!r} must have one entry for each of {count} clusters.")
    return np.asarray(values)


def _labelled(
    X: NDArray[np.float64], sizes: NDArray[Any], shuffle: bool, generator: Any
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    y = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
    if not shuffle:
        return X, y
    order = generator.permutation(len(X))
    return X.take(order, axis=0), y[order]


def make_blobs(
    n_samples: Any = 100,
    n_features: int = 2,
    *,
    centers: Any = None,
    cluster_std: Any = 1.0,
    center_box: tuple[float, float] = (-10.0, 10.0),
    shuffle: bool = True,
    random_state: Any = None,
    return_centers: bool = False,
) -> tuple[NDArray[Any], ...]:
    """Draw round Gaussian clusters.

    Parameters
    ----------
    n_samples : int or sequence of int, default=100
        Rows in all, shared evenly, or rows in each cluster.
    n_features : int, default=2
        Columns, unless `centers` is an array.
    centers : int, array or None, default=None
        The centres or their number: by default 3, or one for each entry of `n_samples`.
    cluster_std : float or sequence of float, default=1.0
        The standard deviation of all clusters, or of each.
    center_box : (float, float), default=(-10, 10)
        The range of each coordinate of drawn centres.
    shuffle : bool, default=True
    random_state : int, RandomState, Generator or None, default=None
    return_centers : bool, default=False

    Returns
    -------
    X, y, and with `return_centers` the centres.

    Examples
    --------
    >>> X, y = gunjip.make_blobs([3, 2], n_features=4, shuffle=False)
    >>> X.shape, y.tolist()
    ((5, 4), [0, 0, 0, 1, 1])
    """
    rules.check("make_blobs", _BLOB_RULES, locals())
    generator = runtime.numpy_generator(random_state)
    evenly = isinstance(n_samples, Integral)
    if centers is None:
        centers = 3 if evenly else len(n_samples)
    if isinstance(centers, Integral):
        centers = generator.uniform(*center_box, size=(centers, n_features))
    centers = dense_floats(centers, "centers")
    k = len(centers)
    sizes = n_samples // k + (np.arange(k) < n_samples % k) if evenly else n_samples
    spreads = np.full(k, cluster_std) if np.ndim(cluster_std) == 0 else cluster_std
    sizes = _one_each(sizes, k, "n_samples")
    X = generator.standard_normal((sizes.sum(), centers.shape[1]))
    parts = np.split(X, sizes.cumsum()[:-1])
    for part, center, spread in zip(
        parts, centers, _one_each(spreads, k, "cluster_std"), strict=True
    ):
        if spread != 1:
            part *= spread
        part += center
    X, y = _labelled(X, sizes, shuffle, generator)
    return (X, y, centers) if return_centers else (X, y)


def make_moons(
    n_samples: Any = 100,
    *,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: Any = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Draw two interlocking half circles, which no straight line separates.

    Parameters
    ----------
    n_samples : int or (int, int), default=100
        Rows in all, or in each half circle.
    shuffle : bool, default=True
    noise : float or None, default=None
        The standard deviation of Gaussian noise on each coordinate.
    random_state : int, RandomState, Generator or None, default=None

    Returns
    -------
    X, y

    Examples
    --------
    >>> X, y = gunjip.make_moons(200, noise=0.05, random_state=0)
    >>> X.shape, int(y.sum())
    ((200, 2), 100)
    """
    rules.check("make_moons", _MOON_RULES, locals())
    generator = runtime.numpy_generator(random_state)
    if isinstance(n_samples, Integral):
        n_samples = (int(n_samples) // 2, (int(n_samples) + 1) // 2)
    sizes = _one_each(n_samples, 2, "n_samples")
    angles = [np.linspace(0, np.pi, size) for size in sizes]
    upper, lower = (np.column_stack([np.cos(angle), np.sin(angle)]) for angle in angles)
    X, y = _labelled(np.concatenate([upper, np.array([1, 0.5]) - lower]), sizes, shuffle, generator)
    if noise is not None:
        X += noise * generator.standard_normal(X.shape)
    return X, y
