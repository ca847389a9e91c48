import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, blobs, partition

from gunjip import DBSCAN, HDBSCAN, MSTClustering, NearestNeighbors, make_blobs, make_moons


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
    model = MSTClustering(None, depth=3, factor=1.5, deviations=2, group_factor=None).fit(X)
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


def test_whole_groups_show_gaps_that_sparse_rims_hide():
    found = {None: [], 2.5: []}
    for seed in range(20):
        X, y = make_blobs(1500, centers=[[0, 0], [7, 0], [0, 7], [7, 7]], random_state=seed)
        for factor, scores in found.items():
            labels = MSTClustering(None, group_factor=factor).fit_predict(X)
            scores.append(adjusted_rand_score(y, labels))
    assert np.mean(np.greater(found[None], 0.95)) < 0.7
    assert np.mean(np.greater(found[2.5], 0.95)) >= 0.95


@pytest.mark.parametrize(("gap", "count"), [(2.4, 1), (2.6, 2)])
@pytest.mark.parametrize(("rows", "own_gap"), [(32, 1), (31, 1), (900, 1.7), (900, 2)])
def test_a_gap_between_groups_must_beat_their_edges_and_their_own_gaps(gap, count, rows, own_gap):
    steps = np.ones(2 * rows)
    steps[[rows // 2, rows]] = own_gap, gap
    model = MSTClustering(None).fit(steps.cumsum()[:, None])
    assert model.n_clusters_ == (count if rows >= 32 and own_gap < 2 else 1)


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


def counted_rows(shape, cols, most):
    """Rows of no weight lie among the others, and fill one end."""
    rng = np.random.default_rng(cols)
    X = SHAPES[shape](rng, 400, cols)
    return X, rng.integers(0, most, 400) * (X[:, 0] < np.quantile(X[:, 0], 0.8))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("cols", "most"), [(1, 4), (2, 12), (70, 4)])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples": 1},
        {"min_cluster_size": 6, "min_samples": 14, "cluster_selection_method": "leaf"},
        {"min_cluster_size": 45, "alpha": 1.5, "allow_single_cluster": True},
        {"min_cluster_size": 9, "max_cluster_size": 60, "cluster_selection_epsilon": 0.3},
    ],
    ids=str,
)
def test_weights_are_repeats(shape, cols, most, params):
    X, counts = counted_rows(shape, cols, most)
    found = HDBSCAN(**params, store_centers="centroid").fit(X, sample_weight=counts)
    expected = HDBSCAN(**params, store_centers="centroid").fit(X.repeat(counts, axis=0))
    labels = [
        np.r_[model.labels_.repeat(times), model.predict(X + 0.01), model.predict(X)]
        for model, times in ((found, counts), (expected, 1))
    ]
    assert partition(labels[0]) == partition(labels[1])
    assert_allclose(found.probabilities_.repeat(counts), expected.probabilities_)
    assert_allclose(found.outlier_scores_.repeat(counts), expected.outlier_scores_, atol=1e-12)
    assert_allclose(np.sort(found.centroids_, 0), np.sort(expected.centroids_, 0), atol=1e-12)
    trees = found.condensed_tree_[len(X) :], expected.condensed_tree_[counts.sum() :]
    assert_array_equal(*(np.sort(tree["child_size"]) for tree in trees))
    height = np.quantile(expected.linkage_[:, 2], 0.7) + 1e-9
    flat = found.dbscan_clustering(height).repeat(counts)
    assert partition(flat) == partition(expected.dbscan_clustering(height))


@pytest.mark.parametrize("min_samples", [1, 8])
def test_weights_serve_given_distances(min_samples):
    X, counts = counted_rows("uniform", 2, 7)
    expected = HDBSCAN(min_samples=min_samples).fit(X, sample_weight=counts)
    graph = NearestNeighbors(n_neighbors=150).fit(X).kneighbors_graph(mode="distance")
    for table in (cdist(X, X), graph):
        found = HDBSCAN(min_samples=min_samples, metric="precomputed")
        found.fit(table, sample_weight=counts)
        assert partition(found.labels_) == partition(expected.labels_)
        assert_allclose(found.linkage_[:, 2], expected.linkage_[:, 2])


@pytest.mark.parametrize("model", [HDBSCAN(20), MSTClustering(2), MSTClustering(None)], ids=repr)
def test_rows_of_no_weight_make_no_bridge_and_get_labels(model):
    X = np.column_stack([np.arange(300.0), np.random.default_rng(0).random(300)])
    weights = abs(np.arange(300) - 149.5) > 50
    labels = model.fit_predict(X, sample_weight=weights)
    assert partition(labels[weights]) == [0] * 100 + [1] * 100
    assert_array_equal(labels[[100, 199]], labels[[0, -1]])
    assert partition(model.predict(X[[90, 105, 195]])) == [0, 0, 1]


def test_a_far_row_of_no_weight_is_noise_beside_rows_that_are_not_finite():
    X = np.vstack([blobs(np.random.default_rng(0), 200, 2), [[900, 0], [np.nan, 0]]])
    model = HDBSCAN().fit(X, sample_weight=np.arange(202) != 200)
    assert_array_equal(model.labels_[200:], [-1, -3])
    assert model.outlier_scores_[200] > 0.99


@pytest.mark.parametrize("scale", [0.1, 10**9])
def test_weights_and_sizes_scale_together(scale):
    X = blobs(np.random.default_rng(0), 900, 2)
    found = HDBSCAN(round(40 * scale)).fit(X, sample_weight=scale)
    assert_array_equal(found.linkage_[:, 2], HDBSCAN(40).fit(X).linkage_[:, 2])
    assert partition(found.labels_) == partition(HDBSCAN(40).fit_predict(X))


def test_a_medoid_has_weight():
    X = [[0, 0], [2, 0], [1, 2], [1, 0.7], [90, 0]]
    model = HDBSCAN(store_centers="medoid").fit(X, sample_weight=[4, 3, 3, 0, 5])
    assert partition(model.labels_) == [0, 0, 0, 0, 1]
    assert sorted(model.medoids_.tolist()) == [[0, 0], [90, 0]]


def test_weights_too_light_for_a_core_are_refused():
    with pytest.raises(ValueError, match=r"its sum, 1, must be from 5"):
        HDBSCAN().fit(np.eye(8), sample_weight=1 / 8)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "ties"])
@pytest.mark.parametrize(
    "params",
    [{"n_clusters": 6, "min_share": 0.7}, {"criterion": "inconsistent"}, {"n_clusters": None}],
    ids=str,
)
@pytest.mark.parametrize("scale", [1, 1e-7])
def test_the_spanning_tree_takes_weights_as_repeats(shape, params, scale):
    X, counts = counted_rows(shape, 2, 4)
    counts[:5] *= 30
    found = MSTClustering(**params).fit(X, sample_weight=scale * counts)
    expected = MSTClustering(**params).fit(X.repeat(counts, axis=0))
    assert_array_equal(found.labels_.repeat(counts), expected.labels_)
    assert_array_equal(found.labels_, expected.predict(X))
    assert_array_equal(found.predict(X + 0.1), expected.predict(X + 0.1))


def test_the_spanning_tree_refuses_weights_that_it_cannot_serve():
    with pytest.raises(ValueError, match="n_samples=2 should be >= n_clusters=3"):
        MSTClustering(3).fit(np.eye(4), sample_weight=[1, 0, 1, 0])
    with pytest.raises(ValueError, match="no sample_weight may be 0"):
        MSTClustering(metric="precomputed").fit(1 - np.eye(3), sample_weight=[1, 0, 1])
