import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from sklearn.datasets import make_circles
from support import partition, squared_distances

import gunjip
from gunjip import SpectralClustering, _core
from gunjip._base.inputs import Data
from gunjip.cluster._graph import Graph

ROUNDINGS = ["kmeans", "discretize", "cluster_qr"]


def communities(n, k, inside, between):
    truth = np.arange(n) % k
    links = np.triu(
        np.random.default_rng(0).random((n, n))
        < np.where(truth == truth[:, None], inside, between),
        1,
    )
    return (links + links.T).astype(float), truth


def graphs():
    X, ring = np.random.default_rng(0).random((900, 2)) * [3, 1], np.roll(np.eye(1200), 1, 0)
    near = gunjip.NearestNeighbors(n_neighbors=10).fit(X).kneighbors_graph()
    return {
        "planar": near + near.T,
        "ring": sparse.csr_array(ring + ring.T),
        "network": sparse.csr_array(communities(900, 5, 0.1, 0.004)[0]),
        "pieces": sparse.block_diag(
            [sparse.csr_array(communities(n, 2, 0.2, 0.01)[0]) for n in (300, 200)], "csr"
        ),
        "wide kernel": np.exp(-squared_distances(X, X)),
        "narrow kernel": np.exp(-300 * squared_distances(X, X)),
    }


@pytest.mark.parametrize(
    "name", ["planar", "ring", "network", "pieces", "wide kernel", "narrow kernel"]
)
def test_embedding_spans_the_leading_eigenvectors(name, simd):
    affinities = graphs()[name]
    with Graph(affinities, borrowed=True, least=5) as graph, _core.Context(2) as ctx:
        found = graph.embed(ctx, 5, tol=1e-6, seed=0, semidefinite="kernel" in name)
    table = affinities.toarray() if sparse.issparse(affinities) else affinities
    np.fill_diagonal(table, 0)
    expected = linalg.eigh(table, np.diag(table.sum(axis=1)))[1][:, -5:]
    assert linalg.subspace_angles(found[:, :5], expected).max() < 1e-4


@pytest.mark.parametrize("name", ["planar", "ring", "network", "pieces"])
@pytest.mark.parametrize("hubs", [0, 2])
def test_the_sparse_factor_solves_and_fills_in_as_little_as_superlus(name, hubs):
    links = graphs()[name].toarray()
    links[:hubs] = links[:, :hubs] = 1
    diagonal = links.sum(axis=1).max() + 1
    matrix = sparse.csc_array(diagonal * np.eye(len(links)) - links)
    block = np.random.default_rng(0).normal(size=(len(links), 24))
    with _core.Context(2) as ctx:
        factor = _core.SparseFactor(ctx, Data(sparse.csr_array(links)).matrix(), diagonal)
        assert_allclose(matrix @ factor.solve(ctx, block.copy()), block, atol=1e-12)
    theirs = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert factor.entries + len(links) < 1.1 * theirs.L.nnz


def test_an_edge_from_one_end_joins_pieces_but_cannot_be_factored():
    links = sparse.csr_array(1.0 * (np.random.default_rng(0).random((300, 300)) < 0.002))
    with _core.Context(1) as ctx:
        pieces = _core.graph_pieces(ctx, Data(links).matrix())
        with pytest.raises(ValueError, match="symmetrically"):
            _core.SparseFactor(ctx, Data(links).matrix(), 9)
    assert partition(pieces) == partition(connected_components(links, directed=False)[1])


@pytest.mark.filterwarnings("ignore:The graph is not fully connected")
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_defaults_separate_curved_shapes_in_any_unit(rounding, affinity, unit):
    for X, truth in (
        gunjip.make_moons(500, noise=0.05, random_state=0),
        make_circles(500, noise=0.04, factor=0.5, random_state=0),
    ):
        model = SpectralClustering(
            2, affinity=affinity, assign_labels=rounding, random_state=0
        ).fit(X[:400] * unit)
        assert partition(np.r_[model.labels_, model.predict(X[400:] * unit)]) == partition(truth)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_finds_communities(rounding, form):
    links, truth = communities(600, 4, 0.2, 0.005)
    model = SpectralClustering(
        4, affinity="precomputed", assign_labels=rounding, random_state=0
    ).fit(form(links))
    assert partition(model.labels_) == partition(truth)
    assert_array_equal(model.predict(form(links)), model.labels_)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
def test_long_clusters_are_parted_and_not_cut_across(form):
    """Two chains of 150 vertices, side by side, with a few weak rungs."""
    chain = np.eye(150, k=1) + np.eye(150, k=-1)
    rungs = np.diag(0.02 * (np.arange(150) % 25 == 12))
    links = form(sparse.csr_array(np.block([[chain, rungs], [rungs, chain]])))
    plain, refined = (
        SpectralClustering(2, affinity="precomputed", refine=refine, random_state=0).fit(links)
        for refine in (False, True)
    )
    assert partition(refined.labels_) == [0] * 150 + [1] * 150
    assert plain.labels_[0] == plain.labels_[150] != plain.labels_[149]


@pytest.mark.parametrize("copies", [1, 3])
def test_the_default_kernel_narrows_to_a_clear_gap(copies):
    for X, truth in (
        gunjip.make_moons(100, noise=0.04, random_state=1),
        make_circles(300, noise=0.02, factor=0.6, random_state=1),
    ):
        labels = SpectralClustering(2, random_state=0).fit_predict(X.repeat(copies, axis=0))
        assert partition(labels) == partition(truth.repeat(copies))


