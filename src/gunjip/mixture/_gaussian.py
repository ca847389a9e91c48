"""Gaussian mixtures by maximum likelihood."""

import math
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.weights import row_weights
from gunjip.mixture import _shapes
from gunjip.mixture._base import Mixture


def _checksum(fitted: Mapping[str, Any]) -> int:
    names = ("weights_", "means_", "covariances_", "precisions_cholesky_")
    return zlib.crc32(b"".join(np.asarray(fitted[name]).tobytes() for name in names))


class GaussianMixture(Mixture):
    """Model the rows as draws from several Gaussians, fitted by expectation-maximisation.

    It gives soft clusters of any elliptical shape, and a density. Memory does not grow with the
    rows times the components.

    Parameters
    ----------
    n_components : int, default=1
        `bic` and `aic` help to choose it.
    covariance_type : "full", "tied", "diag" or "spherical", default="full"
        A matrix for each component, one matrix for all, a variance for each component and column,
        or one for each component.
    tol : float, default=1e-3
        A run ends once the mean log-likelihood changes by less.
    reg_covar : "auto" or float, default="auto"
        Added to every variance, so that no component collapses. "auto" is a millionth of each
        column's variance, not counting what outliers and distant clusters add to it. With 0, a
        collapse is an error.
    max_iter : int, default=100
    n_init : int, default=1
        Starts to run, of which the likeliest is kept.
    init_params : "kmeans", "k-means++", "random_from_data", "random" or array, default="kmeans"
        Start from k-means, from means at well-spread or at random rows, from random
        responsibilities, or from a label or a row of responsibilities for each row of `X`.
    weights_init, means_init, precisions_init : arrays, optional
        Each replaces that part of the start. They are shaped as the fitted attributes.
    random_state : int, RandomState, Generator or None, default=None
    warm_start : bool, default=False
        Have `fit` carry on from the fitted model.
    verbose : bool or int, default=0
        Show a progress bar.
    verbose_interval : int, default=10
        Has no effect.
    missing : "error" or "marginalize", default="error"
        "marginalize" takes NaN as a value missing at random. Every method then uses a row's
        observed columns, and `impute` fills in the rest.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarrays
        With k components of d columns, of shape (k, d, d), (d, d), (k, d) or (k,) by the type. The
        last is upper triangular U such that U U' is the precision.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood before the last update.
    lower_bounds_ : list of float
        The same for each iteration of the best start.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.GaussianMixture(2, random_state=0).fit([[0.0], [2.0], [20.0], [22.0]])
    >>> sorted(model.means_.ravel().tolist()), round(float(model.probability(-10, 10)), 3)
    ([1.0, 21.0], 0.5)
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **Mixture._rules,
        **dict.fromkeys(
            ("weights_init", "means_init", "precisions_init"), rules.NONE | rules.ARRAY
        ),
        "missing": rules.one_of("error", "marginalize"),
    }

    _ridge: NDArray[np.float64]
    _weight_seen: float
    # The model that takes the steps of `partial_fit`, and a checksum of the fit that it goes with.
    _scout: Mapping[str, NDArray[np.float64]] = {}
    _scouted = 0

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
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: bool | int = 0,
        verbose_interval: int = 10,
        missing: str = "error",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.missing = missing
        self.n_jobs = n_jobs

    def _given(self, cols: int) -> tuple[Any, Any, Any]:
        k, kind = self.n_components, self.covariance_type
        weights = means = covariances = None
        if self.weights_init is not None:
            weights = _shapes.finite_array(self.weights_init, "weights_init", (k,))
            if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
                raise ValueError(f"weights_init must not be negative and must sum to 1: {weights}.")
        if self.means_init is not None:
            means = _shapes.finite_array(self.means_init, "means_init", (k, cols))
        if self.precisions_init is not None:
            precisions = _shapes.positive_array(
                self.precisions_init, "precisions_init", kind, _shapes.all_shape(kind, k, cols)
            )
            covariances = (
                np.linalg.inv(precisions) if _shapes.has_matrices(kind) else 1 / precisions
            )
        return weights, means, covariances

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step of stepwise EM on a batch, or fit the first batch in full.

        Batches must be shuffled, and the first must be large enough to show every cluster.
        """
        if "_ridge" not in vars(self):
            return self._fit(X, sample_weight, resumes=False, warns=False)
        self._check_params()
        with self._new_input(X) as data, self._context() as ctx:
            arrays, weights = self._copied_arrays(), row_weights(sample_weight, data.n_rows)
            # Users edit and reorder the fitted arrays, and then the scout starts afresh from them.
            is_current = self._scout and self._scouted == _checksum(vars(self))
            scout = {name: a.copy() for name, a in (self._scout if is_current else arrays).items()}
            bound, weight = _core.Mixture(self._type, arrays).step(
                ctx,
                data.matrix(),
                weights,
                self._ridge,
                self._marginalizes,
                self._weight_seen,
                self.lower_bound_,
                _core.Mixture(self._type, scout),
            )
        fitted = self._attributes(arrays, None, self.means_.dtype)
        return self._set_fitted(
            None,
            **fitted,
            converged_=abs(bound - self.lower_bound_) < self.tol,
            n_iter_=self.n_iter_ + 1,
            lower_bound_=bound,
            lower_bounds_=[bound],
            _weight_seen=weight,
            _scout=scout,
            _scouted=_checksum(fitted),
        )

    def impute(self, X: Any) -> NDArray[Any]:
        """A copy of `X` in which each NaN is its mean given the rest of its row."""
        return self._apply(X, "imputed")

    def _n_parameters(self) -> int:
        k, cols = np.shape(self.means_)
        triangle = cols * (cols + 1) // 2
        spreads = {"full": k * triangle, "tied": triangle, "diag": k * cols, "spherical": k}
        return int(spreads[self._type] + k * cols + k - 1)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        total, weight = self._likelihood(X, sample_weight)
        return self._n_parameters() * math.log(weight) - 2 * total

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return 2 * self._n_parameters() - 2 * self._likelihood(X, sample_weight)[0]
