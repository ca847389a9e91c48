import pickle
import re

import numpy as np
import pytest
from metric_cases import CASES, with_copies
from numpy.testing import assert_array_equal
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, in_child, linux_only, reference_distances

from gunjip import DBSCAN, NearestNeighbors, make_moons

pytestmark = pytest.mark.filterwarnings("ignore:DBSCAN.*left every row")


def check_against(table, model, X, weights=None):
    """scikit-learn is the oracle, on exact distances."""
    expected = cluster.DBSCAN(model.eps, min_samples=model.min_samples, metric="precomputed")
    expected.fit(table, sample_weight=weights)
    assert_array_equal(model.fit(X, sample_weight=weights).labels_, expected.labels_)
    assert_array_equal(model.core_sample_indices_, expected.core_sample_indices_)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cols", [1, 2, 3, 10, 70])
def test_labels_equal_the_textbooks(shape, cols):
    rng = np.random.default_rng(cols)
    X = SHAPES[shape](rng, 700, cols)
    table = np.sqrt(reference_distances(X, X))
    reaches = np.sort(table, axis=1)
    for rank, min_samples, algorithm in (
        (2, 1, "auto"),
        (5, 6, "auto"),
        (12, 20, "brute"),
        (90, 4, "auto"),
    ):
        eps = np.sort(reaches[:, rank])[350] or 1e-3
        model = DBSCAN(eps, min_samples=min_samples, algorithm=algorithm, n_jobs=3)
        check_against(table, model, X)
        assert_array_equal(model.predict(X), model.labels_)
        check_against(table, model, X, rng.integers(-1 if rank == 5 else 0, 4, 700))


def test_many_threads_join_the_clusters_of_one(simd):
    X = np.random.default_rng(0).random((40_000, 2))
    expected = cluster.DBSCAN(0.0062).fit(X).labels_
    assert expected.max() > 100
    assert_array_equal(DBSCAN(0.0062, n_jobs=6).fit(X).labels_, expected)


@pytest.mark.parametrize("name", CASES)
def test_any_metric(name):
    metric, params, X, table = with_copies(name, 180)
    levels = np.unique(table.round(9))
    eps = levels[levels.searchsorted(np.quantile(table, 0.05)) :][:2].mean()
    model = DBSCAN(eps, min_samples=8, metric=metric, metric_params=params)
    measurable = table.diagonal() < 1
    np.fill_diagonal(table, 0)
    check_against(table, model, X)
    predicted = pickle.loads(pickle.dumps(model)).predict(X)
    assert_array_equal(predicted[measurable], model.labels_[measurable])


def test_precomputed_graphs_need_not_be_symmetric():
    X = np.random.default_rng(0).normal(size=(400, 2))
    graph = NearestNeighbors().fit(X).kneighbors_graph(mode="distance")
    model = DBSCAN(0.25, metric="precomputed")
    check_against(graph, model, graph)
    table = np.sqrt(reference_distances(X, X))
    assert_array_equal(model.fit(table).predict(table[::3]), DBSCAN(0.25).fit_predict(X)[::3])


def test_fractional_weights_add_up():
    model = DBSCAN(min_samples=1).fit(np.linspace(0, 0.1, 10)[:, None], sample_weight=[0.1] * 10)
    assert_array_equal(model.labels_, 0)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
def test_the_radius_is_closed_even_far_from_the_origin(algorithm):
    X = np.array([[0.0, 0], [3, 4], [6, 8], [30, 0]]) @ np.eye(2, 6) + 1.7e9
    labels = DBSCAN(5, min_samples=3, algorithm=algorithm).fit(X).labels_
    assert labels.tolist() == [0, 0, 0, -1]


def test_the_warning_suggests_an_eps_that_works():
    X, y = make_moons(600, noise=0.05, random_state=0)
    with pytest.warns(UserWarning, match="every row as noise") as caught:
        assert_array_equal(DBSCAN().fit(X * 1000).predict(X), -1)
    high = float(re.search(r"to ([\d.]+),", str(caught[0].message))[1])
    assert adjusted_rand_score(y, DBSCAN(high).fit_predict(X * 1000)) > 0.9
    with pytest.warns(UserWarning, match="No eps can help"):
        DBSCAN().fit(X[:3])


@linux_only
def test_memory_does_not_depend_on_eps():
    labels, mb = in_child("""
        X = np.random.default_rng(0).random((200_000, 2)) + np.repeat([[0], [50]], 100_000, 0)
        model = gunjip.DBSCAN(2).fit(X[::50])
        mb = extra_peak_mb(lambda: model.fit(X))
        out = [np.unique(half).tolist() for half in np.split(model.labels_, 2)], mb
    """)
    assert labels == [[0], [1]]
    assert mb < 200_000 * 150 / 2**20
