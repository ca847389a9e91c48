"""Gaussian mixtures with priors."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip.mixture import _shapes
from gunjip.mixture._base import Arrays, Mixture

_POSITIVE = rules.NONE | rules.number(0, closed="neither")


class BayesianGaussianMixture(Mixture):
    """A Gaussian mixture with priors, which leaves the components that it does not need empty.

    `score_samples`, `score` and `probability` use the posterior predictive density, a mixture of
    Student's t distributions. `sample` draws from the Gaussians in the fitted attributes.

    Parameters
    ----------
    n_components : int, default=1
        The most that it may use.
    covariance_type, max_iter, n_init, init_params
        As in `GaussianMixture`.
    tol : float, default=1e-3
        A run ends once the evidence lower bound, a total over the rows, changes by less.
    reg_covar : "auto" or float, default="auto"
        "auto" adds a millionth of each column's variance to the prior, so the bound never falls. A
        number is added to every component's variances, which is not quite an ascent on the bound.
    weight_concentration_prior_type : "dirichlet_process" or "dirichlet_distribution"
        Stick-breaking weights, the default, or symmetric ones.
    weight_concentration_prior : float, optional
        Lower values expect fewer components. By default 1 / n_components.
    mean_precision_prior : float, optional
        How many rows `mean_prior` counts for; by default 1.
    mean_prior : array of shape (n_features,), optional
        By default the mean of the rows.
    degrees_of_freedom_prior : float, optional
        Of the Wishart prior on precisions. Above n_features - 1, and by default n_features.
    covariance_prior : array or float, optional
        Its inverse scale, shaped as one component's covariance. By default that of the rows.
    random_state, warm_start, verbose, verbose_interval, n_jobs
        As in `GaussianMixture`.
    inference : "mean_field" or "black_box", default="mean_field"
        Exact coordinate ascent, or stochastic gradients from draws of the variational distribution.
        An iteration of the latter is 200 steps, whose cost does not depend on the rows.
    batch_size : int, default=256
        Rows in a "black_box" step.
    refine : "auto" or bool, default="auto"
        Have coordinate ascent try deleting its lightest component now and then, and keep the result
        if the bound rises. "auto" does so unless `warm_start` is set or `init_params` is an array.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_, converged_, n_iter_
        As in `GaussianMixture`. Weights, means and precisions are posterior means.
    lower_bound_ : float
        The evidence lower bound, apart from a constant that depends on `inference`.
    lower_bounds_ : list of float
    weight_concentration_ : ndarray, or for stick-breaking a pair of them
    mean_precision_, degrees_of_freedom_ : ndarrays of shape (n_components,)
        The latter is one number for tied covariances.
    weight_concentration_prior_, mean_precision_prior_, mean_prior_, degrees_of_freedom_prior_,
    covariance_prior_
        The priors in use.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = gunjip.BayesianGaussianMixture(n_components=5, random_state=0).fit(X)
    >>> int((model.weights_ > 0.05).sum())
    2
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **Mixture._rules,
        "weight_concentration_prior_type": rules.one_of(
            "dirichlet_process", "dirichlet_distribution"
        ),
        "weight_concentration_prior": _POSITIVE,
        "mean_precision_prior": _POSITIVE,
        "mean_prior": rules.NONE | rules.ARRAY,
        "degrees_of_freedom_prior": _POSITIVE,
        "covariance_prior": _POSITIVE | rules.ARRAY,
        "inference": rules.one_of("mean_field", "black_box"),
        "batch_size": rules.integer(1),
        "refine": rules.one_of("auto") | rules.BOOLEAN,
    }

    weight_concentration_: Any
    mean_precision_: NDArray[Any]
    degrees_of_freedom_: Any

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: Any = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: bool | int = 0,
        verbose_interval: int = 10,
        inference: str = "mean_field",
        batch_size: int = 256,
        refine: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.inference = inference
        self.batch_size = batch_size
        self.refine = refine
        self.n_jobs = n_jobs

    def _arrays(self) -> Arrays:
        counts = np.array(self.weight_concentration_, np.float64, ndmin=2)
        return (
            super()._arrays()
            | dict(zip(("concentrations", "remainders"), counts, strict=False))
            | {
                "mean_precisions": np.ascontiguousarray(self.mean_precision_, np.float64),
                "degrees_of_freedom": np.full(
                    counts.shape[1], self.degrees_of_freedom_, np.float64
                ),
            }
        )

    def _blank_arrays(self, cols: int) -> Arrays:
        names = ["concentrations", "mean_precisions", "degrees_of_freedom"]
        if self.weight_concentration_prior_type == "dirichlet_process":
            names.append("remainders")
        return super()._blank_arrays(cols) | {name: np.empty(self.n_components) for name in names}

    def _prior(self, cols: int) -> dict[str, Any]:
        kind = self.covariance_type
        shape = _shapes.one_shape(kind, cols)
        mean, covariance = np.full(cols, np.nan), np.full(shape, np.nan)
        if self.mean_prior is not None:
            mean = _shapes.finite_array(self.mean_prior, "mean_prior", (cols,))
        if self.covariance_prior is not None:
            covariance = _shapes.positive_array(
                self.covariance_prior, "covariance_prior", kind, shape
            )
        unguided = isinstance(self.init_params, str) and not self.warm_start
        return {
            "concentration": float(self.weight_concentration_prior or 1 / self.n_components),
            "mean_precision": float(self.mean_precision_prior or 1),
            "degrees_of_freedom": float(self.degrees_of_freedom_prior or cols),
            "mean": mean,
            "covariance": covariance,
            "batch_size": self.batch_size if self.inference == "black_box" else 0,
            "prune": unguided if self.refine == "auto" else bool(self.refine),
        }

    def _attributes(self, arrays: Arrays, prior: Any, dtype: np.dtype[Any]) -> dict[str, Any]:
        held = {
            name: values.astype(dtype, copy=False)
            for name, values in arrays.items()
            if values.ndim == 1
        }
        counts, degrees, covariance = (
            held["concentrations"],
            held["degrees_of_freedom"],
            prior["covariance"],
        )
        return super()._attributes(arrays, prior, dtype) | {
            "weight_concentration_": (counts, held["remainders"])
            if "remainders" in held
            else counts,
            "mean_precision_": held["mean_precisions"],
            "degrees_of_freedom_": float(degrees[0]) if self.covariance_type == "tied" else degrees,
            "weight_concentration_prior_": prior["concentration"],
            "mean_precision_prior_": prior["mean_precision"],
            "degrees_of_freedom_prior_": prior["degrees_of_freedom"],
            "mean_prior_": prior["mean"].astype(dtype),
            "covariance_prior_": covariance.astype(dtype) if covariance.ndim else float(covariance),
        }

    def _spread(self, component: int) -> tuple[_shapes.Doubles, float | None]:
        covariance, arrays = super()._spread(component)[0], self._arrays()
        degrees = arrays["degrees_of_freedom"][component]
        left = degrees + 1 - len(covariance)
        return covariance * (degrees / left * (1 + 1 / arrays["mean_precisions"][component])), left
