"""Distances, neighbour search, DBSCAN and local outlier factor."""

import numpy as np
from case import Case, blobs, documents, drop_ins, patches, photo, total, towns

import gunjip


def table(metric, rows, cols, tolerance=1e-9, **params):
    def data():
        X = np.random.default_rng(0).random((rows, cols))
        return X < 0.3 if metric in ("jaccard", "hamming") else X

    def prepare(library, X):
        return lambda: library.pairwise_distances(X[::2], X[1::2], metric, **params)

    def with_scipy(X):
        from scipy.spatial.distance import cdist

        return lambda: cdist(X[::2], X[1::2], metric, **params)

    entrants = drop_ins("metrics", prepare) | {"SciPy": with_scipy}
    return Case(f"pairwise_distances, {metric}", data, entrants, total, tolerance)


def edits(count, length):
    def data():
        rng = np.random.default_rng(0)
        sizes = rng.integers(length // 2, 3 * length // 2, count)
        return ["".join(map(chr, rng.integers(97, 123, size))) for size in sizes]

    def with_rapidfuzz(X):
        from rapidfuzz import distance, process

        return lambda: process.cdist(
            X[::2], X[1::2], scorer=distance.Levenshtein.distance, workers=-1
        )

    entrants = {
        "gunjip": lambda X: lambda: gunjip.pairwise_distances(X[::2], X[1::2], "levenshtein"),
        "rapidfuzz": with_rapidfuzz,
    }
    return Case(f"pairwise_distances, strings of about {length}", data, entrants, total, 0)


def knn(title, data, *, low=False, **params):
    def prepare(library, X):
        return lambda: library.NearestNeighbors(n_jobs=-1, **params).fit(X).kneighbors(None, 10)[0]

    def with_quitefastmst(X):
        from quitefastmst import knn_euclid

        return lambda: knn_euclid(X, 10)[0]

    others = {"quitefastmst": with_quitefastmst} if low else {}
    entrants = drop_ins("neighbors", prepare, "sklearnex") | others
    return Case(f"10 neighbours of every row, {title}", data, entrants, total, 1e-4)


def one_query(library, X):
    model = library.NearestNeighbors().fit(X)
    return lambda: model.kneighbors(X[:1] + 0.01)[0]


def dbscan(title, data, eps, *, low=False):
    def prepare(library, X):
        return lambda: library.DBSCAN(eps, min_samples=10, n_jobs=-1).fit(X).labels_

    def with_dbscan(X):
        from dbscan import DBSCAN

        return lambda: DBSCAN(X, eps=eps, min_samples=10)[0]

    entrants = drop_ins("cluster", prepare, "sklearnex") | ({"dbscan": with_dbscan} if low else {})
    return Case(f"DBSCAN, {title}", data, entrants, total, 0)


def lof(library, X):
    return lambda: library.LocalOutlierFactor(n_jobs=-1).fit(X).negative_outlier_factor_


CASES = [
    table("euclidean", 6000, 3),
    table("euclidean", 4000, 768),
    table("cosine", 4000, 768),
    table("cityblock", 4000, 30),
    table("minkowski", 2000, 30, p=3),
    table("jaccard", 4000, 200),
    edits(8000, 8),
    edits(400, 1000),
    knn("towns", lambda: towns(300_000), low=True),
    knn("blobs", lambda: blobs(100_000, 8, 30), low=True),
    knn("photo patches", lambda: patches(15_000)),
    knn("sparse TF-IDF", lambda: documents(10_000), metric="cosine"),
    Case(
        "5 neighbours of one row",
        lambda: blobs(100_000, 8, 30),
        drop_ins("neighbors", one_query),
        total,
        1e-9,
    ),
    dbscan("towns", lambda: towns(300_000), 0.03, low=True),
    dbscan("a photo's pixels", lambda: photo()[::3].astype(float), 2.1, low=True),
    dbscan("blobs", lambda: blobs(30_000, 32, 30), 6.0),
    Case(
        "LocalOutlierFactor, blobs",
        lambda: blobs(100_000, 8, 30),
        drop_ins("neighbors", lof, "sklearnex"),
        total,
        1e-9,
    ),
]
