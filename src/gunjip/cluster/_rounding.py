"""From a spectral embedding to labels, without k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _nearest_rotation(matrix: NDArray[Any]) -> tuple[NDArray[Any], float]:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right, float(values.sum())


def by_pivots(embedding: NDArray[Any], k: int) -> NDArray[np.intp]:
    """Align the axes with the rows that pivoted QR picks (Damle, Minden and Ying, 2019)."""
    from scipy.linalg import qr

    pivots = qr(embedding.T, mode="r", pivoting=True)[1][:k]
    return np.asarray(np.abs(embedding @ _nearest_rotation(embedding[pivots].T)[0]).argmax(axis=1))


def by_rotation(embedding: NDArray[Any], k: int, seed: int) -> NDArray[np.intp]:
    """Alternate between the nearest partition and the nearest rotation (Yu and Shi, 2003)."""
    rows = embedding / np.linalg.norm(embedding, axis=0)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    chosen, overlap = [np.random.default_rng(seed).integers(len(rows))], np.zeros(len(rows))
    while len(chosen) < k:
        overlap += np.abs(rows @ rows[chosen[-1]])
        chosen.append(overlap.argmin())
    axes, best = rows[chosen].T, 0.0
    for _ in range(100):
        labels: NDArray[np.intp] = (rows @ axes).argmax(axis=1)
        axes, fit = _nearest_rotation(
            np.array([np.bincount(labels, column, k) for column in rows.T])
        )
        if fit <= best * (1 + 1e-12):
            break
        best = fit
    return labels
