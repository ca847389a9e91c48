"""Self-organising maps against Kohonen's rules, written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, squared_distances

from gunjip import SelfOrganizingMap

GRIDS = [(1, 1), (1, 7), (5, 1), (4, 9), (11, 7)]
TOPOLOGIES = ["rectangular", "hexagonal"]


def squared_gaps(grid, topology):
    rows, cols = np.divmod(np.arange(grid[0] * grid[1]), grid[1])
    places = (
        np.c_[cols + rows % 2 / 2, rows * 0.75**0.5]
        if topology == "hexagonal"
        else np.c_[cols, rows]
    )
    return squared_distances(places, places)


def online_rule(X, units, gaps, progress):
    units = units.copy()
    for row, done in zip(X, np.minimum(progress, 1), strict=True):
        sigma, rate = 3 * (0.6 / 3) ** done, 0.5 * (0.01 / 0.5) ** done
        winner = ((units - row) ** 2).sum(axis=1).argmin()
        units += rate * np.exp(-gaps[winner] / (2 * sigma**2))[:, None] * (row - units)
    return units


@pytest.fixture(params=GRIDS, ids=str)
def problem(request):
    rng = np.random.default_rng(0)
    X = blobs(rng, 300, 9) + 1e3
    return X, request.param, X[: np.prod(request.param)] + 0.1


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_batch_epochs_are_weighted_means_over_the_neighbourhood(problem, topology):
    X, grid, units = problem
    weights = np.random.default_rng(1).random(len(X))
    model = SelfOrganizingMap(grid, topology=topology, init=units, sigma=3, max_iter=6)
    model.fit(X, sample_weight=weights)
    for sigma in np.geomspace(3, 0.6, 6):
        winners = squared_distances(X, units).argmin(axis=1)
        shares = np.exp(-squared_gaps(grid, topology)[:, winners] / (2 * sigma**2)) * weights
        units = shares @ X / shares.sum(axis=1, keepdims=True)
    assert_allclose(model.cluster_centers_, units, rtol=1e-11)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
def test_online_epochs_follow_the_rule(problem, topology, simd, monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", simd)
    X, grid, units = problem
    model = SelfOrganizingMap(
        grid, topology=topology, algorithm="online", init=units, sigma=3, max_iter=2, shuffle=False
    )
    expected = online_rule(np.r_[X, X], units, squared_gaps(grid, topology), np.arange(600) / 600)
    assert_allclose(model.fit(X).cluster_centers_, expected, rtol=1e-11)


def test_a_stream_follows_one_schedule_whatever_its_batches():
    X = blobs(np.random.default_rng(0), 900, 4)
    model = SelfOrganizingMap((2, 3), init=X[:6], sigma=3, shuffle=False)
    for batch in np.split(X, [1, 250, 700]):
        model.partial_fit(batch)
    expected = online_rule(X, X[:6], squared_gaps((2, 3), "rectangular"), np.arange(900) / 600)
    assert_allclose(model.cluster_centers_, expected, atol=1e-10)
    with pytest.raises(ValueError, match="grid or topology has changed"):
        model.set_params(grid=(3, 2)).partial_fit(X)


def test_online_weights_are_shares_of_an_epoch():
    X = blobs(np.random.default_rng(0), 120, 3)
    weights = np.tile([0, 2, 1], 40)
    model = SelfOrganizingMap((2, 3), algorithm="online", init=X[:6], shuffle=False)
    weighted = model.fit(X, sample_weight=weights).cluster_centers_
    assert_array_equal(weighted, model.fit(X.repeat(weights, axis=0)).cluster_centers_)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("cols", [3, 40])
def test_errors_and_u_matrix_match_their_definitions(topology, cols):
    rng = np.random.default_rng(0)
    X, weights = blobs(rng, 500, cols, spread=1), rng.random(500)
    model = SelfOrganizingMap((5, 6), topology=topology, final_sigma=0.3, random_state=0).fit(X)
    gaps, units = squared_gaps((5, 6), topology), model.cluster_centers_
    adjacent = (gaps > 0) & (gaps < 2.5)
    assert adjacent.sum(axis=1).max() == (6 if topology == "hexagonal" else 8)
    distances = np.sqrt(squared_distances(X, units))
    first, second = distances.argsort(axis=1)[:, :2].T
    assert_array_equal(model.labels_, first)
    assert_allclose(model.quantization_error_, distances.min(axis=1).mean())
    assert 0 < model.topographic_error_ == pytest.approx(np.mean(~adjacent[first, second]))
    assert_allclose(
        [model.quantization_error(X, weights), model.topographic_error(X, weights)],
        np.average([distances.min(axis=1), ~adjacent[first, second]], 1, weights),
    )
    heights = np.average(np.sqrt(squared_distances(units, units)), 1, adjacent)
    assert_allclose(model.u_matrix_, heights.reshape(5, 6))


@pytest.mark.parametrize(
    ("algorithm", "init"), [("batch", "pca"), ("online", "pca"), ("online", "random")]
)
def test_a_map_unfolds_over_a_sheet_of_sorted_rows(algorithm, init):
    rng = np.random.default_rng(0)
    X = (
        np.c_[np.sort(rng.random(3000)) * 1.5, rng.random(3000)]
        @ np.linalg.qr(rng.random((5, 2)))[0].T
    )
    model = SelfOrganizingMap((8, 12), algorithm=algorithm, init=init, random_state=0).fit(X)
    assert model.topographic_error_ < 0.01
    # A perfect square lattice has 0.048.
    assert model.quantization_error_ < 0.055


@pytest.mark.parametrize("grid", [(0, 3), (3,), 4, (2.0, 2), (2**13, 2**13), [[1, 2], 3]])
def test_a_bad_grid_is_named(grid):
    with pytest.raises(ValueError, match="'grid'"):
        SelfOrganizingMap(grid).fit([[0.0]])
