"""What holds for every estimator of gunjip.dask, and `apply`."""

import doctest
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import in_child, partition

import gunjip
import gunjip.dask
from gunjip._base.estimator import Estimator
from gunjip.dask import _graph

PARAMS = {
    "KMeans": {"n_clusters": 3, "random_state": 0},
    "GaussianMixture": {"n_components": 3, "random_state": 0},
    "BayesianGaussianMixture": {"n_components": 3, "random_state": 0},
    "Birch": {},
    "DBSCAN": {"eps": 3},
    "PCA": {"n_components": 2},
    "IsolationForest": {"random_state": 0},
}
every_estimator = pytest.mark.parametrize("name", sorted(set(gunjip.dask.__all__) - {"apply"}))
X = gunjip.make_blobs(300, centers=20 * np.eye(3), random_state=0)[0]
TABLE = pd.DataFrame(X, columns=list("abc"), index=np.arange(300) * 2)


def make(name):
    return getattr(gunjip.dask, name)(**PARAMS[name])


def result(model, rows):
    if not hasattr(model, "predict"):
        return np.round(np.asarray(model.transform(rows)), 6).tolist()
    return partition(np.asarray(model.predict(rows)))


@pytest.mark.parametrize("name", gunjip.dask.__all__)
def test_each_name_has_an_example_that_runs(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(gunjip.dask, name), globs={"gunjip": gunjip}):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


def test_importing_gunjip_loads_no_dask():
    assert in_child("out = [name for name in sys.modules if 'dask' in name]") == []


@every_estimator
def test_any_division_of_the_rows_gives_one_model(name, chopped):
    expected = result(make(name).fit(da.from_array(X)), X)
    padded = da.from_array(np.vstack([X[:100], np.full((150, 3), 1e3), X[100:]]), (50, 3))
    unknown = padded[padded[:, 0] < 1e3]
    assert np.isnan(unknown.shape[0])
    for rows in (chopped(X), unknown, da.from_array(X, (16, 2))):
        assert result(make(name).fit(rows), X) == expected
    frame = dd.from_pandas(TABLE.astype({"b": "Float64"}), npartitions=4)
    model = make(name).fit(frame[frame.a < 1e3])
    assert result(model, TABLE) == expected
    assert list(model.feature_names_in_) == list("abc")


@every_estimator
def test_a_bad_cell_is_named_by_its_row_in_the_whole_and_leaves_the_model(name):
    model = make(name).fit(da.from_array(X, 100))
    before, table = result(model, X), TABLE.copy()
    table.iloc[[217, 290], 1] = np.inf if name == "IsolationForest" else np.nan
    with pytest.raises(ValueError, match=r"X contains (NaN|inf.*) at row 217, column 1 \('b'\)"):
        model.fit(dd.from_pandas(table, npartitions=5))
    assert result(model, X) == before


@every_estimator
def test_the_fit_is_an_ordinary_local_model(name):
    model = make(name)
    assert type(clone(model)) is type(pickle.loads(pickle.dumps(model))) is type(model)
    saved = pickle.dumps(model.fit(da.from_array(X, 100)))
    assert b"dask" not in saved
    for local in (pickle.loads(saved), model.to_local()):
        assert type(local) is getattr(gunjip, name)
        assert result(local, X) == result(model, X) == result(model, da.from_array(X, 70))
    assert result(make(name).fit(X), X) == result(getattr(gunjip, name)(**PARAMS[name]).fit(X), X)


def local_estimators():
    classes = [getattr(gunjip, name) for name in gunjip.__all__]
    return [cls for cls in classes if isinstance(cls, type) and issubclass(cls, Estimator)]


def never():
    raise AssertionError("the collection was computed")


@pytest.mark.parametrize("cls", local_estimators(), ids=lambda cls: cls.__name__)
def test_a_local_estimator_points_here_and_computes_nothing(cls):
    part = dask.delayed(never)()
    for rows in (da.from_delayed(part, X.shape, float), dd.from_delayed([part], TABLE.iloc[:0])):
        with pytest.raises(TypeError, match=r"gunjip\.dask"):
            cls().fit(rows)