def test_kernels_agree_across_runs_of_rows():
    X = np.random.default_rng(0).random((1100, 3))
    model = SpectralClustering(2, affinity="poly", random_state=0).fit(X)
    table = (X @ X.T + 1) ** 3
    assert_allclose(model.affinity_matrix_, table)
    assert_array_equal(model.predict(X), (table @ np.eye(2)[model.labels_]).argmax(axis=1))


def test_more_pieces_than_clusters_stay_whole():
    links = linalg.block_diag(*[np.ones((6, 6))] * 7)
    with pytest.warns(UserWarning, match="7 pieces"):
        first, second = (
            SpectralClustering(3, affinity="precomputed").fit_predict(links) for _ in range(2)
        )
    assert_array_equal(first, second)
    assert set(first) == {0, 1, 2}
    assert not np.ptp(first.reshape(7, 6), axis=1).any()


def test_a_far_row_does_not_become_a_cluster():
    X, truth = gunjip.make_blobs(300, centers=[[0, 0], [10, 0]], random_state=0)
    labels = SpectralClustering(2, random_state=0).fit_predict(np.vstack([X, [[40, 0]]]))
    assert partition(labels) == partition(np.r_[truth, 1])


def test_negative_affinities_are_refused():
    with pytest.raises(ValueError, match="not negative"):
        SpectralClustering(2, affinity="precomputed").fit(-np.ones((5, 5)))


@pytest.mark.parametrize("strays", [12, 72])
def test_stray_rows_do_not_take_a_cluster(strays):
    X, y = gunjip.make_moons(600, noise=0.06, random_state=0)
    noise = np.random.default_rng(0).uniform([-1.3, -1.55], [2.3, 2.05], (strays, 2))
    labels = SpectralClustering(2, random_state=0).fit(np.vstack([X, noise])).labels_
    assert partition(labels[:600]) == partition(y)
    assert labels.min() == 0


@pytest.mark.parametrize("size", [3, 15])
def test_a_small_cluster_stays_where_the_rest_do_not_fall_apart(size):
    X, y = gunjip.make_blobs([600, 600, size], centers=[[0, 0], [10, 0], [5, 12]], random_state=0)
    assert partition(SpectralClustering(3, random_state=0).fit(X).labels_) == partition(y)


def counts(n, most=3):
    return np.random.default_rng(1).integers(most + 1, size=n)


@pytest.mark.parametrize("name", ["planar", "network", "wide kernel", "narrow kernel"])
def test_a_weighted_graph_has_the_modes_of_its_copies(name):
    affinities = graphs()[name]
    if name == "planar":
        affinities = affinities + 0.7 * sparse.identity(900)
    weights = counts(900, 2) + (name == "planar")
    copies = np.arange(900).repeat(weights)
    options = {"borrowed": True, "least": 5}
    with (
        Graph(affinities, weights=1.0 * weights, **options) as weighted,
        Graph(affinities[copies][:, copies], **options) as repeated,
        _core.Context(2) as ctx,
    ):
        found, expected = (
            graph.embed(ctx, 5, tol=1e-7, seed=0, semidefinite="kernel" in name)[:, :5]
            for graph in (weighted, repeated)
        )
    assert_allclose(abs(found.repeat(weights[weighted.kept], axis=0)), abs(expected), atol=1e-4)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("affinity", ["rbf", "laplacian", "poly", "chi2"])
def test_weights_act_as_repeated_rows(rounding, affinity):
    X = gunjip.make_blobs(240, centers=[[5, 5], [9, 5]], random_state=0)[0]
    weights = counts(240) * (1 + 2 * (X[:, 0] > 8))
    weighted, repeated = (
        SpectralClustering(
            2, affinity=affinity, assign_labels=rounding, eigen_tol=0, random_state=0
        )
        for _ in range(2)
    )
    weighted.fit(X, sample_weight=weights)
    repeated.fit(X.repeat(weights, axis=0))
    assert weighted.gamma_ == repeated.gamma_
    assert partition(weighted.labels_.repeat(weights)) == partition(repeated.labels_)
    assert partition(weighted.predict(X + 0.3)) == partition(repeated.predict(X + 0.3))
    assert_array_equal(weighted.labels_[weights == 0], weighted.predict(X[weights == 0]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_weights_of_any_size_on_a_network(form, unit):
    links, truth = communities(600, 4, 0.4, 0.002)
    weights = unit * counts(600) * np.where(np.arange(600) % 7, 1, 1e-14)
    model = SpectralClustering(4, affinity="precomputed", random_state=0)
    assert partition(model.fit_predict(form(links), sample_weight=weights)) == partition(truth)
    assert_array_equal(model.predict(form(links)), model.labels_)


def test_a_saved_model_leaves_out_rows_of_no_weight(tmp_path):
    X = gunjip.make_moons(200, noise=0.05, random_state=0)[0]
    model = SpectralClustering(2, random_state=0).fit(X, sample_weight=counts(200))
    gunjip.save(model, tmp_path / "model")
    assert_array_equal(gunjip.NativeModel(tmp_path / "model").predict(X), model.labels_)


def test_weights_that_cannot_be_honoured_are_refused():
    X = np.random.default_rng(0).random((30, 2))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        SpectralClustering(2, affinity="nearest_neighbors").fit(X, sample_weight=counts(30))
    with pytest.raises(ValueError, match="positive for 2 rows, fewer than n_clusters=3"):
        SpectralClustering(3).fit(X, sample_weight=np.arange(30) < 2)
