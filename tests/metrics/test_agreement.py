import itertools
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import cluster as reference

import gunjip
from gunjip.metrics._labels import distinct_rows

SCORES = [
    "rand_score",
    "adjusted_rand_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
]


def related_labels(seed, n, k, other_k):
    rng = np.random.default_rng(seed)
    first = rng.zipf(1.4, n) % k
    return first, np.where(rng.random(n) < 0.5, first % other_k, rng.integers(other_k, size=n)) - 1


@pytest.mark.parametrize("shape", [(7, 2, 3), (60, 5, 5), (300, 100, 150), (5000, 2, 40)])
@pytest.mark.parametrize("name", SCORES)
def test_scores_match_scikit_learn(name, shape):
    methods = ["min", "geometric", "arithmetic", "max"] if "_mutual" in name else [None]
    for seed, method in enumerate(methods):
        labels, params = related_labels(seed, *shape), {"average_method": method} if method else {}
        expected = getattr(reference, name)(*labels, **params)
        assert getattr(gunjip, name)(*labels, **params) == pytest.approx(expected, abs=1e-10)


def test_worked_example():
    found = [getattr(gunjip, name)([1, 2, 2, 3, 3], [1, 1, 2, 2, 2]) for name in SCORES]
    assert found == pytest.approx([0.6, 1 / 11, 0.395753, 0.458065, 0.105892], abs=1e-6)


def test_chance_is_the_mean_over_all_permutations():
    first, second = [0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 1, 1]
    for score in (gunjip.adjusted_mutual_info_score, gunjip.adjusted_rand_score):
        values = [score(first, order) for order in set(itertools.permutations(second))]
        assert np.mean(values) == pytest.approx(0, abs=1e-14)


def test_pair_counts_beyond_64_bits_are_exact():
    cells = [400_000, 100_000, 100_000, 400_000]
    same, side = sum(comb(c, 2) for c in cells), 2 * comb(500_000, 2)
    chance = Fraction(side * side, comb(1_000_000, 2))
    found = gunjip.adjusted_rand_score(np.repeat([0, 0, 1, 1], cells), np.repeat([0, 1] * 2, cells))
    assert found == float((same - chance) / (side - chance))