def test_so_do_other_metrics_new_rows_weights_and_functions():
    part = dask.delayed(never)()
    rows, frame = da.from_delayed(part, X.shape, float), dd.from_delayed([part], TABLE.iloc[:0])
    for call in [
        lambda: gunjip.KMeans(2).fit(X).predict(rows),
        lambda: gunjip.KMeans(2).fit(X, sample_weight=rows[:, 0]),
        lambda: gunjip.pairwise_distances(rows),
        lambda: gunjip.DBSCAN(metric="gower").fit(frame),
        lambda: gunjip.DBSCAN(metric="hamming").fit(frame.a),
        lambda: gunjip.DBSCAN(metric="levenshtein").fit(frame.a),
        lambda: gunjip.DBSCAN(metric="dtw").fit(rows),
    ]:
        with pytest.raises(TypeError, match=r"gunjip\.dask"):
            call()


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (X[:, 0], None, "must be a 2D array"),
        (X[:0], None, "0 sample"),
        (X * 1e-150, None, "differ by less than"),
        (np.where(np.arange(300)[:, None] == 205, "x", X.astype(str)), None, "'x'.* at row 205,"),
        (X, np.where(np.arange(300) == 123, -1, 1), "not negative, but entry 123 is -1"),
        (X, 0, "zero for every row"),
        (X, np.ones(299), r"shape \(299,\), but X has 300 rows"),
    ],
    ids=range(7),
)
def test_bad_input(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        make("KMeans").fit(da.from_array(rows, 100), sample_weight=weights)


@pytest.mark.parametrize("dtype", [str, object, "category"])
def test_numbers_that_are_held_as_text_or_categories(dtype):
    frame = dd.from_pandas(TABLE, npartitions=3).astype({"b": dtype})
    assert partition(make("KMeans").fit_predict(frame).compute()) == result(
        make("KMeans").fit(X), X
    )


def test_other_collections_are_refused():
    with pytest.raises(TypeError, match="must be a Dask array or data frame, not Delayed"):
        make("KMeans").fit(dask.delayed(X))


def test_a_column_as_weights():
    frame = dd.from_pandas(TABLE.assign(w=np.arange(300) % 3, i=range(300)), npartitions=4)
    frame = frame[frame.i >= 100]
    model = gunjip.dask.KMeans(1).fit(frame[list("abc")], sample_weight=frame.w)
    assert_allclose(model.cluster_centers_[0], np.average(X[100:], 0, np.arange(100, 300) % 3))


@pytest.fixture
def parquet(tmp_path):
    """Small files of many columns, which the optimiser fuses by how few of those are read."""
    others = {"w": np.arange(300) % 3, "key": np.arange(300) * 7 % 300} | dict.fromkeys("uvxyz", 0)
    dd.from_pandas(TABLE.assign(**others), npartitions=12).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


def weighted_mean(rows, weights):
    return gunjip.dask.KMeans(1).fit(rows, sample_weight=weights).cluster_centers_[0]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("dtype", [int, "Int64"])
def test_a_column_of_parquet_as_weights_or_labels(parquet, dtype):
    rows, column, values = parquet[list("abc")], parquet.w.astype(dtype), np.arange(300) % 3
    assert_allclose(weighted_mean(rows, column), np.average(X, 0, values))
    assert_allclose(
        gunjip.dask.GaussianMixture(3, init_params=column, tol=1e9).fit(rows).means_,
        gunjip.GaussianMixture(3, init_params=values, tol=1e9).fit(X).means_,
    )


def test_weights_must_come_in_the_order_of_the_rows(parquet):
    shuffled, expected = parquet.shuffle("key"), np.average(X, 0, np.arange(300) % 3)
    for frame in (shuffled, parquet.merge(parquet[["key"]], on="key", broadcast=False)):
        with pytest.raises(ValueError, match="X and sample_weight would not match"):
            weighted_mean(frame[list("abc")], frame.w)
    for frame in (shuffled.persist(), parquet.shuffle("key", shuffle_method="tasks")):
        assert_allclose(weighted_mean(frame[list("abc")], frame.w), expected)
    assert_allclose(weighted_mean(shuffled[list("abc")], 2), X.mean(axis=0))


def test_weights_that_are_one_lazy_value_or_masked():
    frame, values = dd.from_pandas(TABLE, npartitions=3), np.arange(300.0)
    for scalar in (frame.a.max(), da.ones(5).sum()):
        assert_allclose(weighted_mean(frame, scalar), X.mean(axis=0))
    assert_allclose(weighted_mean(frame, dask.delayed(values)), np.average(X, 0, values))
    with pytest.raises(ValueError, match=r"sample_weight.* entry 150"):
        weighted_mean(frame, np.ma.masked_equal(values, 150))


@pytest.mark.parametrize("width", [2, 4])
def test_columns_of_unknown_number(width):
    wide = da.from_array(np.c_[X, np.ones(300)], (70, width))
    rows = wide[:, wide.std(axis=0) > 0]
    assert partition(make("KMeans").fit_predict(rows).compute()) == result(make("KMeans").fit(X), X)
    assert np.isnan(rows.shape[1])


def test_a_collection_without_parts_is_refused():
    class Labelled:
        """As an xarray is."""

        ndim = 2

        def __dask_graph__(self):
            return {}

    with pytest.raises(TypeError, match="Pass the Dask array that it wraps"):
        make("KMeans").fit(Labelled())


@pytest.mark.parametrize(("memory", "reads"), [(1e9, 2), (1e3, 7)])
def test_blocks_are_kept_only_if_they_fit(memory, reads, monkeypatch):
    monkeypatch.setattr(_graph, "MEMORY_LIMIT", memory)
    calls = []
    rows = da.from_array(X).map_blocks(lambda part: calls.append(1) or part, meta=X[:0])
    start = np.arange(30.0).reshape(10, 3) / 100 + X[:10]
    assert gunjip.dask.KMeans(10, init=start, max_iter=5, tol=0).fit(rows).n_iter_ == 5
    assert len(calls) == reads


def test_a_collection_that_changes_is_refused():
    sizes = iter(range(300, 0, -1))
    rows = da.from_delayed(dask.delayed(lambda: X[: next(sizes)])(), (np.nan, 3), float)
    with pytest.raises(ValueError, match="had 300 rows and now has 299"):
        make("KMeans").fit(rows)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (gunjip.KMeans(3), "predict"),
        (gunjip.KMeans(4), "transform"),
        (gunjip.GaussianMixture(2), "predict_proba"),
        (gunjip.KernelDensity(), "score_samples"),
        (gunjip.HDBSCAN(), "predict"),
        (gunjip.LocalOutlierFactor(novelty=True), "decision_function"),
    ],
    ids=str,
)
def test_apply_gives_the_local_result(model, method, chopped):
    expected = getattr(model.fit(X), method)(X)
    even = da.from_array(X, (70, 2))
    for rows in (chopped(X), even, chopped(X)[chopped(X)[:, 0] < 1e3]):
        lazy = gunjip.dask.apply(model, method, rows)
        assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert_allclose(lazy.compute(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "method"),
    [(gunjip.HDBSCAN(15), "predict"), (gunjip.LocalOutlierFactor(novelty=True), "score_samples")],
    ids=str,
)
def test_apply_keeps_the_weights_of_a_fit(model, method):
    expected = getattr(model.fit(X, sample_weight=np.arange(len(X)) % 4), method)(X)
    assert_array_equal(gunjip.dask.apply(model, method, da.from_array(X, 70)).compute(), expected)


