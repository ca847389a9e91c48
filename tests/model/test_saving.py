import datetime
import os
import pickle
import stat
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn import decomposition, preprocessing
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from support import linux_only

import gunjip
from model.kinds import KINDS, fitted, outputs, rows, rows_for


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle.gunjip"


def reloaded(model, path):
    gunjip.save(model, path)
    return gunjip.load(path)


def described(value):
    """Plain data that two models share only if they hold the same, down to types."""
    if hasattr(value, "get_params") or isinstance(value, gunjip._base.state.Part):
        held = {k: v for k, v in vars(value).items() if k[0] != "_" or hasattr(value, "get_params")}
        return type(value), described(held)
    if isinstance(value, dict):
        return {key: described(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value), [described(inner) for inner in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.shape, [described(inner) for inner in value.flat]
    if sparse.issparse(value):
        return type(value), described(value.toarray())
    return type(value), str(getattr(value, "dtype", "")), value


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_whole_and_c_gives_its_bits(kind, dtype, path):
    model, new = fitted(kind, dtype), rows_for(kind, dtype)[1]
    loaded, native = reloaded(model, path), gunjip.NativeModel(path)
    assert_equal(described(loaded), described(model))
    assert native.kind == type(model).__name__
    other = np.float32 if dtype == np.float64 else np.float64
    dense = new.toarray() if sparse.issparse(new) else np.hstack([new, new])[:, : new.shape[1]]
    for X in (new, new[:1], new.astype(other), dense):
        expected = outputs(model, X)
        assert expected
        assert_equal(outputs(loaded, X), expected)
        assert_equal(outputs(native, X, like=model), expected)
    if hasattr(model, "partial_fit"):
        assert_equal(outputs(loaded.partial_fit(new), new), outputs(model.partial_fit(new), new))


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_c_gives_the_bits_of_a_wide_mixture_of_floats(kind, path):
    X = np.random.default_rng(0).random((300, 170), np.float32)
    model = gunjip.GaussianMixture(2, covariance_type=kind, tol=9, random_state=0).fit(X)
    gunjip.save(model, path)
    assert_equal(outputs(gunjip.NativeModel(path), X, like=model), outputs(model, X))


@pytest.mark.parametrize("scale", [0.3, 1, 40])
@pytest.mark.parametrize(
    "kind",
    [
        "LocalOutlierFactor",
        "HDBSCAN",
        "gappy_hdbscan",
        "given_hdbscan",
        "MSTClustering",
        "DivisiveClustering",
        "MinCovDet",
        "exact_fit",
        "kernel_detector",
        "CentroidDetector",
        "ReconstructionDetector",
    ],
)
def test_c_gives_the_bits_of_a_weighted_fit(kind, scale, path):
    model, (X, new) = fitted(kind), rows_for(kind)
    model.set_params(**{"n_neighbors": 60} if scale == 40 and hasattr(model, "novelty") else {})
    model.fit(X, sample_weight=scale * (np.arange(len(X)) % 4))
    expected = outputs(model, new)
    assert_equal(outputs(reloaded(model, path), new), expected)
    assert_equal(outputs(gunjip.NativeModel(path), new, like=model), expected)


def test_one_row_breaks_ties_as_many_do(path, simd):
    rng = np.random.default_rng(0)
    for k, cols in ((5, 2), (300, 17), (40, 300)):
        model = gunjip.KMeans(1).fit(np.eye(cols))
        model.cluster_centers_ = rng.integers(3, size=(k, cols)) / 10 + 1e6
        X = rng.integers(3, size=(60, cols)) / 10 + 1e6
        gunjip.save(model, path)
        native = gunjip.NativeModel(path)
        assert_array_equal([native.predict([row])[0] for row in X], model.predict(X))


@pytest.mark.parametrize(
    "kind",
    ["KMeans", "GaussianMixture", "DBSCAN", "PCA", "KernelDensity", "ART1", "average_linkage"],
)
@pytest.mark.parametrize("count", [1, 21])
def test_c_names_a_bad_cell(kind, count, path):
    model = fitted(kind)
    gunjip.save(model, path)
    X = rows_for(kind)[1][:count]
    X[-1, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        outputs(gunjip.NativeModel(path), X, like=model)


def test_c_refuses_other_columns_and_methods_that_a_model_lacks(path):
    gunjip.save(fitted("KMeans"), path)
    with pytest.raises(ValueError, match="2 columns, but the model takes 3"):
        gunjip.NativeModel(path).predict([[1, 2]])
    with pytest.raises(ValueError, match="KMeans has no method score"):
        gunjip.NativeModel(path).score_samples([[1, 2, 3]])


@pytest.mark.parametrize("kind", ["IsolationForest", "HDBSCAN", "OneClassSVM", "KernelDensity"])
def test_one_model_serves_many_threads(kind, path):
    model, X = fitted(kind), rows(4000, 5)
    gunjip.save(model, path)
    native, parts = pickle.loads(pickle.dumps(gunjip.NativeModel(path))), np.array_split(X, 40)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda part: outputs(native, part, like=model), parts))
    assert_equal(found, [outputs(model, part) for part in parts])


SCALERS = [
    preprocessing.StandardScaler(),
    preprocessing.StandardScaler(with_mean=False),
    preprocessing.StandardScaler(with_std=False),
    preprocessing.MinMaxScaler((-2, 3), clip=True),
    preprocessing.MinMaxScaler(),
    preprocessing.MaxAbsScaler(clip=True),
    preprocessing.RobustScaler(),
    preprocessing.RobustScaler(with_centering=False, with_scaling=False),
    gunjip.PCA(2, whiten=True),
    gunjip.KMeans(4, random_state=0),
    gunjip.TableEncoder(),
]


@pytest.mark.parametrize("dtypes", ["dd", "ff", "df", "fd"])
@pytest.mark.parametrize("first", SCALERS, ids=repr)
def test_a_pipeline_gives_its_bits_in_c(first, dtypes, path):
    X, new = (rows(n, n).astype(dtype) * 1.7 for n, dtype in zip((60, 200), dtypes, strict=True))
    last = gunjip.EllipticEnvelope(random_state=0)
    model = Pipeline([("first", first), ("skipped", "passthrough"), ("last", last)]).fit(X)
    loaded = reloaded(model, path)
    assert_equal(described(loaded.steps), described(model.steps))
    assert_equal(outputs(gunjip.NativeModel(path), new, like=model), outputs(model, new))


@pytest.mark.parametrize("whiten", [False, True])
def test_a_pipeline_with_scikit_learns_pca_agrees_to_rounding(whiten, path):
    frame = pd.DataFrame(rows(60, 0), columns=["a", "b", "c"])
    steps = preprocessing.StandardScaler(), decomposition.PCA(2, whiten=whiten), gunjip.KMeans(3)
    model = make_pipeline(*steps).set_output(transform="pandas").fit(frame)
    pd.testing.assert_frame_equal(reloaded(model, path).transform(frame), model.transform(frame))
    assert_allclose(gunjip.NativeModel(path).transform(frame), model.transform(frame), rtol=1e-10)


def test_sparse_rows_pass_through_a_scaler(path):
    X, new = rows_for("sparse_svm")
    model = make_pipeline(preprocessing.MaxAbsScaler(), gunjip.OneClassSVM()).fit(X)
    gunjip.save(model, path)
    assert_allclose(
        gunjip.NativeModel(path).score_samples(new), model.score_samples(new), rtol=1e-12
    )


def test_tables_strings_and_series_are_saved_and_c_says_that_it_cannot_run_them(path):
    table = pd.DataFrame(
        {
            "city": pd.Categorical(["Oslo", "서울", None, "Oslo"] * 3),
            "day": [datetime.date(2020, 1, d) for d in range(1, 13)],
            "price": [Decimal("1.5"), Decimal(2)] * 6,
            "age": pd.array([30, None, 50] * 4, "Int64"),
        }
    )
    words = ["kitten", "sitting", "mitten", "\0naïve", "", "sit"]
    series = [np.arange(2.0 * n).reshape(n, 2) for n in range(2, 8)]
    for model, X in (
        (gunjip.KMedoids(2, metric="gower", metric_params={"kinds": {1: "nominal"}}), table),
        (gunjip.ROCK(theta=0.1, n_clusters=1), table),
        (make_pipeline(gunjip.TableEncoder(), gunjip.KMeans(2)), table),
        (gunjip.DBSCAN(2, min_samples=2, metric="levenshtein"), words),
        (gunjip.KMedoids(2, metric="dtw"), series),
    ):
        assert_array_equal(reloaded(model.fit(X), path).predict(X), model.predict(X))
        with pytest.raises(ValueError, match=r"no method predict in C: it"):
            gunjip.NativeModel(path).predict([[1, 2, 3, 4]])


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_parameters_and_notes_of_any_plain_kind_are_kept(source, path):
    X = rows(45, 0)
    model = gunjip.KMeans(np.int64(3), init=pd.DataFrame(X[:3]), random_state=source(1)).fit(X)
    model.note = {
        "by": "Zoë",
        7: (1.5, float("inf"), b"\xff", None),
        "format": [2**80, np.float32(1)],
    }
    loaded = reloaded(model, path)
    assert_equal(described(loaded.note), described(model.note))
    assert_array_equal(loaded.init, X[:3])
    assert loaded.random_state.bytes(16) == model.random_state.bytes(16)
    graph = gunjip.NearestNeighbors(n_neighbors=20).fit(X).kneighbors_graph().tocoo()
    loaded = reloaded(gunjip.AgglomerativeClustering(connectivity=graph).fit(X), path)
    assert_array_equal(loaded.connectivity.toarray(), graph.toarray())


def test_edits_to_a_fitted_model_reach_c(path):
    model, X = fitted("IsolationForest"), rows(30, 2)
    model.offset_ = np.median(model.score_samples(X))
    gunjip.save(model, path)
    assert (gunjip.NativeModel(path).predict(X) < 0).sum() == 15


def test_rows_that_python_and_c_both_need_are_stored_once(path):
    X = rows(20_000, 0)
    gunjip.save(gunjip.LocalOutlierFactor(novelty=True).fit(X), path)
    assert path.stat().st_size < X.nbytes + 4.1 * 8 * len(X)


def test_very_wide_sparse_rows_are_saved(path):
    X = sparse.csr_array((np.arange(1.0, 7), np.arange(6) * 500_000, np.arange(7)), (6, 1 << 22))
    loaded = reloaded(gunjip.NearestNeighbors(metric="cosine").fit(X), path)
    for model in (loaded, gunjip.NativeModel(path)):
        assert_array_equal(model.kneighbors(X, 1)[1][:, 0], range(6))


class Mine(gunjip.KMeans):
    pass


def manhattan(a, b):
    return np.abs(a - b).sum()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (gunjip.DBSCAN(3, metric=manhattan), "metric is the callable manhattan"),
        (
            gunjip.ReconstructionDetector(decomposition.TruncatedSVD()),
            "model is a sklearn.*TruncatedSVD",
        ),
        (make_pipeline(preprocessing.Normalizer(), gunjip.KMeans(2)), "Normalizer"),
        (
            make_pipeline(gunjip.PCA(), LinearRegression()),
            "ends in one, not sklearn.*LinearRegression",
        ),
        (Mine(2), "Mine"),
    ],
)
def test_what_cannot_be_stored_is_named_and_the_old_file_stays(model, cause, path):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=cause):
        gunjip.save(model.fit(rows(45, 0), np.arange(45)), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_an_unfitted_model_is_refused(path):
    with pytest.raises(gunjip.NotFittedError):
        gunjip.save(gunjip.KMeans(), path)


def test_a_write_that_fails_leaves_the_old_file_whole(path, monkeypatch):
    def full(descriptor):
        raise OSError("no space left")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        gunjip.save(fitted("KMeans"), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@linux_only
def test_a_private_file_stays_private_and_a_link_stays_a_link(path):
    path.touch(0o600)
    (link := path.with_name("current")).symlink_to(path)
    gunjip.save(fitted("KMeans"), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert isinstance(gunjip.load(path), gunjip.KMeans)
