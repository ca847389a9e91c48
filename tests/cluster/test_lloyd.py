"""From a given start, KMeans is Lloyd's algorithm as the textbook has it."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import SHAPES, blobs, squared_distances

from gunjip import ConvergenceWarning, KMeans

# A run that is cut short may end on an empty cluster.
pytestmark = pytest.mark.filterwarnings("ignore::gunjip.ConvergenceWarning")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def rounded_mean(rows, weights):
    """A second pass takes out the first one's rounding, which far from the origin moves labels."""
    mean = np.average(rows, axis=0, weights=weights)
    gaps = (rows - mean) * weights[:, None]
    if np.abs(gaps).max() > 1e6:  # large terms cancel, which a plain sum does not survive
        return mean + np.array([math.fsum(column) for column in gaps.T]) / weights.sum()
    return mean + gaps.sum(axis=0) / weights.sum()


def naive_lloyd(X, centers, iterations, weights=None, cosine=False):
    """Yields the centres after each iteration. An empty cluster takes the farthest row's copies."""
    X, centers = X.astype(float), centers.astype(float)
    if cosine:
        X, centers = unit(X), unit(centers)
    weights = np.ones(len(X)) if weights is None else weights
    for _ in range(iterations):
        distances = squared_distances(X, centers)
        labels, own = distances.argmin(axis=1), distances.min(axis=1) * (weights > 0)
        empty = np.setdiff1d(np.arange(len(centers)), labels[weights > 0])
        for cluster, distance in zip(empty, np.unique(own[own > 1e-27])[::-1], strict=False):
            labels[(X[np.argmax(own == distance)] == X).all(axis=1)] = cluster
        centers = centers.copy()
        for cluster in np.unique(labels[weights > 0]):
            centers[cluster] = rounded_mean(X[labels == cluster], weights[labels == cluster])
        centers = unit(centers) if cosine else centers
        yield centers


def distinct_rows(X, k, rng):
    return rng.permutation(np.unique(X, axis=0))[:k]


def check_every_iteration(X, start, iterations, weights=None, container=np.asarray, **params):
    cosine = params.get("metric") == "cosine"
    seen = unit(X.astype(float)) if cosine else X
    for done, centers in enumerate(naive_lloyd(X, start, iterations, weights, cosine), 1):
        stored = centers.astype(X.dtype).astype(float)
        distances = squared_distances(seen, unit(stored) if cosine else stored)
        inertia = np.average(distances.min(axis=1), weights=weights) / (1 + cosine)
        for n_jobs in (1, 3):
            model = KMeans(len(start), init=start, max_iter=done, tol=0, n_jobs=n_jobs, **params)
            model.fit(container(X), sample_weight=weights)
            assert_array_equal(model.labels_, distances.argmin(axis=1))
            assert_allclose(
                model.cluster_centers_, stored, rtol=4 * np.finfo(X.dtype).eps, atol=1e-13
            )
            total = len(X) if weights is None else weights.sum()
            assert model.inertia_ == pytest.approx(inertia * total, rel=1e-9)


