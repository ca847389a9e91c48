"""One-class support vector machine."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import Data
from gunjip._base.roles import Detector
from gunjip._base.weights import row_weights
from gunjip.outlier._scores import narrowed


class OneClassSVM(Detector):
    """Enclose the training rows in a smooth boundary of any shape.

    It suits clean training data with scaled columns. Time grows with `nu` times the square of the
    rows; memory is linear.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed" or callable, default="rbf"
        A callable takes two tables of rows and returns the table of their kernel.
    degree : int, default=3
        For "poly".
    gamma : "scale", "auto" or float, default="scale"
        "scale" is 1 / (n_features * X.var()), and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        For "poly" and "sigmoid".
    tol : float, default=1e-3
        How far the optimality conditions may be missed, relative to the scores where those are
        below 1.
    nu : "auto" or float in (0, 1], default="auto"
        At most this share of the training rows is flagged, and at least this share become support
        vectors. "auto" is 0.05, with the threshold lowered if new rows would be flagged more often,
        as they are with few rows or many columns.
    shrinking : bool, default=True
        Set settled rows aside until the end.
    cache_size : float, default=200
        The most megabytes of kernel values to keep.
    verbose : bool, default=False
    max_iter : int, default=-1
        The most pairs of rows to optimise; -1 for no limit.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
    support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
    dual_coef_ : ndarray of shape (1, n_SV)
        They sum to `nu` times the total weight.
    coef_ : ndarray of shape (1, n_features)
        Only under the linear kernel.
    offset_, intercept_ : ndarray of shape (1,)
        Scores below the offset are outliers. The intercept is its negative.
    n_support_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> X, _ = gunjip.make_moons(500, noise=0.05, random_state=0)
    >>> gunjip.OneClassSVM(gamma=5).fit(X).predict([[0, 1], [1.5, 1]])
    array([ 1, -1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "kernel": rules.one_of(*_core.SVM_KERNELS) | rules.CALLABLE,
        "degree": rules.integer(0),
        "gamma": rules.one_of("scale", "auto") | rules.number(0),
        "coef0": rules.number(),
        "tol": rules.number(0, closed="neither"),
        "nu": rules.one_of("auto") | rules.number(0, 1, closed="high"),
        "shrinking": rules.BOOLEAN,
        "cache_size": rules.number(0, closed="neither"),
        "verbose": rules.VERBOSE,
        "max_iter": rules.integer(-1),
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = True

    support_: NDArray[np.int64]
    support_vectors_: Any
    dual_coef_: NDArray[Any]
    _kernel: dict[str, Any]
    _coefficients: NDArray[np.float64]

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float | str = "auto",
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _input_tags(self) -> dict[str, bool]:
        return {"sparse": self.kernel != "precomputed", "pairwise": self.kernel == "precomputed"}

    def _table(self, ctx: _core.Context, data: Data, vectors: Any) -> Data:
        """The user's kernel between the rows and `vectors`."""
        data.check_values(ctx)
        shape = (data.n_rows, vectors.shape[0])
        ctx.require_memory(8.0 * shape[0] * shape[1], "A callable kernel", "use a named kernel")
        table = Data(self.kernel(data.array(), vectors), "The kernel").set_layout(sparse=False)
        if table.values.shape != shape:
            raise ValueError(f"The kernel must return shape {shape}, not {table.values.shape}.")
        return table

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary of the rows of `X`. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            named = isinstance(self.kernel, str)
            kernel: dict[str, Any] = {
                "kind": str(self.kernel) if named else "precomputed",
                "gamma": {"scale": -1.0, "auto": 1 / data.n_cols}.get(str(self.gamma), self.gamma),
                "coef0": float(self.coef0),
                "degree": int(self.degree),
            }
            alphas, kernel["gamma"], offset, n_iter, converged = _core.svm_fit(
                ctx,
                (data if named else self._table(ctx, data, data.array())).matrix(),
                row_weights(sample_weight, data.n_rows),
                kernel,
                nu=0 if isinstance(self.nu, str) else self.nu,
                tol=self.tol,
                shrinking=bool(self.shrinking),
                cache_bytes=self.cache_size * 2**20,
                max_iter=self.max_iter,
            )
        if not converged:
            warn(
                f"OneClassSVM did not converge in max_iter={self.max_iter} steps; raise it or tol.",
                ConvergenceWarning,
            )
        support = np.flatnonzero(alphas)
        vectors = np.empty((0, 0)) if self.kernel == "precomputed" else data.array()[support]
        return self._set_fitted(
            data,
            support_=support,
            support_vectors_=vectors.astype(data.dtype, copy=False),
            dual_coef_=narrowed(alphas[None, support], data.dtype),
            offset_=narrowed(np.array([offset]), data.dtype),
            n_iter_=n_iter,
            fit_status_=int(not converged),
            shape_fit_=(data.n_rows, data.n_cols),
            _kernel=kernel,
            _coefficients=alphas[support],
        )

    @property
    def intercept_(self) -> NDArray[Any]:
        return -np.atleast_1d(self.offset_)

    @property
    def n_support_(self) -> NDArray[np.int32]:
        return np.array([len(self.support_)], np.int32)

    @property
    def coef_(self) -> NDArray[Any]:
        if self._kernel["kind"] != "linear":
            raise AttributeError("coef_ exists only under the linear kernel.")
        return np.asarray(self.dual_coef_ @ self.support_vectors_)

    def score_samples(self, X: Any) -> NDArray[Any]:
        """The sum of `dual_coef_` times the kernel between each row and the support vectors."""
        with self._new_input(X) as data, self._context() as ctx:
            rows, vectors, support = data, None, self.support_
            if self._kernel["kind"] != "precomputed":
                vectors = Data(self.support_vectors_).matrix()
            elif self.support_vectors_.shape[0]:
                rows = self._table(ctx, data, self.support_vectors_)
                support = np.arange(len(support))
            model = (self._kernel, vectors, support, self._coefficients)
            scores = rows.by_blocks(
                ctx, lambda block, out: _core.svm_score(ctx, *model, block, out)
            )
        return narrowed(scores, data.dtype)
