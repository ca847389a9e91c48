import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import blobs, in_child, linux_only, partition, squared_distances

from gunjip import KMeans, MiniBatchKMeans, make_blobs


def documents(rng, n, d):
    topics = rng.integers(5, size=(n, 1))
    X = np.zeros((n, d))
    np.put_along_axis(X, (topics * 40 + rng.geometric(0.05, (n, 12))) % d, rng.random((n, 12)), 1)
    return X


@pytest.mark.parametrize(
    ("make", "container"),
    [
        (lambda rng: blobs(rng, 600, 5), np.asarray),
        (lambda rng: blobs(rng, 600, 30) + 1e9, np.asarray),
        (lambda rng: documents(rng, 600, 3000), sparse.csr_array),
        (lambda rng: documents(rng, 600, 3000) + 1e9 * (np.arange(3000) == 7), sparse.csr_array),
    ],
    ids=["dense", "offset", "sparse", "sparse_offset"],
)
def test_each_centre_is_the_mean_of_all_rows_that_chose_it(simd, make, container):
    rng = np.random.default_rng(0)
    X, weights = make(rng), rng.random(600)
    centers, counts = X[:6].copy(), np.zeros(6)
    model = MiniBatchKMeans(6, init=X[:6], reassignment_ratio=0)
    for batch in np.array_split(np.arange(600), 7):
        labels = squared_distances(X[batch], centers).argmin(axis=1)
        for row, label in zip(batch, labels, strict=True):
            counts[label] += weights[row]
            centers[label] += weights[row] / counts[label] * (X[row] - centers[label])
        model.partial_fit(container(X[batch]), sample_weight=weights[batch])
        assert_allclose(model.cluster_centers_, centers, rtol=1e-13, atol=1e-13)
        assert_array_equal(model.labels_, squared_distances(X[batch], centers).argmin(axis=1))
    assert model.n_steps_ == 7


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_sparse_rows_give_the_dense_fit(metric):
    X = documents(np.random.default_rng(1), 1500, 2000)
    params = {"batch_size": 100, "metric": metric, "random_state": 0}
    start = KMeans(8, metric=metric, random_state=0).fit(X[:200]).cluster_centers_
    dense = MiniBatchKMeans(8, init=start, reassignment_ratio=0.2, **params).fit(X)
    thin = MiniBatchKMeans(8, init=start, reassignment_ratio=0.2, **params).fit(sparse.csr_array(X))
    assert thin.n_steps_ == dense.n_steps_ > 10
    assert_allclose(thin.cluster_centers_, dense.cluster_centers_, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_ends_near_full_kmeans(metric):
    X = blobs(np.random.default_rng(2), 50_000, 6, k=30)
    full = KMeans(30, metric=metric, random_state=0).fit(X).inertia_
    for seed in range(5):
        assert MiniBatchKMeans(30, metric=metric, random_state=seed).fit(X).inertia_ < 1.02 * full


def test_a_small_distant_cluster_keeps_its_centre():
    X, y = make_blobs([20_000, 20_000, 100], centers=[[0, 0], [14, 0], [60, 60]], random_state=0)
    for seed in range(5):
        assert partition(MiniBatchKMeans(3, random_state=seed).fit_predict(X)) == partition(y)


def test_an_unused_centre_is_reassigned_unless_the_ratio_is_zero():
    X, start = blobs(np.random.default_rng(3), 2000, 2), [[0, 0], [1, 1], [1e4, 1e4]]
    for ratio, used in [(0.01, 3), (0, 2)]:
        model = MiniBatchKMeans(3, init=start, reassignment_ratio=ratio, random_state=0).fit(X)
        assert len(set(model.labels_)) == used


def test_batches_are_drawn_by_weight():
    X, weights = np.repeat([[0.0], [1]], 5000, axis=0), np.repeat([1, 3], 5000)
    model = MiniBatchKMeans(1, max_iter=20, max_no_improvement=None, random_state=0)
    assert model.fit(X, sample_weight=weights).cluster_centers_.item() == pytest.approx(
        0.75, abs=0.005
    )


def test_stopping_rules():
    X = blobs(np.random.default_rng(4), 1000, 3)

    def fit(**params):
        return MiniBatchKMeans(8, batch_size=30, max_iter=10, random_state=0, **params).fit(X)

    endless = fit(max_no_improvement=None)
    assert (endless.n_steps_, endless.n_iter_) == (333, 10)
    assert 10 < fit().n_steps_ < 333
    assert 1 < fit(max_no_improvement=None, tol=1e-3).n_steps_ < 333


def test_without_labels_the_inertia_is_estimated_and_all_rows_are_still_checked():
    X = blobs(np.random.default_rng(5), 100_000, 3)
    model = MiniBatchKMeans(8, random_state=0).fit(X).set_params(compute_labels=False).fit(X)
    assert not hasattr(model, "labels_")
    assert model.inertia_ == pytest.approx(-model.score(X), rel=0.1)
    assert_array_equal(model.fit_predict(X), model.predict(X))
    X[77_777, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 77777, column 1"):
        model.set_params(batch_size=10, max_no_improvement=1).fit(X)


def test_float32_centres_keep_learning_after_steps_fall_below_their_rounding():
    model = MiniBatchKMeans(1).partial_fit(np.full((1, 1), 1e4, np.float32), sample_weight=[1e4])
    for _ in range(1000):
        model.partial_fit(np.full((1, 1), 1e4 + 1, np.float32))
    assert model.cluster_centers_.item() == np.float32(1e4 + 1 / 11)


def test_partial_fit_follows_edited_centres_and_refuses_a_new_shape():
    model = MiniBatchKMeans(1).partial_fit([[0.0]])
    model.cluster_centers_[0] = 10
    assert model.partial_fit([[20.0]]).cluster_centers_.item() == 15
    with pytest.raises(ValueError, match="call fit"):
        model.set_params(n_clusters=2).partial_fit([[1.0], [2.0]])


@linux_only
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("u1", "C"), ("f8", "F")])
def test_a_memmap_streams_in_less_memory_than_it_holds(tmp_path, dtype, order):
    rng = np.random.default_rng(6)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (400_000, 100), order == "F")
    X[:] = np.tile((blobs(rng, 4000, 100) + 100).astype(dtype), (100, 1))
    X.flush()
    inertia = in_child(f"""
        X = np.load({str(tmp_path / "X.npy")!r}, mmap_mode="r")
        allow_mb(36)
        out = gunjip.MiniBatchKMeans(8, random_state=0, n_jobs=2).fit(X).inertia_
    """)
    assert inertia / X.size == pytest.approx(1, abs=0.1)
