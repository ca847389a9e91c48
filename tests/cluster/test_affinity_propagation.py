import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPES, partition, squared_distances

from gunjip import AffinityPropagation, ConvergenceWarning, make_blobs
from gunjip.cluster._affinity import _median

pytestmark = pytest.mark.filterwarnings("error")
FIVE = [[3, 4, 3, 2, 1], [4, 3, 5, 1, 1], [3, 5, 3, 3, 3], [2, 1, 3, 3, 2], [1, 1, 3, 2, 3]]


@pytest.mark.parametrize("n", [1, 6, 1101, 1102])
@pytest.mark.parametrize("levels", [2, 10**9])
def test_the_default_preference_is_the_exact_median(n, levels):
    table = np.random.default_rng(n).integers(levels, size=(n, n)).astype(float)
    assert _median(table, 2) == np.median(table)


def messages(S, damping, iterations):
    R, A, each = np.zeros_like(S), np.zeros_like(S), np.eye(len(S), dtype=bool)
    for _ in range(iterations):
        rivals = np.where(each, -np.inf, (A + S)[:, None, :]).max(axis=2)
        R = damping * R + (1 - damping) * (S - rivals)
        support = np.where(each, R, np.maximum(R, 0))
        others = support.sum(axis=0) - support
        A = damping * A + (1 - damping) * np.where(each, others, np.minimum(others, 0))
    return R, A


def test_worked_example():
    model = AffinityPropagation(
        damping=0, max_iter=1, preference=-22, store_messages=True, random_state=0
    )
    with pytest.warns(ConvergenceWarning):
        model.fit(FIVE)
    R = [
        [-16, -1, 1, -6, -11],
        [10, -15, -10, -10, -15],
        [11, -11, -16, -12, -15],
        [-9, -14, -15, -19, 9],
        [-14, -19, -18, 14, -19],
    ]
    A = [
        [21, -15, -16, -5, -10],
        [-5, 0, -15, -5, -10],
        [-6, -15, 1, -5, -10],
        [0, -15, -15, 14, -19],
        [0, -15, -15, -19, 9],
    ]
    assert_allclose(model.responsibilities_, R, atol=1e-6)
    assert_allclose(model.availabilities_, A, atol=1e-6)
    assert not model.converged_
    assert partition(AffinityPropagation(preference=-22, random_state=0).fit_predict(FIVE)) == [
        0,
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("damping", [0.5, 0.9])
@pytest.mark.parametrize("seed", range(4))
def test_messages_match_the_definition(damping, seed):
    rng = np.random.default_rng(seed)
    X = SHAPES["blobs"](rng, 75, 3)
    S, preferences = (
        -squared_distances(X, X) - seed * rng.random((75, 75)),
        -rng.uniform(50, 200, 75),
    )
    model = AffinityPropagation(
        damping=damping,
        max_iter=25,
        convergence_iter=99,
        preference=preferences,
        affinity="precomputed",
        store_messages=True,
        random_state=0,
    )
    with pytest.warns(ConvergenceWarning):
        model.fit(S)
    np.fill_diagonal(S, preferences)
    R, A = messages(S, damping, 25)
    assert_allclose(model.responsibilities_, R, atol=1e-3)
    assert_allclose(model.availabilities_, A, atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_tied_candidates_leave_no_group_without_an_exemplar(seed):
    X = np.repeat([[0.0, 0], [10, 0], [0, 10]], 4, 0)
    labels = AffinityPropagation(preference=-10, random_state=seed).fit_predict(X)
    assert partition(labels) == [0] * 4 + [1] * 4 + [2] * 4


@pytest.mark.parametrize("shape", ["blobs", "uniform", "ties", "duplicates", "offset"])
@pytest.mark.parametrize("cols", [1, 2, 8])
def test_ordinary_data_converges(shape, cols):
    X = SHAPES[shape](np.random.default_rng(cols), 500, cols)
    model = AffinityPropagation(random_state=0).fit(X)
    assert model.converged_
    assert 1 < len(model.cluster_centers_) < 100
    gaps = squared_distances(X, model.cluster_centers_)
    assert_allclose(gaps[np.arange(500), model.labels_], gaps.min(axis=1), rtol=1e-9)


def test_damping_rises_where_a_half_oscillates():
    X, truth = make_blobs(1200, centers=[[0, 0], [15, 0], [0, 15]], random_state=0)
    model = AffinityPropagation(preference=-3000, random_state=0).fit(X)
    assert model.damping_ > 0.5
    assert partition(model.labels_) == partition(truth)
    assert_array_equal(model.predict(X), model.labels_)
