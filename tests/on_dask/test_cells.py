"""DBSCAN over cells."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import SHAPES

import gunjip
import gunjip.dask
from gunjip.dask import _blocks, _cells, _dbscan, _graph


@pytest.fixture(autouse=True)
def small_cells(monkeypatch):
    monkeypatch.setattr(_dbscan, "_CELL_ROWS", 250)


def assert_same_clusters(X, parts, weights=None, **params):
    local = gunjip.DBSCAN(**params).fit(X, None, weights)
    ours = gunjip.dask.DBSCAN(**params).fit(parts, None, weights)
    assert local.labels_.max() > 0
    for name in ("core_sample_indices_", "labels_", "components_"):
        assert_array_equal(getattr(ours, name), getattr(local, name), name, strict=True)
    assert_array_equal(ours.predict(X), local.predict(X))


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "ties"])
def test_labels_are_the_local_ones(shape, chopped):
    X = SHAPES[shape](np.random.default_rng(0), 2000, 2)
    eps = np.quantile(gunjip.NearestNeighbors(n_neighbors=7).fit(X).kneighbors()[0][:, -1], 0.6)
    assert_same_clusters(X, chopped(X), eps=eps, min_samples=8)


@pytest.mark.parametrize(
    "params",
    [
        {"eps": 1},
        {"eps": 2, "metric": "manhattan", "min_samples": 9},
        {"eps": 1, "metric": "chebyshev", "min_samples": 7},
        {"eps": 1, "metric": "minkowski", "p": 3},
        {"eps": 0.25, "metric": "sqeuclidean"},
    ],
    ids=str,
)
def test_rows_exactly_eps_apart_and_on_the_cuts(params, chopped):
    X = np.random.default_rng(1).integers(0, 55, (2000, 2)).astype(np.float32)
    X /= 2 if params["eps"] < 1 else 1
    assert_same_clusters(X, chopped(X), **params)


@pytest.mark.parametrize("lightest", [0, -2])
def test_weights_that_are_zero_or_negative(lightest, chopped):
    rng = np.random.default_rng(2)
    X = rng.random((2000, 2))
    weights = rng.integers(lightest, 4, 2000) * (X[:, 0] > 0.45)
    assert_same_clusters(X, chopped(X), weights, eps=0.03, min_samples=6)


def test_haversine_across_the_date_line_and_a_pole(chopped):
    rng = np.random.default_rng(3)
    X = np.column_stack([np.arcsin(rng.uniform(0.5, 1, 2000)), rng.uniform(-np.pi, np.pi, 2000)])
    assert_same_clusters(X, chopped(X), eps=0.05, metric="haversine")


def test_cells_share_the_rows_evenly_and_few_are_sent_twice(chopped):
    blocks = _blocks.Blocks(chopped(SHAPES["blobs"](np.random.default_rng(4), 6000, 3)))
    ruler = _cells.Ruler(False, 0.02)
    root, sizes = _cells.plan(blocks, ruler, 6)
    frame = _cells.shuffled(blocks, root, ruler, len(sizes)).compute()
    assert sorted(frame.number[frame.role != _cells.HALO]) == list(range(6000))
    assert frame.index.value_counts().between(900, 1150).tolist() == [True] * 6


def test_all_noise_and_all_equal(chopped):
    X = np.arange(600.0)[:, None]
    with pytest.warns(UserWarning, match="left every row as noise"):
        model = gunjip.dask.DBSCAN().fit(chopped(X))
    assert set(model.labels_) == set(model.predict(X)) == {-1}
    assert not gunjip.dask.DBSCAN().fit(chopped(0 * X)).labels_.any()


def test_what_cannot_be_cut_is_refused(chopped, monkeypatch):
    X = chopped(np.random.default_rng(5).random((2000, 10)))
    with pytest.raises(ValueError, match="metric must be one of"):
        gunjip.dask.DBSCAN(metric="cosine").fit(X)
    monkeypatch.setattr(_graph, "MEMORY_LIMIT", 500_000)
    with pytest.raises(MemoryError, match="cannot be cut apart"):
        gunjip.dask.DBSCAN(eps=0.9).fit(X)
