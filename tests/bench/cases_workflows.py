"""Scores, table encoding, colour segmentation and the cluster index."""

import numpy as np
from case import Case, blobs, drop_ins, patches, photo, total

import gunjip


def score(name, title, data, k, tolerance=1e-7, **params):
    def prepare(library, X):
        labels = gunjip.KMeans(k, random_state=0, max_iter=3, refine=False).fit_predict(X)
        return lambda: getattr(library, name)(X, labels, **params)

    return Case(f"{name}, {title}", data, drop_ins("metrics", prepare), total, tolerance)


def agreement(name, title, n, k, dtype=int):
    def data():
        first, noise = np.random.default_rng(0).integers(k, size=(2, n))
        return np.column_stack([first, np.minimum(first, noise)]).astype(dtype)

    def prepare(library, X):
        first, second = np.ascontiguousarray(X.T)
        return lambda: getattr(library, name)(first, second)

    return Case(f"{name}, {title}", data, drop_ins("metrics", prepare), total, 1e-7)


def customers(n=300_000):
    import pandas as pd

    rng = np.random.default_rng(0)
    numbers = {f"n{j}": np.where(rng.random(n) < 0.02, np.nan, rng.random(n)) for j in range(6)}
    words = {
        f"c{j}": np.char.add("level ", rng.integers(j, size=n).astype(str)) for j in range(3, 9)
    }
    return pd.DataFrame(numbers | words)


def column_transformer(table):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(StandardScaler(), SimpleImputer())
    words = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    both = make_column_transformer((numbers, list(table)[:6]), (words, list(table)[6:]))
    return lambda: both.fit_transform(table)


def repaint_by_hand(image):
    from sklearn.cluster import KMeans

    def repaint():
        model = KMeans(16, random_state=0).fit(image.reshape(-1, 3).astype(np.float32))
        return np.rint(model.cluster_centers_).astype(np.uint8)[model.labels_].reshape(image.shape)

    return repaint


def cluster_index(X):
    index = gunjip.ClusterIndex(400, random_state=0).fit(X[5000:])
    return lambda: index.search(X[:5000], 10, 8)[0]


def inverted_file(X):
    import faiss

    index = faiss.index_factory(X.shape[1], "IVF400,Flat")
    index.train(X[5000:])
    index.add(X[5000:])
    index.nprobe = 8
    return lambda: np.sqrt(index.search(X[:5000], 10)[0])


CASES = [
    score("silhouette_score", "k=20", lambda: blobs(20_000, 10, 20), 20),
    score("silhouette_score", "patches", lambda: patches(8000), 10, 1e-4),
    score("silhouette_score", "cosine", lambda: blobs(20_000, 64, 20), 20, metric="cosine"),
    score("calinski_harabasz_score", "k=50", lambda: blobs(1_000_000, 16, 50), 50),
    score("davies_bouldin_score", "k=50", lambda: blobs(1_000_000, 16, 50), 50),
    agreement("adjusted_rand_score", "text labels", 1_000_000, 50, "U4"),
    agreement("adjusted_mutual_info_score", "k=100", 200_000, 100),
    Case(
        "TableEncoder, half text",
        customers,
        {
            "gunjip": lambda table: lambda: gunjip.TableEncoder().fit_transform(table),
            "scikit-learn": column_transformer,
        },
        lambda table, encoded: float(np.abs(encoded).sum()),
        1e-9,
    ),
    Case(
        "segment_colors, 16 colours",
        lambda: photo().astype(np.uint8).reshape(427, 640, 3),
        {
            "gunjip": lambda image: lambda: gunjip.segment_colors(image, 16, random_state=0).image,
            "scikit-learn": repaint_by_hand,
        },
        lambda image, repainted: float(((image.astype(float) - repainted) ** 2).sum()),
        0.01,
        lower_is_fine=True,
    ),
    Case(
        "ClusterIndex, 5,000 queries, 8 of 400 clusters",
        lambda: patches(45_000),
        {"gunjip": cluster_index, "faiss": inverted_file},
        total,
        0.005,
        lower_is_fine=True,
    ),
]
