import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn import metrics as reference
from support import SHAPES, blobs, in_child, linux_only, sparse_rows

import gunjip


def silhouettes_by_definition(D, labels):
    D = D * (1 - np.eye(len(D)))
    members = labels[:, None] == np.unique(labels)
    sums, sizes = D @ members, members.sum(axis=0)
    others = members @ sizes - 1
    inside = sums[members] / np.maximum(others, 1)
    outside = np.where(members, np.inf, sums / sizes).min(axis=1)
    larger = np.maximum(np.maximum(inside, outside), 1e-300)
    return np.where(others > 0, (outside - inside) / larger, 0)


def labellings(rng, X):
    yield gunjip.KMeans(3, random_state=0).fit_predict(X)
    yield rng.zipf(1.3, len(X)) % 200
    yield np.arange(len(X)) // 2


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("shape", "d"),
    [
        ("blobs", 2),
        ("ties", 3),
        ("duplicates", 7),
        ("offset", 20),
        ("two_scales", 5),
        ("blobs", 600),
    ],
)
def test_euclidean_silhouettes_follow_the_definition(shape, d, dtype, simd):
    rng = np.random.default_rng(d)
    X = SHAPES[shape](rng, 300 if d > 100 else 701, d).astype(dtype)
    D = cdist(X, X)
    for labels in labellings(rng, X):
        found = gunjip.silhouette_samples(X, labels)
        assert found.dtype == dtype
        atol = 1e-11 if dtype == np.float64 else 2e-5
        assert_allclose(found, silhouettes_by_definition(D, labels), atol=atol)


def cases():
    rng = np.random.default_rng(0)
    X = blobs(rng, 211, 6)
    thin = sparse_rows(rng, (211, 300), 0.03)
    words = ["".join(rng.choice(list("abc"), rng.integers(1, 9))) for _ in range(211)]
    gaps = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    gaps[5] = np.nan
    for metric in ("euclidean", "sqeuclidean", "cosine", "correlation", "manhattan", "mahalanobis"):
        yield pytest.param(X + 100, metric, {}, id=metric)
    for metric in ("euclidean", "sqeuclidean", "cosine", "manhattan"):
        yield pytest.param(thin, metric, {}, id=f"sparse {metric}")
    yield pytest.param(X * (rng.random((211, 1)) < 0.9), "cosine", {}, id="zero rows")
    yield pytest.param(X, "minkowski", {"p": 3, "w": np.arange(6)}, id="minkowski")
    yield pytest.param(X[:, :2] / 20, "haversine", {}, id="haversine")
    yield pytest.param(X > 0, "jaccard", {}, id="jaccard")
    yield pytest.param(gaps, "gower", {}, id="gower")
    yield pytest.param(words, "levenshtein", {}, id="levenshtein")
    yield pytest.param(X, "dtw", {"band": 2}, id="dtw")
    yield pytest.param(X[:70], lambda a, b: abs(a[0] - b[0]), {}, id="custom")


@pytest.mark.parametrize(("X", "metric", "params"), list(cases()))
def test_any_metric_gives_the_scores_of_its_table(X, metric, params):
    D = gunjip.pairwise_distances(X, metric=metric, **params)
    np.fill_diagonal(D, 0)
    labels = np.random.default_rng(0).zipf(1.6, len(D)) % 30
    expected = silhouettes_by_definition(D, labels)
    found = gunjip.silhouette_samples(X, labels, metric=metric, **params)
    assert_allclose(found, expected, atol=1e-9)
    for table in (D, sparse.csr_array(D)) if metric == "manhattan" else (D,):
        found = gunjip.silhouette_samples(table, labels, metric="precomputed")
        assert_allclose(found, expected, atol=1e-12)
    # Rounding decides among the tied edges of these, which the table and the rows do not share.
    if metric not in ("levenshtein", "jaccard") and not sparse.issparse(X):
        found = gunjip.dbcv_score(X, labels, metric=metric, n_dims=3, **params)
        assert found == pytest.approx(dbcv_by_definition(D, labels, 3))


