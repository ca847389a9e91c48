import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPES, partition

from gunjip import DivisiveClustering


@pytest.mark.parametrize("shape", ["blobs", "uniform", "duplicates", "two_scales", "low_rank"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("most", [2, 4, 20])
def test_weights_are_repeats(shape, metric, most):
    rng = np.random.default_rng(most)
    X, counts = SHAPES[shape](rng, 150, 3), rng.integers(0, most, 150)
    found = DivisiveClustering(5, metric).fit(X, sample_weight=counts)
    expected = DivisiveClustering(5, metric).fit(X.repeat(counts, axis=0))
    heights = found.linkage_[:, 2], expected.linkage_[:, 2]
    assert_allclose(*(values[values > 0] for values in heights))
    for k in (2, 5, 15):
        assert partition(found.cut(k).repeat(counts)) == partition(expected.cut(k))
    assert partition(found.predict(X + 0.1)) == partition(expected.predict(X + 0.1))


def test_equal_light_weights_change_nothing():
    X = np.random.default_rng(0).normal(size=(100, 2))
    light = DivisiveClustering().fit(X, sample_weight=2.0**-9)
    assert_array_equal(light.linkage_, DivisiveClustering().fit(X).linkage_)


def test_rows_of_no_weight_follow_the_others_and_make_no_cluster():
    X, weights = [[-90.0], [0], [0], [9], [10]], [0, 1, 1, 0, 1]
    assert partition(DivisiveClustering(2).fit_predict(X, sample_weight=weights)) == [0, 0, 0, 1, 1]
    labels = DivisiveClustering(3).fit_predict(X, sample_weight=weights)
    assert_array_equal(np.bincount(labels, weights), 1)
    with pytest.raises(ValueError, match="n_samples=3 should be >= n_clusters=4"):
        DivisiveClustering(4).fit(X, sample_weight=weights)