# Between them: the direct and dot forms, one group and many, full and partial panels.
SIZES = [(1500, 1, 5), (2000, 2, 200), (2500, 3, 40), (1000, 4, 9), (1500, 7, 130), (700, 33, 70)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d", "k"), SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_labels_match_naive_lloyd_at_every_iteration(simd, shape, n, d, k, dtype):
    rng = np.random.default_rng(n + d)
    X = SHAPES[shape](rng, n, d).astype(dtype)
    check_every_iteration(X, distinct_rows(X, k, rng), 6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("d", "k"), [(16, 4), (37, 2), (131, 7)])
@pytest.mark.parametrize("shape", SHAPES)
def test_few_wide_centres_match_naive_lloyd_and_predict_the_same(simd, shape, d, k, dtype):
    rng = np.random.default_rng(d)
    X = SHAPES[shape](rng, 211, d).astype(dtype)
    start = distinct_rows(X, k, rng)
    check_every_iteration(X, start, 2)
    model = KMeans(len(start), init=start).fit(X)
    centers = model.cluster_centers_
    between = ((centers[:, None] + centers) / 2).reshape(-1, d)
    rows = np.concatenate([X, between, (between * 1e12).clip(-1e18, 1e18)])
    found = squared_distances(rows.astype(float), centers.astype(float))
    chosen = found[np.arange(len(rows)), model.predict(rows)]
    assert_allclose(chosen, found.min(axis=1), rtol=1e-14)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", ["low_rank", "duplicates", "two_scales"])
def test_wide_rows_match_naive_lloyd(simd, shape, metric):
    rng = np.random.default_rng(0)
    # Large enough to be screened by sketches.
    X = SHAPES[shape](rng, 4500, 130).astype(np.float32)
    check_every_iteration(X, distinct_rows(X, 150, rng), 3, metric=metric)


@pytest.mark.parametrize(("d", "k"), [(2, 7), (3, 300), (12, 100)])
def test_bounds_stay_sound_to_convergence(simd, d, k):
    rng = np.random.default_rng(k)
    X = rng.random((6000, d))
    model = KMeans(k, init=X[:k], tol=0).fit(X)
    *_, centers = naive_lloyd(X, X[:k], model.n_iter_)
    assert model.n_iter_ > 10
    assert_array_equal(model.labels_, squared_distances(X, centers).argmin(axis=1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [6, 90])
def test_weighted_sparse_and_cosine_match_naive_lloyd(simd, k, dtype, container, metric):
    rng = np.random.default_rng(1)
    X = (blobs(rng, 900, 40) * (rng.random((900, 40)) < 0.4)).astype(dtype)
    weights = rng.integers(0, 4, len(X)) * rng.random(len(X))
    check_every_iteration(X, X[:k], 5, weights, container, metric=metric)


@pytest.mark.parametrize("k", [5, 150])
def test_empty_clusters_take_the_farthest_rows(simd, k):
    rng = np.random.default_rng(2)
    X = SHAPES["duplicates"](rng, 3000, 5)
    start = distinct_rows(X, k, rng)
    start[::2] += 1e3
    check_every_iteration(X, start, 5)


def test_sparse_rows_far_from_the_origin():
    rng = np.random.default_rng(3)
    X = blobs(rng, 500, 6) * (rng.random((500, 6)) < 0.6)
    X[:, 2] += 1e9
    check_every_iteration(X, X[:5], 4, container=sparse.csr_array)


def test_an_outlier_that_changes_cluster_leaves_no_trace():
    X = np.array([[0.1], [0.2], [0.3], [1e17], [3e17]])
    model = KMeans(2, init=[[0.0], [2.1e17]], tol=0).fit(X, sample_weight=[1, 1, 1, 1, 0])
    assert_allclose(model.cluster_centers_, [[0.2], [1e17]], rtol=1e-15)


def test_a_huge_constant_column_changes_nothing():
    rng = np.random.default_rng(4)
    X, weights = blobs(rng, 800, 3), rng.random(800)
    wider = np.column_stack([X, np.full(len(X), 1.7e18 + 1e9)])
    plain = KMeans(9, init=X[:9], tol=0).fit(X, sample_weight=weights)
    model = KMeans(9, init=wider[:9], tol=0).fit(wider, sample_weight=weights)
    assert_array_equal(model.labels_, plain.labels_)
    assert_array_equal(model.cluster_centers_[:, 3], wider[0, 3])


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_stops_where_scikit_learn_does(container, tol):
    from sklearn.cluster import KMeans as Reference

    X = blobs(np.random.default_rng(5), 3000, 6, spread=1.0) + 50
    theirs = Reference(12, init=X[:12], n_init=1, tol=tol).fit(X)
    for algorithm in ("auto", "lloyd", "elkan"):
        ours = KMeans(12, init=X[:12], tol=tol, algorithm=algorithm).fit(container(X))
        assert ours.n_iter_ == theirs.n_iter_
        assert_array_equal(ours.labels_, theirs.labels_)


def test_labels_and_inertia_describe_the_centres_after_a_refill():
    X = np.array([[0.0], [3], [3], [6], [6], [6]])
    model = KMeans(3, init=[[11.0], [0], [-5]]).fit(X)
    assert model.inertia_ == 0
    assert_array_equal(model.cluster_centers_[model.labels_], X)


def test_more_centres_than_distinct_rows_stops_at_once():
    X = np.array([[0.1], [0.1], [0.1], [5], [9], [9]])
    with pytest.warns(ConvergenceWarning, match="Only 3 of n_clusters=4"):
        model = KMeans(4, init=[[-3.0], [4], [20], [30]], max_iter=500, tol=0).fit(X)
    assert model.n_iter_ <= 4
    assert model.inertia_ == 0
