"""Self-organising maps."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, dense_floats
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import CentroidModel

_GRID = rules.Rule(
    "two positive integers, (rows, columns), with a product of at most 2**24",
    lambda grid: (
        isinstance(grid, (tuple, list, np.ndarray))
        and np.shape(np.array(grid, object)) == (2,)
        and all(map(rules.integer(1).accepts, grid))
        and int(grid[0]) * int(grid[1]) <= 2**24
    ),
)


class SelfOrganizingMap(CentroidModel):
    """Fit a grid of centres, so that neighbours on the grid are neighbours in the data (Kohonen).

    A map is for seeing many columns in two dimensions. Its units far outnumber the clusters, which
    show as valleys of `u_matrix_`. Unit `r * columns + c` is in row r and column c. `predict` gives
    each row's nearest unit, and `transform` its distance to each.

    Parameters
    ----------
    grid : (int, int), default=(10, 10)
        Rows and columns of units.
    topology : "rectangular" or "hexagonal", default="rectangular"
        A unit has up to eight neighbours, or six. A hexagonal grid has its odd rows half a unit to
        the right.
    algorithm : "batch" or "online", default="batch"
        "batch" sets each unit to a mean of the rows won by it and its surroundings, on all threads.
        "online" moves the units after each row, on one.
    max_iter : int, default=20
        Epochs.
    init : "pca", "random" or array of shape (n_units, n_features), default="pca"
        Start on the plane of the two main axes, on random rows, or as given. From random rows, a
        batch map often ends with a fold.
    sigma, final_sigma : float, default=None and 0.6
        The width of the Gaussian neighbourhood, in units, falls geometrically from one to the
        other. None is a third of the longer side. A wider end gives a smoother, looser map.
    learning_rate, final_learning_rate : float, default=0.5 and 0.01
        The same for the winner's online step.
    shuffle : bool, default=True
        Take the rows of an online epoch in a random order.
    random_state : int, RandomState, Generator or None, default=None
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_units, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest unit. Some units may win no row.
    u_matrix_ : ndarray of shape `grid`
        Each unit's mean distance to its neighbours.
    quantization_error_ : float
        The mean distance from a row to its nearest unit.
    topographic_error_ : float
        The share of rows whose nearest two units are not neighbours.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> line = [[float(x)] for x in range(100)]
    >>> model = gunjip.SelfOrganizingMap((1, 4), random_state=0).fit(line)
    >>> model.u_matrix_.shape, model.topographic_error_
    ((1, 4), 0.0)
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "grid": _GRID,
        "topology": rules.one_of("rectangular", "hexagonal"),
        "algorithm": rules.one_of("batch", "online"),
        "max_iter": rules.integer(1),
        "init": rules.one_of("pca", "random") | rules.ARRAY,
        "sigma": rules.NONE | rules.number(1e-6, 1e12),
        "final_sigma": rules.number(1e-6, 1e12),
        "learning_rate": rules.number(1e-12, 1),
        "final_learning_rate": rules.number(1e-12, 1),
        "shuffle": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = False

    u_matrix_: NDArray[Any]
    quantization_error_: float
    topographic_error_: float
    n_iter_: int
    _hexagonal: bool
    _progress: float

    def __init__(
        self,
        grid: Any = (10, 10),
        *,
        topology: str = "rectangular",
        algorithm: str = "batch",
        max_iter: int = 20,
        init: Any = "pca",
        sigma: float | None = None,
        final_sigma: float = 0.6,
        learning_rate: float = 0.5,
        final_learning_rate: float = 0.01,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.grid = grid
        self.topology = topology
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.init = init
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map on `X`."""
        return self._train(self._fit_input(X), sample_weight, None)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One online epoch on `X`, whatever the `algorithm`; `labels_` and the errors are of `X`.

        The width and the rate reach their final values after 100 rows a unit, or after a `fit`.
        """
        if not self.__sklearn_is_fitted__():
            return self._train(self._fit_input(X), sample_weight, 0.0)
        self._check_params()
        if self._asked_grid() != self._fitted_grid():
            raise ValueError("grid or topology has changed since the last call; use fit.")
        return self._train(self._new_input(X), sample_weight, self._progress)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from a row of `X` to its nearest unit."""
        return self._errors(X, sample_weight)[0]

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of the rows of `X` whose nearest two units are not neighbours."""
        return self._errors(X, sample_weight)[1]

    def _errors(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        with self._new_input(X) as data, self._context() as ctx:
            centers = self._centers().astype(np.float64, copy=False)
            weights = row_weights(sample_weight, data.n_rows)
            return _core.som_assess(ctx, self._fitted_grid(), centers, data.matrix(), weights)[1:3]

    def _asked_grid(self) -> tuple[int, int, bool]:
        return int(self.grid[0]), int(self.grid[1]), self.topology == "hexagonal"

    def _fitted_grid(self) -> tuple[int, int, bool]:
        return self.u_matrix_.shape[0], self.u_matrix_.shape[1], self._hexagonal

    def _start(self, shape: tuple[int, int]) -> NDArray[np.float64]:
        if isinstance(self.init, str):
            return np.empty(shape)
        start = dense_floats(self.init, "init")
        if start.shape != shape:
            raise ValueError(f"init has shape {start.shape}, but the grid and X call for {shape}.")
        return start.astype(np.float64)

    def _train(self, data: Data, sample_weight: Any, progress: float | None) -> Self:
        grid, weights = self._asked_grid(), row_weights(sample_weight, data.n_rows)
        shape, dtype = (grid[0] * grid[1], data.n_cols), data.dtype
        done = self.n_iter_ if progress else 0
        with data, self._context(fitting=True) as ctx:
            ctx.require_memory(64 * shape[0] * shape[1], "The map", "use a smaller grid")
            if progress:
                centers, dtype = self._centers().astype(np.float64), self._centers().dtype
            else:
                centers = self._start(shape)
            reached = _core.som_train(
                ctx,
                data.matrix(),
                weights,
                grid,
                centers,
                progress,
                init=self.init if isinstance(self.init, str) else "given",
                online=self.algorithm == "online",
                shuffle=self.shuffle,
                max_iter=self.max_iter,
                sigma=self.sigma,
                final_sigma=self.final_sigma,
                learning_rate=self.learning_rate,
                final_learning_rate=self.final_learning_rate,
                seed=(runtime.seed_from(self.random_state) + done) % 2**64,
            )
            stored = centers.astype(dtype, copy=False)
            labels, quantization, topographic, u_matrix = _core.som_assess(
                ctx, grid, stored.astype(np.float64, copy=False), data.matrix(), weights
            )
        return self._set_fitted(
            None if progress else data,
            cluster_centers_=stored,
            labels_=labels,
            u_matrix_=u_matrix.astype(dtype),
            quantization_error_=quantization,
            topographic_error_=topographic,
            n_iter_=int(self.max_iter) if progress is None else done + 1,
            _hexagonal=grid[2],
            _progress=reached,
        )
