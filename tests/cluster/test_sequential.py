"""The sequential scheme against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPES, blobs

from gunjip import SequentialClustering


def naive(X, weights, threshold, most):
    means, masses, labels = np.empty((0, X.shape[1])), [], []
    for row, weight in zip(X, weights, strict=True):
        gaps = np.sqrt(((means - row) ** 2).sum(axis=1))
        if masses and (gaps.min() <= threshold or len(masses) == most):
            labels.append(label := gaps.argmin())
            masses[label] += weight
            means[label] += weight / masses[label] * (row - means[label])
        else:
            labels.append(len(masses))
            means, masses = np.vstack([means, row]), [*masses, weight]
    return labels, means, masses


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("cols", "most"), [(1, None), (2, None), (5, 40), (70, None)])
def test_matches_the_definition(shape, cols, most):
    rng = np.random.default_rng(0)
    X, weights = SHAPES[shape](rng, 1200, cols), rng.integers(1, 4, 1200)
    gaps = np.linalg.norm(X[:400] - X[400:800], axis=1)
    threshold = np.quantile(gaps[gaps > 0], 0.02)
    labels, means, masses = naive(X, weights, threshold, most)
    model = SequentialClustering(threshold, most).fit(X, sample_weight=weights)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, means, rtol=1e-13)
    assert_array_equal(model.cluster_weights_, masses)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_batches_end_as_one_fit(dtype):
    X = blobs(np.random.default_rng(0), 3000, 30).astype(dtype)
    whole, stream = SequentialClustering(5.5).fit(X), SequentialClustering(5.5)
    labels = [stream.partial_fit(batch).labels_ for batch in np.split(X, [1, 700, 701])]
    assert whole.n_clusters_ > 600
    assert_array_equal(np.concatenate(labels), whole.labels_)
    assert_array_equal(stream.cluster_centers_, whole.cluster_centers_)


def test_the_threshold_counts_and_ties_go_to_the_oldest():
    assert SequentialClustering(5).fit_predict([[0, 0], [6, 8], [3, 4]]).tolist() == [0, 1, 0]


def test_a_row_of_no_weight_starts_nothing():
    model = SequentialClustering(1).fit([[50.0], [0.0], [9.0]], sample_weight=[0, 1, 1])
    assert (model.labels_.tolist(), model.n_clusters_) == ([1, 0, 1], 2)


def test_the_default_threshold_is_the_spread_of_the_first_call():
    X = blobs(np.random.default_rng(0), 500, 3)
    model = SequentialClustering().fit(X).partial_fit(X * 9)
    assert_allclose(model.threshold_, np.sqrt(X.var(axis=0).sum()))
