import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import covariance

from gunjip import EllipticEnvelope, MinCovDet


def spoiled(n, cols, share=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, cols)) @ rng.normal(size=(cols, cols))
    X[: int(share * n)] += 30 * rng.normal(size=cols)
    return X


def distances(X, rows):
    gaps = X - rows.mean(axis=0)
    return np.einsum(
        "ij,ji->i", gaps, np.linalg.solve(np.atleast_2d(np.cov(rows.T, bias=True)), gaps.T)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cols", [1, 2])
def test_it_finds_the_least_determinant_of_all_subsets(cols, seed):
    X = np.random.default_rng(seed).standard_t(2, size=(12, cols))
    model = MinCovDet(random_state=0).fit(X)
    subsets = np.array(list(itertools.combinations(X, model.raw_support_.sum())))
    gaps = subsets - subsets.mean(axis=1, keepdims=True)
    least = np.linalg.det(gaps.transpose(0, 2, 1) @ gaps / gaps.shape[1]).min()
    assert np.linalg.det(model.raw_covariance_) == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize(("n", "cols"), [(200, 3), (1700, 9), (20_000, 4), (900, 37)])
def test_each_stage_follows_its_definition(n, cols, simd):
    X = spoiled(n, cols, 0.3 if cols < 10 else 0.1)
    model = MinCovDet(random_state=0).fit(X)
    raw, h = X[model.raw_support_], -(-(n + cols + 1) // 2)
    assert len(raw) == h
    assert not model.support_[: n // 10].any()
    assert_allclose(model.raw_covariance_, np.cov(raw.T, bias=True), atol=1e-9)
    assert model.raw_support_[np.argsort(distances(X, raw))[:h]].mean() > 0.999

    def factor(share):
        return share / stats.chi2.cdf(stats.chi2.ppf(share, cols), cols + 2)

    kept = distances(X, raw) / factor(h / n) < stats.chi2.ppf(0.975, cols)
    assert_array_equal(model.support_, kept)
    assert_allclose(model.correct_covariance(X), model.raw_covariance_ * factor(h / n))
    assert_allclose(model.location_, X[kept].mean(axis=0), atol=1e-9)
    assert_allclose(model.covariance_, np.cov(X[kept].T, bias=True) * factor(0.975), atol=1e-9)
    assert_allclose(model.dist_, distances(X, X[kept]) / factor(0.975), rtol=1e-5)
    assert_array_equal(model.mahalanobis(X), model.dist_)
    assert_allclose(model.precision_ @ model.covariance_, np.eye(cols), atol=1e-4)
    normal = stats.multivariate_normal(model.location_, model.covariance_)
    assert model.score(X) == pytest.approx(normal.logpdf(X).mean(), rel=1e-5)


@pytest.mark.parametrize("params", [{}, {"support_fraction": 0.65}, {"assume_centered": True}])
def test_it_agrees_with_scikit_learn(params):
    X = spoiled(250, 2)
    ours, theirs = (
        cls(random_state=0, **params).fit(X) for cls in (MinCovDet, covariance.MinCovDet)
    )
    assert ours.raw_support_.sum() == theirs.raw_support_.sum()
    # Under assume_centered, scikit-learn still searches about a free mean.
    if not ours.assume_centered:
        assert_allclose(ours.covariance_, theirs.covariance_, rtol=0.05)
    else:
        assert_array_equal(ours.location_, 0)
        assert np.linalg.det(ours.raw_covariance_) <= np.linalg.det(theirs.raw_covariance_)
    for norm in ("frobenius", "spectral"):
        theirs.covariance_ = ours.covariance_
        assert ours.error_norm(np.eye(2), norm) == pytest.approx(theirs.error_norm(np.eye(2), norm))


def test_enormous_outliers_change_nothing():
    X = spoiled(700, 3)
    far = np.vstack([X[:210] * 1e100, X[210:]])
    assert_allclose(
        *(MinCovDet(random_state=0).fit(rows).covariance_ for rows in (X, far)), rtol=0.02
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("last", [lambda X: np.full(len(X), 5), lambda X: X[:, 0] - 2 * X[:, 1]])
@pytest.mark.parametrize("strays", [0, 100])
def test_a_row_that_leaves_an_exact_fit_is_an_outlier(dtype, last, strays):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    X = np.column_stack([X, last(X)]).astype(dtype)
    X[:strays, 2] += rng.uniform(0.01, 1, strays)
    model = EllipticEnvelope(random_state=0).fit(X)
    flagged = model.predict(X) < 0
    assert flagged[:strays].all()
    assert 0.01 < flagged[strays:].mean() < 0.045
    assert_array_equal(model.predict(X[-50:] + np.array([0, 0, 1e-3])), -1)


def test_rows_off_an_exact_fit_still_rank_by_their_other_columns():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    X[:, 2] = np.arange(1000) % 5 == 0
    model = EllipticEnvelope(random_state=0).fit(X)
    scores = model.decision_function([[0, 0, 0], [0, 0, 1], [0, 0, 2], [9, 0, 0], [9, 0, 1]])
    assert scores[0] > 0 > scores[1]
    assert (np.diff(scores) < 0).all()
    assert_array_equal(model.mahalanobis(X), model.dist_)


def test_where_most_rows_are_one_row_the_others_are_outliers():
    X = np.array([0.5, 0.1, 0.1, 0.1, 0.9, 0.1, 0.1, 0.1, 0.4, 0.1])[:, None]
    model = EllipticEnvelope(support_fraction=0.6, random_state=0)
    assert_array_equal(model.fit_predict(X) < 0, X[:, 0] != 0.1)


def test_a_common_second_value_of_a_column_is_normal():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    X[:, 2], X[:, 3] = np.arange(1000) % 5 < 2, np.arange(1000) % 11 == 0
    model = EllipticEnvelope(random_state=0).fit(X)
    assert np.mean(model.predict(X) < 0) < 0.05
    assert_array_equal(model.predict([[0, 0, 1, 0], [0, 0, 9, 0], [9, 0, 0, 0]]), [1, -1, -1])
    assert_allclose(model.precision_ @ model.covariance_, np.eye(4), atol=1e-6)


def test_a_heavy_tail_is_not_flagged_wholesale_but_a_distant_group_is():
    rng = np.random.default_rng(0)
    assert (
        np.mean(EllipticEnvelope(random_state=0).fit_predict(rng.exponential(size=(2000, 6))) < 0)
        < 0.1
    )
    flagged = EllipticEnvelope(random_state=0).fit_predict(spoiled(2000, 6, 0.4)) < 0
    assert flagged[:800].all() and flagged[800:].mean() < 0.04


def test_without_a_gap_at_most_a_tenth_is_flagged():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    X[:2400] *= np.exp(rng.uniform(0, 4, (2400, 1)))
    flagged = EllipticEnvelope(random_state=0).fit_predict(X) < 0
    assert 0.09 < flagged.mean() <= 0.1 and not flagged[2400:].any()


def test_the_cutoff_suits_small_samples_and_tends_to_chi_square():
    rng = np.random.default_rng(0)
    flagged = []
    for seed in range(12):
        X = rng.normal(size=(100, 10))
        model = EllipticEnvelope(random_state=seed).fit(X)
        flagged.append(
            [np.mean(model.predict(rows) < 0) for rows in (X, rng.normal(size=(500, 10)))]
        )
    assert (np.abs(np.mean(flagged, axis=0) - 0.025) < 0.02).all()
    large = EllipticEnvelope(random_state=0).fit(rng.normal(size=(50_000, 3)))
    assert -large.offset_ == pytest.approx(stats.chi2.ppf(0.975, 3), rel=1e-3)


def test_too_few_rows_for_the_columns_is_said():
    with pytest.warns(UserWarning, match="5 rows cannot span 8 columns"):
        MinCovDet().fit(spoiled(5, 8))
