import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from support import KINDS, blobs

import gunjip
import gunjip.dask

NAMES = ["GaussianMixture", "BayesianGaussianMixture"]


def assert_same_fit(ours, local):
    for name, value in vars(local).items():
        if name.endswith("_") or name in ("_ridge", "_weight_seen"):
            assert_allclose(getattr(ours, name), value, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
def test_from_the_same_labels_it_is_the_local_fit(name, kind, chopped):
    rng = np.random.default_rng(0)
    X, weights = blobs(rng, 1500, 3, k=4, spread=4), rng.random(1500) * (np.arange(1500) > 400)
    X[::100, 0] *= 50
    labels = gunjip.KMeans(4, random_state=0).fit_predict(X)
    params = {"n_components": 4, "covariance_type": kind, "tol": 0.01}
    local = getattr(gunjip, name)(init_params=labels, **params).fit(X, None, weights)
    ours = getattr(gunjip.dask, name)(init_params=chopped(labels, 3), **params)
    assert_same_fit(ours.fit(chopped(X), None, chopped(weights, 9)), local)
    assert ours.score(chopped(X), None, weights) == pytest.approx(local.score(X, None, weights))


def test_given_means_random_starts_pruning_and_warm_starts_match(chopped):
    X = blobs(np.random.default_rng(1), 700, 2, k=3, spread=9)
    for name, params in [
        (NAMES[0], {"means_init": X[:5]}),
        (NAMES[0], {"init_params": "random", "n_init": 2, "random_state": 3}),
        (NAMES[1], {"init_params": np.arange(700) % 5, "refine": True, "tol": 0.1}),
    ]:
        local, ours = (
            getattr(m, name)(5, warm_start=True, **params) for m in (gunjip, gunjip.dask)
        )
        assert_same_fit(ours.fit(chopped(X)), local.fit(X))
        assert_same_fit(ours.fit(chopped(X[:500])), local.fit(X[:500]))


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_missing_cells(kind, chopped):
    rng = np.random.default_rng(2)
    X, truth = gunjip.make_blobs(
        900, centers=30 * np.eye(4)[:3] - 20 * np.arange(3)[:, None], random_state=0
    )
    start = {"means_init": X[:3].copy(), "weights_init": [0.2, 0.3, 0.5]}
    start["precisions_init"] = np.ones((3, 4)) if kind == "diag" else np.tile(np.eye(4), (3, 1, 1))
    X[rng.random(X.shape) < 0.05] = X[:250, 1] = np.nan
    params = {"n_components": 3, "covariance_type": kind, "missing": "marginalize"}
    local = gunjip.GaussianMixture(**params, **start).fit(X)
    assert_same_fit(gunjip.dask.GaussianMixture(**params, **start).fit(chopped(X)), local)
    model = gunjip.dask.GaussianMixture(**params, random_state=0).fit(chopped(X))
    assert adjusted_rand_score(truth, model.predict(chopped(X)).compute()) > 0.99
    assert model.bic(chopped(X)) == pytest.approx(model.bic(X))


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random_from_data"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_named_starts_reach_the_local_likelihood(start, dtype, chopped):
    X = blobs(np.random.default_rng(3), 900, 4, k=3).astype(dtype)
    model = gunjip.dask.GaussianMixture(3, init_params=start, n_init=4, random_state=0)
    best = gunjip.GaussianMixture(3, random_state=0).fit(X)
    assert model.fit(chopped(X, 1)).score(X) == pytest.approx(best.score(X), abs=1e-3)
    assert model.means_.dtype == dtype


def test_fewer_distinct_rows_than_components(chopped):
    X = np.repeat([[1.0, 0], [2.0, 5]], 20, axis=0)
    model = gunjip.dask.GaussianMixture(4, random_state=0).fit(chopped(X))
    assert_allclose(np.sort(model.weights_), [0, 0, 0.5, 0.5], atol=1e-12)


def test_what_cannot_run_on_blocks_is_refused(chopped):
    X = chopped(np.arange(40.0).reshape(20, 2))
    with pytest.raises(ValueError, match="black_box"):
        gunjip.dask.BayesianGaussianMixture(inference="black_box").fit(X)
    with pytest.raises(ValueError, match=r"init_params has shape \(3,\), but X has 20 rows"):
        gunjip.dask.GaussianMixture(2, init_params=[0, 1, 0]).fit(X)
    with pytest.raises(TypeError, match="warm_start=True"):
        gunjip.dask.GaussianMixture().partial_fit(X)
    with pytest.raises(ValueError, match="n_samples=20 should be"):
        gunjip.dask.GaussianMixture(21).fit(X)
