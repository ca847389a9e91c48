"""From a spectral embedding to labels: the steps other than k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base.weights import rows_at


def _nearest_rotation(matrix: NDArray[Any]) -> tuple[NDArray[Any], float]:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right, float(values.sum())


def by_pivots(embedding: NDArray[Any], k: int) -> NDArray[np.intp]:
    """Align the axes with the rows that pivoted QR picks (Damle, Minden and Ying, 2019)."""
    from scipy.linalg import qr

    pivots = qr(embedding.T, mode="r", pivoting=True)[1][:k]
    return np.asarray(np.abs(embedding @ _nearest_rotation(embedding[pivots].T)[0]).argmax(axis=1))


def by_rotation(
    embedding: NDArray[Any], k: int, seed: int, weights: NDArray[np.float64] | None
) -> NDArray[np.intp]:
    """Alternate between the nearest partition and the nearest rotation (Yu and Shi, 2003)."""
    shares = np.ones((len(embedding), 1)) if weights is None else weights[:, None] / weights.max()
    rows = embedding / np.linalg.norm(embedding * np.sqrt(shares), axis=0)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    generator = np.random.default_rng(seed)
    first = (
        generator.integers(len(rows))
        if weights is None
        else rows_at(weights, generator.random(1))[0]
    )
    chosen, overlap, weighted = [first], np.zeros(len(rows)), rows * shares
    while len(chosen) < k:
        overlap += np.abs(rows @ rows[chosen[-1]])
        chosen.append(overlap.argmin())
    axes, best = rows[chosen].T, 0.0
    for _ in range(100):
        labels: NDArray[np.intp] = (rows @ axes).argmax(axis=1)
        axes, fit = _nearest_rotation(
            np.array([np.bincount(labels, column, k) for column in weighted.T])
        )
        if fit <= best * (1 + 1e-12):
            break
        best = fit
    return labels


def normalized_cut(links: NDArray[np.float64]) -> float:
    """The share of each group's affinity that leaves it, summed (Shi and Malik, 2000)."""
    leaving = (links - np.diag(links.diagonal())).sum(axis=1)
    return float((leaving / np.maximum(links.sum(axis=1), 1e-300)).sum())


def by_merging(links: NDArray[np.float64], k: int) -> tuple[NDArray[np.intp], float]:
    """Merge the two groups that lower the normalised cut most, until `k` are left.

    Gives each group's cluster, and the cut.
    """
    clusters, links = np.arange(len(links)), links.copy()
    while len(links) > k:
        inside, whole = links.diagonal(), np.maximum(links.sum(axis=1), 1e-300)
        gains = (inside[:, None] + inside + 2 * links) / (whole[:, None] + whole)
        gains -= (inside / whole)[:, None] + inside / whole
        np.fill_diagonal(gains, -np.inf)
        kept, gone = sorted(divmod(int(gains.argmax()), len(links)))
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links = np.delete(np.delete(links, gone, axis=0), gone, axis=1)
        clusters = np.where(clusters == gone, kept, clusters - (clusters > gone))
    return clusters, normalized_cut(links)
