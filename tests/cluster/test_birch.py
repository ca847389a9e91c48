import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, blobs, in_child, linux_only, partition

from gunjip import DBSCAN, Birch, BisectingKMeans, ConvergenceWarning, KMeans, make_blobs


@pytest.mark.parametrize(
    ("cols", "threshold", "branching"), [(1, 0.01, 2), (2, 0.2, 5), (6, 1.2, 50), (20, 2.5, 70)]
)
def test_a_numeric_threshold_gives_scikit_learns_tree(cols, threshold, branching, simd):
    X = blobs(np.random.default_rng(0), 1200, cols)
    params = {"threshold": threshold, "branching_factor": branching, "n_clusters": None}
    expected = cluster.Birch(**params).fit(X).subcluster_centers_
    assert_allclose(
        Birch(**params).fit(X).subcluster_centers_, expected[expected[:, 0].argsort()], atol=1e-10
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("branching", [2, 7, 50])
def test_rebuilds_and_refinement_lose_nothing(shape, branching):
    rng = np.random.default_rng(0)
    X, weights = SHAPES[shape](rng, 4000, 3), rng.integers(3, size=4000)
    params = {"branching_factor": branching, "max_subclusters": 150, "n_clusters": None}
    model = Birch(**params).fit(X, sample_weight=weights)
    masses, centers, radii = (
        model.subcluster_weights_,
        model.subcluster_centers_,
        model.subcluster_radii_,
    )
    assert 50 < len(masses) <= 150 and masses.sum() == weights.sum()
    assert radii.max() <= model.threshold_ * (1 + 1e-9)
    mean = np.average(X, 0, weights)
    assert_allclose(np.average(centers, 0, masses), mean, rtol=1e-9)
    assert_allclose(
        masses @ (radii**2 + ((centers - mean) ** 2).sum(axis=1)),
        weights @ ((X - mean) ** 2).sum(axis=1),
        rtol=1e-9,
    )
    tree = model._tree
    above = np.add.reduceat(tree["entries"][:, 0], np.cumsum(tree["node_sizes"])[:-1])
    assert_array_equal(tree["entries"][: len(above), 0], above)
    assert tree["node_sizes"].max() <= branching

    streamed = Birch(**params)
    for rows in np.array_split(np.arange(4000), 7):
        streamed = pickle.loads(
            pickle.dumps(streamed.partial_fit(X[rows], sample_weight=weights[rows]))
        )
    assert_array_equal(streamed.subcluster_centers_, centers)


def test_refinement_needs_fewer_nodes_for_ordered_rows():
    X = blobs(np.random.default_rng(0), 20_000, 2)
    plain, refined = (
        Birch(threshold=0.05, branching_factor=6, refine=r).fit(X[X[:, 0].argsort()])
        for r in (False, True)
    )
    assert len(refined._tree["node_sizes"]) < len(plain._tree["node_sizes"])


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 1e9), (1e6, 0)])
@pytest.mark.parametrize("ordered", [False, True])
def test_the_default_suits_any_unit(scale, shift, ordered):
    X, y = make_blobs(20_000, 4, centers=9, shuffle=not ordered, random_state=3)
    best = adjusted_rand_score(y, KMeans(9, random_state=0).fit_predict(X))
    assert adjusted_rand_score(y, Birch(n_clusters=9).fit_predict(X * scale + shift)) > best - 0.01


def test_a_large_offset_does_not_cancel():
    X = np.repeat([[0], [4], [8], [12]], 25, axis=0) + np.random.default_rng(0).random((100, 1)) / 4
    assert (
        Birch(threshold=0.5, n_clusters=None).fit_predict(X + 1e9).tolist()
        == np.repeat(range(4), 25).tolist()
    )


