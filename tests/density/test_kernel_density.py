import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist
from support import SHAPES

from gunjip import KernelDensity

PROFILES = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.where(r < 1, 0, -np.inf),
    "epanechnikov": lambda r: np.log(np.maximum(1 - r**2, 0)),
    "linear": lambda r: np.log(np.maximum(1 - r, 0)),
    "cosine": lambda r: np.log(np.where(r < 1, np.cos(np.pi / 2 * np.minimum(r, 1)), 0)),
}


def radial_mass(kernel, cols, reach=np.inf):
    reach = reach if kernel in ("gaussian", "exponential") else min(reach, 1)
    return integrate.quad(lambda r: np.exp(PROFILES[kernel](r) + (cols - 1) * np.log(r)), 0, reach)[
        0
    ]


def by_definition(X, queries, kernel, h, weights=None):
    cols, weights = X.shape[1], np.ones(len(X)) if weights is None else weights
    volume = radial_mass(kernel, cols) * 2 * np.pi ** (cols / 2) / special.gamma(cols / 2) * h**cols
    with np.errstate(divide="ignore"):
        terms = PROFILES[kernel](cdist(queries, X) / h) + np.log(weights / weights.sum())
        return special.logsumexp(terms, axis=1) - np.log(volume)


def test_worked_example():
    model = KernelDensity().fit(np.random.RandomState(0).normal(size=(30, 1)))
    assert model.bandwidth_ == pytest.approx(0.580821, abs=1e-6)
    assert np.exp(model.score([[0.0]])) == pytest.approx(0.316802, abs=1e-6)


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("shape", ["blobs", "ties", "duplicates", "offset", "two_scales"])
@pytest.mark.parametrize("cols", [1, 2, 5, 20])
def test_matches_the_definition(kernel, shape, cols):
    rng = np.random.default_rng(cols)
    X, weights, h = SHAPES[shape](rng, 900, cols), rng.integers(0, 4, 900), 1.1 * cols**0.5
    queries = np.vstack([X[:40], X[:90] + rng.normal(size=(90, cols)), X[:20] + 300])
    found = (
        KernelDensity(bandwidth=h, kernel=kernel)
        .fit(X, sample_weight=weights)
        .score_samples(queries)
    )
    assert_allclose(found, by_definition(X, queries, kernel, h, weights), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_tails_are_exact(dtype, simd):
    rng = np.random.default_rng(0)
    X, queries = (
        rng.normal(size=(1000, 2)).astype(dtype),
        (30 * rng.normal(size=(100, 2))).astype(dtype),
    )
    found = KernelDensity(bandwidth=0.1).fit(X).score_samples(queries)
    assert_allclose(
        found,
        by_definition(X, queries, "gaussian", 0.1),
        rtol=1e-6 if dtype == np.float32 else 1e-10,
    )


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize(("rtol", "atol"), [(1e-2, 0), (1e-5, 0), (0, 1e-5), (0.2, 1e-4)])
def test_tolerances_hold(kernel, rtol, atol, simd):
    X = SHAPES["blobs"](np.random.default_rng(0), 5000, 2)
    model = KernelDensity(bandwidth=2, kernel=kernel, rtol=rtol, atol=atol).fit(X)
    exact = np.exp(by_definition(X, X[:200] * 1.2, kernel, 2))
    assert_allclose(np.exp(model.score_samples(X[:200] * 1.2)), exact, rtol=rtol + 1e-9, atol=atol)


@pytest.mark.parametrize("kernel", ["gaussian", "cosine"])
@pytest.mark.parametrize(
    "params",
    [
        {"bandwidth": [0.5, 1.5]},
        {"metric": "manhattan"},
        {"metric": "chebyshev"},
        {"metric": "mahalanobis"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
    ],
)
def test_integrates_to_one(kernel, params):
    X, axis = np.random.default_rng(0).normal(size=(30, 2)) * [1, 2], np.linspace(-14, 14, 401)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mass = np.exp(KernelDensity(kernel=kernel, **params).fit(X).score_samples(grid)).sum() * 0.07**2
    assert mass == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("rule", ["scott", "silverman", "cv"])
def test_rules_follow_each_columns_unit(rule):
    X, units = np.random.default_rng(0).normal(size=(300, 2)), np.array([1e3, 1e-2])
    plain, scaled = (
        KernelDensity(bandwidth=rule).fit(X),
        KernelDensity(bandwidth=rule).fit(X * units),
    )
    assert_allclose(scaled.score_samples(X * units) + np.log(10), plain.score_samples(X), atol=1e-6)


def test_cv_maximises_the_leave_one_out_likelihood():
    X = SHAPES["blobs"](np.random.default_rng(1), 200, 1)
    gaps, widths = cdist(X, X) + np.diag(np.full(200, np.inf)), np.geomspace(0.05, 5, 300)
    likelihoods = [
        special.logsumexp(stats.norm.logpdf(gaps, scale=h), axis=1).sum() for h in widths
    ]
    assert KernelDensity(bandwidth="cv").fit(X).bandwidth_ == pytest.approx(
        widths[np.argmax(likelihoods)], rel=0.02
    )


def test_cv_does_not_collapse_on_rounded_data():
    X = np.random.default_rng(0).normal(0, 5, (2000, 1)).round()
    assert KernelDensity(bandwidth="cv").fit(X).bandwidth_ > 0.5


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("cols", [1, 3])
def test_samples_follow_the_kernel(kernel, cols):
    X = np.array([[0.0], [1000.0]]).repeat(cols, 1)
    drawn = KernelDensity(bandwidth=2, kernel=kernel).fit(X, sample_weight=[3, 1]).sample(40_000, 0)
    radii = np.linalg.norm(drawn[drawn[:, 0] < 500], axis=1) / 2
    assert len(radii) == pytest.approx(30_000, rel=0.015)
    for reach in (0.3, 0.6, 0.9, 2):
        assert (radii < reach).mean() == pytest.approx(
            radial_mass(kernel, cols, reach) / radial_mass(kernel, cols), abs=0.01
        )


def test_probability_is_the_integral():
    model = KernelDensity().fit(np.random.default_rng(0).normal(size=(50, 1)))
    for low, high in [(-0.3, 1.2), (9, 10)]:
        expected = integrate.quad(lambda x: np.exp(model.score([[x]])), low, high, epsabs=0)[0]
        assert_allclose(model.probability(low, high), expected, rtol=1e-7)
    assert model.probability(-np.inf, np.inf) == pytest.approx(1)
