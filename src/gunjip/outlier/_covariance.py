"""Robust covariance, and the ellipse that it draws around normal rows."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import warn
from gunjip._base.estimator import Estimator
from gunjip._base.inputs import cells_of
from gunjip._base.roles import Detector
from gunjip._base.weights import checked_weights
from gunjip.outlier._population import Population, Weights
from gunjip.outlier._scores import CONTAMINATION, narrowed


def _consistency(share: float, cols: int) -> float:
    from scipy.special import chdtr, chdtri

    return float(share / chdtr(cols + 2, chdtri(cols, 1 - share)))


class MinCovDet(Estimator):
    """Estimate a mean and covariance that up to half of the rows cannot spoil.

    Fast-MCD finds the half of the rows whose covariance has the least determinant. The estimate is
    then made again from all rows that are near those, and scaled to be right for normal data. It
    assumes one elliptical cluster, and needs several rows for each column.

    If half of the rows lie in a flat subspace, as they do when a column is mostly one value, the
    covariance is singular, and any row that leaves the subspace is an outlier. But if over a
    quarter of the rows leave it, the default is to estimate from three quarters, and to measure
    steps out of a subspace by the columns' spreads.

    Parameters
    ----------
    store_precision : bool, default=True
    assume_centered : bool, default=False
        Take the mean to be zero.
    support_fraction : float in (0, 1], optional
        The share of rows in the raw estimate. The default is just over half.
    random_state : int, NumPy generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
        `precision_` is None unless `store_precision`.
    support_ : ndarray of bool, shape (n_samples,)
        The rows that they come from, which all have some weight.
    raw_location_, raw_covariance_, raw_support_ : ndarray
        Of the best half, unscaled.
    dist_ : ndarray of shape (n_samples,)
        The squared Mahalanobis distance of each training row.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> gunjip.MinCovDet(random_state=0).fit([[1], [2], [3], [4], [5], [900]]).location_
    array([3.])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "store_precision": rules.BOOLEAN,
        "assume_centered": rules.BOOLEAN,
        "support_fraction": rules.NONE | rules.number(0, 1, closed="high"),
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
        "verbose": rules.VERBOSE,
    }

    location_: NDArray[Any]
    covariance_: NDArray[Any]
    support_: NDArray[np.bool_]
    raw_covariance_: NDArray[Any]
    raw_support_: NDArray[np.bool_]
    dist_: NDArray[Any]
    _origin: NDArray[np.float64]
    _factor: NDArray[np.float64]
    _wide_factor: NDArray[np.float64] | None = None
    _cutoff: float
    _raw_share: float | None = None  # where weights keep `raw_support_` from showing it

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.support_fraction = support_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _threshold(
        self, distances: NDArray[Any], weights: Weights, cutoff: float
    ) -> dict[str, float]:
        return {}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the robust mean and covariance of the rows of `X`. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            advice = "reduce the columns with PCA first"
            ctx.require_memory(32 * data.n_cols**2, "A robust covariance", advice)
            share = self.support_fraction
            weights = checked_weights(sample_weight, data.n_rows)
            found, cutoff, raw_share = _core.mcd_fit(
                ctx,
                data.matrix(),
                weights,
                0 if share is None else max(int(share * Population(data, weights).size), 1),
                bool(self.assume_centered),
                runtime.seed_from(self.random_state),
            )
        if found["raw_support"].sum() <= data.n_cols:
            warn(
                f"{found['raw_support'].sum()} rows cannot span {data.n_cols} columns, so almost "
                "any new row will be an outlier; reduce the columns with PCA first.",
                UserWarning,
            )
        factor, wide_factor = found.pop("factor"), found.pop("wide_factor", None)
        fitted = {
            f"{name}_": values if values.dtype == bool else narrowed(values, data.dtype)
            for name, values in found.items()
        }
        return self._set_fitted(
            data,
            **fitted,
            **self._threshold(found["dist"], weights, cutoff),
            _origin=found["location"].copy(),
            _factor=factor,
            _wide_factor=wide_factor,
            _cutoff=cutoff,
            _raw_share=None if weights is None else raw_share,
        )

    @property
    def precision_(self) -> NDArray[Any] | None:
        precision = self.get_precision()
        return precision if self.store_precision else None

    def get_precision(self) -> NDArray[Any]:
        """The inverse of the covariance; where that is singular, enormous and not zero."""
        self._check_fitted()
        return narrowed(self._factor @ self._factor.T, self.covariance_.dtype)

    def _distances(
        self, X: Any, factor: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], np.dtype[Any]]:
        with self._new_input(X) as data, self._context() as ctx:
            ellipse = (self._origin, _core.Matrix(factor), None, 0)
            distances = data.by_blocks(
                ctx, lambda block, out: _core.subspace_distances(ctx, *ellipse, block, out)
            )
        return distances, data.dtype

    def mahalanobis(self, X: Any) -> NDArray[Any]:
        """The squared Mahalanobis distance of each row.

        Under a singular covariance, leaving the subspace adds the outlier cut-off, and the squared
        step in units of the columns' spreads.
        """
        self._check_fitted()
        distances, dtype = self._distances(X, self._factor)
        if self._wide_factor is not None:
            wide = self._distances(X, self._wide_factor)[0]
            distances = np.minimum(distances, wide + self._cutoff)
        return narrowed(distances, dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows under the fitted normal distribution."""
        self._check_fitted()
        spread = self._distances(X, self._factor)[0].mean() + len(self._origin) * np.log(2 * np.pi)
        return float(np.linalg.slogdet(self._factor)[1] - spread / 2)

    def error_norm(
        self, comp_cov: Any, norm: str = "frobenius", scaling: bool = True, squared: bool = True
    ) -> float:
        """The "frobenius" or "spectral" norm of `comp_cov - covariance_`.

        It is squared unless told otherwise, and `scaling` divides the square by the columns.
        """
        self._check_fitted()
        rules.check("error_norm", {"norm": rules.one_of("frobenius", "spectral")}, locals())
        gap = np.asarray(comp_cov) - self.covariance_
        size = np.linalg.norm(gap, 2) if norm == "spectral" else np.linalg.norm(gap)
        square = size**2 / (len(gap) if scaling else 1)
        return float(square if squared else square**0.5)

    def correct_covariance(self, data: Any = None) -> NDArray[Any]:
        """`raw_covariance_`, scaled to be right for normal data."""
        self._check_fitted()
        share = self._raw_share or float(self.raw_support_.mean())
        return np.asarray(self.raw_covariance_ * _consistency(share, self.n_features_in_))

    def reweight_covariance(self, data: Any) -> tuple[NDArray[Any], ...]:
        """The location, covariance and support that `fit` has already reweighted."""
        self._check_fitted()
        return self.location_, self.covariance_, self.support_


class EllipticEnvelope(Detector, MinCovDet):
    """Flag the rows that lie outside an ellipse around the robust mean.

    It is the most sensitive detector for one roughly normal cluster with correlated columns.

    Parameters
    ----------
    store_precision, assume_centered, support_fraction, random_state, n_jobs
        As in `MinCovDet`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags what lies beyond the 97.5% chi-square
        quantile, widened for the error of an estimate from few rows, and for a heavy tail.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    offset_ : float
        Scores below it are outliers.
    location_, covariance_, precision_, support_, dist_, ...
        As in `MinCovDet`.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(500, centers=[[0, 0]], random_state=0)
    >>> model = gunjip.EllipticEnvelope(random_state=0).fit(X @ [[1, 1], [0, 0.1]])
    >>> model.predict([[2, 2], [1, 0]])
    array([ 1, -1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **MinCovDet._rules,
        "contamination": CONTAMINATION,
    }

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        contamination: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.support_fraction = support_fraction
        self.contamination = contamination
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    fit = MinCovDet.fit

    def _threshold(
        self, distances: NDArray[Any], weights: Weights, cutoff: float
    ) -> dict[str, float]:
        if isinstance(self.contamination, str):
            return {"offset_": -cutoff}
        with self._context() as ctx:
            return {"offset_": _core.score_offset(ctx, -distances, weights, self.contamination)}

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Minus the squared Mahalanobis distance of each row."""
        return -self.mahalanobis(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows for which `predict` gives `y`, or 1 if there is no `y`."""
        labels = self.predict(X)
        expected = np.ones(len(labels)) if y is None else cells_of(y, "y")[0].ravel()
        if len(expected) != len(labels):
            raise ValueError(f"y has {len(expected)} labels, but X has {len(labels)} rows.")
        weights = checked_weights(sample_weight, len(labels))
        return float(np.average(labels == expected, weights=weights))
