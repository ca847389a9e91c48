"""PCA and the isolation forest over blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gunjip
import gunjip.dask
from gunjip.dask import _blocks, _seeding

RNG = np.random.default_rng(0)
WEAK = RNG.normal(size=(600, 5)) * [1, 0.1, 1e-3, 1e-5, 1e-6] @ np.linalg.qr(RNG.random((5, 5)))[0]


@pytest.mark.parametrize(
    ("X", "weights", "n_components"),
    [
        (WEAK, None, None),
        (WEAK, np.arange(600) // 250, 0.999),
        (np.column_stack([WEAK[:, :2], np.full(600, 0.1)]) + 1e4, RNG.random(600), 1),
        (RNG.normal(size=(20, 50)), None, 7),
    ],
    ids=["weak axes", "whole weights", "offset", "wide"],
)
def test_pca_is_the_local_fit(X, weights, n_components, chopped):
    local = gunjip.PCA(n_components).fit(X, None, weights)
    ours = gunjip.dask.PCA(n_components).fit(chopped(X), None, weights)
    for name in ("explained_variance_", "noise_variance_", "mean_", "n_samples_"):
        assert_allclose(getattr(ours, name), getattr(local, name), rtol=1e-9, err_msg=name)
    assert_allclose(ours.components_, local.components_, atol=1e-9)
    assert ours.score(chopped(X)) == pytest.approx(local.score(X))


@pytest.mark.parametrize("weighted", [False, True])
def test_draws_follow_the_weights_whatever_the_blocks(weighted, chopped):
    X = np.arange(100_000.0)[:, None]
    weights = X[:, 0] // 25_000 if weighted else None
    sample = _seeding.draw(_blocks.Blocks(chopped(X)).weigh(weights), 20_000, 0)
    assert_array_equal(sample.values[:, 0], np.unique(sample.numbers))
    shares = np.bincount(sample.numbers // 25_000, sample.weights) / 20_000
    assert_allclose(shares, np.arange(4) / 6 if weighted else 0.25, atol=0.012)


def test_the_forest_flags_its_share_of_all_rows_and_takes_missing_cells(chopped):
    X = np.random.default_rng(1).normal(size=(60_000, 3))
    X = X[X[:, 0].argsort()]
    X[::40, 1] = np.nan
    model = gunjip.dask.IsolationForest(n_estimators=20, contamination=0.1, random_state=0)
    assert (model.fit_predict(chopped(X)) < 0).mean().compute() == pytest.approx(0.1, rel=0.06)


def test_the_forest_takes_sparse_blocks_with_missing_cells(chopped):
    X = np.where(WEAK > 0.5, np.nan, np.maximum(WEAK, 0))
    ours = gunjip.dask.IsolationForest(random_state=0).fit(chopped(X).map_blocks(sparse.csr_array))
    assert_array_equal(
        ours.score_samples(X), gunjip.IsolationForest(random_state=0).fit(X).score_samples(X)
    )


def test_on_few_rows_it_is_the_local_forest_and_grows_on(chopped):
    weights = np.arange(600) % 3 * 2
    params = {"n_estimators": 5, "max_samples": 0.25, "random_state": 0, "warm_start": True}
    ours, local = gunjip.dask.IsolationForest(**params), gunjip.IsolationForest(**params)
    for count in (5, 9):
        ours.set_params(n_estimators=count).fit(chopped(WEAK), None, weights)
        local.set_params(n_estimators=count).fit(WEAK, None, weights)
        assert_array_equal(ours.score_samples(WEAK), local.score_samples(WEAK))
    assert (ours.max_samples, ours.max_samples_) == (0.25, 300)
