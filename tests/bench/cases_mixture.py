"""Gaussian mixtures: EM from one start, default fits, and the use of a fitted model."""

import numpy as np
from case import Case, blobs, drop_ins, total


def start(X, k, kind):
    cols = X.shape[1]
    precisions = np.tile(np.eye(cols), (k, 1, 1)) if kind == "full" else np.ones((k, cols))
    return {
        "n_components": k,
        "covariance_type": kind,
        "weights_init": np.full(k, 1 / k),
        "means_init": X[:k],
        "precisions_init": precisions / 10,
        "reg_covar": 1e-4,
    }


def em(kind, rows, cols, k):
    def prepare(library, X):
        model = library.GaussianMixture(**start(X, k, kind), max_iter=15, tol=0)
        return lambda: model.fit(X).means_

    def with_onedal(X):
        import daal4py

        spread = 10 * (np.eye(cols) if kind == "full" else np.ones((1, cols)))
        storage = "full" if kind == "full" else "diagonal"
        model = daal4py.em_gmm(k, maxIterations=15, accuracyThreshold=0, covarianceStorage=storage)
        return lambda: (
            model.compute(X, np.full((1, k), 1 / k), X[:k], [spread.copy() for _ in range(k)]).means
        )

    entrants = drop_ins("mixture", prepare) | {"oneDAL": with_onedal}
    title = f"GaussianMixture({k}), {kind}, 15 iterations"
    return Case(title, lambda: blobs(rows, cols, k, 4.0), entrants, total, 1e-7)


def default_fit(name, k, rows, cols):
    def prepare(library, X):
        return lambda: getattr(library, name)(n_components=k, random_state=0).fit(X)

    entrants = drop_ins("mixture", prepare)
    return Case(
        f"{name}({k}), blobs",
        lambda: blobs(rows, cols, 5, 2.0),
        entrants,
        lambda X, model: -model.score(X),
        0.01,
        True,
    )


def use(method, rows):
    def prepare(library, X):
        fitted = blobs(2000, 8, 10)
        call = getattr(library.GaussianMixture(**start(fitted, 10, "full")).fit(fitted), method)
        return lambda: call(X)

    return Case(
        f"GaussianMixture(10).{method}",
        lambda: blobs(rows, 8, 10),
        drop_ins("mixture", prepare),
        total,
        1e-7,
    )


CASES = [
    em("full", 300_000, 6, 12),
    em("diag", 100_000, 20, 30),
    em("full", 20_000, 100, 5),
    default_fit("GaussianMixture", 5, 1000, 2),
    default_fit("BayesianGaussianMixture", 10, 20_000, 4),
    use("score_samples", 500_000),
    use("predict_proba", 1),
]
