import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from gunjip import distance_to_similarity, set_distance, similarity_to_distance


def medoid(X, metric):
    return X[[cdist(X, X, metric).sum(axis=1).argmin()]]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [1, 2100])
def test_each_method_follows_its_definition(metric, form, size):
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(size, 3)), rng.normal(size=(2200, 3)) + 2
    table = cdist(A, B, metric)
    expected = {
        "min": table.min(),
        "max": table.max(),
        "average": table.mean(),
        "mean": cdist([A.mean(axis=0)], [B.mean(axis=0)], metric).item(),
        "medoid": cdist(medoid(A, metric), medoid(B, metric), metric).item(),
    }
    first = A[0] if size == 1 else form(A)
    found = {method: set_distance(first, form(B), method, metric) for method in expected}
    assert found == pytest.approx(expected, rel=1e-9)


def test_single_strings_series_and_records():
    assert set_distance("cat", ["cart", "dog", "card"], "medoid", "levenshtein") == 1
    assert set_distance([1, 2, 3], [[1, 2, 2, 3], [9]], "min", "dtw") == 0
    table = pd.DataFrame({"size": [0, 10], "colour": ["r", "g"]})
    assert set_distance([5, "r"], table, "average", "gower") == 0.5
    with pytest.raises(ValueError, match="use 'medoid'"):
        set_distance("a", ["b"], "mean", "levenshtein")
    with pytest.raises(ValueError, match="B contains NaN at row 1"):
        set_distance([0], [[1], [np.nan]], "max")


@pytest.mark.parametrize(
    ("method", "at_scale"),
    [("inverse", 0.5), ("exponential", np.exp(-1)), ("gaussian", np.exp(-0.5)), ("linear", 0)],
)
def test_similarity_and_distance_convert_both_ways(method, at_scale):
    distances = np.array([[0, 3], [1, 9.0]])
    similarities = distance_to_similarity(distances, method, scale=3)
    assert_allclose(similarities[0], [1, at_scale])
    assert_allclose(similarity_to_distance(similarities, method, scale=3), distances)
    stored = distance_to_similarity(sparse.coo_array(distances), method, scale=3)
    assert_allclose(stored.data, similarities.ravel()[1:])
    with pytest.raises(ValueError, match=r"entry \(1,\) is 1.5"):
        similarity_to_distance([1, 1.5], method)
