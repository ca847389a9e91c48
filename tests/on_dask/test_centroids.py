"""k-means and Birch over blocks."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, blobs, sparse_rows

import gunjip
import gunjip.dask


def assert_same_kmeans(X, parts, weights=None, **params):
    local = gunjip.KMeans(**params).fit(X, sample_weight=weights)
    ours = gunjip.dask.KMeans(**params).fit(parts, sample_weight=weights)
    assert_allclose(ours.cluster_centers_, local.cluster_centers_, rtol=1e-13, atol=1e-15)
    assert ours.cluster_centers_.dtype == local.cluster_centers_.dtype
    assert_array_equal(ours.labels_.compute(), local.labels_)
    assert ours.n_iter_ == local.n_iter_
    assert ours.inertia_ == pytest.approx(local.inertia_, rel=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("metric", "dtype"), [("euclidean", "f8"), ("euclidean", "f4"), ("cosine", "f8")]
)
def test_kmeans_from_a_start_is_the_local_fit(shape, metric, dtype, chopped):
    rng = np.random.default_rng(0)
    X = SHAPES[shape](rng, 1500, 5).astype(dtype)
    start = X[:7] + 0.01 * rng.random((7, 5))
    assert_same_kmeans(X, chopped(X), n_clusters=7, init=start, metric=metric, tol=1e-3)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weights_of_any_size_and_blocks_of_none(unit, chopped):
    rng = np.random.default_rng(1)
    X, weights = blobs(rng, 900, 3) + 1e9, rng.random(900) * unit
    weights[:500] = 0
    assert_same_kmeans(X, chopped(X, 20), weights, n_clusters=5, init=X[-5:])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_empty_clusters_take_the_rows_that_they_take_locally(seed, metric, chopped):
    X = np.random.default_rng(seed).integers(0, 5, (300, 3)).astype(float)
    start = np.vstack([[2, 2, 2], np.full((5, 3), -1e9)])
    assert_same_kmeans(X, chopped(X), n_clusters=6, init=start, metric=metric)


def test_sparse_blocks():
    X = sparse_rows(np.random.default_rng(0), (400, 30), 0.2)
    parts = da.from_array(X.toarray(), (90, 30)).map_blocks(sparse.csr_array)
    assert_same_kmeans(X, parts, n_clusters=4, init=X[:4].toarray())
    assert gunjip.dask.Birch().fit(parts).subcluster_weights_.sum() == 400
    with pytest.raises(TypeError, match="does not take sparse"):
        gunjip.dask.GaussianMixture().fit(parts)


@pytest.mark.parametrize("seed", range(5))
def test_the_default_start_finds_every_blob_even_a_tiny_one_in_sorted_rows(seed, chopped):
    centers = 20.0 * np.indices((7, 7)).reshape(2, -1).T
    truth = np.repeat(np.arange(50), [300] * 49 + [3])
    noise = np.random.default_rng(seed).normal(size=(len(truth), 2))
    X = np.vstack([centers, [-900, 0]])[truth] + noise
    model = gunjip.dask.KMeans(50, random_state=seed).fit(chopped(X))
    assert adjusted_rand_score(truth, model.labels_.compute()) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "params",
    [
        {"init": "random"},
        {"n_init": 3},
        {"init": "k-means||"},
        {"init": lambda X, k, random_state: random_state.permutation(X)[:k] + 0.1},
        {"init": np.arange(1.0, 13).reshape(3, 4), "refine": True},
    ],
)
def test_other_starts_reach_the_local_inertia_and_repeat(params, metric, chopped):
    rng = np.random.default_rng(2)
    X, weights = blobs(rng, 600, 4, k=3), rng.integers(0, 3, 600)
    X[::50] = 0
    params = {"n_clusters": 3, "random_state": 0, "metric": metric, **params}
    first, second = (gunjip.dask.KMeans(**params).fit(chopped(X, 1), None, weights) for _ in "ab")
    best = gunjip.KMeans(3, metric=metric, random_state=0).fit(X, None, weights)
    assert first.inertia_ == pytest.approx(best.inertia_, rel=1e-3)
    assert_array_equal(first.cluster_centers_, second.cluster_centers_)
    assert first.score(chopped(X), None, weights) == pytest.approx(-first.inertia_)
    assert first.to_local().fit(X, None, weights).inertia_ == pytest.approx(best.inertia_, rel=1e-3)


def test_too_few_distinct_rows(chopped):
    X = np.repeat([[1.0], [2.0]], 20, axis=0)
    with pytest.warns(gunjip.ConvergenceWarning, match="Only 2 of n_clusters=4"):
        assert gunjip.dask.KMeans(4).fit(chopped(X)).inertia_ == 0
    with pytest.raises(ValueError, match="n_samples=40 should be >= n_clusters=41"):
        gunjip.dask.KMeans(41).fit(chopped(X))


@pytest.mark.parametrize(
    "params", [{}, {"threshold": 0.8}, {"max_subclusters": 60, "outlier_fraction": 0.25}]
)
def test_merged_trees_hold_every_row_once(params, chopped):
    rng = np.random.default_rng(3)
    X, weights = blobs(rng, 4000, 3, k=5, spread=20), rng.random(4000) * (np.arange(4000) > 900)
    model = gunjip.dask.Birch(n_clusters=5, **params).fit(chopped(X, 20), sample_weight=weights)
    tree = model._tree
    held = tree["entries"][len(tree["entries"]) - tree["n_subclusters"] - tree["n_outliers"] :]
    assert held[:, 0].sum() == pytest.approx(weights.sum())
    assert_allclose(held[:, 0] @ held[:, 2:], weights @ X)
    squares = held[:, 1].sum() + held[:, 0] @ (held[:, 2:] ** 2).sum(axis=1)
    assert squares == pytest.approx(weights @ (X**2).sum(axis=1))
    assert model.subcluster_radii_.max() <= model.threshold_ * (1 + 1e-9)
    assert tree["n_subclusters"] <= params.get("max_subclusters", 1000)


def test_birch_carries_on_and_regroups(chopped):
    X, truth = gunjip.make_blobs(900, centers=[[0, 0], [20, 0], [0, 90]], random_state=0)
    model = gunjip.dask.Birch().partial_fit(chopped(X[:300])).partial_fit(X[300:600])
    model.partial_fit(chopped(X[600:]))
    assert model.subcluster_weights_.sum() == 900
    assert adjusted_rand_score(truth[600:], model.labels_.compute()) == 1
    model.set_params(n_clusters=2).partial_fit()
    assert adjusted_rand_score(truth == 2, model.predict(X)) == 1
