import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from metric_cases import CASES, each_pair, edit_distance, warped_distance, words
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from support import SHAPES

from gunjip import linkage, pairwise_distances


@pytest.mark.parametrize("name", CASES)
def test_each_metric_follows_its_definition(name, simd):
    metric, params, make, oracle = CASES[name]
    rng = np.random.default_rng(0)
    X, Y = make(rng, 19), make(rng, 70)
    assert_allclose(
        pairwise_distances(X, Y, metric, **params), oracle(X, Y, **params), rtol=1e-11, atol=1e-14
    )
    own = pairwise_distances(Y, metric=metric, **params)
    assert_array_equal(own, own.T)
    assert_allclose(own, pairwise_distances(Y, Y[:], metric, **params), rtol=1e-11)
    assert metric == "gower" or not own.diagonal().any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
@pytest.mark.parametrize("cols", [2, 9, 130])
def test_euclidean_distances_do_not_cancel(shape, dtype, rtol, cols):
    X = SHAPES[shape](np.random.default_rng(0), 300, cols).astype(dtype)
    found = pairwise_distances(X)
    assert found.dtype == dtype
    assert_allclose(found, cdist(X, X), rtol=rtol)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_spread_is_learnt_from_both_sets_whatever_the_units(metric):
    X, Y = np.split(np.round(np.random.default_rng(0).normal(size=(60, 4)) * 1024) / 1024, [25])
    expected = cdist(X, Y, metric)
    moved = [
        np.column_stack([A * [1, 1e-9, 1e9, 1] + [1e9, 0, 0, 0], np.full(len(A), 0.1)])
        for A in (X, Y)
    ]
    assert_allclose(pairwise_distances(*moved, metric), expected, rtol=1e-9)


def test_large_powers_neither_overflow_nor_vanish():
    X = np.array([[0, 0], [3e100, 4e100], [3e-100, 4e-100]])
    expected = (3.0**50 + 4.0**50) ** (1 / 50) * np.array([1e100, 1e-100])
    assert_allclose(pairwise_distances(X, metric="minkowski", p=50)[0, 1:], expected, rtol=1e-13)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cols", [2, 100])
def test_a_row_of_zeros_has_no_direction(form, cols):
    X = np.zeros((4, cols))
    X[2:, 0] = [5, -1]
    expected = [[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 2], [1, 1, 2, 0]]
    assert_array_equal(pairwise_distances(form(X), metric="cosine"), expected)


def test_dense_and_sparse_sets_mix():
    X = np.eye(100)[:7] * 3
    for A, B in ((sparse.csc_array(X), X[:2]), (X, sparse.csr_matrix(X[:2]))):
        for metric in ("euclidean", "canberra", "hamming"):
            assert_allclose(pairwise_distances(A, B, metric), cdist(X, X[:2], metric))


def test_long_strings_carry_between_words(simd):
    strings = [*words(np.random.default_rng(0), 8, longest=150), "a" * 64, "a" * 65, "", "\ud800"]
    assert_array_equal(
        pairwise_distances(strings, metric="levenshtein"),
        each_pair(edit_distance)(strings, strings),
    )


@pytest.mark.parametrize("length", [17, 33, 64, 65, 96, 112, 128, 129, 300, 700])
def test_best_paths_may_stray_far_from_the_diagonal(length, simd):
    rng = np.random.default_rng(length)
    text = "".join(map(chr, rng.integers(97, 400, length)))
    shifts = [1, length // 3, length // 2 - 1, length // 2, 2 * length // 3]
    turned = [text[shift:] + "#" * shift for shift in shifts]
    turned += ["$" * shift + text[:-shift] for shift in shifts]
    others = [text, text[: length // 3], text[length // 4 :], "@" * length + text, "a" * length, ""]
    expected = each_pair(edit_distance)(others, turned)
    assert_array_equal(pairwise_distances(others, turned, "levenshtein"), expected)
    for other, row in zip(others, expected, strict=True):
        assert_array_equal(pairwise_distances(turned, [other], "levenshtein")[:, 0], row)


def test_long_strings_of_many_lengths_keep_their_places(simd):
    strings = list(words(np.random.default_rng(1), 70, longest=200))
    table = pairwise_distances(strings, metric="levenshtein")
    assert_array_equal(table[:3], each_pair(edit_distance)(strings[:3], strings))
    assert_array_equal(table[:40], pairwise_distances(strings[:40], strings, "levenshtein"))
    assert_array_equal(
        linkage(strings, "average", "levenshtein")[-1],
        linkage(table, "average", "precomputed")[-1],
    )


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda s: pd.DataFrame({"w": s}),
        lambda s: [[w] for w in s],
    ],
)
def test_strings_as_users_hold_them(form):
    assert pairwise_distances(form(["kitten", "sitting"]), metric="levenshtein")[0, 1] == 3


def test_hamming_takes_categories_and_strings():
    assert pairwise_distances(["10100011"], ["10010010"], "hamming").item() == 0.375
    table = pd.DataFrame({"a": ["x", "x", "y"], "b": [1.5, 2, 2], "c": [True, True, True]})
    assert_allclose(pairwise_distances(table, metric="hamming")[0], [0, 1 / 3, 2 / 3])


def test_series_may_be_padded_with_nan():
    padded = np.array([[1, 2, 3, np.nan], [1, 1, 5, 4]])
    for X in (padded, pd.DataFrame(padded), pd.Series([[1, 2, 3], [1, 1, 5, 4]])):
        assert pairwise_distances(X, metric="dtw")[0, 1] == warped_distance([1, 2, 3], padded[1])


SIZES = ["S", "M", "L"]
RECORDS = {
    "age": [20, 30, 60, None],
    "size": ["S", "L", "M", "M"],
    "zip": ["01", "02", "01", None],
    "ok": [True, False, None, True],
}
# From the first record: (10/40 + 1 + 1 + 1) / 4, (1 + 1/2 + 0) / 3 and (1/2 + 0) / 2.
FROM_FIRST = [0, 0.8125, 0.5, 0.25]


@pytest.mark.parametrize(
    ("X", "params"),
    [
        (pd.DataFrame(RECORDS).astype({"size": pd.CategoricalDtype(SIZES, ordered=True)}), {}),
        (pd.DataFrame(RECORDS).convert_dtypes(), {"kinds": {"size": SIZES}}),
        (pd.DataFrame(RECORDS, dtype=object), {"kinds": {"size": SIZES}}),
        (pl.DataFrame(RECORDS).cast({"size": pl.Enum(SIZES)}), {}),
        (pl.DataFrame(RECORDS).cast({"zip": pl.Categorical}), {"kinds": {"size": SIZES}}),
        (pa.table(RECORDS), {"kinds": {1: SIZES}}),
        (
            pa.table(
                RECORDS
                | {"size": pa.DictionaryArray.from_arrays([0, 2, 1, 1], SIZES, ordered=True)}
            ),
            {},
        ),
        (list(zip(*RECORDS.values(), strict=True)), {"kinds": {1: SIZES}}),
        (
            [
                ["" if v is None else str(v) for v in row]
                for row in zip(*RECORDS.values(), strict=True)
            ],
            {"kinds": {1: SIZES}},
        ),
    ],
)
def test_gower_reads_a_mixed_table_in_any_form(X, params):
    assert_allclose(pairwise_distances(X, metric="gower", **params)[0], FROM_FIRST)


def test_gower_reads_a_sparse_pandas_column_as_numbers():
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([0, 1, 4])})
    assert_allclose(pairwise_distances(frame, metric="gower")[0], [0, 0.25, 1])
    assert isinstance(frame["a"].dtype, pd.SparseDtype)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_rows_of_a_numpy_matrix_are_series():
    assert pairwise_distances(np.matrix([[0, 1, 2], [0, 0, 1]]), metric="dtw")[0, 1] == 1


