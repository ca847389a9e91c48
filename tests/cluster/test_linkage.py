import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from metric_cases import CASES
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster
from support import SHAPES, blobs, in_child, linux_only, partition

from gunjip import (
    AgglomerativeClustering,
    DivisiveClustering,
    NearestNeighbors,
    linkage,
    pairwise_distances,
)

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def cost_by_definition(X, method, a, b):
    """A cluster is a dict from each of its rows to its share in a weighted or median linkage."""
    A, B = X[list(a)], X[list(b)]
    if method in ("weighted", "median"):
        u, v = np.array([*a.values()]), np.array([*b.values()])
        return u @ cdist(A, B) @ v if method == "weighted" else np.linalg.norm(u @ A - v @ B)
    if method in ("ward", "centroid"):
        factor = 2 * len(a) * len(b) / (len(a) + len(b)) if method == "ward" else 1
        return factor**0.5 * np.linalg.norm(A.mean(axis=0) - B.mean(axis=0))
    return {"single": np.min, "complete": np.max, "average": np.mean}[method](cdist(A, B))


def replay(X, method, matrix, allowed=None):
    """Each merge is a cheapest one allowed at its time, at its true height."""
    clusters = {i: {i: 1.0} for i in range(len(X))}
    costs = {}

    def enter(pairs):
        for a, b in pairs:
            if allowed is None or allowed[np.ix_([*clusters[a]], [*clusters[b]])].any():
                costs[a, b] = cost_by_definition(X, method, clusters[a], clusters[b])

    enter(itertools.combinations(clusters, 2))
    for node, (a, b, height, size) in enumerate(matrix, len(X)):
        assert_allclose([costs[a, b], min(costs.values())], height, rtol=1e-9, atol=1e-9)
        merged = {row: share / 2 for part in (a, b) for row, share in clusters.pop(part).items()}
        assert len(merged) == size
        costs = {pair: cost for pair, cost in costs.items() if a not in pair and b not in pair}
        others, clusters[node] = list(clusters), merged
        enter((other, node) for other in others)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["blobs", "uniform", "offset", "two_scales"])
@pytest.mark.parametrize(("rows", "cols"), [(2, 1), (700, 2), (1300, 7), (600, 80)])
def test_merges_equal_scipys_without_ties(method, shape, rows, cols):
    X = SHAPES[shape](np.random.default_rng(rows), rows, cols)
    expected = hierarchy.linkage(X, method)
    assert_allclose(linkage(X, method), expected, rtol=1e-7)
    assert_allclose(linkage(pdist(X), method), expected, rtol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["grid", "copies", "simplex", "line"])
def test_merges_with_ties_pass_a_greedy_replay(method, shape, simd):
    rng = np.random.default_rng(0)
    X = {
        "grid": rng.integers(12, size=(70, 2)),
        "copies": rng.integers(2, size=(70, 3)),
        "simplex": np.eye(20),
        "line": np.arange(45)[:, None],
    }[shape] * 1.0
    replay(X, method, linkage(X, method))
    replay(X, method, linkage(squareform(pdist(X)), method, "precomputed"))


def test_wards_sweeps_over_a_grid_pass_a_greedy_replay():
    X = np.random.default_rng(0).permutation(np.mgrid[:13, :12].reshape(2, -1).T) * 1.0
    replay(X, "ward", linkage(X, "ward"))


