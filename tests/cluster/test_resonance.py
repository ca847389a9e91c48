"""ART 1 and fuzzy ART against the papers' search with resets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from gunjip import ART1, FuzzyART


def search(templates, pattern, vigilance, alpha):
    """The first template that is not reset, or None, and the first choice."""
    overlaps = np.minimum(templates, pattern).sum(axis=1)
    tried = np.argsort(-overlaps / (alpha + templates.sum(axis=1)), kind="stable")
    matches = (j for j in tried if overlaps[j] / pattern.sum() >= vigilance)
    return next(matches, None), tried[0] if len(tried) else None


def naive(patterns, vigilance, alpha, rate, most, passes):
    templates, labels = np.empty((0, patterns.shape[1])), []
    for pattern in np.tile(patterns, (passes, 1)):
        label, first = search(templates, pattern, vigilance, alpha)
        if label is not None:
            templates[label] += rate * (np.minimum(templates[label], pattern) - templates[label])
        elif len(templates) == most:
            label = first
        else:
            label, templates = len(templates), np.vstack([templates, pattern])
        labels.append(label)
    return labels[-len(patterns) :], templates


def check(model, X, patterns, rate):
    model.fit(X[:400])
    vigilance, alpha = model.vigilance, model.alpha
    labels, templates = naive(
        patterns[:400], vigilance, alpha, rate, model.max_clusters, model.max_iter
    )
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.templates_, templates, atol=1e-14)
    choices = [search(templates, pattern, vigilance, alpha) for pattern in patterns[400:]]
    assert_array_equal(model.predict(X[400:]), [b if a is None else a for a, b in choices])


@pytest.mark.parametrize("cols", [7, 64, 100, 300])
@pytest.mark.parametrize("complement", [False, True])
@pytest.mark.parametrize(
    ("vigilance", "most", "passes"), [(0.7, None, 1), (0.9, 20, 1), (0.5, None, 3)]
)
def test_art1_matches_the_paper(cols, complement, vigilance, most, passes):
    rng = np.random.default_rng(0)
    X = (rng.random((12, cols)) < 0.4)[rng.integers(12, size=500)] ^ (
        rng.random((500, cols)) < 0.07
    )
    X[:, 0] |= ~X.any(axis=1)
    model = ART1(vigilance, complement_coding=complement, max_clusters=most, max_iter=passes)
    check(model, X, (np.c_[X, ~X] if complement else X) * 1.0, 1)


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize(("cols", "complement"), [(2, True), (3, False), (50, True)])
@pytest.mark.parametrize(("rate", "most", "passes"), [(1, None, 1), (0.5, 33, 1), (1, None, 3)])
def test_fuzzy_art_matches_the_paper(cols, complement, rate, most, passes, simd, monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", simd)
    # Sixty-fourths add up exactly, so that ties are ties.
    scaled = np.random.default_rng(0).integers(1, 65, (500, cols)) / 64
    model = FuzzyART(
        0.875 if cols < 9 else 0.625,
        learning_rate=rate,
        complement_coding=complement,
        bounds=(1e6, 1e6 + 8),
        max_clusters=most,
        max_iter=passes,
    )
    check(model, scaled * 8 + 1e6, np.c_[scaled, 1 - scaled] if complement else scaled, rate)


def test_boxes_hold_their_rows_and_keep_to_the_vigilance():
    X = blobs(np.random.default_rng(0), 2000, 4) * [1, 1e3, 1e-3, 1]
    model = FuzzyART(0.9).fit(X)
    lower, upper = model.boxes_[model.labels_].transpose(1, 0, 2) / np.ptp(X, axis=0)
    assert (
        np.abs(X / np.ptp(X, axis=0) - (lower + upper) / 2) <= (upper - lower) / 2 + 1e-12
    ).all()
    assert 0.09 < (upper - lower).mean(axis=1).max() <= 0.1 + 1e-12


@pytest.mark.parametrize(
    "make", [lambda: FuzzyART(0.9, bounds=(-20, 20)), lambda: ART1(0.9, binarize=0.0)]
)
def test_batches_end_as_one_fit(make):
    X = blobs(np.random.default_rng(0), 2500, 30, spread=1) * 3
    whole, stream = make().fit(X), make()
    labels = [stream.partial_fit(batch).labels_ for batch in np.split(X, [1, 700])]
    assert whole.n_clusters_ > 550
    assert_array_equal(np.concatenate(labels), whole.labels_)
    assert_array_equal(stream.templates_, whole.templates_)


def test_rows_beyond_the_first_range_are_not_folded_into_it():
    model = FuzzyART(0.8).fit([[0.0], [1.0]]).partial_fit([[5.0], [5.1], [9.0]])
    assert model.labels_.tolist() == [2, 2, 3]


def test_rows_of_zeros_share_a_cluster_and_erase_no_template():
    model = ART1().fit([[1, 1], [0, 0], [1, 1], [0, 0]])
    assert model.labels_.tolist() == model.predict([[1, 1], [0, 0]]).tolist() * 2 == [0, 1, 0, 1]


def test_other_values_than_zero_and_one_are_named():
    with pytest.raises(ValueError, match="contains 2 at row 1, column 0; set binarize"):
        ART1().fit([[0, 1], [2, 1]])
    with pytest.raises(ValueError, match=r"contains -1\.0 at row 0, column 1"):
        ART1().fit([[0, 1]]).predict([[0, -1.0]])


@pytest.mark.parametrize("bounds", [(1, 1), (0, [1, 2, 3]), (0, np.inf), (0,), ("a", "b")])
def test_bad_bounds_are_named(bounds):
    with pytest.raises(ValueError, match="bounds must be"):
        FuzzyART(bounds=bounds).fit([[0, 1]])
