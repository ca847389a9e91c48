"""On two worker processes."""

import functools
import os
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import gunjip
import gunjip.dask
from gunjip._base import runtime
from gunjip.dask import _blocks, _graph

X, TRUTH = gunjip.make_blobs(6000, 3, centers=6, cluster_std=2, random_state=0)
FROM_A_START = {
    "KMeans": ({"n_clusters": 6, "init": X[:6]}, ["cluster_centers_", "inertia_", "n_iter_"]),
    "PCA": (
        {"n_components": 2},
        ["components_", "explained_variance_", "mean_", "noise_variance_"],
    ),
    "GaussianMixture": (
        {"n_components": 6, "means_init": X[:6]},
        ["weights_", "means_", "covariances_", "lower_bounds_"],
    ),
    "BayesianGaussianMixture": (
        {"n_components": 6, "init_params": TRUTH, "tol": 1},
        ["weights_", "means_", "covariances_", "lower_bounds_"],
    ),
}


@pytest.fixture(scope="module", autouse=True)
def client(in_process):
    with (
        # A cluster leaves OMP_NUM_THREADS=1 in this process, where later tests would meet it.
        mock.patch.dict(os.environ),
        # A busy machine may take longer to restart a killed worker than a cluster waits by default.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            # Or else the core would keep to one thread of its own accord.
            env={"OMP_NUM_THREADS": "8"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("name", FROM_A_START)
def test_from_the_same_start_a_fit_is_the_local_one(name, chopped):
    params, attributes = FROM_A_START[name]
    local = getattr(gunjip, name)(**params).fit(X)
    ours = getattr(gunjip.dask, name)(**params).fit(chopped(X).persist())
    for attribute in attributes:
        assert_allclose(getattr(ours, attribute), getattr(local, attribute), rtol=1e-9)


def test_birch_agrees_with_the_local_fit(chopped):
    rows = gunjip.make_blobs(6000, 5, centers=8, random_state=1)[0]
    ours = gunjip.dask.Birch(n_clusters=8).fit_predict(chopped(rows, 20)).compute()
    assert adjusted_rand_score(ours, gunjip.Birch(n_clusters=8).fit_predict(rows)) >= 0.95


def test_the_forest_ranks_outliers_as_the_local_one_does(chopped):
    """The rows are sorted by cluster, so a sample from only some blocks would do badly."""
    rng = np.random.default_rng(0)
    normal, cluster = gunjip.make_blobs(80_000, 4, centers=5, random_state=0)
    rows = np.vstack([normal[cluster.argsort()], rng.uniform(-11, 11, (800, 4))])
    odd = np.arange(len(rows)) >= len(normal)
    ours = gunjip.dask.IsolationForest(random_state=0).fit(chopped(rows))
    scores = gunjip.IsolationForest(random_state=0).fit(rows).score_samples(rows)
    found = roc_auc_score(odd, -ours.score_samples(chopped(rows)).compute())
    assert found == pytest.approx(roc_auc_score(odd, -scores), abs=0.02)


def test_models_of_many_arrays_survive_the_network(chopped):
    for model, method in [
        (gunjip.BayesianGaussianMixture(3, tol=1e3), "score_samples"),
        (gunjip.HDBSCAN(), "predict"),
        (gunjip.LocalOutlierFactor(novelty=True), "score_samples"),
    ]:
        lazy = gunjip.dask.apply(model.fit(X[:1001]), method, chopped(X))
        assert_allclose(lazy.compute(), getattr(model, method)(X), rtol=1e-12)


def test_dbscan_and_apply_on_parquet(tmp_path):
    table = pd.DataFrame(X, columns=list("abc"))
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path)
    frame, local = dd.read_parquet(tmp_path), gunjip.DBSCAN(0.8).fit(table)
    model = gunjip.dask.DBSCAN(0.8).fit(frame.persist())
    assert_array_equal(model.labels_, local.labels_)
    assert_array_equal(model.core_sample_indices_, local.core_sample_indices_)
    assert_array_equal(model.predict(frame).compute(), local.labels_)


def test_weights_are_refused_after_a_shuffle_between_workers():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(w=TRUTH), npartitions=4)
    for mixed in (frame.shuffle("a"), frame.merge(frame[["a"]], on="a", broadcast=False)):
        with pytest.raises(ValueError, match="would not match"):
            gunjip.dask.PCA(1).fit(mixed[["b", "c"]], sample_weight=mixed.w)


def test_a_nan_in_one_block(chopped):
    with pytest.raises(ValueError, match="X contains NaN at row 4321, column 2"):
        gunjip.dask.KMeans().fit(chopped(np.where(X[4321, 2] == X, np.nan, X)))


def test_tasks_run_on_the_workers_with_one_thread_each():
    rows = da.from_array(X, 500)
    seen = _blocks.Blocks(rows).reduce(
        lambda _: {(os.getpid(), runtime.thread_count(None))}, set.union
    )
    assert {threads for _, threads in seen} == {1}
    assert os.getpid() not in {pid for pid, _ in seen}

    class Probe:
        def predict(self, rows):
            return np.full(len(rows), runtime.thread_count(8))

    assert set(gunjip.dask.apply(Probe(), "predict", rows).compute()) == {1}


@pytest.mark.parametrize(
    ("name", "params", "attribute", "fatal_pass"),
    [
        ("KMeans", {"n_clusters": 6, "tol": 1e-5, "random_state": 0}, "cluster_centers_", 8),
        ("GaussianMixture", {"n_components": 6, "means_init": X[:6]}, "covariances_", 8),
        ("DBSCAN", {"eps": 0.8}, "labels_", 4),
    ],
)
def test_killing_a_worker_in_mid_fit_changes_nothing(
    name, params, attribute, fatal_pass, client, chopped, monkeypatch, tmp_path
):
    """A worker that holds blocks, or for DBSCAN shuffled cells, ends its own process in a pass."""
    rows, layer, passes = chopped(X), _graph._layer, []
    mark = tmp_path / "died"

    def die_once(step, block):
        try:
            mark.touch(exist_ok=False)
        except FileExistsError:
            return step(block)
        os._exit(1)

    def sabotaged(tasks):
        passes.append(None)
        if len(passes) == fatal_pass:
            tasks = [
                _graph.task(functools.partial(die_once, t.args[0]), *t.args[1:]) for t in tasks
            ]
        return layer(tasks)

    model = getattr(gunjip.dask, name)(**params)
    calm, before = getattr(model.fit(rows), attribute), set(client.run(os.getpid).values())
    monkeypatch.setattr(_graph, "_layer", sabotaged)
    assert_array_equal(getattr(model.fit(rows), attribute), calm)
    client.wait_for_workers(2, timeout=180)
    assert len(before - set(client.run(os.getpid).values())) == 1