@pytest.mark.parametrize("method", ["ward", "median"])
def test_many_wide_rows_match_scipy(method):
    X = blobs(np.random.default_rng(0), 4100, 30, k=4)
    assert_allclose(linkage(X, method), hierarchy.linkage(X, method), rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_of_growing_gaps_matches_scipy(method):
    X = np.cumsum(1 + np.sort(np.random.default_rng(0).random(1500)))[:, None]
    assert_allclose(linkage(X, method), hierarchy.linkage(X, method), rtol=1e-8)


@pytest.mark.parametrize(
    "name", ["cosine-11", "cityblock-sparse", "jaccard", "levenshtein", "dtw", "gower", "callable"]
)
@pytest.mark.parametrize("method", ["single", "average"])
def test_any_metric_gives_the_tree_of_its_table(name, method):
    metric, params, make, _ = CASES[name]
    X = make(np.random.default_rng(0), 90)
    table = pairwise_distances(X, metric=metric, **params)
    model = AgglomerativeClustering(3, linkage=method, metric=metric, metric_params=params).fit(X)
    given = AgglomerativeClustering(3, linkage=method, metric="precomputed").fit(table)
    assert_allclose(model.linkage_[:, 2], given.linkage_[:, 2], rtol=1e-9)
    if method == "average":
        assert_array_equal(model.predict(X), given.predict(table))


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("ties", [False, True])
def test_connected_clusters_merge_by_the_linkages_definition(method, ties):
    X = np.random.default_rng(0).normal(size=(60, 3))
    X = X.round() if ties else X
    graph = NearestNeighbors().fit(X[:, :2] + np.linspace(0, 9, 60)[:, None]).kneighbors_graph()
    model = AgglomerativeClustering(linkage=method, connectivity=graph).fit(X)
    replay(X, method, model.linkage_, (graph + graph.T).toarray())


@pytest.mark.parametrize("method", ["ward", "single"])
def test_connectivity_agrees_with_scikit_learn(method):
    X = np.random.default_rng(0).normal(size=(400, 3))
    graph = NearestNeighbors(n_neighbors=7).fit(X[:, :2]).kneighbors_graph()
    ours, theirs = (
        cls(9, linkage=method, connectivity=graph, compute_distances=True).fit(X)
        for cls in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert_allclose(ours.distances_, theirs.distances_)
    assert partition(ours.labels_) == partition(theirs.labels_)


def test_complete_linkage_keeps_connected_clusters_within_the_threshold():
    X = np.cumsum(1 + np.random.default_rng(0).random((12, 1)) / 10, axis=0)
    params = {"linkage": "complete", "distance_threshold": 2.5, "connectivity": sparse.eye(12, k=1)}
    y = AgglomerativeClustering(None, **params).fit_predict(X)
    assert max(np.ptp(X[y == label]) for label in set(y)) < 2.5


@pytest.mark.parametrize("method", ["complete", "average"])
def test_a_full_connectivity_changes_nothing_for_rows_without_a_direction(method):
    X = np.array([[0, 0], [1, 0], [1, 0.1], [0.1, 1]])
    free, linked = (
        AgglomerativeClustering(metric="cosine", linkage=method, connectivity=graph).fit(X)
        for graph in (None, np.ones((4, 4)))
    )
    assert_allclose(linked.linkage_, free.linkage_)


def test_a_graph_in_pieces_is_joined_with_a_warning():
    with pytest.warns(UserWarning, match="3 pieces"):
        model = AgglomerativeClustering(connectivity=np.eye(3)).fit([[0.0], [9.0], [1.0]])
    assert (partition(model.labels_), model.n_connected_components_) == ([0, 1, 0], 3)


@pytest.mark.parametrize("method", ["ward", "complete", "average"])
def test_labels_and_cuts_are_numbered_as_scikit_learns(method):
    X = blobs(np.random.default_rng(0), 200, 2)
    model = AgglomerativeClustering(linkage=method).fit(X)
    for k in (1, 2, 7, 200):
        assert_array_equal(
            model.cut(k), cluster.AgglomerativeClustering(k, linkage=method).fit_predict(X)
        )
    height = model.linkage_[-5, 2]
    assert partition(model.cut(height=height)) == partition(
        hierarchy.fcluster(model.linkage_, height, "distance")
    )
    assert model.set_params(n_clusters=None, distance_threshold=height).fit(X).n_clusters_ == 6
    with pytest.raises(ValueError, match="exactly one"):
        model.cut(2, height=1)
    with pytest.raises(ValueError, match="200 leaves"):
        model.cut(201)


@pytest.mark.parametrize("method", METHODS)
def test_predict_follows_the_linkage(method):
    rng = np.random.default_rng(1)
    X, Q = rng.exponential(size=(80, 2)), rng.exponential(size=(60, 2)) * 1.5
    model = AgglomerativeClustering(5, linkage=method).fit(X)
    clusters = {i: {i: 1.0} for i in range(80)}
    for node, pair in enumerate(model.children_[:75], 80):
        clusters[node] = {row: s / 2 for part in pair for row, s in clusters.pop(part).items()}
    ordered = sorted(clusters.values(), key=lambda rows: model.labels_[next(iter(rows))])
    both = np.vstack([X, Q])
    costs = [
        [cost_by_definition(both, method, {q: 1.0}, rows) for rows in ordered]
        for q in range(80, 140)
    ]
    assert_array_equal(model.predict(Q), np.argmin(costs, axis=1))


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid"])
def test_weights_act_as_repeated_rows(method):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(90, 3)), rng.integers(4, size=90)
    found = AgglomerativeClustering(linkage=method).fit(X, sample_weight=weights).linkage_[:, 2]
    expected = hierarchy.linkage(X.repeat(weights, axis=0), method)[:, 2]
    assert_allclose(found[found > 0], expected[expected > 1e-7])


def leaf_orders(matrix, node):
    if node <= len(matrix):
        return [[node]]
    left, right = (leaf_orders(matrix, int(child)) for child in matrix[node - len(matrix) - 1, :2])
    return [order for a in left for b in right for order in (a + b, b + a)]


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 13])
def test_optimal_ordering_is_the_best_of_all_flips(method, n):
    X = np.random.default_rng(n).normal(size=(n, 3))
    table, plain = cdist(X, X), linkage(X, method)
    orders = np.array(leaf_orders(plain, 2 * n - 2))
    least = table[orders[:, 1:], orders[:, :-1]].sum(axis=1).min()
    for y, metric in [(X, "l2"), (table, "precomputed"), (table[np.triu_indices(n, 1)], "l2")]:
        found = linkage(y, method, metric, optimal_ordering=True)
        leaves = hierarchy.leaves_list(found)
        assert table[leaves[1:], leaves[:-1]].sum() == pytest.approx(least, rel=1e-12)
        assert_allclose(np.c_[np.sort(found[:, :2]), found[:, 2:]], plain)


