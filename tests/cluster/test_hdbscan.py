import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, blobs, partition

from gunjip import DBSCAN, HDBSCAN, MSTClustering, NearestNeighbors, make_moons


def reachabilities(X, min_samples, alpha=1):
    table = cdist(X, X)
    cores = np.sort(table, axis=1)[:, min_samples - 1]
    return np.maximum(table / alpha, np.maximum.outer(cores, cores))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("cols", "min_samples", "alpha"), [(1, 1, 1), (2, 5, 1), (3, 40, 0.5), (12, 3, 2), (70, 6, 1)]
)
def test_the_tree_is_the_single_linkage_of_mutual_reachability(shape, cols, min_samples, alpha):
    X = SHAPES[shape](np.random.default_rng(cols), 900, cols)
    found = HDBSCAN(min_samples=min_samples, alpha=alpha, n_jobs=3).fit(X).linkage_
    expected = hierarchy.linkage(squareform(reachabilities(X, min_samples, alpha), checks=False))
    assert_allclose(hierarchy.cophenet(found), hierarchy.cophenet(expected), rtol=1e-12)


def labels_by_definition(X, size, min_samples):
    """Excess of mass, cutting all the longest edges at once."""
    heights = squareform(
        hierarchy.cophenet(
            hierarchy.linkage(squareform(reachabilities(X, min_samples), checks=False))
        )
    )

    def select(rows, birth):
        alive, stability = rows, 0
        while True:
            inside = heights[np.ix_(alive, alive)]
            level, leaders = 1 / inside.max(), (inside < inside.max()).argmax(axis=1)
            parts = [p for i in np.unique(leaders) if len(p := alive[leaders == i]) >= size]
            stability += (level - birth) * (len(alive) - (len(parts[0]) if len(parts) == 1 else 0))
            if len(parts) != 1:
                break
            alive = parts[0]
        below = [select(part, level) for part in parts]
        total = sum(mass for mass, _ in below)
        return (
            (total, [c for _, found in below for c in found])
            if total > stability or not birth
            else (stability, [rows])
        )

    labels = np.full(len(X), -1)
    for label, rows in enumerate(select(np.arange(len(X)), 0)[1]):
        labels[rows] = label
    return labels


@pytest.mark.parametrize("seed", range(12))
def test_partition_follows_the_definition_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(25, size=(150, 2)) * 1.0 if seed % 2 else blobs(rng, 200, 2, spread=4)
    size, order = 4 + seed // 2, rng.permutation(len(X))
    expected = labels_by_definition(X, size, 5)
    assert partition(HDBSCAN(size, 5).fit_predict(X)) == partition(expected)
    assert partition(HDBSCAN(size, 5).fit_predict(X[order])) == partition(expected[order])


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 40},
        {"allow_single_cluster": True},
    ],
)
@pytest.mark.parametrize("spread", [0.0, 5.0])
def test_agrees_with_scikit_learn_where_no_edges_tie(params, spread):
    X = blobs(np.random.default_rng(0), 500, 2, spread=spread)
    ours, theirs = (
        cls(8, 1, copy=True, store_centers="centroid", **params).fit(X)
        for cls in (HDBSCAN, cluster.HDBSCAN)
    )
    assert partition(ours.labels_) == partition(theirs.labels_)
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    assert_allclose(np.sort(ours.centroids_, axis=0), np.sort(theirs.centroids_, axis=0))
    assert partition(ours.dbscan_clustering(0.3)) == partition(theirs.dbscan_clustering(0.3))


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_epsilon_keeps_close_clusters_together(method):
    X = (
        np.repeat([[0], [3], [100], [103]], 20, axis=0)
        + np.random.default_rng(0).random((80, 1)) / 5
    )
    model = HDBSCAN(10, cluster_selection_epsilon=5.0, cluster_selection_method=method)
    assert partition(model.fit_predict(X)) == [0] * 40 + [1] * 40


def test_condensed_tree_scores_and_medoids():
    X = np.array([[0], [1], [3], [20], [24], [29], [90]])
    model = HDBSCAN(3, 1, store_centers="medoid").fit(X)
    tree = model.condensed_tree_
    assert_allclose(1 / tree["lambda_val"], [2, 2, 2, 5, 5, 5, 61, 17, 17])
    assert (tree["parent"].tolist(), tree["child_size"][7:].tolist()) == (
        [8, 8, 8, 9, 9, 9, 7, 7, 7],
        [3, 3],
    )
    assert_allclose(model.outlier_scores_, [0] * 6 + [1 - 2 / 61])
    assert model.medoids_.tolist() == [[1], [24]]


def test_duplicates_leave_scores_finite_and_members_probable():
    X = np.vstack(
        [
            np.zeros((30, 2)),
            blobs(np.random.default_rng(0), 300, 2, k=2, spread=0),
            np.full((30, 2), 50),
        ]
    )
    model = HDBSCAN(20, 5).fit(X)
    assert np.isfinite(model.outlier_scores_).all()
    assert model.probabilities_[model.labels_ >= 0].min() > 0


