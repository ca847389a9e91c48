"""Outlier detectors and PCA."""

import importlib

import numpy as np
from case import Case, blobs, documents, drop_ins, patches, total


def scoring(name, home, title, data, tolerance, rows=None, **params):
    """A fit and a score of all rows or, given `rows`, a score of those alone."""

    def prepare(library, X):
        model = getattr(library, name)(**params)
        if rows is None:
            return lambda: model.fit(X).score_samples(X)
        model.fit(X)
        return lambda: model.score_samples(X[:rows])

    return Case(f"{name}, {title}", data, drop_ins(home, prepare), total, tolerance)


def coniferest(X):
    forest = importlib.import_module("coniferest.isoforest").IsolationForest(random_seed=0)
    return lambda: forest.fit(X).score_samples(X)


def robust(title, data):
    def prepare(library, X):
        return lambda: library.MinCovDet(random_state=0).fit(X).raw_covariance_

    def volume(X, covariance):
        return np.exp(np.linalg.slogdet(covariance)[1] / len(covariance))

    return Case(f"MinCovDet, {title}", data, drop_ins("covariance", prepare), volume, 0.01, True)


def components(title, data, count, *others):
    def prepare(library, X):
        return lambda: library.PCA(count, random_state=0).fit_transform(X)

    def variance(X, Z):
        return Z.var(axis=0, dtype=float).sum()

    return Case(f"PCA, {title}", data, drop_ins("decomposition", prepare, *others), variance, 1e-3)


FOREST = ("IsolationForest", "ensemble")
CASES = [
    scoring(*FOREST, "fit and score", lambda: blobs(300_000, 20, 5), 0.03, random_state=0),
    scoring(*FOREST, "one row", lambda: blobs(5000, 20, 5), 0.1, 1, random_state=0),
    scoring("OneClassSVM", "svm", "fit and score", lambda: blobs(15_000, 6, 5), 1e-3, nu=0.1),
    scoring("OneClassSVM", "svm", "patches", lambda: patches(4000), 1e-3, nu=0.1),
    robust("blobs", lambda: blobs(10_000, 6, 2)),
    components("30 components of patches", lambda: patches(50_000), 30, "sklearnex"),
    components("all components", lambda: blobs(1_000_000, 16, 20), None, "sklearnex"),
    components("sparse documents", lambda: documents(30_000), 20),
]
CASES[0].entrants["coniferest"] = coniferest
