"""What every estimator promises. An exported estimator joins these tests by itself."""

import copy
import inspect
import os
import pickle
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from contract import (
    ESTIMATORS,
    LONG_FITS,
    build,
    clustered_rows,
    results,
    same_results,
    scaled_params,
    takes_weights,
    traits,
)
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators, estimator_checks
from support import in_child, linux_only

import gunjip

pytestmark = pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
THEIRS = dict(all_estimators())
NAMES = ["a", "b", "c"]


@pytest.fixture
def X():
    return clustered_rows()


# ---- scikit-learn's interface


def with_mixins(cls):
    """scikit-learn runs its clustering checks only on subclasses of its own mixin."""
    if not hasattr(cls, "labels_") and "labels_" not in _annotations(cls):
        return cls
    name = f"Mixed{cls.__name__}"
    return globals().setdefault(
        name, type(name, (cls, ClusterMixin, BaseEstimator), {"__module__": __name__})
    )


def _annotations(cls):
    return {name for base in cls.__mro__ for name in inspect.get_annotations(base)}


@pytest.mark.filterwarnings("ignore")
def test_passes_check_estimator(cls):
    expected = traits(cls).expected_failures
    for subject in dict.fromkeys([cls, with_mixins(cls)]):
        outcomes = estimator_checks.check_estimator(
            subject(**traits(cls).check_params), expected_failed_checks=expected, on_fail=None
        )
        failed = {
            o["check_name"]: o["exception"]
            for o in outcomes
            if o["status"] in ("failed", "skipped")
        }
        assert not failed
        assert {o["check_name"] for o in outcomes if o["status"] == "xfail"} == set(expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_the_transformer_checks_that_check_estimator_omits(cls):
    if not hasattr(cls, "transform"):
        pytest.skip("not a transformer")
    for check in (
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ):
        getattr(estimator_checks, check)(cls.__name__, build(cls))
    model = clone(build(cls).set_output(transform="polars"))
    assert isinstance(model.fit_transform(clustered_rows()), pl.DataFrame)


def test_has_the_parameters_methods_and_attributes_of_its_namesake(cls, X):
    if cls.__name__ not in THEIRS:
        pytest.skip("scikit-learn has no such estimator")
    theirs = THEIRS[cls.__name__]
    our_params, their_params = (inspect.signature(c).parameters for c in (cls, theirs))
    positional = [n for n, p in their_params.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
    assert list(our_params)[: len(positional)] == positional
    differing = {n for n, p in their_params.items() if our_params[n].default != p.default}
    assert differing == set(traits(cls).other_defaults)

    ours = build(cls).fit(X)
    with warnings.catch_warnings(action="ignore"):
        reference = theirs(
            **{n: v for n, v in traits(cls).params.items() if n in their_params}
        ).fit(X)
        public = {name for name in dir(reference) if name[0] != "_" and hasattr(reference, name)}
    assert {name for name in public if not hasattr(ours, name)} == set(traits(cls).internals)


def test_works_in_a_grid_search_over_a_pipeline(cls, X):
    model = build(cls)
    step = cls.__name__.lower()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model),
        {f"{step}__n_jobs": [1, 2]},
        scoring=None if hasattr(model, "score") else lambda pipeline, X, y=None: 0.0,
        cv=2,
        error_score="raise",
    )
    scaled = StandardScaler().fit_transform(X)
    same_results(
        results(search.fit(X).best_estimator_[-1], scaled), results(build(cls).fit(scaled), scaled)
    )


def test_weights_are_routed_on_request(cls, X):
    if not takes_weights(cls):
        pytest.skip("takes no weights")
    weights = np.random.default_rng(0).integers(1, 9, len(X))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(build(cls).set_fit_request(sample_weight="mass")))
        routed = pipeline.fit(X, mass=weights)[-1]
    same_results(results(routed, X), results(build(cls).fit(X, sample_weight=weights), X))


def test_use_before_fit_raises_either_librarys_error(cls, X):
    method = next(
        getattr(build(cls), m)
        for m in ("predict", "score_samples", "kneighbors")
        if hasattr(build(cls), m)
    )
    for error in (gunjip.NotFittedError, sklearn.exceptions.NotFittedError):
        with pytest.raises(error, match="call fit") as caught:
            method(X)
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), error)


# ---- new rows and weights


