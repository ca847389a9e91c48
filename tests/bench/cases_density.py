"""Kernel densities, mean shift, affinity propagation and spectral clustering."""

import numpy as np
from case import Case, blobs, drop_ins, total, towns


def density(title, data, queries, **params):
    def prepare(library, X):
        return lambda: library.KernelDensity(**params).fit(X).score_samples(X[:queries])

    return Case(f"KernelDensity, {title}", data, drop_ins("neighbors", prepare), total, 1e-4)


def clustering(name, title, data, judge, tolerance, **params):
    def prepare(library, X):
        return lambda: getattr(library, name)(**params).fit(X).labels_

    return Case(f"{name}, {title}", data, drop_ins("cluster", prepare), judge, tolerance, True)


def scatter(X, labels):
    return sum(
        X[labels == label].var(axis=0).sum() * (labels == label).sum()
        for label in np.unique(labels)
    )


CASES = [
    density("Gaussian, 4,000 queries", lambda: blobs(20_000, 3, 10), 4000, bandwidth=0.7),
    density(
        "Epanechnikov, towns", lambda: towns(40_000), 40_000, bandwidth=1, kernel="epanechnikov"
    ),
    clustering("MeanShift", "blobs", lambda: blobs(2000, 3, 8), scatter, 1e-9, bandwidth=2.5),
    clustering(
        "AffinityPropagation",
        "blobs",
        lambda: blobs(1500, 6, 12),
        scatter,
        0.01,
        damping=0.9,
        random_state=0,
    ),
    clustering(
        "SpectralClustering",
        "neighbour graph",
        lambda: blobs(20_000, 2, 6, 2.0),
        scatter,
        0.02,
        n_clusters=6,
        affinity="nearest_neighbors",
        random_state=0,
    ),
    clustering(
        "SpectralClustering",
        "RBF",
        lambda: blobs(3000, 5, 6, 2.0),
        scatter,
        0.02,
        n_clusters=6,
        gamma=0.1,
        random_state=0,
    ),
]
