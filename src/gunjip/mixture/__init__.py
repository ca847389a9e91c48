"""Gaussian mixtures."""

from gunjip.mixture._bayesian import BayesianGaussianMixture
from gunjip.mixture._gaussian import GaussianMixture

__all__ = ["BayesianGaussianMixture", "GaussianMixture"]
