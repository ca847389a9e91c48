import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from support import SHAPES, partition

from gunjip import MeanShift, estimate_bandwidth, make_blobs


def test_worked_example(simd):
    X, truth = make_blobs(200, centers=3, cluster_std=0.8, random_state=0)
    assert len(MeanShift(bandwidth=0.9).fit(X).cluster_centers_) == 8
    assert partition(MeanShift(bandwidth=1.0).fit_predict(X)) == partition(truth)
    bandwidth = estimate_bandwidth(X, quantile=0.25)
    assert bandwidth == pytest.approx(1.688964, abs=1e-6)
    assert sorted(np.bincount(MeanShift(bandwidth=bandwidth).fit_predict(X))) == [65, 67, 68]


@pytest.mark.parametrize("shape", ["blobs", "duplicates", "offset", "two_scales"])
@pytest.mark.parametrize("cols", [1, 3, 12])
@pytest.mark.parametrize("params", [{}, {"bin_seeding": True, "cluster_all": False}])
def test_agrees_with_scikit_learn(shape, cols, params):
    X = SHAPES[shape](np.random.default_rng(cols), 200, cols)
    params = params | {"bandwidth": 1.5 * cols**0.5}
    found, expected = MeanShift(**params).fit(X), cluster.MeanShift(**params).fit(X)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=0, atol=1e-8)
    assert_array_equal(found.labels_, expected.labels_)


def test_gaussian_modes_are_fixed_points(simd):
    X, truth = make_blobs(900, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = MeanShift(bandwidth=1.0, kernel="gaussian").fit(X + 1e6)
    modes = model.cluster_centers_ - 1e6
    pulls = np.exp(-cdist(modes, X, "sqeuclidean") / 2)
    assert_allclose(pulls @ X / pulls.sum(1)[:, None], modes, atol=1e-3)
    assert partition(model.labels_) == partition(truth)


def test_given_seeds():
    X = [[0.0], [1.0], [9.0], [10.0]]
    assert MeanShift(bandwidth=2, seeds=[[8.0], [50.0]]).fit(X).cluster_centers_.tolist() == [[9.5]]
    with pytest.raises(ValueError, match="No row is within"):
        MeanShift(bandwidth=2, seeds=[[50.0]]).fit(X)
