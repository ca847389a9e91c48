"""k-means: fits from one start, default fits, and the use of a fitted model."""

import numpy as np
from case import Case, blobs, documents, drop_ins, patches, photo, total


def inertia(X, centers):
    from sklearn.metrics import pairwise_distances_argmin_min

    gaps = pairwise_distances_argmin_min(X.astype(float), np.asarray(centers, float))[1]
    return float(gaps @ gaps)


def start(X, k):
    return np.random.default_rng(0).permutation(np.unique(X[:: len(X) // (8 * k)], axis=0))[:k]


def lloyd(title, data, k, iterations, *, float32=False):
    def prepare(library, X):
        model = library.KMeans(k, init=start(X, k), n_init=1, max_iter=iterations, tol=0)
        return lambda: model.fit(X).cluster_centers_

    def with_faiss(X):
        import faiss

        model = faiss.Kmeans(X.shape[1], k, niter=iterations, max_points_per_centroid=len(X))
        centers = start(X, k)
        return lambda: (model.train(X, init_centroids=centers), model.centroids)[1]

    entrants = drop_ins("cluster", prepare, "sklearnex") | (
        {"faiss": with_faiss} if float32 else {}
    )
    return Case(f"KMeans({k}), {iterations} iterations, {title}", data, entrants, inertia, 5e-3)


def codebook(k):
    def prepare(library, X):
        model = library.KMeans(k, init="random", n_init=1, max_iter=10, random_state=0)
        return lambda: model.fit(X).cluster_centers_

    def with_superkmeans(X):
        from superkmeans import SuperKMeans

        exhaustive = {"hierarchical": False, "sampling_fraction": 1.0, "early_termination": False}
        return lambda: SuperKMeans(k, X.shape[1], iters=10, **exhaustive).train(X)

    entrants = drop_ins("cluster", prepare) | {"superkmeans": with_superkmeans}
    title = f"KMeans({k}), 10 iterations, photo patches"
    return Case(title, lambda: patches(50_000), entrants, inertia, 0.01, lower_is_fine=True)


def default_fit(name, k, title, data):
    def prepare(library, X):
        return lambda: getattr(library, name)(k, random_state=0).fit(X).cluster_centers_

    entrants = drop_ins("cluster", prepare, *(["sklearnex"] if name == "KMeans" else []))
    return Case(f"{name}({k}), {title}", data, entrants, inertia, 0.01, lower_is_fine=True)


def use(method, k, d, rows):
    def prepare(library, X):
        centers = blobs(k, d, k)
        call = getattr(library.KMeans(k, init=centers, n_init=1).fit(centers.repeat(2, 0)), method)
        return lambda: call(X)

    entrants = drop_ins("cluster", prepare, "sklearnex")
    return Case(f"KMeans({k}).{method}", lambda: blobs(rows, d, k), entrants, total, 1e-7)


CASES = [
    lloyd("a photo's pixels", photo, 64, 50, float32=True),
    lloyd("overlapping blobs", lambda: blobs(200_000, 12, 40, 4.0), 200, 40),
    lloyd("photo patches", lambda: patches(50_000), 200, 20, float32=True),
    codebook(1024),
    default_fit("KMeans", 64, "a photo's pixels", photo),
    default_fit("KMeans", 50, "blobs", lambda: blobs(1_000_000, 16, 50)),
    default_fit("KMeans", 10, "blobs", lambda: blobs(10_000, 8, 10)),
    default_fit("KMeans", 3, "blobs", lambda: blobs(150, 4, 3)),
    default_fit("KMeans", 20, "sparse TF-IDF", lambda: documents(50_000)),
    default_fit("MiniBatchKMeans", 50, "blobs", lambda: blobs(1_000_000, 16, 50)),
    default_fit("MiniBatchKMeans", 20, "sparse TF-IDF", lambda: documents(50_000)),
    use("predict", 8, 2, 1_000_000),
    use("predict", 64, 16, 1_000_000),
    use("predict", 50, 128, 200_000),
    use("predict", 64, 16, 1),
    use("transform", 64, 16, 200_000),
    use("score", 64, 16, 1_000_000),
]
