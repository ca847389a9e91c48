"""Dense affinities between rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base.inputs import Data
from gunjip._base.waiting import row_runs
from gunjip.distance._pairwise import pairwise_distances

DECAYING = ("rbf", "laplacian")
KERNELS = (*DECAYING, "cosine", "linear", "poly", "polynomial", "sigmoid", "chi2")


def _in_double(X: Any, Y: Any) -> tuple[Any, Any]:
    wide = X.astype(np.float64, copy=False)
    return wide, wide if X is Y else Y.astype(np.float64, copy=False)


def symmetrized(table: Any) -> Any:
    return (table + table.T) / 2


def gap_table(X: Any, Y: Any, kernel: str, n_jobs: int | None) -> NDArray[np.float64]:
    """The distances that a decaying kernel is the exponential of."""
    X, Y = _in_double(X, Y)
    metric = "sqeuclidean" if kernel == "rbf" else "manhattan"
    return np.asarray(pairwise_distances(X, Y, metric, n_jobs=n_jobs))


def decayed(gaps: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
    """In place."""
    with np.errstate(under="ignore"):
        for run in row_runs(*gaps.shape):
            gaps[run] *= -gamma
            np.exp(gaps[run], out=gaps[run])
    return gaps


def kernel_runs(
    X: Any, Y: Any, kernel: Any, params: Mapping[str, Any], n_jobs: int | None
) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """The table of checked rows under any other kernel, some of its rows at a time.

    A named one reads `gamma`, `degree` and `coef0`.
    """
    X, Y = _in_double(X, Y)
    for run in row_runs(X.shape[0], Y.shape[0]):
        yield run, _kernel_table(X[run], Y, kernel, params, n_jobs)


def _kernel_table(
    X: Any, Y: Any, kernel: Any, params: Mapping[str, Any], n_jobs: int | None
) -> NDArray[np.float64]:
    if kernel == "cosine":
        return np.asarray(1 - pairwise_distances(X, Y, "cosine", n_jobs=n_jobs))
    if callable(kernel) or kernel == "chi2":
        A, B = (Data(rows).take(slice(None)) for rows in (X, Y))
        if callable(kernel):
            return np.array([[kernel(a, b, **params) for b in B] for a in A], np.float64)
        if min(A.min(), B.min()) < 0:
            raise ValueError("The 'chi2' affinity needs values that are not negative.")
        sums = [((a - B) ** 2 / np.maximum(a + B, 1e-300)).sum(axis=1) for a in A]
        return np.asarray(np.exp(-params["gamma"] * np.array(sums)))
    products = Data(X @ Y.T).take(slice(None))
    if kernel == "linear":
        return products
    products = params["gamma"] * products + params["coef0"]
    return np.asarray(np.tanh(products) if kernel == "sigmoid" else products ** params["degree"])
