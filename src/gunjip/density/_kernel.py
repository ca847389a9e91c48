"""Kernel density estimation."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.boxes import box_ends, interval_mass
from gunjip._base.weights import checked_weights, rows_at
from gunjip.density import _bandwidth, _noise
from gunjip.distance._model import SEARCH_RULES, MetricModel
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable

_BY_COLUMNS = ("euclidean", "seuclidean", "manhattan", "chebyshev", "minkowski")


class KernelDensity(MetricModel):
    """Estimate a density as the mean of a kernel around each row.

    It assumes no shape, and suits up to about ten columns. The model refers to `X` and does not
    copy it, so leave `X` unchanged while it is in use.

    Parameters
    ----------
    bandwidth : "silverman", "scott", "cv", float or array, default="silverman"
        The kernel's width, or one for each column. The two rules multiply each column's standard
        deviation by a power of the rows, and suit data near a Gaussian. "cv" chooses the multiple
        of highest leave-one-out likelihood.
    kernel : str, default="gaussian"
        "gaussian", "tophat" (or "uniform"), "epanechnikov", "exponential", "linear" or "cosine".
    metric : str or callable, default="euclidean"
        Any named one for rows of numbers. The density integrates to 1 under the Minkowski metrics
        and "mahalanobis".
    atol, rtol : float, default=0
        The density may be off by `atol` plus `rtol` times itself, which saves time.
    algorithm, breadth_first, leaf_size
        Have no effect.
    metric_params : dict, optional
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    bandwidth_ : float or ndarray of shape (n_features,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.KernelDensity(bandwidth=2, kernel="tophat").fit([[0.0], [1.0]])
    >>> import numpy as np
    >>> np.exp(model.score_samples([[0.5], [2.5], [9.0]]))
    array([0.25 , 0.125, 0.   ])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SEARCH_RULES,
        "bandwidth": rules.one_of("silverman", "scott", "cv")
        | rules.number(0, closed="neither")
        | rules.ARRAY,
        "kernel": rules.one_of(*_core.KERNELS, "uniform"),
        "atol": rules.number(0),
        "rtol": rules.number(0),
        "breadth_first": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
    }
    _kind: ClassVar[str | None] = "density_estimator"
    _takes_sparse = False

    bandwidth_: Any
    _items: Searchable
    _kernel: str
    _width: float  # in the space, whose column weights hold the rest of the bandwidth
    _log_volume: float

    def __init__(
        self,
        *,
        bandwidth: Any = "silverman",
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: Any = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep the rows of `X`, and choose the bandwidth. A weight of 2 repeats a row."""
        self._check_params()
        data = self._read(X)
        space, items = self._fit_items(data)
        if space.name in ("custom", "precomputed", "gower", "dtw", "levenshtein"):
            raise ValueError(f"KernelDensity needs a named metric on numbers, not {self.metric!r}.")
        kernel = "tophat" if self.kernel == "uniform" else str(self.kernel)
        with data, self._context(fitting=True) as ctx:
            data.check_values(ctx)
            if isinstance(self.bandwidth, str):
                data.check_spread()
            rows, weights = items.source, checked_weights(sample_weight, items.count)
            count = _bandwidth.effective_count(weights, items.count)
            if weights is not None:
                present = weights / weights.max() > 1e-200
                rows, weights = (
                    rows if present.all() else rows[present],
                    weights[present] / weights.max(),
                )
            width, scales = self._scales(space, rows, weights, count)
            if np.ndim(scales):
                space.weights = (1 if space.weights is None else space.weights) / scales
            kept = Searchable(
                rows, "untiled", weights=np.ones(len(rows)) if weights is None else weights
            )
            index = kept.index(ctx, space)
            if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
                width = _bandwidth.cross_validated(ctx, index, space, rows, weights, kernel, width)
        bandwidth = np.multiply(width, scales)
        volume = 0.0
        if space.whitening is not None:
            stretches = np.linalg.norm(space.whitening, axis=0)
            volume = float(np.linalg.slogdet(space.whitening)[1]) if stretches.all() else 0.0
        return self._set_fitted(
            items,
            bandwidth_=bandwidth.item() if bandwidth.size == 1 else bandwidth.astype(items.dtype),
            _space=space,
            _items=kept,
            _kernel=kernel,
            _width=width,
            _log_volume=volume,
        )

    def _scales(
        self, space: Space, rows: NDArray[Any], weights: NDArray[np.float64] | None, count: float
    ) -> tuple[float, Any]:
        """The bandwidth as a number times either 1 or a scale for each column."""
        if isinstance(self.bandwidth, str):
            factor = _bandwidth.rule_factor(self.bandwidth, count, rows.shape[1])
            deviations = _bandwidth.deviations(rows, weights)
            if space.name in _BY_COLUMNS:
                own = 1 if space.weights is None else np.where(space.weights, space.weights, 1)
                return factor, deviations * own
            return factor * (
                float(np.sqrt(np.mean(deviations**2))) if space.name == "haversine" else 1
            ), 1
        if np.ndim(self.bandwidth) == 0:
            return float(self.bandwidth), 1
        scales = np.array(self.bandwidth, np.float64)
        if (
            scales.shape != rows.shape[1:]
            or not (np.isfinite(scales) & (scales > 0)).all()
            or space.name not in _BY_COLUMNS
        ):
            raise ValueError(
                f"bandwidth={self.bandwidth!r:.100} must hold {rows.shape[1]} positive numbers, "
                "one for each column, and needs a Minkowski metric."
            )
        return 1.0, scales

    def _new_items(self, X: Any) -> Items:
        self._check_fitted()
        return super()._new_items(self._read(X))

    def _atol_in_space(self) -> float:
        return float(self.atol and self.atol * np.exp(-self._log_volume))

    def _log_densities(self, X: Any) -> tuple[NDArray[np.float64], np.dtype[Any]]:
        with self._new_items(X) as queries, self._context() as ctx:
            index = self._items.index(ctx, self._space)
            found = _core.kernel_density(
                ctx,
                index,
                queries.core,
                self._kernel,
                self._width,
                self.rtol,
                self._atol_in_space(),
            )
        return found + self._log_volume, queries.dtype

    def score_samples(self, X: Any) -> NDArray[Any]:
        """The log density at each row; -inf beyond the reach of a bounded kernel."""
        found, dtype = self._log_densities(X)
        return found.astype(dtype, copy=False)

    def score(self, X: Any, y: Any = None) -> float:
        """The total log density of the rows."""
        return float(self._log_densities(X)[0].sum())

    def _widths(self, method: str) -> Any:
        self._check_fitted()
        weights = self._space.weights
        if (
            "euclidean" not in self._space.name
            or self._space.name == "sqeuclidean"
            or (weights is not None and not weights.all())
        ):
            raise ValueError(f"{method} needs the Euclidean metric, not {self._space.name!r}.")
        return self._width / (1 if weights is None else weights)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NDArray[Any]:
        """Draw rows from the density."""
        widths = self._widths("sample")
        rules.check("sample", runtime.SAMPLING_RULES, locals())
        n_samples = int(n_samples)
        generator, rows = np.random.default_rng(runtime.seed_from(random_state)), self._items.source
        centers = rows[rows_at(self._items.weights, generator.random(n_samples))]
        drawn: NDArray[Any] = centers + widths * _noise.of_kernel(
            generator, self._kernel, n_samples, rows.shape[1]
        )
        return drawn.astype(rows.dtype)

    def probability(self, lower: Any, upper: Any) -> Any:
        """The mass in the box from `lower` to `upper`, under the Gaussian kernel.

        Each is a number or one per column, and may be infinite. Arrays of shape
        (n_boxes, n_features) give an array of masses.
        """
        widths, rows = self._widths("probability"), self._items.source
        if self._kernel != "gaussian":
            raise ValueError(f"probability needs the Gaussian kernel, not {self._kernel!r}.")
        low, high = box_ends(lower, upper, rows.shape[1])
        masses = np.empty(low.shape[:-1])
        for box in np.ndindex(masses.shape):
            inside = interval_mass((low[box] - rows) / widths, (high[box] - rows) / widths)
            masses[box] = np.average(inside.prod(axis=1), weights=self._items.weights)
        return masses[()]