def test_a_clusterer_places_new_rows_with_their_neighbours(cls, X):
    if not sklearn.base.is_clusterer(build(cls)):
        pytest.skip("not a clusterer")
    model = build(cls).fit(X)
    assert len(set(model.labels_) - {-1}) == 4
    assert np.mean(model.predict(X + 1e-3) == model.labels_) > 0.98


def test_an_integer_weight_acts_as_a_repeated_row(cls, X):
    if not takes_weights(cls):
        pytest.skip("takes no weights")
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    start, method = traits(cls).start(X), traits(cls).exact_fit
    weighted = getattr(build(cls, **start), method)(X, sample_weight=weights)
    repeated = getattr(build(cls, **start), method)(X.repeat(weights, axis=0))
    same_results(results(weighted, X, fitted=False), results(repeated, X, fitted=False), rtol=1e-7)


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_bad_weights_are_named(cls, X, bad):
    if not takes_weights(cls):
        pytest.skip("takes no weights")
    if bad < 0 and traits(cls).negative_weights:
        pytest.skip("documents negative weights")
    weights = np.ones(len(X))
    weights[7] = bad
    with pytest.raises(ValueError, match=r"sample_weight.* entry 7"):
        build(cls).fit(X, sample_weight=weights)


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
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
}


@pytest.mark.parametrize("form", [*FORMS, "memmap"])
def test_any_form_of_the_rows_gives_the_clean_result(cls, form, tmp_path):
    X = np.round(clustered_rows() * 8 + 300)
    params = scaled_params(cls, 8)
    held = mapped(X, tmp_path) if form == "memmap" else FORMS[form](X)
    before = copy.deepcopy(held)
    same_results(
        results(build(cls, **params).fit(held), held), results(build(cls, **params).fit(X), X)
    )
    assert_array_equal(np.asarray(held), np.asarray(before))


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

    X = np.tile(clustered_rows(min(8000, traits(cls).most_rows)), 40)
    model = build(cls, **scaled_params(cls, 40**0.5))
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = sum(getattr(value, "nbytes", 0) for value in vars(model).values())
    assert peak < X.nbytes / 2 + kept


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
    bad = X.astype(float if isinstance(value, float) else object)
    bad[123, 2] = value
    model = build(cls).fit(form(X))
    for use in [model.fit, *(getattr(model, name) for name in traits(cls).methods(model))]:
        with pytest.raises(ValueError, match=rf"{cause}.* row 123, column 2"):
            use(form(bad))


def test_missing_cells_of_tables_and_masked_arrays_are_named(cls, X):
    if traits(cls).labels_bad_rows:
        pytest.skip("labels such rows")
    mask = np.zeros(X.shape, bool)
    mask[5, 1] = True
    frame = pd.DataFrame(X, columns=NAMES).convert_dtypes().mask(mask)
    for held in (frame, pl.from_pandas(frame), frame.astype(object)):
        with pytest.raises(ValueError, match=r"NaN at row 5, column 1 \('b'\)"):
            build(cls).fit(held)
    with pytest.raises(ValueError, match="NaN at row 5, column 1"):
        build(cls).fit(np.ma.array(X, mask=mask))


def test_dates_are_refused_by_column(cls, X):
    frame = pd.DataFrame(X, columns=NAMES).assign(when=pd.Timestamp("2020-01-01"))
    for held in (frame, pl.from_pandas(frame)):
        with pytest.raises(TypeError, match="'when'"):
            build(cls).fit(held)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 1e-200), (np.float32, 1e-30)])
def test_values_whose_squares_vanish_are_refused(cls, X, dtype, scale):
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


# ---- units


@pytest.mark.parametrize(
    ("dtype", "shift", "scale"),
    [(np.float64, 1e9, 1), (np.float32, 1e4, 1), (np.float64, 0, 1e-6), (np.float32, 0, 1e6)],
)
def test_units_change_nothing_beyond_rounding(cls, dtype, shift, scale):
    # On a grid that the shift leaves exact.
    X = (np.round(clustered_rows() * 1024) / 1024).astype(dtype)
    moved = (X.astype(float) * scale + shift).astype(dtype)
    model, other = build(cls).fit(X), build(cls, **scaled_params(cls, scale)).fit(moved)
    expected, found = traits(cls).unitless(model, X, 1), traits(cls).unitless(other, moved, scale)
    rounding = np.finfo(dtype).eps * max(shift, 100)
    same_results(found, expected, rtol=4 * rounding, atol=4 * rounding)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("distinct", [1, 3, 40])