def test_optimal_ordering_sorts_values_on_a_line():
    X = np.random.default_rng(0).normal(size=(1500, 1))
    leaves = hierarchy.leaves_list(linkage(X, "average", optimal_ordering=True, n_jobs=3))
    assert len(set(np.sign(np.diff(X[leaves, 0])))) == 1


def test_bad_input():
    X = np.random.default_rng(0).normal(size=(20, 2))
    for arguments, message in [
        (([1.0, 2.0],), "condensed"),
        (([1.0, np.nan, 2.0],), "entry 1 is nan"),
        ((X, "ward", "cosine"), "Euclidean"),
        (([[0, 1], [2, 0]], "average", "precomputed"), "symmetric.* row 1, column 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            linkage(*arguments)


@linux_only
def test_memory_is_linear_where_no_table_is_needed():
    mb = in_child("""
        X = np.random.default_rng(0).random((16_000, 2))
        fit = lambda: [gunjip.linkage(X, m) for m in ("ward", "single", "centroid", "median")]
        out = extra_peak_mb(fit)
    """)
    assert mb < 20


@pytest.mark.parametrize(
    "case", json.loads(Path(__file__).with_name("diana_in_r.json").read_text()).values()
)
def test_divisive_matches_r(case):
    """`order` and `height` were recorded from diana() in R's cluster package, 2.1.4."""
    model = DivisiveClustering(metric=case["metric"]).fit(case["X"])
    heights = squareform(hierarchy.cophenet(model.linkage_))
    for i, j in itertools.combinations(range(len(heights)), 2):
        assert heights[case["order"][i], case["order"][j]] == pytest.approx(
            max(case["height"][i:j])
        )


@pytest.mark.parametrize("shape", ["ties", "duplicates", "heavy_tails"])
def test_divisive_heights_are_diameters(shape):
    X = SHAPES[shape](np.random.default_rng(0), 150, 2)
    for node in hierarchy.to_tree(DivisiveClustering().fit(X).linkage_, rd=True)[1][150:]:
        assert node.dist == pytest.approx(pdist(X[node.pre_order()]).max())
