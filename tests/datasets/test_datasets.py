import numpy as np
import pytest
import sklearn.datasets
from numpy.testing import assert_allclose, assert_array_equal

import gunjip


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("make_blobs", {}),
        ("make_blobs", {"n_samples": 50, "n_features": 5, "centers": 7, "return_centers": True}),
        ("make_blobs", {"n_samples": [3, 9], "cluster_std": [0.1, 2], "shuffle": False}),
        ("make_blobs", {"centers": ((4, -4), (0, 0)), "center_box": (0, 1)}),
        ("make_moons", {"n_samples": 51}),
        ("make_moons", {"n_samples": (5, 9), "noise": 0.05}),
    ],
)
def test_a_seed_gives_scikit_learns_rows(name, params):
    ours, theirs = (getattr(m, name)(random_state=3, **params) for m in (gunjip, sklearn.datasets))
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, atol=1e-14)


def test_lengths_that_disagree_are_named():
    with pytest.raises(ValueError, match=r"cluster_std=\[1, 2\].* 3 clusters"):
        gunjip.make_blobs(cluster_std=[1, 2])


def test_penguins():
    X, y = gunjip.load_penguins(return_X_y=True)
    assert np.bincount(y).tolist() == [151, 68, 123]
    assert X[0].tolist() == [39.1, 18.7, 181, 3750]
    whole = gunjip.load_penguins(as_frame=True, dropna=False)
    assert whole.frame.shape == (344, 8)
    assert_array_equal(whole.data.dropna(), X)
    assert_array_equal(whole.target_names[whole.target], whole.frame["species"])
