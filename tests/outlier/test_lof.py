import numpy as np
import pytest
from metric_cases import CASES
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from support import SHAPES, reference_distances

from gunjip import LocalOutlierFactor, pairwise_distances


def factors_by_definition(table, k, new=None):
    """Exactly k neighbours, ties to the lowest index, and a pile's k-distance among other rows."""
    table = table + np.diag(np.full(len(table), np.inf))

    def nearest(rows):
        order = np.argsort(rows, axis=1, kind="stable")[:, :k]
        return order, np.take_along_axis(rows, order, 1)

    k_distances = nearest(table)[1][:, -1]
    for row in np.flatnonzero(k_distances == 0):
        k_distances[row] = np.sort(table[row][(table[row] > 0) & (table[row] < np.inf)])[:k][-1]

    def spreads(rows):
        order, distances = nearest(rows)
        return np.maximum(distances, k_distances[order]).mean(axis=1)

    rows = table if new is None else new
    return (spreads(rows)[:, None] / spreads(table)[nearest(rows)[0]]).mean(axis=1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("cols", "k"), [(1, 20), (2, 3), (12, 5), (70, 5)])
def test_factors_follow_the_definition(shape, cols, k):
    X, Q = np.split(SHAPES[shape](np.random.default_rng(0), 650, cols), [600])
    own, new = np.sqrt(reference_distances(X, X)), np.sqrt(reference_distances(Q, X))
    for model, asked in (
        (LocalOutlierFactor(k, novelty=True).fit(X), Q),
        (LocalOutlierFactor(k, novelty=True, metric="precomputed").fit(own), new),
    ):
        assert_allclose(-model.negative_outlier_factor_, factors_by_definition(own, k), rtol=1e-12)
        assert_allclose(-model.score_samples(asked), factors_by_definition(own, k, new), rtol=1e-12)


def test_agrees_with_scikit_learn_where_no_rows_repeat():
    X, Q = np.split(np.random.default_rng(0).standard_t(3, size=(900, 4)), [800])
    classes = LocalOutlierFactor, neighbors.LocalOutlierFactor
    assert_array_equal(*(cls(contamination=0.07).fit_predict(X) for cls in classes))
    assert_allclose(*(cls(novelty=True).fit(X).decision_function(Q) for cls in classes), atol=1e-8)


@pytest.mark.parametrize("name", ["levenshtein", "gower", "jaccard", "cityblock-sparse", "dtw"])
def test_other_metrics_agree_with_their_tables(name):
    metric, params, make, _ = CASES[name]
    X = make(np.random.default_rng(0), 150)
    found = LocalOutlierFactor(metric=metric, metric_params=params).fit(X).negative_outlier_factor_
    assert_allclose(
        -found, factors_by_definition(pairwise_distances(X, metric=metric, **params), 20)
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_pile_of_duplicates_makes_no_outliers_around_it(metric):
    rng = np.random.default_rng(0)
    lengths = rng.uniform(1, 2, (300, 1)) if metric == "cosine" else np.ones((300, 1))
    X = np.vstack([lengths * [9.1, 9.3, 8.7], rng.normal(9, size=(700, 3)), [[30, 0, 9]]])
    factors = -LocalOutlierFactor(metric=metric).fit(X).negative_outlier_factor_
    assert_allclose(factors[:300], 1)
    without_pile = -LocalOutlierFactor(metric=metric).fit(X[300:]).negative_outlier_factor_
    assert factors[300:-1].max() < 1.1 * without_pile[:-1].max() < factors[-1]


def test_identical_rows_are_all_normal():
    model = LocalOutlierFactor(3, novelty=True).fit(np.ones((90, 2)))
    assert_array_equal(model.negative_outlier_factor_, -1)
    assert model.predict([[1, 1], [1, 2]]).tolist() == [1, -1]


def test_methods_depend_on_novelty():
    methods = ("fit_predict", "predict", "decision_function", "score_samples")
    assert [hasattr(LocalOutlierFactor(), name) for name in methods] == [True, False, False, False]
    assert [hasattr(LocalOutlierFactor(novelty=True), name) for name in methods] == [
        False,
        True,
        True,
        True,
    ]
    with pytest.raises(AttributeError, match="novelty=True"):
        LocalOutlierFactor().predict([[0.0]])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("cols", "k", "most"), [(1, 20, 4), (2, 3, 9), (2, 90, 3), (70, 5, 4)])
def test_weights_are_repeats(shape, cols, k, most):
    rng = np.random.default_rng(0)
    X, Q = np.split(SHAPES[shape](rng, 450, cols), [400])
    counts = rng.integers(0, most, 400) * (X[:, 0] < np.quantile(X[:, 0], 0.7))
    found, expected = (LocalOutlierFactor(k, novelty=True, contamination=0.1) for _ in range(2))
    found.fit(X, sample_weight=counts), expected.fit(X.repeat(counts, axis=0))
    scores = found.negative_outlier_factor_
    assert_allclose(scores.repeat(counts), expected.negative_outlier_factor_, rtol=1e-12)
    assert_allclose(found.score_samples(Q), expected.score_samples(Q), rtol=1e-12)
    assert found.offset_ == pytest.approx(expected.offset_, rel=1e-12)
    apart = reference_distances(X, X[counts > 0]).min(axis=1) > 0
    assert_allclose(scores[apart], expected.score_samples(X[apart]), rtol=1e-12)


def test_weights_serve_distances_that_lack_a_diagonal():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(200, 2)), rng.integers(0, 9, 200)
    expected = LocalOutlierFactor(5).fit(X, sample_weight=counts).negative_outlier_factor_
    graph = neighbors.kneighbors_graph(X, 30, mode="distance")
    for table in (graph, pairwise_distances(X)):
        model = LocalOutlierFactor(5, metric="precomputed").fit(table, sample_weight=counts)
        assert_allclose(model.negative_outlier_factor_, expected)


@pytest.mark.parametrize("parts", [2, 10, 70])
def test_a_row_may_be_given_in_parts(parts):
    X, Q = np.split(np.random.default_rng(0).normal(size=(150, 2)), [120])
    whole = LocalOutlierFactor(7, novelty=True).fit(X)
    split = LocalOutlierFactor(7, novelty=True).fit(np.tile(X, (parts, 1)), sample_weight=1 / parts)
    assert_allclose(split.negative_outlier_factor_, np.tile(whole.negative_outlier_factor_, parts))
    assert_allclose(split.score_samples(Q), whole.score_samples(Q))


def test_weights_too_light_for_a_neighbour_are_refused():
    with pytest.raises(ValueError, match=r"its sum, 1, must be from 2"):
        LocalOutlierFactor().fit(np.eye(4), sample_weight=0.25)


def test_the_neighbourhood_may_weigh_more_than_there_are_rows():
    X = np.random.default_rng(0).normal(size=(100, 2))
    found = LocalOutlierFactor(8 * 10**9 - 1, novelty=True).fit(X, sample_weight=10**9)
    expected = LocalOutlierFactor(8 * 100 - 1, novelty=True).fit(X.repeat(100, axis=0))
    assert_allclose(found.score_samples(X + 0.1), expected.score_samples(X + 0.1), rtol=0.002)
