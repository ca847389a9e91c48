"""What the two mixture estimators share."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import blas, boxes, rules, runtime
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.estimator import Estimator
from gunjip._base.inputs import Data
from gunjip._base.waiting import interruptible
from gunjip._base.weights import checked_weights, row_weights
from gunjip.mixture import _shapes
from gunjip.mixture._shapes import Doubles

Arrays = dict[str, Doubles]


def responsibilities(k: int, init_params: Any, n_rows: int) -> Doubles:
    """A table from labels or from a table."""
    given = np.asarray(init_params)
    if given.shape == (n_rows,) and np.isin(given, range(k)).all():
        given = given[:, None] == np.arange(k)
    elif given.ndim == 1:
        raise ValueError(f"init_params must label each of the {n_rows} rows from 0 to {k - 1}.")
    table = _shapes.finite_array(given, "init_params", (n_rows, k))
    if (table < 0).any() or not table.any():
        raise ValueError("The responsibilities in init_params must not be negative or all zero.")
    return table


class Mixture(Estimator):
    """The fitted arrays are read afresh on each call, since users edit and set them by hand."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_components": rules.integer(1),
        "covariance_type": rules.one_of("full", "tied", "diag", "spherical"),
        "tol": rules.number(0),
        "reg_covar": rules.one_of("auto") | rules.number(0),
        "max_iter": rules.integer(0),
        "n_init": rules.integer(1),
        "init_params": rules.one_of("kmeans", "k-means++", "random", "random_from_data")
        | rules.ARRAY,
        "random_state": rules.RANDOM_STATE,
        "warm_start": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
        "verbose_interval": rules.integer(1),
        "n_jobs": rules.N_JOBS,
    }
    _kind: ClassVar[str | None] = "density_estimator"

    n_components: int
    covariance_type: str
    tol: float
    reg_covar: float | str
    max_iter: int
    n_init: int
    init_params: Any
    random_state: Any
    warm_start: bool

    weights_: NDArray[Any]
    means_: NDArray[Any]
    covariances_: NDArray[Any]
    precisions_cholesky_: NDArray[Any]
    lower_bound_: float
    n_iter_: int
    _fitted_type: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "precisions_cholesky_" in vars(self)

    def _check_columns(self, count: int, names: NDArray[np.object_] | None) -> None:
        vars(self).setdefault("n_features_in_", np.shape(self.means_)[1])
        super()._check_columns(count, names)

    @property
    def _type(self) -> str:
        return self._fitted_type or self.covariance_type

    @property
    def _marginalizes(self) -> bool:
        return getattr(self, "missing", None) == "marginalize"

    def _input_tags(self) -> dict[str, bool]:
        return {"allow_nan": self._marginalizes}

    # ---- for subclasses

    def _arrays(self) -> Arrays:
        """What scoring needs, by the names that the core has for them."""
        factors = np.asarray(self.precisions_cholesky_)
        return {
            "weights": np.ascontiguousarray(self.weights_, np.float64),
            "means": np.ascontiguousarray(self.means_, np.float64),
            "factors": np.ascontiguousarray(factors, "f" if factors.dtype == np.float32 else "d"),
        }

    def _blank_arrays(self, cols: int) -> Arrays:
        k = self.n_components
        shape = _shapes.all_shape(self.covariance_type, k, cols)
        shapes = {"weights": (k,), "means": (k, cols), "covariances": shape, "factors": shape}
        return {name: np.empty(shape) for name, shape in shapes.items()}

    def _given(self, cols: int) -> tuple[Any, Any, Any]:
        return None, None, None

    def _prior(self, cols: int) -> dict[str, Any] | None:
        return None

    def _attributes(
        self, arrays: Arrays, prior: dict[str, Any] | None, dtype: np.dtype[Any]
    ) -> dict[str, Any]:
        factors = arrays["factors"]
        matrices = _shapes.has_matrices(self.covariance_type)
        brief = matrices and factors.shape[-1] > 32 and factors.size * factors.shape[-1] < 2e9
        with np.errstate(over="ignore"), blas.one_thread(brief):
            found = {
                "weights_": arrays["weights"],
                "means_": arrays["means"],
                "covariances_": arrays["covariances"],
                "precisions_cholesky_": factors,
                "precisions_": factors @ np.swapaxes(factors, -1, -2) if matrices else factors**2,
            }
            fitted: dict[str, Any] = {
                name: a.astype(dtype, copy=False) for name, a in found.items()
            }
        return fitted | {"_fitted_type": str(self.covariance_type)}

    # ---- fitting

    def _copied_arrays(self) -> Arrays:
        """The fitted model, to carry on from, which the parameters must still describe."""
        arrays = self._arrays()
        blank = self._blank_arrays(arrays["means"].shape[1])
        arrays["covariances"] = np.asarray(self.covariances_, np.float64)
        shapes = [{name: a.shape for name, a in each.items()} for each in (arrays, blank)]
        if shapes[0] != shapes[1] or self._type != self.covariance_type:
            raise ValueError(
                f"n_components={self.n_components}, covariance_type={self.covariance_type!r} or "
                "the prior's type differs from the fitted model's; call fit with warm_start=False."
            )
        return {
            name: values.astype(np.float64) for name, values in (arrays | self._model()[1]).items()
        }

    def _check_size(self, n_rows: int, n_cols: int) -> None:
        if n_rows < max(self.n_components, 2):
            raise ValueError(
                f"Too few rows: n_samples={n_rows} should be at least 2, and "
                f">= n_components={self.n_components}."
            )
        shape = _shapes.all_shape(self.covariance_type, self.n_components, n_cols)
        with self._context() as ctx:
            ctx.require_memory(
                80 * np.prod(shape, dtype=float),
                "Fitting these covariances",
                "use covariance_type='diag', or fewer columns",
            )

    def _fit(self, X: Any, sample_weight: Any, *, resumes: bool, warns: bool = True) -> Self:
        self._check_params()
        with self._new_input(X) if resumes else self._read(X) as data:
            self._check_size(data.n_rows, data.n_cols)
            table = None
            if not resumes and not isinstance(self.init_params, str):
                table = responsibilities(self.n_components, self.init_params, data.n_rows)
            weights = row_weights(sample_weight, data.n_rows)
            return self._solve(data, weights, table, resumes=resumes, warns=warns)

    def _solve(
        self,
        data: Data,
        weights: Doubles | None,
        table: Doubles | None,
        *,
        resumes: bool,
        warns: bool,
        blocks: _core.MixtureBlocks | None = None,
    ) -> Self:
        """With `blocks`, the rest are a sample of their rows, weights and responsibilities."""
        arrays = self._copied_arrays() if resumes else self._blank_arrays(data.n_cols)
        prior, ridge = self._prior(data.n_cols), np.empty(data.n_cols)
        start = "model" if resumes else self.init_params if table is None else "responsibilities"
        model = _core.Mixture(self.covariance_type, arrays)
        with self._context(fitting=True) as ctx:
            converged, n_iter, bound, bounds, weight = model.fit(
                ctx,
                data.matrix(),
                weights,
                ridge,
                start=start,
                responsibilities=table,
                given=self._given(data.n_cols),
                n_init=self.n_init,
                max_iter=self.max_iter,
                tol=self.tol,
                reg_covar=-1 if isinstance(self.reg_covar, str) else self.reg_covar,
                marginalize=self._marginalizes,
                prior=prior,
                seed=runtime.seed_from(self.random_state),
                bound=getattr(self, "lower_bound_", -np.inf),
                blocks=blocks,
            )
        if warns and not converged and self.max_iter:
            warn(
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations; "
                "raise it or tol.",
                ConvergenceWarning,
            )
        return self._set_fitted(
            data,
            **self._attributes(arrays, prior, data.dtype),
            converged_=converged,
            n_iter_=n_iter,
            lower_bound_=bound,
            lower_bounds_=bounds.tolist(),
            _ridge=ridge,
            _weight_seen=weight,
            _scout=None,
            _scouted=None,
        )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to the rows of `X`. A weight of 2 repeats a row."""
        return self._fit(
            X, sample_weight, resumes=self.__sklearn_is_fitted__() and bool(self.warm_start)
        )

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int64]:
        """Fit, and return `predict(X)`."""
        return self.fit(X, y, sample_weight).predict(X)

    # ---- using a fitted model

    def _model(self, ctx: _core.Context | None = None) -> tuple[_core.Mixture, Arrays]:
        """With its arrays. The core needs upper triangular factors, and users may set others."""
        arrays = self._arrays()
        model = _core.Mixture(self._type, arrays)
        with nullcontext(ctx) if ctx else self._context() as threads:
            if model.has_upper_factors(threads):
                return model, arrays
        arrays["factors"] = _shapes.upper_factors(arrays["factors"].astype(np.float64))
        return _core.Mixture(self._type, arrays), arrays

    def _apply(self, X: Any, wanted: str) -> NDArray[Any]:
        with self._new_input(X) as data, self._context() as ctx:
            model = self._model(ctx)[0]
            width = {"responsibilities": (len(self.means_),), "imputed": (data.n_cols,)}.get(
                wanted, ()
            )
            skips_gaps = self._marginalizes or wanted == "imputed"
            return data.by_blocks(
                ctx,
                lambda block, out: model.apply(ctx, block, None, skips_gaps, wanted, out),
                *width,
                dtype=np.int64 if wanted == "labels" else data.dtype,
            )

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """The total log-likelihood and the total weight."""
        with self._new_input(X) as data, self._context() as ctx:
            model, weights = self._model(ctx)[0], checked_weights(sample_weight, data.n_rows)
            total = sum(
                model.apply(
                    ctx,
                    block,
                    None if weights is None else weights[rows],
                    self._marginalizes,
                    "log_likelihood",
                    None,
                )
                for rows, block in data.blocks(ctx)
            )
        return total, data.n_rows if weights is None else float(weights.sum())

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's most responsible component."""
        return self._apply(X, "labels")

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """For each row, the probability that it came from each component."""
        return self._apply(X, "responsibilities")

    def score_samples(self, X: Any) -> NDArray[Any]:
        """The log density at each row."""
        return self._apply(X, "log_densities")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        total, weight = self._likelihood(X, sample_weight)
        return total / weight

    def sample(
        self, n_samples: int = 1, random_state: Any = None
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Draw rows, and return them with the component of each, in order of component.

        Each call gives fresh draws, in a sequence that the model's `random_state` fixes, unless
        `random_state` is given here.
        """
        self._check_fitted()
        rules.check("sample", runtime.SAMPLING_RULES, locals())
        generator = runtime.sampling_generator(self, random_state)
        weights, cols = np.asarray(self.weights_, np.float64), np.shape(self.means_)[1]
        counts = generator.multinomial(n_samples, weights / weights.sum())
        rows = interruptible(generator.standard_normal, 300.0 * cols * int(n_samples))(
            (n_samples, cols)
        )
        for c, part in enumerate(np.split(rows, counts.cumsum()[:-1])):
            if len(part):
                part[:] = self._coloured(part, c) + self.means_[c]
        dtype = np.result_type(np.asarray(self.means_).dtype, np.float32)
        return rows.astype(dtype, copy=False), np.repeat(np.arange(len(counts)), counts)

    def _coloured(self, noise: Doubles, component: int) -> Any:
        factors = self.precisions_cholesky_
        factor = np.asarray(factors if self._type == "tied" else factors[component], np.float64)
        return noise @ np.linalg.inv(factor) if _shapes.has_matrices(self._type) else noise / factor

    def _spread(self, component: int) -> tuple[Doubles, float | None]:
        """A component's scale matrix, and its degrees of freedom unless it is normal."""
        cols = np.shape(self.means_)[1]
        return _shapes.as_matrix(self.covariances_, self._type, component, cols), None

    def probability(self, lower: Any, upper: Any) -> Any:
        """The mass that the density has in the box from `lower` to `upper`, to within 1e-4.

        Each is a number or one per column, and may be infinite. Arrays of shape
        (n_boxes, n_features) give an array of masses.
        """
        self._check_fitted()
        low, high = boxes.box_ends(lower, upper, np.shape(self.means_)[1])
        masses = np.zeros(low.shape[:-1])
        for c, (weight, mean) in enumerate(zip(self.weights_, self.means_, strict=True)):
            spread = self._spread(c)
            for box in np.ndindex(masses.shape) if weight > 1e-12 else ():
                masses[box] += weight * boxes.box_mass(low[box] - mean, high[box] - mean, *spread)
        return np.minimum(masses, 1)[()]
