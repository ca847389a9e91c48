import pickle

import numpy as np
import pandas as pd
import pytest
from metric_cases import CASES, take, with_copies
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors
from support import SHAPES, reference_distances

from gunjip import KDTree, NearestNeighbors, pairwise_distances


def method_of(model):
    with model._context() as ctx:
        return model._items.index(ctx, model._space).method()


def check_against(table, model, queries, k):
    """`table` must have the model's own bits, so that ties are the same."""
    if queries is None:
        table = table + np.diag(np.full(len(table), np.inf))
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    distances, indices = model.kneighbors(queries, k)
    assert_array_equal(indices, order)
    return distances, np.take_along_axis(table, order, 1)


def check_radius(table, model, queries, radii):
    inside = table <= np.reshape(radii, (-1, 1))
    if queries is None:
        np.fill_diagonal(inside, False)
    graph = model.radius_neighbors_graph(queries, radii)
    assert_array_equal(graph.indptr[1:], inside.sum(axis=1).cumsum())
    assert_array_equal(graph.indices, inside.nonzero()[1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cols", [1, 2, 3, 6, 19, 70])
def test_neighbours_equal_brute_force(shape, cols, simd):
    rng = np.random.default_rng(cols)
    dtype = np.float32 if cols % 3 == 0 else np.float64
    X, Q = np.split(SHAPES[shape](rng, 560, cols).astype(dtype), [500])
    Q[:3] = [X[7], X[0] * 1e6, X[1] + 1e17]
    own, new = reference_distances(X, X), reference_distances(Q, X)
    for algorithm in ("kd_tree", "brute"):
        model = NearestNeighbors(algorithm=algorithm).fit(X)
        for table, queries, k in ((own, None, 7), (own, X, 1), (new, Q, 20), (new, Q, 200)):
            found, squares = check_against(table, model, queries, k)
            assert_array_equal(found, np.sqrt(squares).astype(dtype))
        check_radius(np.sqrt(own), model, None, np.sqrt(np.sort(own[0])[30]))
        check_radius(np.sqrt(new), model, Q, np.sqrt(new[:, 5]))


@pytest.mark.parametrize("shape", ["low_rank", "duplicates", "two_scales"])
def test_sketches_of_wide_rows_lose_no_neighbour(shape, simd):
    rng = np.random.default_rng(0)
    X = SHAPES[shape](rng, 20_000 if shape == "duplicates" else 3100, 140).astype(np.float32)
    Q = np.vstack([X[:20], X[:20] + rng.normal(size=(20, 140)), X[:1] * 1e12]).astype(np.float32)
    model, table = NearestNeighbors().fit(X), reference_distances(Q, X)
    check_against(table, model, Q, 12)
    check_radius(np.sqrt(table), model, Q, np.sqrt(np.sort(table, axis=1)[:, 15]))


@pytest.mark.parametrize("trouble", ["none", "offset", "outliers", "coarse"])
def test_byte_codes_lose_no_neighbour(trouble, simd):
    """Rows near a plane make sketches pay, and so bring the codes in."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3100, 3)) @ rng.normal(size=(3, 141)) + 0.01 * rng.normal(size=(3100, 141))
    if trouble == "outliers":
        X[1::97] *= 50
    X = np.round(X) if trouble == "coarse" else X + (1e7 if trouble == "offset" else 0)
    Q = np.vstack([X[:40] + 0.001, X[1::97] + 0.5])
    model, table = NearestNeighbors().fit(X), reference_distances(Q, X)
    check_against(table, model, Q, 12)
    check_radius(np.sqrt(table), model, Q, np.sqrt(np.sort(table, axis=1)[:, 15]))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_first_queries_scan_and_find_what_the_index_does(metric, dtype, simd):
    X = SHAPES["ties"](np.random.default_rng(0), 700, 27).astype(dtype)
    model = NearestNeighbors(n_neighbors=30, metric=metric).fit(X)
    parts = np.split(X[:12] + dtype(0.5), [1, 3, 6])
    early = [np.vstack(found) for found in zip(*map(model.kneighbors, parts), strict=True)]
    assert model._items._core_index is None
    late = model.kneighbors(X + dtype(0.5))
    assert model._items._core_index is not None
    for scanned, indexed in zip(early, late, strict=True):
        assert_array_equal(scanned, indexed[:12])


@pytest.mark.parametrize("name", CASES)
def test_every_metric_gives_the_neighbours_of_its_table(name):
    metric, params, X, expected = with_copies(name, 180)
    powers = {"p": params["p"]} if "p" in params else {}
    model = NearestNeighbors(metric=metric, metric_params=params, **powers).fit(X)
    distances, indices = model.kneighbors(X, 180)
    table = np.empty((180, 180))
    np.put_along_axis(table, indices, distances, 1)
    assert_allclose(table, expected, rtol=1e-11, atol=1e-14)
    restored = pickle.loads(pickle.dumps(model))
    some = np.arange(3, 180, 7)
    for subject, queries, rows in ((model, None, table), (restored, take(X, some), table[some])):
        assert_array_equal(*check_against(rows, subject, queries, 9))
        check_radius(rows, subject, queries, np.sort(table[0])[40])


@pytest.mark.parametrize("cols", [3, 80])
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_rows_without_a_direction_are_at_distance_one(cols, metric):
    X = np.random.default_rng(0).normal(size=(100, cols))
    X[::9] = 0
    model, table = NearestNeighbors(metric=metric).fit(X), pairwise_distances(X, metric=metric)
    assert_allclose(*check_against(table, model, None, 60), rtol=1e-12)
    check_radius(table, model, X, 0.9)


def test_auto_chooses_by_the_data_and_not_its_width():
    rng = np.random.default_rng(0)
    flat = rng.normal(size=(20_000, 2)) @ rng.normal(size=(2, 24))
    assert method_of(NearestNeighbors().fit(flat)) == "tree"
    assert method_of(NearestNeighbors().fit(rng.normal(size=flat.shape))) == "tiles"


@pytest.mark.parametrize("cols", [1, 2, 5])
def test_sorted_and_exponentially_spaced_rows_keep_the_tree_shallow(cols):
    X = np.repeat(1.08 ** np.arange(-2000.0, 2000)[:, None], cols, axis=1)
    assert_array_equal(NearestNeighbors().fit(X).kneighbors(None, 1)[1][1:, 0], np.arange(3999))


def test_precomputed_distances_dense_and_sparse():
    X, Q = np.split(np.random.default_rng(0).integers(9, size=(330, 2)), [300])
    direct = NearestNeighbors(n_neighbors=4).fit(X)
    graphs = [direct.kneighbors_graph(A, 6, "distance") for A in (X, None, Q)]
    dense = pairwise_distances(X), pairwise_distances(Q, X)
    for fitted, asked in (dense, graphs[::2], graphs[1:], (dense[0], graphs[2])):
        given = NearestNeighbors(n_neighbors=4, metric="precomputed").fit(fitted)
        assert_array_equal(given.kneighbors(), direct.kneighbors())
        assert_array_equal(given.kneighbors(asked), direct.kneighbors(Q))
    with pytest.raises(ValueError, match="7 neighbors per row are required"):
        given.kneighbors(graphs[2], 7)
    with pytest.raises(ValueError, match="square"):
        given.fit(dense[1])


def test_outputs_have_scikit_learns_form():
    X, Q = np.split(np.random.default_rng(0).normal(size=(230, 3)), [200])
    ours, theirs = (c(radius=0.8).fit(X) for c in (NearestNeighbors, neighbors.NearestNeighbors))
    for queries in (Q, None):
        for graph in ("kneighbors_graph", "radius_neighbors_graph"):
            for mode in ("connectivity", "distance"):
                found, expected = (getattr(m, graph)(queries, mode=mode) for m in (ours, theirs))
                assert type(found) is type(expected)
                assert_allclose(found.toarray(), expected.toarray())
        lists = (m.radius_neighbors(queries, sort_results=True) for m in (ours, theirs))
        for found, expected in zip(*lists, strict=True):
            assert found.shape == expected.shape
            assert_allclose(np.concatenate(found), np.concatenate(expected))


def test_kdtree_answers_as_scikit_learns():
    X, Q = np.split(np.random.default_rng(0).normal(size=(2030, 3)), [2000])
    ours, theirs = pickle.loads(pickle.dumps(KDTree(X, p=1))), neighbors.KDTree(X, p=1)
    assert_allclose(ours.query(Q, 3), theirs.query(Q, 3))
    assert_array_equal(
        ours.query_radius(Q, 4, count_only=True), theirs.query_radius(Q, 4, count_only=True)
    )
    assert_array_equal(
        ours.two_point_correlation(Q, [1, 2]), theirs.two_point_correlation(Q, [1, 2])
    )
    lists = (t.query_radius(Q, 1, return_distance=True, sort_results=True) for t in (ours, theirs))
    for found, expected in zip(*lists, strict=True):
        assert_allclose(np.concatenate(found), np.concatenate(expected))
    assert_array_equal(ours.data, X)


def test_new_records_are_coded_as_the_fitted_ones():
    fitted = pd.DataFrame({"size": [0.0, 10.0], "colour": ["r", "g"], "same": [3, 3]})
    model = pickle.loads(pickle.dumps(NearestNeighbors(metric="gower").fit(fitted)))
    new = pd.DataFrame({"size": [2.0, 90.0], "colour": ["g", "unseen"], "same": [3, 3.1]})
    assert_allclose(model.kneighbors(new, 2)[0], [[0.8 / 3, 1.2 / 3], [1, 1]])


def test_sparse_rows_far_from_the_origin_do_not_cancel():
    X = np.zeros((3, 500))
    X[:, 4] = 1.7e9 + np.array([0, 1, 3])
    distances = NearestNeighbors().fit(sparse.csr_array(X)).kneighbors(X, 3)[0]
    assert_array_equal(distances[0], [0, 1, 3])


def test_too_many_neighbours_and_bad_radii_are_named():
    model = NearestNeighbors().fit(np.eye(4))
    with pytest.raises(ValueError, match=r"n_neighbors=4 should be < n_samples=4"):
        model.kneighbors(None, 4)
    for radius in (-1, np.nan, [1, 2], "wide"):
        with pytest.raises(ValueError, match="radius"):
            model.radius_neighbors(None, radius)
