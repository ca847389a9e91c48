import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from support import (
    SHAPES,
    blobs,
    in_child,
    linux_only,
    partition,
    reference_distances,
    squared_distances,
)

from gunjip import ConvergenceWarning, KMeans, kmeans_plusplus, make_blobs


def with_centers(centers, **params):
    model = KMeans(1, **params).fit(np.ones((1, centers.shape[1])))
    model.cluster_centers_ = centers
    return model


@pytest.mark.parametrize(("k", "cols"), [(11, 8), (3, 9), (7, 23), (4, 64), (2, 301), (300, 19)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_few_centres_and_lone_rows_go_by_the_reference_distance(k, cols, dtype, simd):
    rng = np.random.default_rng(k)
    centers, X = np.split((rng.integers(3, size=(k + 1037, cols)) / 10).astype(dtype), [k])
    model, table = with_centers(centers), reference_distances(X, centers)
    assert_array_equal(model.predict(X), table.argmin(axis=1))
    assert model.score(X) == pytest.approx(-table.min(axis=1).sum(), rel=1e-13)
    for row, squares in zip(X[:20, None], table, strict=False):
        assert model.predict(row) == squares.argmin()
        assert model.score(row, sample_weight=[2]) == -2 * squares.min()
        assert_array_equal(model.transform(row)[0], np.sqrt(squares).astype(dtype))
    X[-1, -1] = np.nan
    for rows in (X, X[-1:]):
        with pytest.raises(ValueError, match=f"NaN at row {len(rows) - 1}, column {cols - 1}"):
            model.predict(rows)
    centers[1, 2] = np.inf
    with pytest.raises(ValueError, match="cluster_centers_ contains infinity at row 1, column 2"):
        model.predict(X[:1])


def test_textbook_blobs():
    X, y = make_blobs(random_state=1)
    model = KMeans(3, random_state=0).fit(X)
    assert partition(model.labels_) == partition(y)
    assert model.inertia_ == pytest.approx(156.282893, abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_predict_transform_and_score_follow_their_definitions(simd, shape, dtype):
    rng = np.random.default_rng(0)
    for _ in range(25):
        n, d = rng.choice([1, 2, 7, 49, 300, 1100]), rng.choice([1, 2, 3, 4, 5, 7, 8, 17, 70])
        k = rng.choice([1, 2, 8, 9, 17, 64, 300])
        rows = SHAPES[shape](rng, n + k, d).astype(dtype)
        X, model, weights = rows[:n], with_centers(rows[-k - 1 : -1]), rng.random(n)
        squared = squared_distances(X, model.cluster_centers_)
        assert_array_equal(model.predict(X), squared.argmin(axis=1))
        tolerance = 1e-5 if dtype == np.float32 else 1e-12
        assert_allclose(model.transform(X), np.sqrt(squared), rtol=tolerance)
        assert model.score(X, sample_weight=weights) == pytest.approx(
            -weights @ squared.min(axis=1)
        )


@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_far_beyond_the_centres(simd, container, d):
    rng = np.random.default_rng(1)
    model = with_centers(rng.normal(size=(70, d)))
    X = rng.normal(size=(200, d)) * 10.0 ** rng.integers(-30, 12, (200, 1))
    X[::9] *= 1e100
    squared = squared_distances(X, model.cluster_centers_)
    assert_allclose(
        squared[np.arange(200), model.predict(container(X))], squared.min(axis=1), rtol=1e-14
    )
    assert_allclose(model.transform(container(X)), np.sqrt(squared), rtol=1e-12)


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_extreme_units(scale):
    X = blobs(np.random.default_rng(2), 3000, 6)
    plain, scaled = (KMeans(8, random_state=0).fit(rows) for rows in (X, X * scale))
    assert_array_equal(scaled.labels_, plain.labels_)
    assert_allclose(scaled.transform(X * scale) / scale, plain.transform(X), rtol=1e-11)


@pytest.mark.parametrize("scale", [1e-300, 1e200])
def test_the_unit_of_the_weights_scales_only_the_inertia(scale):
    rng = np.random.default_rng(3)
    X, weights = blobs(rng, 500, 2), rng.random(500)
    plain, scaled = (KMeans(8, random_state=0).fit(X, None, w) for w in (weights, weights * scale))
    assert_allclose(scaled.cluster_centers_, plain.cluster_centers_)
    assert scaled.inertia_ / scale == pytest.approx(plain.inertia_)


def lattice(per_blob, d=2):
    grid = np.stack(np.meshgrid(range(7), range(7)), axis=-1).reshape(-1, 2) * 7.0
    return make_blobs(per_blob, centers=np.pad(grid, [(0, 0), (0, d - 2)]), random_state=0)


@pytest.mark.parametrize(
    ("sizes", "d"),
    [([40] * 49, 2), ([1000] * 49, 2), ([1500, 100, 100] * 16 + [100], 2), ([100] * 49, 12)],
    ids=["small", "sampled", "unbalanced", "wider"],
)
def test_refining_finds_every_blob_where_plain_runs_miss_some(sizes, d):
    X, y = lattice(sizes, d)
    best = KMeans(49, init=[X[y == c].mean(axis=0) for c in range(49)]).fit(X).inertia_
    refined = np.array([KMeans(49, random_state=seed).fit(X).inertia_ for seed in range(12)])
    plain = np.array(
        [KMeans(49, n_init=1, random_state=seed).fit(X).inertia_ for seed in range(12)]
    )
    assert (refined <= plain).all()
    assert (refined < 1.005 * best).all()
    assert (plain > 1.02 * best).any()


def test_a_given_start_is_refined_only_on_request():
    X, y = make_blobs(300, centers=[[0, 0], [20, 0], [30, 0]], random_state=0)
    stuck = [[-1, 0], [1, 0], [25, 0]]
    assert adjusted_rand_score(y, KMeans(3, init=stuck).fit_predict(X)) < 0.6
    assert adjusted_rand_score(y, KMeans(3, init=stuck, refine=True).fit_predict(X)) == 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_default_fit_is_consistent_with_its_centres(shape, dtype):
    X = SHAPES[shape](np.random.default_rng(4), 12_000, 5).astype(dtype)
    for k in (3, 20, 130):
        model = KMeans(k, random_state=k).fit(X)
        squared = squared_distances(X, model.cluster_centers_)
        assert_array_equal(model.labels_, squared.argmin(axis=1))
        assert model.inertia_ == pytest.approx(squared.min(axis=1).sum(), rel=1e-12)


def test_more_starts_never_cost_more():
    X = SHAPES["uniform"](np.random.default_rng(5), 500, 2)
    models = [KMeans(15, init="random", n_init=n, random_state=0).fit(X) for n in range(1, 9)]
    costs = [model.inertia_ for model in models]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < costs[0]
    for model in models:
        assert_array_equal(model.labels_, model.predict(X))


def test_a_callable_start_is_called_once_for_each_run():
    X, calls = blobs(np.random.default_rng(6), 200, 2), []

    def init(rows, k, random_state):
        calls.append(rows[random_state.permutation(len(rows))[:k]])
        return calls[-1]

    model = KMeans(5, init=init, random_state=0).fit(X)
    assert len(calls) == 10
    assert model.inertia_ == pytest.approx(min(KMeans(5, init=s).fit(X).inertia_ for s in calls))


def test_bad_starts_are_named():
    X = np.eye(4)
    with pytest.raises(ValueError, match=r"init has shape \(2, 3\).* \(2, 4\)"):
        KMeans(2, init=X[:2, :3]).fit(X)
    with pytest.raises(ValueError, match="init contains NaN at row 1, column 0"):
        KMeans(2, init=[[0] * 4, [np.nan] * 4]).fit(X)
    with pytest.warns(RuntimeWarning, match="one start"):
        KMeans(2, init=X[:2], n_init=3).fit(X)


def test_each_kind_of_random_state_repeats():
    X = SHAPES["uniform"](np.random.default_rng(7), 300, 2)

    def reseeded(seed):
        np.random.seed(seed)

    for make in (int, np.random.RandomState, np.random.default_rng, reseeded):
        a, b, c = (KMeans(9, random_state=make(seed)).fit(X).labels_.tolist() for seed in (1, 1, 2))
        assert a == b != c


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_without_weight_never_become_centres(init):
    X, weights = np.arange(20.0)[:, None], np.isin(np.arange(20), [3, 4, 9])
    with pytest.warns(ConvergenceWarning, match="Only 3"):
        model = KMeans(5, init=init, random_state=0).fit(X, sample_weight=weights)
    assert set(model.cluster_centers_.ravel()) == {3, 4, 9}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cosine_ignores_length_and_sets_empty_rows_aside(container, dtype):
    rng = np.random.default_rng(8)
    directions, y = make_blobs(600, 9, centers=5, random_state=0)
    X = (directions * 10.0 ** rng.integers(-12, 12, (600, 1))).astype(dtype)
    X[:20] = 0
    model = KMeans(5, metric="cosine", random_state=0).fit(container(X))

    expected = np.nan_to_num(cdist(X, model.cluster_centers_, "cosine"), nan=1)
    assert partition(model.labels_[20:]) == partition(y[20:])
    assert_array_equal(model.labels_, expected.argmin(axis=1))
    assert_array_equal(model.predict(container(X)), model.labels_)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)
    assert_allclose(model.transform(container(X)), expected, rtol=1e-5)
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum())
    assert model.set_params(metric="euclidean").score(container(X)) == pytest.approx(
        -model.inertia_
    )


def test_cosine_without_any_direction():
    with pytest.raises(ValueError, match="not all zeros"):
        KMeans(1, metric="cosine").fit(np.zeros((3, 2)))
    assert KMeans(1, metric="cosine").fit([[1.0, 0], [-1, 0]]).inertia_ == 2


def test_an_all_zero_sparse_matrix():
    model = KMeans(1).fit(sparse.csr_array((5, 3)))
    assert_array_equal(model.cluster_centers_, np.zeros((1, 3)))


def test_a_corrupt_sparse_matrix_is_refused():
    X = sparse.csr_array(np.eye(4))
    X.indices[2] = 9
    with pytest.raises(ValueError, match="row 2 of the sparse matrix"):
        KMeans(2).fit(X)


def test_a_bad_cell_in_a_later_block_keeps_its_row_number():
    X = np.ones((700_000, 4), np.float16)
    X[654_321, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at row 654321, column 3"):
        with_centers(np.eye(4)).predict(X)


def test_plusplus_draws_by_weighted_squared_distance():
    X, weights = np.array([[0.0], [1], [3], [7]]), np.array([1.0, 2, 3, 0.5])
    second = squared_distances(X, X) * weights
    expected = weights[:, None] / weights.sum() * second / second.sum(axis=1, keepdims=True)
    seen = np.zeros((4, 4))
    for seed in range(4000):
        _, rows = kmeans_plusplus(X, 2, sample_weight=weights, n_local_trials=1, random_state=seed)
        seen[tuple(rows)] += 1
    assert seen.trace() == 0
    assert stats.chisquare(seen[expected > 0], 4000 * expected[expected > 0]).pvalue > 1e-3


def test_plusplus_with_ample_trials_picks_the_best_row(simd):
    X = blobs(np.random.default_rng(9), 12, 6)
    squared = squared_distances(X, X)
    _, rows = kmeans_plusplus(X, 4, n_local_trials=3000, random_state=0)
    for step in range(1, 4):
        costs = np.minimum(squared[:, rows[:step]].min(axis=1, keepdims=True), squared).sum(axis=0)
        assert costs[rows[step]] == pytest.approx(costs.min())


@pytest.mark.parametrize(("n", "d", "k"), [(40_000, 4, 60), (9000, 130, 300)])
def test_plusplus_on_large_data_is_as_good_as_the_textbook_rule(n, d, k):
    from sklearn.cluster import kmeans_plusplus as reference

    X = np.vstack([SHAPES["low_rank"](np.random.default_rng(10), n, d), np.full((3, d), 500.0)])
    ours, theirs = (
        [
            cdist(X, seeding(X, k, random_state=seed)[0], "sqeuclidean").min(axis=1)
            for seed in range(4)
        ]
        for seeding in (kmeans_plusplus, reference)
    )
    assert all(costs[-1] == 0 for costs in ours)
    assert np.sum(ours) < 1.04 * np.sum(theirs)


@pytest.mark.parametrize("n", [12, 30_000])
def test_plusplus_gives_distinct_rows_and_exhausts_distinct_values_first(n):
    X = (np.arange(n) % 3.0)[:, None]
    centers, rows = kmeans_plusplus(X, 12, random_state=0)
    assert len(set(rows)) == 12
    assert set(centers[:3, 0]) == {0, 1, 2}
    assert_array_equal(centers, X[rows])


@linux_only
@pytest.mark.parametrize(
    ("n", "d", "k", "dtype", "metric"),
    [
        (500_000, 2, 600, "f4", "euclidean"),
        (300_000, 10, 500, "f8", "cosine"),
        (100_000, 16, 400, "f4", "euclidean"),
        (60_000, 128, 500, "f4", "euclidean"),
    ],
)
def test_extra_memory_is_within_the_input_plus_100_bytes_a_row(n, d, k, dtype, metric):
    extra = in_child(f"""
        rng = np.random.default_rng(0)
        X = (rng.random(({n}, {d})) * 0.9 ** np.arange({d})).astype("{dtype}")
        model = gunjip.KMeans({k}, max_iter=5, metric="{metric}", n_jobs=2)
        weights = rng.random({n})
        out = extra_peak_mb(lambda: model.fit(X, sample_weight=weights))
    """)
    assert extra * 2**20 < n * (d * np.dtype(dtype).itemsize + 100)