def test_apply_on_a_frame_keeps_the_index():
    model, frame = gunjip.KMeans(2).fit(TABLE), dd.from_pandas(TABLE, npartitions=5)
    frame, table = frame.map_partitions(lambda part: part[part.index >= 250]), TABLE.loc[250:]
    labelled = frame.assign(label=gunjip.dask.apply(model, "predict", frame)).compute()
    pd.testing.assert_frame_equal(labelled, table.assign(label=model.predict(table)))
    pd.testing.assert_frame_equal(
        gunjip.dask.apply(model, "transform", frame).compute(),
        model.set_output(transform="pandas").transform(table),
    )


def test_apply_on_strings():
    words = np.array(["cart", "card", "care", "moon", "noon", "soon"])
    model = gunjip.DBSCAN(eps=1, min_samples=2, metric="levenshtein").fit(words)
    for rows in (da.from_array(words, 4), dd.from_pandas(pd.Series(words), npartitions=2)):
        assert_array_equal(gunjip.dask.apply(model, "predict", rows).compute(), model.labels_)


def test_apply_with_a_model_that_knows_only_some_values():
    sizes = pd.Categorical(list("SSLLML"), list("SML"), ordered=True)
    table, words = pd.DataFrame({"x": np.arange(6.0), "size": sizes}), ["ab", "ac", "xy", "xz"]
    model, frame = gunjip.KMedoids(2, metric="gower").fit(table), dd.from_pandas(table, 3)
    lazy = gunjip.dask.apply(model, "predict", frame[frame.x >= 2])
    assert_array_equal(lazy.compute(), model.labels_[2:])
    model = gunjip.DBSCAN(0.5, min_samples=2, metric="hamming").fit(words)
    lazy = gunjip.dask.apply(model, "predict", da.from_array(np.array(words), 3))
    assert_array_equal(lazy.compute(), [0, 0, 1, 1])


def test_apply_is_lazy_and_keeps_the_model_as_it_was():
    model, calls = gunjip.KMeans(3).fit(X), []
    rows = da.from_array(X, 100).map_blocks(lambda part: calls.append(1) or part, meta=X[:0])
    lazy, expected = gunjip.dask.apply(model, "predict", rows), model.predict(X)
    assert not calls
    model.cluster_centers_[:] = 0
    assert_array_equal(lazy.compute(), expected)


def test_apply_refuses_at_once_what_it_can_and_places_a_bad_cell():
    model, rows = gunjip.KMeans(3), da.from_array(np.where(X[217, 1] == X, np.nan, X), 100)
    with pytest.raises(gunjip.NotFittedError):
        gunjip.dask.apply(model, "predict", rows)
    model.fit(X)
    for method, given, message in [
        ("predict", rows[:, :2], "X has 2 features"),
        ("fit_predict", rows, "not a method that applies"),
        ("score", rows, "a result for each row"),
        ("predict", X, "must be a Dask array"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            gunjip.dask.apply(model, method, given)
    with pytest.raises(ValueError, match="NaN at row 217, column 1"):
        gunjip.dask.apply(model, "predict", rows).compute()
    with pytest.raises(ValueError, match="NaN at row 17 of part 2, column 1"):
        gunjip.dask.apply(model, "predict", rows[rows[:, 0] < 1e3]).compute()
