import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from support import sparse_rows

from gunjip import IsolationForest


def expected_depth(count):
    return 2 * sum(1 / i for i in range(2, count + 1))


def path(nodes, root, row):
    """The nodes that a row passes, by the documented meaning of the arrays."""
    passed = [root]
    while (test := nodes["tests"][node := passed[-1]]) >= 0:
        value = row[test // 2]
        right = test % 2 if np.isnan(value) else value > nodes["thresholds"][node]
        passed.append(root + nodes["lefts"][node] + right)
    return passed


def awkward_rows(seed, n=300, cols=5):
    """Ties, duplicates, a constant column, signed zeros and missing cells."""
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n, cols)), 1)[rng.integers(n, size=n)]
    X[:, 1] = 7
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


@pytest.mark.parametrize("cols", [5, 3000])
@pytest.mark.parametrize("seed", range(2))
def test_scores_and_shares_follow_the_paths(seed, cols):
    X = awkward_rows(seed, cols=cols)
    model = IsolationForest(n_estimators=13, random_state=seed).fit(X)
    nodes, rows = model._trees.nodes, X[:43]
    depths, gains = np.zeros(len(rows)), np.zeros(rows.shape)
    for i, row in enumerate(rows):
        for root in nodes["roots"][:-1]:
            passed = path(nodes, root, row)
            left = [expected_depth(nodes["counts"][node]) for node in passed]
            depths[i] += (len(passed) - 1 + left[-1]) / 13
            np.add.at(gains[i], nodes["tests"][passed[:-1]] // 2, -np.diff(left) - 1)
    scores = model.score_samples(rows)
    assert_allclose(scores, -(2 ** (-depths / expected_depth(256))), rtol=1e-12)
    assert_array_equal([model.score_samples([row])[0] for row in rows], scores)
    gains = np.maximum(gains, 0)
    unusual = gains.sum(axis=1) > 1e-6
    shares = gains[unusual] / gains[unusual].sum(axis=1, keepdims=True)
    assert_allclose(model.explain(rows)[unusual], shares, atol=1e-9)
    assert_allclose(model.explain(rows).sum(axis=1), 1)


def test_each_tree_counts_its_rows_and_cuts_until_it_cannot():
    X = awkward_rows(2, n=200)
    nodes = IsolationForest(n_estimators=5, random_state=0).fit(X)._trees.nodes
    for root, end in zip(nodes["roots"], nodes["roots"][1:], strict=False):
        paths = [path(nodes, root, row) for row in X]
        assert_array_equal(np.bincount(np.concatenate(paths))[root:], nodes["counts"][root:end])
        for leaf in {passed[-1] for passed in paths if len(passed) <= 8}:
            together = X[[passed[-1] == leaf for passed in paths]]
            assert len(np.unique(np.nan_to_num(together, nan=99), axis=0)) == 1


def test_scores_are_distributed_as_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, size=(3000, 4)) * [1, 10, 1e3, 0]
    ours = IsolationForest(n_estimators=1500, random_state=0).fit(X).score_samples(X)
    theirs = ensemble.IsolationForest(n_estimators=300, random_state=0).fit(X).score_samples(X)
    assert np.abs(ours - theirs).mean() < 0.01
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


def test_very_sparse_rows_give_the_dense_forest():
    X = sparse_rows(np.random.default_rng(0), (400, 900), 0.004)
    for params in ({}, {"max_features": 0.3, "bootstrap": True}):
        model = IsolationForest(n_estimators=9, random_state=0, **params)
        assert_array_equal(
            model.fit(X).score_samples(X), model.fit(X.toarray()).score_samples(X.toarray())
        )


def test_max_features_limits_each_tree():
    X = np.random.default_rng(0).normal(size=(300, 10))
    nodes = IsolationForest(max_features=3, random_state=0).fit(X)._trees.nodes
    used = [set(tests[tests >= 0] // 2) for tests in np.split(nodes["tests"], nodes["roots"][1:-1])]
    assert {len(columns) for columns in used} == {3}
    assert set().union(*used) == set(range(10))


def test_a_warm_start_gives_the_forest_of_one_fit():
    X = awkward_rows(0)
    grown = IsolationForest(n_estimators=7, warm_start=True, random_state=0).fit(X)
    grown.set_params(n_estimators=20).fit(X)
    whole = IsolationForest(n_estimators=20, random_state=0).fit(X)
    assert_array_equal(grown.decision_function(X), whole.decision_function(X))
    with pytest.raises(ValueError, match=r"n_estimators=5 .* 20 trees"):
        grown.set_params(n_estimators=5).fit(X)


def test_missing_cells_leave_outliers_in_sight_and_the_culprit_is_named():
    rng = np.random.default_rng(0)
    X, odd = rng.normal(size=(2000, 6)), np.arange(2000) < 12
    X[rng.random(X.shape) < 0.15] = np.nan
    X[np.arange(12), np.arange(12) % 6] = rng.choice([-9, 9], 12)
    model = IsolationForest(n_estimators=500, random_state=0).fit(X)
    theirs = ensemble.IsolationForest(random_state=0).fit(X)
    found, expected = (roc_auc_score(odd, -each.score_samples(X)) for each in (model, theirs))
    assert found > expected - 0.02
    assert_array_equal(model.explain(X[:12]).argmax(axis=1), np.arange(12) % 6)


@pytest.mark.parametrize("n", [7, 100, 300])
def test_identical_rows_score_one_half_and_are_normal(n):
    X = np.full((n, 2), 3.0)
    model = IsolationForest(random_state=0).fit(X)
    assert_array_equal(model.score_samples(X), -0.5)
    assert_array_equal(model.predict(X), 1)


def test_a_quarter_of_the_rows_is_flagged_when_a_gap_parts_them():
    X = [[0, 1], [1, 0], [1, 1], [2, 1], [1, 2], [2, 2], [12, 9], [-9, 14]]
    assert_array_equal(IsolationForest(random_state=0).fit_predict(X), [1] * 6 + [-1] * 2)