def test_duplicates_and_constant_columns_give_finite_results(cls, distinct):
    X = np.column_stack([clustered_rows()[np.arange(60_000) % distinct], np.full(60_000, 0.1)])
    for name, values in results(build(cls).fit(X[: traits(cls).most_rows]), X[:500]).items():
        assert np.isfinite(values).all(), name


# ---- memory and long work


@linux_only
def test_memory_is_linear_in_the_rows(cls):
    if traits(cls).most_rows < 120_000:
        pytest.skip("is quadratic")
    small, large = in_child(f"""
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from contract import build, clustered_rows
        X = clustered_rows(120_000)
        fit = build(gunjip.{cls.__name__}).fit
        fit(X[:1000])
        out = [extra_peak_mb(lambda: fit(X[:n])) for n in (30_000, 120_000)]
    """)
    assert large < 5 * small + 16
    assert large < 120_000 * 600 / 2**20


@linux_only
def test_ctrl_c_stops_a_long_fit_and_leaves_the_model_whole(cls, X):
    if cls.__name__ not in LONG_FITS:
        pytest.skip("its fit only stores or indexes the rows")
    model = build(cls).fit(X)
    params, shape = LONG_FITS[cls.__name__]
    model.set_params(**params)
    before = pickle.dumps(model)
    rows = np.random.default_rng(0).random(shape, np.float32)
    # The timer's thread can run only if the fit has released the GIL.
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.fit(rows)
    # Each of these fits would run for a minute or more; tests/bench measures the delay.
    assert time.process_time() - started < 5 * os.cpu_count()
    assert pickle.dumps(model) == before


def test_verbose_shows_a_bar(cls, X, capsys):
    build(cls).fit(X)
    assert capsys.readouterr() == ("", "")
    if "verbose" not in cls().get_params():
        pytest.skip("has no verbose parameter")
    build(cls, verbose=True).fit(X)
    shown = capsys.readouterr().err
    assert cls.__name__ in shown
    assert "%|" in shown


def test_the_number_of_threads_changes_no_bit(cls):
    X = clustered_rows(30_000) * np.random.default_rng(0).random((30_000, 1))
    X = X[: traits(cls).most_rows]
    with gunjip.threads(1):
        alone = results(build(cls).fit(X), X)
    for n_jobs in (2, 5):
        same_results(results(build(cls, n_jobs=n_jobs).fit(X), X), alone)


def test_concurrent_calls_agree(cls):
    X = clustered_rows(min(6000, traits(cls).most_rows))
    model = build(cls).fit(X)
    parts = np.array_split(X, 12)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda part: results(model, part), parts))
    for part, found in zip(parts, together, strict=True):
        same_results(found, results(model, part))


@linux_only
def test_a_forked_child_can_fit(cls):
    status = in_child(f"""
        import signal
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from contract import build, clustered_rows, results, same_results
        X = clustered_rows({min(30_000, traits(cls).most_rows)})
        fit = lambda: results(build(gunjip.{cls.__name__}, n_jobs=2).fit(X), X)
        expected = fit()
        if (pid := os.fork()) == 0:
            signal.alarm(60)
            same_results(fit(), expected)
            os._exit(0)
        out = os.waitpid(pid, 0)[1]
    """)
    assert status == 0


# ---- kept


def test_a_pickle_predicts_alike_and_carries_on(cls, X):
    frame = pd.DataFrame(X, columns=NAMES)
    model = build(cls).fit(frame)
    model.note = {"owner": "a user"}
    for restored in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert vars(restored).keys() == vars(model).keys()
        assert (restored.note, restored.get_params()) == (model.note, model.get_params())
        same_results(results(restored, frame), results(model, frame))
    if hasattr(model, "partial_fit"):
        batch = frame[::2] + 1
        same_results(
            results(restored.partial_fit(batch), frame), results(model.partial_fit(batch), frame)
        )


def test_a_pickle_from_a_newer_version_is_refused(cls, X):
    saved = build(cls).fit(X).__getstate__()
    assert not saved["extras"]
    with pytest.raises(ValueError, match="newer gunjip"):
        cls().__setstate__(saved | {"format": saved["format"] + 1})
