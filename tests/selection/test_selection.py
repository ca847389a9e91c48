import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import metrics as reference
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import three_ellipses

import gunjip

CENTERS = [[0, 0], [10, 0], [0, 11], [30, 30], [41, 30]]


@pytest.fixture
def X():
    return gunjip.make_blobs(400, centers=CENTERS, random_state=0)[0]


def test_the_table_holds_each_fits_own_scores(X):
    found = gunjip.choose_k(X, [6, 2, 5, 1], random_state=0)
    assert found.table["k"].tolist() == [1, 2, 5, 6]
    fits = [gunjip.KMeans(k, random_state=0).fit(X) for k in (1, 2, 5, 6)]
    assert_allclose(found.table["inertia"], [fit.inertia_ for fit in fits])
    scores = [reference.silhouette_score(X, fit.labels_) for fit in fits[1:]]
    assert_allclose(found.table["silhouette"], [np.nan, *scores])
    assert found.best == found.model.n_clusters == [2, 5, 6][np.argmax(scores)]
    assert_array_equal(found.labels, found.model.predict(X))
    assert pd.DataFrame(found.table).shape == pl.DataFrame(found.table).shape == (4, 4)
    lines = repr(pickle.loads(pickle.dumps(found))).splitlines()
    assert lines[0] == f"Best k by silhouette: {found.best}"
    assert [int(line.split()[0]) for line in lines if line.endswith("<- best")] == [found.best]


@pytest.mark.parametrize("criterion", ["elbow", "bic"])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_nested_groups_are_counted_in_any_unit(X, criterion, scale):
    assert gunjip.choose_k(X * scale, criterion=criterion, random_state=0).best == 5


@pytest.mark.parametrize("criterion", ["bic", "aic"])
def test_information_criteria_find_three_ellipses(criterion):
    X = three_ellipses()
    found = gunjip.choose_k(X, range(1, 7), criterion=criterion, random_state=0)
    assert found.best == 3
    assert found.table[criterion][2] == getattr(found.model, criterion)(X)


def test_the_elbow_of_a_few_distinct_rows_is_their_number():
    with pytest.warns(gunjip.ConvergenceWarning):
        assert gunjip.choose_k(np.arange(90)[:, None] % 3, criterion="elbow").best == 3


@pytest.mark.parametrize(
    "model",
    [
        gunjip.AgglomerativeClustering(),
        sklearn.cluster.KMeans(n_init=3),
        gunjip.GaussianMixture(),
        make_pipeline(StandardScaler(), gunjip.KMeans()),
    ],
    ids=["hierarchy", "theirs", "mixture", "pipeline"],
)
def test_any_model_may_be_given_and_is_left_alone(X, model):
    before = pickle.dumps(model)
    assert gunjip.choose_k(X, range(2, 9), model=model, criterion="elbow", random_state=0).best == 5
    assert pickle.dumps(model) == before


def test_scores_use_the_models_metric_and_the_pipelines_rows():
    words = ["cat", "cot", "cut", "elephant", "elegant", "relevant", "zzzzzzzzzzzz", "zzzzzzzzzzzy"]
    model = gunjip.AgglomerativeClustering(metric="levenshtein", linkage="average")
    assert gunjip.choose_k(words, range(2, 6), model=model).best == 3
    baskets = np.repeat(np.eye(3), 6, axis=1).repeat(9, axis=0) * (1 - np.eye(27, 18))
    assert gunjip.choose_k(baskets, [3, 4], model=gunjip.ROCK()).best == 3
    table = pd.DataFrame({"kind": list("aaaabbbbcccc"), "size": np.repeat([1.0, 5, 9], 4)})
    table["size"] += np.arange(12) / 100
    pipeline = make_pipeline(gunjip.TableEncoder(), gunjip.KMeans())
    assert gunjip.choose_k(table, range(2, 6), model=pipeline, random_state=0).best == 3


def test_a_sample_gives_nearly_the_whole_score(X):
    whole, part = (gunjip.choose_k(X, [5], sample_size=n, random_state=0) for n in (None, 150))
    assert 0 < abs(whole.table["silhouette"][0] - part.table["silhouette"][0]) < 0.03


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [gunjip.make_moons, make_circles])
def test_eps_separates_curved_clusters(make, seed):
    X, y = make(
        1000, noise=0.05, random_state=seed, **({"factor": 0.4} if make is make_circles else {})
    )
    found = gunjip.choose_eps(X)
    assert gunjip.adjusted_rand_score(y, found.labels) > 0.995
    assert gunjip.choose_eps(X * 2.0**30 + 2.0**35).best == pytest.approx(found.best * 2.0**30)


