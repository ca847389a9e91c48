import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import mixture
from support import KINDS, as_matrices, blobs, three_ellipses

from gunjip import BayesianGaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")
PRIORS = ["dirichlet_process", "dirichlet_distribution"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("cols", [1, 3, 12])
def test_each_iteration_matches_scikit_learns(kind, prior, cols):
    rng = np.random.default_rng(0)
    X, start = blobs(rng, 500, cols, 3, spread=2.0), rng.dirichlet(np.full(5, 0.2), 500)

    class FromStart(mixture.BayesianGaussianMixture):
        def _initialize_parameters(self, X, *args, **kwargs):
            self._initialize(X, start)

    params = {
        "n_components": 5,
        "covariance_type": kind,
        "weight_concentration_prior_type": prior,
        "reg_covar": 1e-4,
        "max_iter": 1,
        "warm_start": True,
    }
    if cols == 3:
        params |= {
            "mean_prior": [1, 2, 3],
            "mean_precision_prior": 0.3,
            "degrees_of_freedom_prior": 7.5,
        }
    ours, theirs = BayesianGaussianMixture(**params, init_params=start), FromStart(**params)
    for _ in range(6):
        ours.fit(X), theirs.fit(X)
        for name in (n for n in vars(theirs) if n.endswith("_")):
            assert_allclose(
                np.ravel(getattr(ours, name)),
                np.ravel(getattr(theirs, name)),
                1e-8,
                1e-10,
                err_msg=name,
            )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prior", PRIORS)
def test_the_bound_never_falls(kind, prior):
    X = np.column_stack([three_ellipses() * [1e-3, 1e3], np.full(1250, 7)])
    model = BayesianGaussianMixture(
        8,
        covariance_type=kind,
        weight_concentration_prior_type=prior,
        tol=0,
        max_iter=400,
        random_state=0,
    ).fit(X)
    assert np.diff(model.lower_bounds_).min() > -1e-12 * abs(model.lower_bound_)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("inference", "slack"), [("mean_field", 0.01), ("black_box", 0.03)])
def test_ten_components_leave_three(inference, slack, seed):
    model = BayesianGaussianMixture(10, inference=inference, random_state=seed)
    weights = np.sort(model.fit(three_ellipses()).weights_)
    assert model.converged_
    assert_allclose(weights, [0] * 7 + [0.21, 0.4, 0.4], atol=slack)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prior", PRIORS)
def test_black_box_inference_agrees_with_coordinate_ascent(kind, prior):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000, p=[0.5, 0.3, 0.2])
    X = (
        np.array([[0, 0], [5, 0], [0, 6]])[y] + rng.normal(size=(3000, 2)) @ [[1, 0.4], [0, 1]]
    ) * 1e-3 + 1e4
    params = {"covariance_type": kind, "weight_concentration_prior_type": prior, "random_state": 0}
    weights = rng.integers(1, 3, 3000)
    exact = BayesianGaussianMixture(3, init_params=y, **params).fit(X, sample_weight=weights)
    # From a start with a third of the labels wrong.
    start = np.where(rng.random(3000) < 0.5, y, rng.integers(3, size=3000))
    climbed = BayesianGaussianMixture(3, init_params=start, inference="black_box", **params).fit(
        X, sample_weight=weights
    )
    assert_allclose(climbed.weights_, exact.weights_, atol=0.01)
    assert_allclose(climbed.means_, exact.means_, rtol=0, atol=5e-5)
    assert_allclose(as_matrices(climbed), as_matrices(exact), atol=6e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_the_density_is_the_posterior_predictive(kind):
    X = three_ellipses()[::40]
    model = BayesianGaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    degrees = np.broadcast_to(model.degrees_of_freedom_, 3)
    scales = (
        as_matrices(model)
        * (degrees / (degrees - 1) * (1 + 1 / model.mean_precision_))[:, None, None]
    )
    laws = map(stats.multivariate_t, model.means_, scales, degrees - 1)
    assert_allclose(
        np.exp(model.score_samples(X * 3)),
        model.weights_ @ [law.pdf(X * 3) for law in laws],
        rtol=1e-10,
    )
    nodes, weights = np.polynomial.legendre.leggauss(100)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    integral = np.exp(model.score_samples(grid)) @ np.outer(weights, weights).ravel()
    assert model.probability(-1, 1) == pytest.approx(integral, abs=1e-4)


def test_the_density_has_mass_one():
    X = np.random.default_rng(0).normal(size=(20, 1)) + np.repeat([[-4], [4]], 10, axis=0)
    model = BayesianGaussianMixture(3, random_state=0).fit(X)
    angles = np.linspace(-np.pi / 2, np.pi / 2, 200_001)[1:-1]
    densities = np.exp(model.score_samples(np.tan(angles)[:, None])) / np.cos(angles) ** 2
    assert densities.sum() * np.pi / 200_000 == pytest.approx(1, abs=1e-5)
