import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from support import sparse_rows

from gunjip import ConvergenceWarning, OneClassSVM

KERNELS = {
    "rbf": {"gamma": 0.3},
    "linear": {},
    "poly": {"gamma": 0.1, "coef0": 1.0, "degree": 3},
    "sigmoid": {"gamma": 0.01, "coef0": 0.0},
}


def rows(n=900, cols=4, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(n, cols)) + 1)[rng.integers(n, size=n)]


def violation(model, table, weights, nu):
    """By how much the worst pair misses the KKT conditions, once feasibility is checked."""
    alphas = np.zeros(len(table))
    alphas[model.support_] = model.dual_coef_[0]
    assert alphas.sum() == pytest.approx(nu * weights.sum(), rel=1e-9)
    assert ((alphas >= 0) & (alphas <= weights)).all()
    gradient = table @ alphas
    return gradient[alphas > 0].max() - gradient[alphas < weights].min()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("nu", [0.02, 0.6])
def test_the_solution_meets_its_kkt_conditions(kernel, nu, simd):
    X = rows()
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 3], len(X))
    model = OneClassSVM(kernel=kernel, nu=nu, **KERNELS[kernel]).fit(X, sample_weight=weights)
    table = pairwise_kernels(X, metric=kernel, **KERNELS[kernel])
    assert violation(model, table, weights, nu) < 1e-3
    assert_allclose(
        model.score_samples(X), table[:, model.support_] @ model.dual_coef_[0], atol=1e-9
    )
    assert weights[model.predict(X) < 0].sum() <= nu * weights.sum()


@pytest.mark.parametrize("apart", [0, 1e6])
def test_wide_rows_far_out_score_by_the_definition_alone_or_together(apart, simd):
    X = rows(600, 41) + 1e9
    X[::2] += apart
    model = OneClassSVM(gamma=0.02, nu=0.3).fit(X)
    table = np.exp(-0.02 * cdist(X, X, "sqeuclidean"))
    assert violation(model, table, np.ones(len(X)), 0.3) < 1e-3
    exact = table[:, model.support_] @ model.dual_coef_[0]
    assert_allclose(model.score_samples(X), exact, rtol=1e-13)
    assert_allclose(model.score_samples(X[:2]), exact[:2], rtol=1e-13)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_it_agrees_with_libsvm(kernel):
    X, new = rows(), rows(50, seed=3)
    ours, theirs = (
        cls(kernel=kernel, nu=0.2, tol=1e-8).fit(X) for cls in (OneClassSVM, svm.OneClassSVM)
    )
    size = abs(theirs.offset_[0])
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4 * size)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-5)
    assert hasattr(ours, "coef_") == (kernel == "linear")


def test_the_cache_and_shrinking_change_only_the_time():
    X = rows(1500, 30)
    table = rbf_kernel(X, gamma=0.1)
    found = []
    for params in ({}, {"cache_size": 0.3}, {"cache_size": 1e-6}, {"shrinking": False}):
        model = OneClassSVM(gamma=0.1, nu=0.1, tol=1e-8, **params).fit(X)
        assert violation(model, table, np.ones(len(X)), 0.1) < 1e-8
        found.append(model.decision_function(X))
    assert np.ptp(found, axis=0).max() < 1e-6


def test_precomputed_and_callable_kernels_give_the_named_result():
    X, new = rows(500), rows(40, seed=3)
    expected = OneClassSVM(gamma=0.3, nu=0.1, tol=1e-9).fit(X).decision_function(new)
    given = OneClassSVM(kernel="precomputed", nu=0.1, tol=1e-9).fit(rbf_kernel(X, gamma=0.3))
    assert_allclose(given.decision_function(rbf_kernel(new, X, gamma=0.3)), expected, atol=1e-7)
    called = OneClassSVM(kernel=lambda a, b: rbf_kernel(a, b, gamma=0.3), nu=0.1, tol=1e-9).fit(X)
    assert_allclose(called.decision_function(new), expected, atol=1e-7)
    with pytest.raises(ValueError, match="square, not 500 by 4"):
        OneClassSVM(kernel="precomputed").fit(X)


def test_sparse_rows_with_a_column_of_times_lose_no_accuracy():
    rng = np.random.default_rng(0)
    X = sparse_rows(rng, (300, 200), 0.02).toarray()
    X[:, 7] = 1.7e9 + rng.normal(size=300)
    model = OneClassSVM(gamma=0.5, nu=0.2).fit(sparse.csr_array(X))
    table = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    assert violation(model, table, np.ones(300), 0.2) < 1e-3
    for form in (X, sparse.csr_array(X)):
        assert_allclose(model.score_samples(form), table[:, model.support_] @ model.dual_coef_[0])


@pytest.mark.parametrize("nu", [1e-3, 1e-6, 1e-30])
def test_with_a_tiny_nu_no_row_is_outside_and_far_rows_are(nu):
    X = rows(400, 2)
    model = OneClassSVM(nu=nu, gamma=0.5).fit(X)
    assert_array_equal(model.predict(X), 1)
    assert_array_equal(model.predict([[9, 9]]), -1)
    assert (
        violation(model, rbf_kernel(X, gamma=0.5), np.ones(400), nu) < 1e-3 * model.offset_[0] * 1.1
    )


def test_nu_of_one_makes_every_row_a_support_vector():
    assert_array_equal(OneClassSVM(nu=1.0).fit(rows(300)).dual_coef_, np.ones((1, 300)))


def test_max_iter_stops_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        model = OneClassSVM(max_iter=5).fit(rows())
    assert (model.n_iter_, model.fit_status_) == (5, 1)