def test_worked_silhouettes():
    assert gunjip.silhouette_score([[0], [1], [10], [11]], [0, 1, 0, 1]) == pytest.approx(-0.45)
    assert gunjip.silhouette_score([[0], [2], [10]], [0, 0, 1]) == pytest.approx(1.55 / 3)
    X, y = gunjip.make_blobs(random_state=1)
    assert gunjip.silhouette_score(X, y) == pytest.approx(0.769709, abs=1e-6)
    for metric in ("euclidean", "cosine", "sqeuclidean", "manhattan"):
        assert gunjip.silhouette_score(np.full((9, 5), 0.1), np.arange(9) % 3, metric=metric) == 0


def test_the_silhouette_prefers_the_wrong_answer_on_moons():
    X, moon = gunjip.make_moons(200, noise=0.05, random_state=0)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for model, expected in (
        (gunjip.DBSCAN(), [1, 0.38]),
        (gunjip.KMeans(2, random_state=0), [0.5, 0.49]),
    ):
        labels = model.fit_predict(X)
        found = [gunjip.adjusted_rand_score(moon, labels), gunjip.silhouette_score(X, labels)]
        assert found == pytest.approx(expected, abs=0.005)


def test_a_sample_is_that_of_scikit_learn():
    X, y = gunjip.make_blobs(300, cluster_std=4, random_state=0)
    expected = reference.silhouette_score(X, y, sample_size=50, random_state=3)
    for given, metric in ((X, "euclidean"), (cdist(X, X), "precomputed")):
        found = gunjip.silhouette_score(given, y, metric=metric, sample_size=50, random_state=3)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_threads_change_no_bit(metric):
    rng = np.random.default_rng(0)
    X, labels = blobs(rng, 3000, 9), rng.zipf(1.5, 3000) % 50
    for score in (gunjip.silhouette_samples, gunjip.dbcv_score):
        alone, shared = (score(X, labels, metric=metric, n_jobs=n) for n in (1, 5))
        assert_array_equal(alone, shared)


@linux_only
def test_memory_is_linear_however_many_clusters():
    peaks = in_child("""
        X, rows = np.random.default_rng(0).random((12_000, 3)), np.arange(12_000)
        scores = gunjip.silhouette_score, gunjip.dbcv_score, gunjip.davies_bouldin_score
        out = [extra_peak_mb(lambda: f(X, rows % k)) for f in scores for k in (2, 6000)]
    """)
    assert max(peaks) < 80


def dbcv_by_definition(D, labels, dimensions):
    clusters = [np.flatnonzero(labels == c) for c in np.unique(labels) if c >= 0]
    clusters = [rows for rows in clusters if len(rows) > 1]
    cores, inner, sparseness = np.zeros(len(D)), [], []
    for rows in clusters:
        for row in rows:
            gaps = D[row, rows][D[row, rows] > 0]
            if len(gaps):
                mean = logsumexp(-dimensions * np.log(gaps)) - np.log(len(rows) - 1)
                cores[row] = np.exp(-mean / dimensions)
    reach = np.maximum(D, np.maximum.outer(cores, cores))
    for rows in clusters:
        inside, edges = rows == rows[0], []
        while not inside.all():
            offers = reach[np.ix_(rows[~inside], rows[inside])]
            new, old = np.unravel_index(offers.argmin(), offers.shape)
            edges.append((rows[~inside][new], rows[inside][old]))
            inside |= rows == edges[-1][0]
        degrees = np.bincount(np.ravel(edges), minlength=len(D))
        internal = [edge for edge in edges if degrees[list(edge)].min() > 1]
        sparseness.append(max(reach[edge] for edge in internal or edges))
        inner.append(np.flatnonzero(degrees > 1) if len(rows) > 2 else rows)
    total = 0
    for rows, own, loosest in zip(clusters, inner, sparseness, strict=True):
        gap = min(reach[np.ix_(own, other)].min() for other in inner if other is not own)
        total += len(rows) * (gap - loosest) / max(gap, loosest, 1e-300)
    return total / len(D)


