"""The global searches against exhaustion, and against restarts."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPES, blobs, squared_distances

from gunjip import AnnealedKMeans, ConvergenceWarning, GeneticKMeans, KMeans

pytestmark = pytest.mark.parametrize("cls", [AnnealedKMeans, GeneticKMeans])


def costs_of(X, weights, labellings, k):
    X = X - X[0]
    shares = (labellings[:, None] == np.arange(k)[:, None]) * weights
    between = ((shares @ X) ** 2).sum(axis=2) / np.maximum(shares.sum(axis=2), 1e-300)
    return weights @ (X**2).sum(axis=1) - between.sum(axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_finds_the_optimum_of_tiny_problems(cls, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(9, 4)) + 1e6 * (seed % 2), rng.random(9) + 0.1
    every = np.array(list(itertools.product(range(3), repeat=9)))
    model = cls(3, random_state=seed).fit(X, sample_weight=weights)
    assert_allclose(model.inertia_, costs_of(X, weights, every, 3).min(), rtol=1e-9)


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "heavy_tails"])
def test_no_single_move_of_a_row_is_left(cls, shape):
    X = SHAPES[shape](np.random.default_rng(0), 400, 6)
    model = cls(35, random_state=0).fit(X)
    distances, labels = squared_distances(X, model.cluster_centers_), model.labels_
    sizes, own = np.bincount(labels), distances[np.arange(400), labels]
    assert_array_equal(labels, model.predict(X))
    assert_allclose(model.inertia_, own.sum())
    assert_allclose(
        model.cluster_centers_, [X[labels == c].mean(axis=0) for c in range(35)], atol=1e-9
    )
    joining = np.where(np.arange(35) == labels[:, None], np.inf, distances * sizes / (sizes + 1))
    leaving = own * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    assert (joining.min(axis=1) >= leaving * (1 - 1e-8)).all()


@pytest.mark.parametrize(("cols", "spread"), [(2, 8.0), (15, 0.5)])
def test_beats_a_hundred_restarts(cls, cols, spread):
    X = blobs(np.random.default_rng(1), 1200, cols, k=30, spread=spread)
    restarts = KMeans(30, n_init=100, tol=0, random_state=0).fit(X).inertia_
    assert cls(30, random_state=0).fit(X).inertia_ < restarts


def test_never_ends_above_its_start(cls):
    X = blobs(np.random.default_rng(0), 600, 8, spread=0.5)
    good = AnnealedKMeans(20, n_steps=500, random_state=0).fit(X)
    hasty = {"n_steps": 1, "temperature": 50} if cls is AnnealedKMeans else {"population": 2}
    model = cls(20, init=good.cluster_centers_, random_state=1, **hasty).fit(X)
    assert model.inertia_ <= good.inertia_ * (1 + 1e-12)


def test_extreme_counts_and_weights(cls):
    X = blobs(np.random.default_rng(0), 12, 2)
    assert_allclose(cls(1).fit(X).cluster_centers_, [X.mean(axis=0)])
    assert cls(12).fit(X).inertia_ == 0
    weights = 10.0 ** np.arange(-30, 30, 5)
    model = cls(3, random_state=0).fit(X, sample_weight=weights)
    assert len(set(model.labels_[-3:])) == 3
    with pytest.warns(ConvergenceWarning, match="Only 2"):
        cls(3).fit(X[[0, 1] * 5])
