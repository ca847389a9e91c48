"""Linkages, HDBSCAN, BIRCH and bisecting k-means."""

from importlib import import_module

import numpy as np
from case import Case, blobs, drop_ins, total, towns


def linkage(method, title, data):
    def heights(module, function):
        return lambda X: lambda: getattr(import_module(module), function)(X, method)[:, 2]

    entrants = {"gunjip": heights("gunjip", "linkage")}
    if method == "single":
        entrants["quitefastmst"] = lambda X: lambda: import_module("quitefastmst").mst_euclid(X)[0]
    else:
        entrants["scikit-learn"] = lambda X: (
            lambda: (
                import_module("sklearn.cluster")
                .AgglomerativeClustering(linkage=method, compute_distances=True)
                .fit(X)
                .distances_
            )
        )
        entrants["fastcluster"] = heights(
            "fastcluster", "linkage_vector" if method == "ward" else "linkage"
        )
    return Case(f"linkage, {method}, {title}", data, entrants, total, 1e-7)


def hdbscan(title, data, *, with_sklearn):
    def prepare(library, X):
        return lambda: library.HDBSCAN(min_cluster_size=100, min_samples=10).fit(X).labels_

    entrants = drop_ins("cluster", prepare, "fast_hdbscan")
    if not with_sklearn:
        del entrants["scikit-learn"]
    return Case(f"HDBSCAN, {title}", data, entrants, lambda X, y: np.mean(y >= 0), 0.05)


def birch(library, X):
    model = library.Birch(threshold=1.5, n_clusters=None, compute_labels=False)
    return lambda: len(model.fit(X).subcluster_centers_)


def with_betulars(X):
    from betulars import Betula

    return lambda: (
        Betula(X, capacity=50, maxleaves=len(X), threshold=1.5, absorption="radius").num_clusters
    )


def bisecting(library, X):
    return lambda: library.BisectingKMeans(100, random_state=0).fit(X).inertia_


CASES = [
    linkage("single", "towns", lambda: towns(500_000)),
    linkage("single", "blobs", lambda: blobs(100_000, 8, 30)),
    linkage("ward", "towns", lambda: towns(15_000)),
    linkage("ward", "blobs", lambda: blobs(12_000, 32, 30)),
    linkage("complete", "blobs", lambda: blobs(10_000, 8, 30)),
    hdbscan("towns", lambda: towns(300_000), with_sklearn=False),
    hdbscan("blobs", lambda: blobs(20_000, 8, 30), with_sklearn=True),
    Case(
        "Birch, blobs",
        lambda: blobs(150_000, 6, 100),
        drop_ins("cluster", birch) | {"betulars": with_betulars},
        total,
        0.01,
    ),
    Case(
        "BisectingKMeans(100), blobs",
        lambda: blobs(200_000, 12, 40, 4.0),
        drop_ins("cluster", bisecting),
        total,
        0.02,
        True,
    ),
]