def test_sparse_entries_are_set_aside():
    rng = np.random.default_rng(0)
    X, y = make_blobs(20_000, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    stray = rng.choice(10_000, 60, replace=False)
    X[stray], y[stray] = rng.uniform(30, 3000, (60, 2)), -1
    assert adjusted_rand_score(y, Birch().fit_predict(X)) < 0.1
    model = Birch(outlier_fraction=0.25).fit(X)
    assert_array_equal(model.labels_[stray], -1)
    assert adjusted_rand_score(y, model.labels_) > 0.95
    assert model._tree["entries"][
        -len(model.outlier_centers_) :, 0
    ].sum() + model.subcluster_weights_.sum() == len(X)


def test_any_clusterer_groups_the_weighted_subclusters():
    X = np.repeat([[0.0], [1], [10], [30]], [50, 50, 1, 20], axis=0)
    inner = DBSCAN(2, min_samples=10)
    model = Birch(n_clusters=inner).fit(X)
    assert model.subcluster_labels_.tolist() == [0, 0, -1, 1] and not hasattr(inner, "labels_")
    assert partition(model.cut(2)) == [0] * 101 + [1] * 20
    assert (
        len(set(model.set_params(n_clusters=cluster.MeanShift(bandwidth=3)).partial_fit().labels_))
        == 3
    )
    with pytest.warns(ConvergenceWarning, match="only 4 subclusters"):
        model.set_params(n_clusters=5).fit(X)


def test_a_deep_tree_pickles():
    X = np.random.default_rng(0).random((3000, 2))
    model = Birch(threshold=1e-4, branching_factor=4, n_clusters=None).fit(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@linux_only
def test_a_stream_runs_in_flat_memory():
    mb = in_child("""
        rng, model = np.random.default_rng(0), gunjip.Birch(compute_labels=False)
        stream = lambda n: [model.partial_fit(rng.normal(size=(20_000, 3))) for _ in range(n)]
        stream(5)
        out = extra_peak_mb(lambda: stream(100))
    """)
    assert mb < 3


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_bisecting_equals_scikit_learns_from_the_same_starts(strategy):
    X, Q = np.split(blobs(np.random.default_rng(0), 1100, 3), [1000])
    params = {
        "init": lambda X, k, random_state: X[:2].copy(),
        "bisecting_strategy": strategy,
        "tol": 0,
    }
    ours, theirs = (cls(11, **params).fit(X) for cls in (BisectingKMeans, cluster.BisectingKMeans))
    assert partition(np.r_[ours.labels_, ours.predict(Q)]) == partition(
        np.r_[theirs.labels_, theirs.predict(Q)]
    )
    assert_allclose([ours.inertia_, ours.score(Q)], [theirs.inertia_, theirs.score(Q)])
    assert hierarchy.is_valid_linkage(ours.linkage_) and hierarchy.is_monotonic(ours.linkage_)
    assert partition(ours.cut(4)) == partition(BisectingKMeans(4, **params).fit_predict(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [100, 1000])
def test_bisecting_by_default_cuts_through_fewer_blobs_than_from_random_rows(form, n):
    cut = {"auto": 0, "random": 0}
    for seed in range(200):
        centers = np.random.default_rng(seed).uniform(-12, 12, (4 + seed % 7, 5))
        if pdist(centers).min() < 9:
            continue
        X, y = make_blobs(n, centers=centers, random_state=seed)
        for init in cut:
            labels = BisectingKMeans(y.max() + 1, init=init, random_state=seed).fit_predict(form(X))
            cut[init] += partition(labels) != partition(y)
    assert cut["auto"] < 0.7 * cut["random"]


@pytest.mark.parametrize("n", [60, 6000])
def test_bisecting_finds_the_few_rows_that_have_weight(n):
    X, weights = np.random.default_rng(0).normal(size=(n, 2)), np.zeros(n)
    weights[[3, 30, 50]] = 1, 1e-12, 5
    model = BisectingKMeans(3, random_state=0).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_centers_[model.labels_[weights > 0]], X[weights > 0])


def test_bisecting_runs_out_of_distinct_rows_gracefully():
    X = np.repeat([[0.0], [1], [5]], 4, axis=0)
    with pytest.warns(ConvergenceWarning, match="Only 3"):
        model = BisectingKMeans(6, random_state=0).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == KMeans(3).fit(X).inertia_ == 0
