import os
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
import sklearn.exceptions
from support import in_child, linux_only

import gunjip
from gunjip import _core
from gunjip._base import runtime, state


class Subclass(gunjip.KMeans):
    def __init__(self, n_clusters=2, tag="a"):
        super().__init__(n_clusters)
        self.tag = tag


def test_only_numpy_is_loaded_by_import_and_a_fit():
    loaded = in_child("""
        gunjip.KMeans(2).fit(np.eye(3)).transform(np.eye(3))
        out = sorted({name.partition(".")[0] for name in sys.modules})
    """)
    assert not {"sklearn", "scipy", "narwhals", "tqdm", "pandas"} & set(loaded)


def test_repr_shows_what_differs_from_the_defaults():
    assert (
        repr(gunjip.KMeans(3, tol=1e-4, metric="cosine")) == "KMeans(metric='cosine', n_clusters=3)"
    )


def test_text_stays_text_in_html():
    assert "<b>x" not in gunjip.KMeans(init="<b>x")._repr_html_()


def test_scikit_learns_warning_filters_apply_and_the_warning_names_the_caller():
    with warnings.catch_warnings(action="ignore", category=sklearn.exceptions.ConvergenceWarning):
        gunjip.KMeans(2).fit(np.ones((3, 1)))
    with pytest.warns(gunjip.ConvergenceWarning) as caught:
        gunjip.KMeans(2).fit_predict(np.ones((3, 1)))
    assert caught[0].filename == __file__


def test_a_subclass_pickles_as_itself():
    restored = pickle.loads(pickle.dumps(Subclass(tag="b").fit(np.eye(3))))
    assert (type(restored), restored.tag, restored.n_features_in_) == (Subclass, "b", 3)
    assert restored.fit(np.eye(4)).n_features_in_ == 4


def test_an_older_state_is_migrated_and_gains_new_parameters(monkeypatch):
    saved = gunjip.KMeans(2).fit(np.eye(3)).__getstate__()
    del saved["params"]["refine"]
    monkeypatch.setattr(state, "FORMAT", state.FORMAT + 1)
    monkeypatch.setitem(state.MIGRATIONS, saved["format"], lambda old: old | {"extras": {"new": 1}})
    model = state.blank("KMeans")
    model.__setstate__(saved)
    assert (model.new, model.refine, model.n_clusters) == (1, "auto", 2)


def test_a_lazy_table_is_refused():
    with pytest.raises(TypeError, match="collect"):
        gunjip.KMeans(1).fit(pl.LazyFrame({"a": [1.0]}))


def test_ragged_rows_are_refused():
    with pytest.raises(ValueError, match="do not form a table"):
        gunjip.KMeans(1).fit([[1, 2], [3]])


def test_large_tables_are_transposed_faithfully():
    X = np.random.default_rng(0).random((30_000, 11))
    model = gunjip.KMeans(3, random_state=0).fit(X)
    for dtype in (np.float32, np.float64):
        rows = X.astype(dtype)
        assert np.array_equal(model.transform(np.asfortranarray(rows)), model.transform(rows))


def test_thread_counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = _core.available_threads()
    assert [runtime.thread_count(n) for n in (-1, -2, 7)] == [cores, max(cores - 1, 1), 7]
    with gunjip.threads(3):
        assert [runtime.thread_count(n) for n in (None, 2, 7)] == [min(cores, 3), 2, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert _core.available_threads() == 1


@linux_only
def test_affinity_limits_the_threads_and_none_outlives_a_call():
    before, after, allowed = in_child(
        """
        count = lambda: len(os.listdir("/proc/self/task"))
        out = [count()]
        gunjip.KMeans(20, n_jobs=4).fit(np.random.rand(50_000, 4))
        import time; time.sleep(0.1)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        out += [count(), gunjip._core.available_threads()]
    """,
        env={k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"},
    )
    assert (after, allowed) == (before, 1)


def test_a_misspelt_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", "avx3")
    with pytest.raises(ValueError, match="GUNJIP_SIMD"):
        gunjip.KMeans(1).fit([[0.0]])


def test_methods_take_counts_of_one_byte():
    X, k = np.random.default_rng(0).random((300, 2)), np.uint8(200)
    assert gunjip.KDTree(X).query(X, k)[1].shape == (300, 200)
    assert gunjip.ClusterIndex(3).fit(X).search(X, k)[1].shape == (300, 200)
    assert gunjip.AgglomerativeClustering().fit(X).cut(k).max() == 199
    assert gunjip.KernelDensity().fit(X).sample(k).shape == (200, 2)