def test_adjusted_information_of_many_clusters():
    n, overlap = 240_000, np.arange(1, 21)
    terms = overlap / n * np.log(n * overlap / 1200) * stats.hypergeom.pmf(overlap, n, 60, 20)
    chance = 4000 * 12000 * terms.sum()
    expected = (np.log(4000) - chance) / (np.log(4000 * 12000) / 2 - chance)
    rows = np.arange(n)
    assert gunjip.adjusted_mutual_info_score(rows // 60, rows // 20) == pytest.approx(expected)


@pytest.mark.parametrize("name", [*SCORES[:2], *SCORES[3:], "matched_accuracy"])
@pytest.mark.parametrize("labels", [[], [3], [0, 0, 0], [0, 1, 2], [5, 5, 2, 9]])
def test_equal_partitions_score_one(name, labels):
    assert getattr(gunjip, name)(labels, [f"c{-label}" for label in labels]) == 1


@pytest.mark.parametrize("method", ["min", "max"])
def test_trivial_partitions_do_no_better_than_chance(method):
    for trivial in ([0] * 6, range(6)):
        found = gunjip.adjusted_mutual_info_score(
            trivial, [0, 0, 1, 1, 1, 2], average_method=method
        )
        assert found == 0


FORMS = {
    "list": lambda v: v.tolist(),
    "floats": lambda v: np.where((v == 0) & (np.arange(len(v)) % 2 == 0), -0.0, v),
    "column": lambda v: v[:, None],
    "reversed": lambda v: v[::-1].copy()[::-1],
    "huge": lambda v: (v + 1).astype(np.uint64) + np.uint64(2**63),
    "text": lambda v: np.char.add("cluster number ", v.astype(str)),
    "bytes": lambda v: v.astype("S"),
    "string_dtype": lambda v: v.astype(str).astype("T"),
    "words": lambda v: v.astype(str).tolist(),
    "mixed": lambda v: np.array([x if x % 2 else f"w{x}" for x in v.tolist()], object),
    "pandas": lambda v: pd.Series(v, index=np.arange(len(v))[::-1], dtype="Int64"),
    "pandas_text": lambda v: pd.Series(v.astype(str)),
    "pandas_category": lambda v: pd.Series(pd.Categorical(v, range(-5, 99))),
    "pandas_frame": lambda v: pd.DataFrame({"label": v}),
    "polars": pl.Series,
    "polars_category": lambda v: pl.Series(v.astype(str), dtype=pl.Categorical),
    "arrow": lambda v: pa.chunked_array([v.astype(str)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_labels_may_be_held_in_any_form(form):
    if form == "string_dtype":
        pytest.importorskip("numpy", minversion="2")
    first, second = related_labels(0, 200, 6, 7)
    for name in SCORES:
        score = getattr(gunjip, name)
        assert score(first, FORMS[form](second)) == pytest.approx(score(first, second))


@pytest.mark.parametrize(
    "labels",
    [
        [0, np.nan, 1],
        ["a", None, "b"],
        ["a", np.nan, "b"],
        pd.Series(["a", None, "b"]),
        pd.Series([0, None, 1], dtype="Int64"),
        pl.Series(["a", None, "b"]),
        pl.Series([True, None, False]),
        np.ma.array([0, 1, 1], mask=[0, 1, 0]),
    ],
)
def test_a_missing_label_is_named(labels):
    with pytest.raises(ValueError, match="labels_pred is missing at row 1"):
        gunjip.rand_score([0, 1, 1], labels)


def test_bad_labels_are_named():
    with pytest.raises(ValueError, match="labels_pred has 3 entries, but there are 2"):
        gunjip.rand_score([0, 1], [0, 1, 1])
    with pytest.raises(ValueError, match=r"labels_true .* shape \(2, 2\)"):
        gunjip.rand_score([[0, 1], [1, 0]], [0, 1])
    with pytest.warns(UserWarning, match="fractions"):
        gunjip.rand_score([0.5, 0.25], [0, 1])


@pytest.mark.parametrize("shape", [(50, 3, 4), (400, 300, 300)])
def test_contingency_tables(shape):
    labels = related_labels(1, *shape)
    table = reference.contingency_matrix(*labels)
    assert_array_equal(gunjip.contingency_matrix(*labels), table, strict=True)
    assert_array_equal(gunjip.contingency_matrix(*labels, sparse=True).toarray(), table)
    assert_array_equal(gunjip.contingency_matrix(*labels, eps=0.5), table + 0.5)
    for given in (np.pad(table, 1), sparse.csr_array(table), pd.DataFrame(table)):
        found = gunjip.mutual_info_score(None, None, contingency=given)
        assert found == pytest.approx(reference.mutual_info_score(*labels))


@pytest.mark.parametrize("shape", [(30, 3, 3), (200, 4, 9), (200, 9, 4), (400, 80, 90)])
def test_matched_accuracy_finds_the_best_pairing(shape):
    for seed in range(5):
        labels = related_labels(seed, *shape)
        table = reference.contingency_matrix(*labels)
        best = table[linear_sum_assignment(table, maximize=True)].sum()
        assert gunjip.matched_accuracy(*labels) == best / shape[0]


@pytest.mark.parametrize("width", [1, 2, 3, 5, 8, 9, 19])
def test_distinct_records_are_numbered_by_first_appearance(width):
    rng = np.random.default_rng(width)
    pool = rng.integers(0, 256 if width < 5 else 3, (9000, width + 1), np.uint8)
    records = pool[rng.integers(len(pool), size=40_000)][:, :width]
    codes, firsts = distinct_rows(records)
    seen = {}
    assert codes.tolist() == [seen.setdefault(row.tobytes(), len(seen)) for row in records]
    assert_array_equal(firsts, np.unique(codes, return_index=True)[1])
