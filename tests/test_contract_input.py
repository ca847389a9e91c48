"""What every estimator promises about input as users hold it, and about bad input."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from contract import (
    ESTIMATORS,
    build,
    clustered_rows,
    same_results,
    scaled_params,
    traits,
)
from numpy.testing import assert_array_equal
from scipy import sparse
from traits import results

pytestmark = pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
NAMES = ["a", "b", "c"]


@pytest.fixture
def X():
    return clustered_rows()


# ---- input as users hold it


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "list": lambda X: X.tolist(),
    "int16": lambda X: X.astype(np.int16),
    "uint64": lambda X: X.astype(np.uint64),
    "float16": lambda X: X.astype(np.float16),
    "longdouble": lambda X: X.astype(np.longdouble),
    "big_endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "digits": lambda X: X.astype(str),
    "fortran": np.asfortranarray,
    "column_slice": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "every_other": lambda X: X.repeat(2, axis=0).repeat(2, axis=1)[::2, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read_only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.masked_invalid,
    "records": lambda X: np.rec.fromarrays(X.T, names=NAMES),
    "pandas": lambda X: pd.DataFrame(X),
    "pandas_nullable": lambda X: pd.DataFrame(X, columns=NAMES).convert_dtypes(),
    "pandas_arrow": lambda X: pd.DataFrame(X, columns=NAMES).convert_dtypes(
        dtype_backend="pyarrow"
    ),
    "pandas_mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": "int32", "b": object, "c": "category"}
    ),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int32, "b": pl.Decimal(9, 2)}),
    "pandas_sparse": lambda X: pd.DataFrame(X, columns=NAMES).astype({"b": pd.SparseDtype(float)}),
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
}


@pytest.mark.parametrize("form", [*FORMS, "memmap"])
def test_any_form_of_the_rows_gives_the_clean_result(cls, form, tmp_path):
    if traits(cls).reads_raw_tables and form == "pandas_mixed":
        pytest.skip("takes a column of categories for one")
    X = np.round(clustered_rows() * 8 + 300)
    params = scaled_params(cls, 8)
    held = mapped(X, tmp_path) if form == "memmap" else FORMS[form](X)
    before = copy.deepcopy(held)
    same_results(
        results(build(cls, **params).fit(held), held), results(build(cls, **params).fit(X), X)
    )
    assert_array_equal(np.asarray(held), np.asarray(before))


def test_narrow_numpy_parameters_act_as_plain_numbers(cls, X):
    """Such as `labels.max() + 1`, for labels of one byte."""
    plain = build(cls)
    counts = {n: v for n, v in plain.get_params().items() if type(v) is int and 0 <= v < 256}
    narrow = build(cls, **{name: np.uint8(value) for name, value in counts.items()})
    same_results(results(narrow.fit(X), X), results(plain.fit(X), X))


def test_booleans_count_as_zero_and_one(cls):
    X = np.random.default_rng(0).random((200, 12)) < 0.4
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        same_results(results(build(cls).fit(X), X), results(build(cls).fit(X * 1.0), X * 1.0))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "unsorted", "repeated_entries"])
def test_sparse_rows_give_the_dense_result_or_a_refusal(cls, X, form):
    X[np.abs(X) < 0.5] = 0
    held = sparse.csr_array(X)
    if form == "unsorted":
        held = sparse.csr_matrix(X[:, ::-1])[:, [2, 1, 0]]
    elif form == "repeated_entries":
        held = sparse.csr_array((held.data.repeat(2) / 2, held.indices.repeat(2), held.indptr * 2))
    else:
        held = held.asformat(form)
    if not sklearn.utils.get_tags(build(cls)).input_tags.sparse:
        with pytest.raises(TypeError, match="sparse"):
            build(cls).fit(held)
        return
    before = pickle.dumps(held.data)
    same_results(results(build(cls).fit(held), held), results(build(cls).fit(X), X), rtol=1e-7)
    assert pickle.dumps(held.data) == before


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_float32_stays_float32(cls, X, form):
    held = form(X.astype(np.float32))
    outputs = results(build(cls).fit(held), held)
    floats = {name: v.dtype for name, v in outputs.items() if v.ndim and v.dtype.kind == "f"}
    floats.pop("linkage_", None)  # SciPy takes only float64
    assert floats == dict.fromkeys(floats, np.float32)


def test_contiguous_input_is_not_copied(cls):
    import tracemalloc

    n = min(8000, traits(cls).most_rows)
    X = np.tile(clustered_rows(n), 320_000 // n)
    model = build(cls, **scaled_params(cls, (320_000 // n) ** 0.5))
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = sum(getattr(value, "nbytes", 0) for value in vars(model).values())
    assert peak < X.nbytes * traits(cls).working_share + kept


# ---- bad input


def test_each_parameter_is_checked_and_named(cls, X):
    for name in cls().get_params():
        with pytest.raises((ValueError, TypeError), match=rf"'{name}'.* not <object"):
            build(cls, **{name: object()}).fit(X)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "NaN"), (None, "NaN"), (-np.inf, "infinity"), (1e200, "overflow"), ("n/a", "n/a")],
)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_a_bad_cell_is_named_by_row_and_column(cls, X, form, value, cause):
    if traits(cls).labels_bad_rows and cause in ("NaN", "infinity"):
        pytest.skip("labels such rows")
    if traits(cls).reads_raw_tables and cause == "n/a":
        pytest.skip("takes it for a gap")
    if traits(cls).takes_missing and cause == "NaN":
        pytest.skip("takes missing cells")
    bad = X.astype(float if isinstance(value, float) else object)
    bad[123, 2] = value
    model = build(cls).fit(form(X))
    for use in [model.fit, *(getattr(model, name) for name in traits(cls).methods(model))]:
        with pytest.raises(ValueError, match=rf"{cause}.* row 123, column 2"):
            use(form(bad))


def test_missing_cells_of_tables_and_masked_arrays_are_named(cls, X):
    if traits(cls).labels_bad_rows or traits(cls).takes_missing:
        pytest.skip("takes missing cells")
    mask = np.zeros(X.shape, bool)
    mask[5, 1] = True
    frame = pd.DataFrame(X, columns=NAMES).convert_dtypes().mask(mask)
    for held in (frame, pl.from_pandas(frame), frame.astype(object)):
        with pytest.raises(ValueError, match=r"NaN at row 5, column 1 \('b'\)"):
            build(cls).fit(held)
    with pytest.raises(ValueError, match="NaN at row 5, column 1"):
        build(cls).fit(np.ma.array(X, mask=mask))


def test_dates_are_refused_by_column(cls, X):
    if traits(cls).reads_raw_tables:
        pytest.skip("takes dates")
    frame = pd.DataFrame(X, columns=NAMES).assign(when=pd.Timestamp("2020-01-01"))
    for held in (frame, pl.from_pandas(frame)):
        with pytest.raises(TypeError, match="'when'"):
            build(cls).fit(held)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 1e-200), (np.float32, 1e-30)])
def test_values_whose_squares_vanish_are_refused(cls, X, dtype, scale):
    if not traits(cls).squares_values:
        pytest.skip("squares nothing")
    with pytest.raises(ValueError, match="vanish"):
        build(cls).fit((X * scale).astype(dtype))


def test_too_few_rows_gives_both_numbers(cls, X):
    if "n_clusters" not in traits(cls).params and "n_components" not in traits(cls).params:
        pytest.skip("any number of rows will do")
    with pytest.raises(ValueError, match=r"n_samples=3.*=4"):
        build(cls).fit(X[:3])


def test_other_columns_than_the_fits_are_refused(cls, X):
    frame = pd.DataFrame(X, columns=NAMES)
    model = build(cls).fit(frame)
    assert model.feature_names_in_.tolist() == NAMES
    for name in traits(cls).methods(model):
        with pytest.raises(ValueError, match="another order"):
            getattr(model, name)(frame[["b", "a", "c"]])
        with pytest.raises(ValueError, match=r"unseen \['z'\], missing \['c'\]"):
            getattr(model, name)(frame.rename(columns={"c": "z"}))
        with pytest.raises(ValueError, match=r"2 features.* 3 features"):
            getattr(model, name)(X[:, :2])
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_a_failed_fit_leaves_the_model_whole(cls, X):
    model = build(cls).fit(X)
    before = pickle.dumps(model)
    bad = np.hstack([X, X])
    bad[-1, -1] = 1e200
    with pytest.raises(ValueError, match="overflow"):
        model.fit(bad)
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match="overflow"):
            model.partial_fit(bad[:, 3:])
    assert pickle.dumps(model) == before
