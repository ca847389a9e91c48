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
import pytest
import sklearn
from contract import (
    ESTIMATORS,
    LONG_FITS,
    build,
    clustered_rows,
    same_results,
    scaled_params,
    takes_weights,
    traits,
)
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators, estimator_checks
from support import HAS_ARRAY_API, in_child, linux_only
from traits import results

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
        if not HAS_ARRAY_API:
            failed.pop("check_array_api_input", None)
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
    assert differing <= set(traits(cls).other_defaults)
    # The interface is that of 1.9. A later release may come round to our default.
    assert differing == set(traits(cls).other_defaults) or not sklearn.__version__.startswith("1.9")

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
        scoring=None
        if hasattr(model, "score") and traits(cls).scores_are_finite
        else lambda pipeline, X, y=None: 0.0,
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
        getattr(build(cls), m) for m in traits(cls).methods(build(cls)) if hasattr(build(cls), m)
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
    found, expected = results(weighted, X, fitted=False), results(repeated, X, fitted=False)
    for name in traits(cls).unweighted:
        del found[name], expected[name]
    same_results(found, expected, rtol=1e-7)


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
    if (params := traits(cls).in_linear_memory) is None:
        pytest.skip("is quadratic")
    small, large = in_child(f"""
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from contract import build, clustered_rows
        X = clustered_rows(120_000)
        fit = build(gunjip.{cls.__name__}, **{params}).fit
        fit(X[:1000])
        out = [extra_peak_mb(lambda: fit(X[:n])) for n in (30_000, 120_000)]
    """)
    assert large < 5 * small + 16
    assert large < 120_000 * 600 / 2**20


@linux_only
def test_ctrl_c_stops_a_long_fit_and_leaves_the_model_whole(cls, X):
    if cls.__name__ not in LONG_FITS:
        pytest.skip("its fit is one pass over the rows, or ends in a factoring")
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
    if not traits(cls).shows_bar:
        pytest.skip("its fit is a pass over the rows, a factoring, or that of another model")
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
        from contract import build, clustered_rows, same_results
        from traits import results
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
