import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import SHAPES, blobs, reference_distances

import gunjip

pytestmark = pytest.mark.filterwarnings("ignore::gunjip.ConvergenceWarning")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", SHAPES)
def test_probing_every_cluster_is_exact(shape, metric, simd):
    for d, dtype, k in [
        (1, np.float64, 3),
        (3, np.float32, 1),
        (9, np.float64, 40),
        (70, np.float32, 7),
    ]:
        rows = SHAPES[shape](np.random.default_rng(d), 700, d).astype(dtype)
        rows[::50] = 0
        X, Q = rows[:600], np.vstack([rows[550:], rows[:2] + dtype(1e18)])
        found = gunjip.ClusterIndex(11, metric=metric, random_state=0).fit(X).search(Q, k, 11)
        expected = gunjip.NearestNeighbors(metric=metric).fit(X).kneighbors(Q, k)
        assert_array_equal(found[1], expected[1])
        assert_array_equal(found[0], expected[0], strict=True)


@pytest.mark.parametrize(("k", "n_probe"), [(1, 1), (5, 3), (60, 1), (500, 2)])
@pytest.mark.parametrize("shape", ["blobs", "ties", "heavy_tails"])
def test_the_nearest_clusters_are_searched_until_they_hold_k_rows(shape, k, n_probe):
    X, Q = np.split(SHAPES[shape](np.random.default_rng(0), 620, 5), [500])
    index = gunjip.ClusterIndex(20, random_state=0).fit(X)
    sizes, squares = np.bincount(index.labels_, minlength=20), reference_distances(Q, X)
    ranked = np.argsort(reference_distances(Q, index.cluster_centers_), kind="stable")
    for row, clusters in zip(squares, ranked, strict=True):
        count = max(n_probe, np.searchsorted(sizes[clusters].cumsum(), k) + 1)
        row[~np.isin(index.labels_, clusters[:count])] = np.inf
    distances, indices = index.search(Q, k, n_probe)
    assert_array_equal(indices, np.argsort(squares, kind="stable")[:, :k])
    assert_array_equal(distances, np.sqrt(np.sort(squares)[:, :k]))


def test_threads_waves_and_pickles_change_nothing():
    X = np.round(blobs(np.random.default_rng(0), 12_000, 12, spread=1.0))
    index = gunjip.ClusterIndex(random_state=0, n_jobs=1).fit(X)
    expected = index.search(X, 100)[1]
    restored = pickle.loads(pickle.dumps(index)).set_params(n_jobs=5)
    with ThreadPoolExecutor(3) as pool:
        parts = pool.map(lambda part: restored.search(part, 100)[1], np.split(X, 6))
    assert_array_equal(np.vstack(list(parts)), expected)


def test_bad_queries_are_named():
    table = pd.DataFrame(np.eye(3), columns=list("abc"))
    index = gunjip.ClusterIndex().fit(table)
    with pytest.raises(ValueError, match=r"k=10 .* n_samples=3"):
        index.search(table)
    with pytest.raises(ValueError, match=r"NaN at row 0, column 1 \('b'\)"):
        index.search(table.assign(b=np.nan), 1)
    with pytest.raises(ValueError, match="'n_probe'"):
        index.search(table, 1, 0)
