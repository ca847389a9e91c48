import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gunjip import HistogramDensity


@pytest.mark.parametrize(
    "bins", ["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt", 7, [-9, 0, 0.5, 9]]
)
def test_matches_numpy(bins):
    x = np.random.default_rng(0).normal(size=500).round(1)
    heights, edges = np.histogram(x, bins, density=True)
    model = HistogramDensity(bins).fit(x[:, None])
    assert_array_equal(model.bin_edges_[0], edges)
    assert_allclose(np.exp(model.score_samples(edges[:, None])), [*heights, heights[-1]])
    assert model.score([[10.0]]) == -np.inf


def test_weighted_grid_and_its_samples():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.random(300)
    heights, edges = np.histogramdd(X, [3, 4], weights=weights, density=True)
    model = HistogramDensity([3, 4]).fit(X, sample_weight=weights)
    middles = np.stack(np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij"), -1)
    assert_allclose(np.exp(model.score_samples(middles.reshape(-1, 2))), heights.ravel())
    assert_allclose(
        np.histogramdd(model.sample(100_000, 0), edges, density=True)[0], heights, atol=2e-3
    )


def test_more_cells_than_an_integer_counts():
    X = np.random.default_rng(0).random((50, 40))
    assert_allclose(HistogramDensity(10, range=(0, 1)).fit(X).score_samples(X), np.log(1e40 / 50))


def test_runs_of_rows_add_up_to_numpys_histogram():
    rng = np.random.default_rng(0)
    X, weights = np.sort(rng.normal(size=(300_000, 2)), axis=0), rng.integers(3, size=300_000)
    ends = [(0, 3), (-1, 2)]
    model = HistogramDensity(7, range=ends).fit(X, sample_weight=weights)
    expected, edges = np.histogramdd(X, 7, ends, density=True, weights=weights)
    middles = np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"), -1)
    assert_allclose(np.exp(model.score_samples(middles.reshape(-1, 2))), expected.ravel())