def test_precomputed_distances_dense_sparse_and_infinite():
    X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [8]], 30, axis=0)
    table, expected = cdist(X, X), HDBSCAN().fit(X)
    for given in (table, sparse.csr_array(table)):
        model = HDBSCAN(metric="precomputed").fit(given)
        assert_allclose(model.probabilities_, expected.probabilities_)
        assert partition(model.predict(table)) == partition(expected.labels_)
    apart = HDBSCAN(metric="precomputed").fit(np.where(table < 6, table, np.inf))
    assert partition(apart.labels_) == partition(expected.labels_)
    with pytest.raises(ValueError, match="2 pieces"):
        model.fit(NearestNeighbors().fit(X).kneighbors_graph(None, 9, "distance"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_are_not_finite_get_labels_of_their_own(form):
    X = blobs(np.random.default_rng(0), 200, 2)
    bad = np.vstack([[[np.inf, 0], [np.nan, np.inf]], X])
    model, clean = HDBSCAN().fit(form(bad)), HDBSCAN().fit(X)
    for labels in (model.labels_, model.predict(form(bad))):
        assert_array_equal(labels, [-2, -3, *clean.labels_])
    assert_array_equal(model.cut(4), [-2, -3, *clean.cut(4)])
    assert_array_equal(model.probabilities_[:2], [0, np.nan])
    assert model.predict(form(bad[:2])).tolist() == [-2, -3]


def test_predict_leaves_far_rows_out():
    X = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[0], [100]], 200, axis=0)
    model = HDBSCAN(30).fit(X)
    assert model.predict([[0.5, 0], [50, 50], [99, 101]]).tolist() == [
        model.labels_[0],
        -1,
        model.labels_[-1],
    ]


def test_a_cut_is_dbscan_on_the_core_rows():
    X = blobs(np.random.default_rng(0), 600, 2)
    flat = DBSCAN(0.4).fit(X)
    core = flat.core_sample_indices_
    assert partition(HDBSCAN().fit(X).cut(height=0.4)[core]) == partition(flat.labels_[core])


@pytest.mark.parametrize("shape", SHAPES)
def test_spanning_edges_have_the_lengths_of_single_linkage(shape, simd):
    X = SHAPES[shape](np.random.default_rng(0), 1500, 3)
    model = MSTClustering(4).fit(X)
    assert_allclose(np.linalg.norm(np.subtract(*X[model.edges_.T]), axis=1), model.linkage_[:, 2])
    assert_allclose(model.linkage_[:, 2], hierarchy.linkage(X)[:, 2])


def test_inconsistency_follows_its_definition():
    X = np.random.default_rng(0).normal(size=(80, 2))
    model = MSTClustering(None, depth=3, factor=1.5, deviations=2).fit(X)
    edges, lengths = model.edges_, model.linkage_[:, 2]
    for edge, score in enumerate(model.inconsistency_):
        others = np.delete(np.arange(79), edge)
        graph = sparse.coo_array((np.ones(78), edges[others].T), shape=(80, 80))
        steps = sparse.csgraph.shortest_path(graph.toarray(), directed=False)[edges[edge]]
        sides = [lengths[others][side[edges[others]].max(axis=1) <= 3] for side in steps]
        allowed = [
            max(1.5 * s.mean(), s.mean() + 2 * s.std()) if len(s) >= 3 else np.inf for s in sides
        ]
        assert score == pytest.approx(lengths[edge] / max(allowed))
    doubled = MSTClustering(**model.get_params()).fit(np.tile(X, (2, 1)))
    assert_allclose(doubled.inconsistency_[80:], model.inconsistency_)


def test_inconsistent_edges_part_clusters_that_long_edges_do_not():
    moons, y = make_moons(400, noise=0.03, random_state=0)
    X, y = (
        np.vstack([moons, np.random.default_rng(0).random((200, 2)) * 30 + [25, 0]]),
        np.r_[y, [2] * 200],
    )
    assert adjusted_rand_score(y, MSTClustering(3, min_share=0).fit_predict(X)) < 0.7
    for model in (MSTClustering(3, criterion="inconsistent"), MSTClustering(None)):
        assert partition(model.fit_predict(X)) == partition(y)


@pytest.mark.parametrize("criterion", ["longest", "inconsistent"])
def test_stray_rows_use_up_no_cluster_of_the_spanning_tree(criterion):
    moons, y = make_moons(400, noise=0.05, random_state=0)
    clump = np.random.default_rng(0).normal([-6, 1], 0.03, (20, 2))
    X, y = np.vstack([moons, clump, [[9, 0]]]), np.r_[y, [0] * 20, 1]
    assert partition(MSTClustering(2, criterion=criterion).fit_predict(X)) == partition(y)
    plain = MSTClustering(2, criterion=criterion, min_share=0).fit_predict(X)
    assert np.bincount(plain).min() <= 20


def test_the_spanning_tree_gives_any_number_of_clusters_that_it_can():
    X = np.cumsum(np.arange(30.0))[:, None]
    for k in (1, 2, 7, 30):
        assert set(MSTClustering(k, min_share=1).fit_predict(X)) == set(range(k))