def test_eps_prefers_clusters_to_groups_of_them_and_leaves_noise_out(X):
    X = np.vstack([X, [[100, 0], [0, 150], [-200, -50]]])
    found = gunjip.choose_eps(X)
    assert sorted(set(found.labels)) == [-1, 0, 1, 2, 3, 4]
    for row in pd.DataFrame(found.table).itertuples():
        labels = sklearn.cluster.DBSCAN(row.eps).fit_predict(X)
        kept = labels >= 0
        assert (row.n_clusters, row.coverage) == (labels.max() + 1, kept.mean())
        if row.n_clusters > 1:
            assert row.silhouette == pytest.approx(
                reference.silhouette_score(X[kept], labels[kept])
            )
    assert gunjip.choose_eps(cdist(X, X), metric="precomputed").best == pytest.approx(found.best)


@pytest.mark.parametrize("min_samples", [1, 2, 3, 20])
def test_eps_suits_any_min_samples(X, min_samples):
    assert gunjip.choose_eps(X, min_samples).labels.max() == 4


def test_eps_among_copies_and_without_clusters():
    copies = np.repeat([[0.0], [1.0], [2.0]], 20, axis=0)
    assert gunjip.choose_eps(copies).labels.tolist() == np.repeat([0, 1, 2], 20).tolist()
    for X in (np.ones((30, 2)), np.random.default_rng(0).normal(size=(2000, 5))):
        with pytest.warns(UserWarning, match="No range of eps"):
            assert gunjip.choose_eps(X, 10).best > 0


def test_comparison_leaves_noise_out_and_does_not_reward_it():
    X, y = gunjip.make_moons(400, noise=0.07, random_state=0)
    models = {"tight": gunjip.DBSCAN(0.05), "right": gunjip.DBSCAN(0.2), "one": gunjip.DBSCAN(9)}
    found = gunjip.compare(models | {"round": gunjip.KMeans(2)}, X, y.astype(str), random_state=0)
    labels = gunjip.DBSCAN(0.05).fit_predict(X)
    kept = labels >= 0
    row = pd.DataFrame(found.table).iloc[0]
    assert row.coverage == kept.mean() < 0.5
    assert row.silhouette == pytest.approx(reference.silhouette_score(X[kept], labels[kept]))
    assert row.ari == pytest.approx(reference.adjusted_rand_score(y[kept], labels[kept]))
    assert row.dbcv == pytest.approx(gunjip.dbcv_score(X[kept], labels[kept]))
    assert np.isnan(found.table["silhouette"][2])
    assert (found.best, found.criterion, found.model.eps) == ("right", "ari", 0.2)
    assert row.silhouette == np.nanmax(found.table["silhouette"])
    assert gunjip.compare(models, X, criterion="silhouette").best == "right"
    assert not hasattr(models["right"], "labels_")


def test_the_criterion_suits_the_shape_of_the_clusters():
    models = [gunjip.KMeans(2), gunjip.HDBSCAN(15), gunjip.KMeans(4)]
    moons = gunjip.compare(models, gunjip.make_moons(600, noise=0.05, random_state=0)[0])
    assert (moons.best, moons.criterion) == ("HDBSCAN", "dbcv")
    touching = gunjip.make_blobs(800, centers=[[0, 0], [4, 0], [0, 4], [4, 4]], random_state=0)[0]
    blobs = gunjip.compare(models, touching, random_state=0)
    assert (blobs.best[:19], blobs.criterion) == ("KMeans(n_clusters=4", "silhouette")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: gunjip.choose_k(X, 5), "ks must be"),
        (lambda X: gunjip.choose_k(X, [2, 3], criterion="elbow"), "3 or more"),
        (lambda X: gunjip.choose_k(X, [1]), "two clusters"),
        (lambda X: gunjip.choose_k(X, model=gunjip.KMeans), "estimator object"),
        (lambda X: gunjip.choose_k(X, model=gunjip.DBSCAN()), "no k to choose"),
        (lambda X: gunjip.choose_k(X, model=gunjip.KMeans(), criterion="bic"), "likelihood"),
        (lambda X: gunjip.choose_eps(X[:3]), "n_samples=3"),
        (lambda X: gunjip.compare([], X), "list or a dict"),
        (lambda X: gunjip.compare([gunjip.KMeans()], X, criterion="ari"), "needs the true"),
        (lambda X: gunjip.compare([gunjip.KMeans()], X, [0, 1]), "y has 2 entries"),
        (lambda X: gunjip.compare([gunjip.KMeans(1)], X), "No model has a score"),
    ],
)
def test_mistakes_are_named(X, call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(X)