def test_gower_takes_dates_ranks_and_unordered_categories():
    columns = {
        "day": pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-05"]),
        "rank": [1, 10, 1000],
        "colour": ["r", "g", "b"],
    }
    frame = pd.DataFrame(columns)
    for X in (
        frame.astype({"colour": "category"}),
        frame.assign(day=frame["day"].dt.date),
        frame.assign(day=frame["day"].dt.to_period("D")),
        pa.RecordBatch.from_pandas(frame),
        pl.from_pandas(frame).cast({"colour": pl.Categorical}),
    ):
        found = pairwise_distances(X, metric="gower", kinds={"rank": "ordinal"})
        assert_allclose(found[0], [0, (0.25 + 0.5 + 1) / 3, 1])


def test_a_callable_gets_its_arguments_in_order_and_its_error_comes_back():
    assert pairwise_distances([[5.0]], [[2.0], [3.0]], lambda a, b: a[0] - b[0]).tolist() == [
        [3, 2]
    ]
    with pytest.raises(ZeroDivisionError):
        pairwise_distances([[1.0], [2.0]], metric=lambda a, b: 1 // 0)


@pytest.mark.parametrize(
    ("arguments", "params", "message"),
    [
        (([[1.0]], [[2.0], [np.nan]]), {}, "Y contains NaN at row 1, column 0"),
        (([[1.0]], [[1.0, 2.0]]), {}, "Y has 2 columns"),
        (([["a"]],), {"metric": "cosine"}, "text 'a' at row 0"),
        (([[48.8, 2.3]],), {"metric": "haversine"}, "radians"),
        ((["a", None],), {"metric": "levenshtein"}, "row 1 of X is None"),
        (("abc",), {"metric": "levenshtein"}, "list of strings"),
        ((["ab", "abc"],), {"metric": "hamming"}, "one length"),
        (([[1, np.nan, 2]],), {"metric": "dtw"}, "Series 0 of X contains NaN at step 1"),
        (([[1.0], [np.inf]],), {"metric": "gower"}, "infinity at row 1, column 0"),
        (([["a"], ["z"]],), {"metric": "gower", "kinds": {0: ["a"]}}, "'z' at row 1"),
        (([[1.0]],), {"metric": "minkowski", "p": 0}, "'p' parameter"),
        (([[1.0]],), {"metric": "cosine", "band": 3}, r"not \['band'\]"),
        (([[1.0]],), {"metric": "l1", "w": [-1]}, "w must hold 1 finite"),
        (([[1.0]],), {"metric": "mahalanobis", "VI": [[-1]]}, "positive semidefinite"),
        (([[0, -1], [1, 0]],), {"metric": "precomputed"}, "Negative.* row 0, column 1"),
        (([[0.0], [1.0]],), {"metric": lambda a, b: np.nan}, "the metric gave nan"),
        ((pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"b": [1], "a": [2]})), {}, "order"),
    ],
)
def test_bad_input_is_named(arguments, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pairwise_distances(*arguments, **params)


def test_binary_measures_warn_of_other_values():
    with pytest.warns(UserWarning, match="binary"):
        assert pairwise_distances([[2, 0]], [[7, 1]], "jaccard").item() == 0.5
