"""k-medoids, self-organising maps and the global searches."""

import numpy as np
from case import Case, blobs, patches, towns

import gunjip


def gaps(X, centers):
    from sklearn.metrics import pairwise_distances_argmin_min

    return pairwise_distances_argmin_min(X.astype(float), np.asarray(centers, float))[1]


def squared_error(X, centers):
    return (gaps(X, centers) ** 2).sum()


def centers_of(make):
    return lambda X: lambda: make().fit(X).cluster_centers_


def medoids(title, data, k):
    def fasterpam(X):
        import kmedoids
        from sklearn.metrics import pairwise_distances

        # It reads the table by columns.
        return lambda: X[kmedoids.fasterpam(pairwise_distances(X).T, k, random_state=0).medoids]

    entrants = {
        "gunjip": centers_of(lambda: gunjip.KMedoids(k, random_state=0)),
        "kmedoids": fasterpam,
    }
    return Case(
        f"KMedoids, {title}, k={k}",
        data,
        entrants,
        lambda X, found: gaps(X, found).sum(),
        0.01,
        True,
    )


def som(data):
    def minisom(X):
        from minisom import MiniSom

        def train():
            model = MiniSom(15, 15, X.shape[1], sigma=4, random_seed=0)
            model.train(X, 5, use_epochs=True)
            return model.get_weights().reshape(225, -1)

        return train

    ours = centers_of(
        lambda: gunjip.SelfOrganizingMap((15, 15), algorithm="online", max_iter=5, random_state=0)
    )
    entrants = {"gunjip": ours, "minisom": minisom}
    return Case(
        "SelfOrganizingMap, 15 x 15, 5 online epochs", data, entrants, squared_error, 0.02, True
    )


def search(name, data, k):
    def restarts(X):
        from sklearn.cluster import KMeans

        return centers_of(lambda: KMeans(k, n_init=100, random_state=0))(X)

    entrants = {
        "gunjip": centers_of(lambda: getattr(gunjip, name)(k, random_state=0)),
        "scikit-learn": restarts,
    }
    return Case(f"{name}, k={k}, against 100 restarts", data, entrants, squared_error, 0, True)


CASES = [
    medoids("blobs", lambda: blobs(8000, 10, 30, 4.0), 30),
    medoids("patches", lambda: patches(5000), 50),
    som(lambda: blobs(10_000, 10, 30, 2.0)),
    search("GeneticKMeans", lambda: blobs(3000, 20, 15, 6.0), 40),
    search("AnnealedKMeans", lambda: towns(5000), 40),
]
