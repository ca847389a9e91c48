from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gunjip

X, y = gunjip.make_blobs(90, 3, centers=3, cluster_std=5, random_state=0)
ASKED = np.arange(12)
POOL = np.arange(12, 90)


def test_a_representative_is_a_member_even_if_a_stranger_is_nearer():
    angles = np.linspace(0, 6, 20)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    labels = np.array([0] * 20 + [1, -1])
    assert labels[gunjip.representatives(np.vstack([ring, [[0, 0]] * 2]), labels)].tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed"])
def test_labels_spread_from_the_middle_outwards(metric):
    labels = np.where(np.arange(90) % 9 == 0, -1, y * 5)
    D = cdist(X, X, "cityblock")
    given, ranked = D if metric == "precomputed" else X, []
    for rows in (np.flatnonzero(labels == label) for label in (0, 5, 10)):
        if metric == "euclidean":
            gaps = np.linalg.norm(X[rows] - X[rows].mean(axis=0), axis=1)
        else:
            gaps = D[rows[D[np.ix_(rows, rows)].sum(axis=1).argmin()], rows]
        ranked.append(rows[np.argsort(gaps)])
    assert gunjip.representatives(given, labels, metric=metric).tolist() == [r[0] for r in ranked]
    for percent in (1, 20, 100):
        rows, classes = gunjip.propagate_labels(
            given, labels, ["a", "b", "a"], closest=percent / 100, metric=metric
        )
        expected = np.concatenate([r[: -(-len(r) * percent // 100)] for r in ranked])
        assert_array_equal(rows, np.sort(expected))
        assert_array_equal(classes == "b", labels[rows] == 5)


def test_known_classes_may_name_some_clusters():
    rows, classes = gunjip.propagate_labels(sparse.csr_array(X), y - 1, {1: "spam"})
    assert_array_equal(rows, np.flatnonzero(y == 2))
    assert set(classes) == {"spam"}
    assert len(gunjip.propagate_labels(X[:30], [0] * 30, [7], closest=0.1)[0]) == 3
    assert len(gunjip.representatives(X, [-1] * 90)) == 0
    with pytest.raises(ValueError, match="each of the 3 clusters"):
        gunjip.propagate_labels(X, y, [0, 1])
    with pytest.raises(ValueError, match="names 9"):
        gunjip.propagate_labels(X, y, {9: 0})


def gradient_length(model, row, answer):
    """Of the log loss, by central differences."""

    def loss(weights):
        logits = weights @ np.append(row, 1)
        return np.log(np.exp(logits).sum()) - logits[answer]

    weights = np.column_stack([model.coef_, model.intercept_])
    steps = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.linalg.norm([(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps])


def expected_entropy(model, row):
    total = 0
    for answer, chance in enumerate(model.predict_proba(X[[row]])[0]):
        refitted = clone(model).fit(X[[*ASKED, row]], [*y[ASKED], answer])
        total += chance * stats.entropy(refitted.predict_proba(X[POOL]), axis=1).sum()
    return total


NAIVE = {
    "least_confidence": lambda model, row, p: max(p),
    "margin": lambda model, row, p: sorted(p)[-1] - sorted(p)[-2],
    "entropy": lambda model, row, p: -stats.entropy(p),
    "model_change": lambda model, row, p: (
        -sum(chance * gradient_length(model, X[row], answer) for answer, chance in enumerate(p))
    ),
    "error_reduction": lambda model, row, p: expected_entropy(model, row),
}


@pytest.mark.parametrize("strategy", NAIVE)
def test_each_strategy_ranks_as_its_definition_does(strategy):
    penalty = {"alpha": 50} if "alpha" in LogisticRegression().get_params() else {"C": 0.02}
    model = GaussianNB() if strategy == "error_reduction" else LogisticRegression(**penalty)
    probabilities = model.fit(X[ASKED], y[ASKED]).predict_proba(X)
    expected = sorted(POOL, key=lambda row: NAIVE[strategy](model, row, probabilities[row]))
    found = gunjip.query_samples(
        model, X, 30, strategy=strategy, asked=ASKED, answers=y[ASKED], n_candidates=None
    )
    assert found.tolist() == expected[:30]


def test_a_committee_ranks_by_the_entropy_of_its_votes():
    names = np.array(["a", "b", "c"])[y]
    members = [DecisionTreeClassifier(random_state=0).fit(X[i::9], names[i::9]) for i in range(5)]
    votes = np.column_stack([member.predict(X) for member in members])
    expected = sorted(POOL, key=lambda row: -stats.entropy(sorted(Counter(votes[row]).values())))
    found = gunjip.query_samples(members, X, 500, strategy="committee", asked=set(ASKED))
    assert found.tolist() == expected


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize("strategy", ["model_change", "error_reduction"])
def test_pipelines_take_rows_in_any_form(form, strategy):
    def ask(form):
        model = make_pipeline(StandardScaler(with_mean=False), LogisticRegression())
        model.fit(form(X[ASKED]), y[ASKED])
        return gunjip.query_samples(
            model, form(X), 2, strategy=strategy, asked=ASKED, answers=y[ASKED], n_candidates=2
        )

    assert_array_equal(ask(form), ask(np.asarray))


def test_asked_rows_never_return_and_mistakes_are_named():
    model = GaussianNB().fit(X, y)
    assert gunjip.query_samples(model, X, 5, asked=np.arange(90) != 7).tolist() == [7]
    assert len(gunjip.query_samples(model, X, asked=range(90))) == 0
    for params, cause in [
        ({"asked": [90]}, "from 0 to 89"),
        ({"strategy": "committee"}, "list of 2 or more"),
        ({"strategy": "model_change"}, "linear classifier"),
        ({"strategy": "error_reduction", "asked": ASKED}, "needs answers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            gunjip.query_samples(model, X, **params)
