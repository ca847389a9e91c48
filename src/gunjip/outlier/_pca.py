"""Principal component analysis."""

import functools
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import Columns, Data
from gunjip._base.roles import Transformer
from gunjip._base.weights import are_counts, checked_weights
from gunjip.outlier import _axes
from gunjip.outlier._axes import Axes, Doubles, Moments
from gunjip.outlier._scores import narrowed


class PCA(Transformer):
    """Project rows onto the directions in which they vary most.

    The components are exact whatever the solver, also in float32, far from the origin, and where
    their variances span eighteen orders of magnitude. Sparse rows stay sparse.

    Parameters
    ----------
    n_components : int, float in (0, 1), "mle" or None, default=None
        How many to keep: a number, the fewest that explain more than that share of the variance,
        the most likely number (Minka, 2000), or all.
    whiten : bool, default=False
        Scale each output to variance 1. A component without variance gives zeros.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Have no effect.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Each one's largest entry is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
    mean_ : ndarray of shape (n_features,)
    noise_variance_ : float
        The mean variance of the components that were left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.PCA(0.99).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_, model.transform([[6, 8]]).round(9)
    (array([[0.6, 0.8]]), array([[5.]]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_components": rules.NONE
        | rules.integer(1)
        | rules.number(0, 1, closed="neither")
        | rules.one_of("mle"),
        "copy": rules.BOOLEAN,
        "whiten": rules.BOOLEAN,
        "svd_solver": rules.one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": rules.number(0),
        "iterated_power": rules.one_of("auto") | rules.integer(0),
        "n_oversamples": rules.integer(1),
        "power_iteration_normalizer": rules.one_of("auto", "QR", "LU", "none"),
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = True

    components_: NDArray[Any]
    explained_variance_: NDArray[Any]
    mean_: NDArray[Any]
    noise_variance_: float
    _origin: Doubles
    _least_variances: Doubles  # below which each component holds only rounding
    _least_noise: float

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _axes_wanted(self, n_rows: int, n_cols: int) -> int:
        most, wanted = min(n_rows, n_cols), self.n_components
        if isinstance(wanted, str) and n_rows < n_cols:
            raise ValueError(f"n_components='mle' needs as many rows as the {n_cols} columns.")
        if not isinstance(wanted, Integral):
            return most
        if int(wanted) > most:
            raise ValueError(
                f"n_samples={n_rows} and n_features={n_cols} should both be >= "
                f"n_components={wanted}."
            )
        return int(wanted)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of the rows of `X`. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context() as ctx:
            n_rows, n_cols = data.n_rows, data.n_cols
            weights = checked_weights(sample_weight, n_rows)
            weight = n_rows if weights is None else float(weights.sum())
            freedom = weight - 1
            if weights is not None and not are_counts(weights):
                freedom = weight - float(weights @ weights) / weight
            count = self._axes_wanted(n_rows, n_cols)
            if data.is_sparse and n_cols > 500 and count < min(n_rows, n_cols) / 4:
                mean, total, axes = self._sparse_axes(ctx, data, weights, count)
            elif n_rows < n_cols:
                mean, total, axes = self._wide_axes(ctx, data, weights, count)
            else:
                ctx.require_memory(48.0 * n_cols**2, "The covariance", "keep fewer components")
                moments = Moments.of(ctx, data.matrix(), n_rows, weights)
                along = functools.partial(_axes.moments_along, ctx, data, weights, moments.mean)
                mean, total, axes = self._scatter_axes(moments, count, data.dtype, along)
            if total < 1e-30 * weight and not data.is_sparse:
                data.check_spread()
        return self._store(data, data.dtype, n_rows, freedom, mean, total, axes)

    @staticmethod
    def _scatter_axes(
        moments: Moments, count: int, dtype: np.dtype[Any], along: Callable[[Doubles], Moments]
    ) -> tuple[Doubles, float, Axes]:
        """The mean, the total sum of squares and the axes."""
        scatter = moments.scatter
        axes = _axes.axes_of_scatter(scatter, count, dtype, lambda basis: along(basis).scatter)
        return moments.mean, float(scatter.trace()), axes

    @staticmethod
    def _wide_axes(
        ctx: _core.Context, data: Data, weights: Doubles | None, count: int
    ) -> tuple[Doubles, float, Axes]:
        data.check_values(ctx)
        ctx.require_memory(24.0 * data.n_rows * data.n_cols, "Centring X", "keep fewer components")
        rows = data.take(slice(None))
        centered = np.subtract(rows, rows[0], dtype=np.float64)
        shift = np.average(centered, axis=0, weights=weights)
        centered -= shift
        if weights is not None:
            centered *= np.sqrt(weights)[:, None]
        total = float(np.vdot(centered, centered))
        return rows[0] + shift, total, _axes.axes_of_wide_rows(centered, count)

    @staticmethod
    def _sparse_axes(
        ctx: _core.Context, data: Data, weights: Doubles | None, count: int
    ) -> tuple[Doubles, float, Axes]:
        data.check_values(ctx)
        rows = data.values.astype(np.float64, copy=False)
        masses = np.ones(data.n_rows) if weights is None else weights
        mean = masses @ rows / masses.sum()
        by_value = masses.repeat(np.diff(rows.indptr))
        absent = masses.sum() - np.bincount(rows.indices, by_value, data.n_cols)
        total = float(by_value @ (rows.data - mean[rows.indices]) ** 2 + absent @ mean**2)
        if total == 0:
            return mean, total, (np.zeros(count), np.eye(data.n_cols, count))
        return mean, total, _axes.axes_of_sparse_rows(rows, masses, mean, count)

    def _store(
        self,
        columns: Columns,
        dtype: np.dtype[Any],
        n_rows: int,
        freedom: float,
        mean: Doubles,
        total: float,
        axes: Axes,
    ) -> Self:
        if freedom <= 0:
            raise ValueError("Too few rows: n_samples=1 has no variance; at least 2 are needed.")
        squares, basis = np.maximum(axes[0], 0), axes[1]
        count, most = len(squares), min(n_rows, columns.n_cols)
        if isinstance(self.n_components, str):
            count = _axes.most_likely_rank(squares, freedom + 1)
        elif self.n_components is not None and not isinstance(self.n_components, Integral):
            count = min(int((squares.cumsum() <= self.n_components * total).sum()) + 1, count)
        rest = squares[count:].sum() if len(squares) == most else max(total - squares.sum(), 0)
        squares, basis = squares[:count], basis[:, :count]
        signs = np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(count)])
        # Each column is rounded at its own size, so a small column beside a large one still counts.
        rounding = float(np.finfo(dtype).eps) ** 2 * (
            16 * basis**2 @ (squares / freedom) + mean**2 / 4
        )
        rounding += max(1e-29 * total / freedom, 1e-300)
        per_component = {
            "explained_variance_": squares / freedom,
            "explained_variance_ratio_": squares / (total or 1),
            "singular_values_": np.sqrt(squares),
        }
        return self._set_fitted(
            columns,
            **{name: narrowed(values, dtype) for name, values in per_component.items()},
            components_=np.multiply(basis, signs, order="C").astype(dtype, copy=False).T,
            mean_=mean.astype(dtype),
            noise_variance_=float(rest / freedom / max(most - count, 1)),
            n_components_=count,
            n_samples_=n_rows,
            _origin=mean,
            _least_variances=rounding @ basis**2,
            _least_noise=float(rounding.min()),
        )

    def _n_outputs(self) -> int:
        return len(self.components_)

    def _basis(self) -> NDArray[Any]:
        """Users flip the signs of `components_`, so it is read afresh on each call."""
        return np.ascontiguousarray(self.components_.T)

    def _scales(self) -> Doubles | None:
        if not self.whiten:
            return None
        variances = self.explained_variance_.astype(np.float64)
        return 1 / np.sqrt(np.where(variances > self._least_variances, variances, np.inf))

    def _mapped(self, data: Data, origin: Doubles, basis: Any, scales: Any) -> NDArray[Any]:
        columns = _core.Matrix(basis)
        with data, self._context() as ctx:
            return data.by_blocks(
                ctx,
                lambda block, out: _core.project(ctx, origin, columns, scales, block, out),
                basis.shape[1],
                dtype=data.dtype,
            )

    def _transform(self, X: Any) -> NDArray[Any]:
        return self._mapped(self._new_input(X), self._origin, self._basis(), self._scales())

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """The rows, in the original columns, whose `transform` is `X`."""
        self._check_fitted()
        data, basis = Data(X), self.components_
        if data.n_cols != len(basis):
            raise ValueError(f"X has {data.n_cols} columns, but there are {len(basis)} components.")
        if self.whiten:
            basis = basis * np.sqrt(self.explained_variance_)[:, None]
        rows = self._mapped(data, np.zeros(len(basis)), np.ascontiguousarray(basis), None)
        rows += self.mean_
        return rows

    def _variances(self) -> tuple[Doubles, float]:
        """Along the components and across them, none zero. The latter is infinite if unused."""
        along = np.maximum(self.explained_variance_.astype(np.float64), self._least_variances)
        complete = len(along) == self.n_features_in_
        return along, np.inf if complete else max(self.noise_variance_, self._least_noise)

    def _distances(self, data: Data, scales: Doubles, residual_scale: float) -> Doubles:
        subspace = (self._origin, _core.Matrix(self._basis()), scales, residual_scale)
        with data, self._context() as ctx:
            return data.by_blocks(
                ctx, lambda block, out: _core.subspace_distances(ctx, *subspace, block, out)
            )

    def _density(self) -> tuple[Doubles, float, float]:
        """The scales of `_distances`, and the constant, that add up to the log density."""
        along, across = self._variances()
        rest = self.n_features_in_ - len(along)
        volume = np.log(2 * np.pi * along).sum() + (rest and rest * np.log(2 * np.pi * across))
        return -0.5 / along, -0.5 / across, float(-volume / 2)

    def _log_densities(self, data: Data) -> Doubles:
        scales, residual_scale, constant = self._density()
        return self._distances(data, scales, residual_scale) + constant

    def score_samples(self, X: Any) -> NDArray[Any]:
        """The log density at each row under probabilistic PCA (Tipping and Bishop, 1999)."""
        data = self._new_input(X)
        return narrowed(self._log_densities(data), data.dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self._log_densities(self._new_input(X)).mean())

    def _matrix(self, power: int) -> NDArray[Any]:
        self._check_fitted()
        along, across = self._variances()
        rest, basis = across**power if across < np.inf else 0, self.components_.T
        matrix = (basis * (along**power - rest)) @ basis.T + rest * np.eye(len(basis))
        return narrowed(matrix, basis.dtype)

    def get_covariance(self) -> NDArray[Any]:
        """The covariance of the density that `score_samples` uses."""
        return self._matrix(1)

    def get_precision(self) -> NDArray[Any]:
        """The inverse of `get_covariance()`."""
        return self._matrix(-1)