@pytest.mark.parametrize(
    ("shape", "d"), [("blobs", 2), ("offset", 5), ("duplicates", 3), ("blobs", 400)]
)
def test_dbcv_follows_the_definition(shape, d, simd):
    rng = np.random.default_rng(d)
    X = SHAPES[shape](rng, 260, d)
    labels = gunjip.KMeans(3, random_state=0).fit_predict(X)
    labels[:12] = [-1, -1, -2, 7, 8, 8, 9, 9, 9, -1, -1, -1]
    D = cdist(X, X)
    expected = dbcv_by_definition(D, labels, d)
    assert gunjip.dbcv_score(X, labels) == pytest.approx(expected)
    assert gunjip.dbcv_score(X * 2.0**-200, labels) == pytest.approx(expected)
    assert gunjip.dbcv_score(D, labels, metric="precomputed", n_dims=d) == pytest.approx(expected)


def test_dbcv_gives_the_value_of_the_hdbscan_package():
    X, moon = gunjip.make_moons(200, noise=0.05, random_state=1)
    assert gunjip.dbcv_score(X, moon) == pytest.approx(0.44475923222344926, abs=1e-12)


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize("k", [2, 9, 1500])
def test_scores_of_means_match_scikit_learn_in_any_units(name, k):
    rng = np.random.default_rng(k)
    X, labels = np.round(blobs(rng, 3000, 5) * 64), rng.integers(k, size=3000)
    score, expected = getattr(gunjip, name), getattr(reference, name)(X, labels)
    for held in (
        X,
        X.astype(np.float32),
        sparse.csr_array(X),
        pd.DataFrame(X),
        X * 1e-100,
        X + 1e9,
    ):
        assert score(held, labels.astype(str)) == pytest.approx(expected, rel=1e-6)


def test_clusters_without_spread_score_as_in_scikit_learn():
    X, labels = np.full((10, 2), 0.1), np.arange(10) % 2
    assert gunjip.calinski_harabasz_score(X, labels) == 1
    assert gunjip.davies_bouldin_score(X, labels) == 0


@pytest.mark.parametrize(
    "name", ["silhouette_score", "dbcv_score", "calinski_harabasz_score", "davies_bouldin_score"]
)
def test_bad_input_is_named(name):
    score, X = getattr(gunjip, name), np.arange(12.0).reshape(6, 2)
    for labels in ([0] * 6, range(6)):
        with pytest.raises(ValueError, match="at least 2 clusters"):
            score(X, labels)
    with pytest.raises(ValueError, match="5 entries, but there are 6 rows"):
        score(X, [0, 0, 1, 1, 1])
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 4, column 1 \('b'\)"):
        score(pd.DataFrame(X, columns=["a", "b"]), [0, 0, 0, 1, 1, 1])


def test_tables_that_are_not_all_the_distances_are_refused():
    X, y = gunjip.make_blobs(30, random_state=0)
    with pytest.raises(ValueError, match="diagonal"):
        gunjip.silhouette_score(np.exp(-cdist(X, X)), y, metric="precomputed")
    graph = gunjip.NearestNeighbors(n_neighbors=4).fit(X).kneighbors_graph(mode="distance")
    with pytest.raises(ValueError, match="lacks some"):
        gunjip.silhouette_score(graph, y, metric="precomputed")
    with pytest.raises(ValueError, match="n_dims"):
        gunjip.dbcv_score(cdist(X, X), y, metric="precomputed")
    for score in (gunjip.silhouette_score, gunjip.dbcv_score):
        with pytest.raises(ValueError, match="the metric gave nan"):
            score(X, y, metric=lambda a, b: np.nan)
