"""k-means on mini-batches."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import warn
from gunjip._base.inputs import Data
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import SeededCentroidModel, assign


class MiniBatchKMeans(SeededCentroidModel):
    """Approximate k-means from small random batches, for data too large to pass over many times.

    `fit` copies only a batch at a time, so `X` may be a memmap, of any numeric dtype, that is
    larger than memory. `partial_fit` takes batches from any other source. `transform` gives the
    distance from each row to each centre.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric, n_jobs
        As in `KMeans`. A callable `init` receives the starting sample.
    max_iter : int, default=100
        Most passes' worth of batches.
    batch_size : int, default=1024
        Rows in each step of `fit`, drawn with replacement in proportion to their weights.
    compute_labels : bool, default=True
        End with a pass that sets `labels_` and the exact `inertia_`.
    tol : float, default=0.0
        If positive, stop once a step's summed squared move is within `tol` times the mean variance
        of the columns.
    max_no_improvement : int or None, default=10
        Stop after so many steps without a new low in the smoothed inertia. None never does.
    init_size : int or None, default=None
        Rows in the starting sample: by default three batches, and 3 * n_clusters if it would be
        under n_clusters.
    n_init : "auto" or int, default="auto"
        Starts to compare on that sample. "auto" is 3 for "random" or a callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre that has absorbed less than this share of the heaviest one's weight moves to a
        row of the batch, drawn by its distance from the other centres.
    refine : "auto" or bool, default="auto"
        Start from a refined `KMeans` of the sample, and never reassign the centre of a small but
        distant cluster. "auto" does so unless a start or an integer `n_init` is given.

    Attributes
    ----------
    cluster_centers_, n_features_in_, feature_names_in_
        As in `KMeans`.
    labels_ : ndarray of shape (n_samples,)
        For the rows of the last call, if `compute_labels`.
    inertia_ : float
        Of the rows of the last call; without `compute_labels`, estimated from recent batches.
    n_iter_ : int
        Passes' worth of batches that `fit` drew, rounded up.
    n_steps_ : int
        Batches seen.

    Examples
    --------
    >>> model = gunjip.MiniBatchKMeans(2, random_state=0)
    >>> for batch in ([[0.0], [10.0]], [[2.0], [12.0]]):
    ...     model = model.partial_fit(batch)
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SeededCentroidModel._rules,
        "batch_size": rules.integer(1),
        "compute_labels": rules.BOOLEAN,
        "max_no_improvement": rules.NONE | rules.integer(0),
        "init_size": rules.NONE | rules.integer(1),
        "reassignment_ratio": rules.number(0),
    }
    _random_starts = 3

    inertia_: float
    n_iter_: int
    n_steps_: int
    # float32 centres would stop moving once a step is smaller than their rounding.
    _unrounded_centers: NDArray[np.float64]
    _counts: NDArray[np.float64]
    _rows_since_reassignment: int
    _seed: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: bool | int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        refine: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.refine = refine
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`: an array, a memmap, a table or a sparse matrix."""
        return self._learn(self._fit_input(X), sample_weight, one_step=False, resume=False)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on all of `X`. The first call also starts the centres from it."""
        if not self.__sklearn_is_fitted__():
            return self._learn(self._fit_input(X), sample_weight, one_step=True, resume=False)
        self._check_params()
        if (self.n_clusters, self.metric) != (len(self._counts), self._fitted_metric):
            raise ValueError(
                f"n_clusters={self.n_clusters} and metric={self.metric!r} differ from the fit's "
                f"{len(self._counts)} and {self._fitted_metric!r}; call fit to start again."
            )
        return self._learn(self._new_input(X), sample_weight, one_step=True, resume=True)

    def _sample_size(self, data: Data) -> int:
        size = 3 * self.batch_size if self.init_size is None else self.init_size
        return min(size if size >= self.n_clusters else 3 * self.n_clusters, data.n_rows)

    def _rows_for_init(self, data: Data, generator: Any) -> Data:
        size = self._sample_size(data)
        if size == data.n_rows:
            return data
        strata = (np.arange(size) + generator.uniform(size=size)) * (data.n_rows / size)
        return Data(data.values[np.minimum(strata.astype(np.int64), data.n_rows - 1)])

    def _present_centers(self) -> NDArray[np.float64]:
        shown = self._centers()
        untouched = np.array_equal(self._unrounded_centers.astype(shown.dtype), shown)
        return np.array(self._unrounded_centers if untouched else shown, np.float64)

    def _learn(self, data: Data, sample_weight: Any, *, one_step: bool, resume: bool) -> Self:
        if not resume and self.init_size is not None and self.init_size < self.n_clusters:
            warn(
                f"init_size={self.init_size} is under n_clusters={self.n_clusters}, "
                f"so up to {3 * self.n_clusters} rows are used.",
                RuntimeWarning,
            )
        seed = self._seed if resume else runtime.seed_from(self.random_state)
        dtype = self._centers().dtype if resume else data.dtype
        labels = np.empty(data.n_rows, np.int32) if self.compute_labels else None
        with data, self._context(fitting=not one_step) as ctx:
            weights = row_weights(sample_weight, data.n_rows)
            options = self._options(None if resume else data, seed)
            centers = (
                self._present_centers() if resume else np.empty((self.n_clusters, data.n_cols))
            )
            counts = self._counts.copy() if resume else np.empty(self.n_clusters)
            n_steps, rows_since_reassignment, mean_cost = _core.minibatch_advance(
                ctx,
                data.matrix() if one_step else data.source(),
                weights,
                options,
                centers,
                counts,
                one_step=one_step,
                batch_size=self.batch_size,
                init_size=self.init_size or 0,
                max_no_improvement=-1
                if self.max_no_improvement is None
                else self.max_no_improvement,
                reassignment_ratio=self.reassignment_ratio,
                n_steps=self.n_steps_ if resume else 0,
                rows_since_reassignment=self._rows_since_reassignment if resume else 0,
            )
            shown = centers.astype(dtype)
            if labels is not None:
                inertia = assign(ctx, shown, self.metric, data, weights, labels)
            else:
                inertia = mean_cost * (data.n_rows if weights is None else float(weights.sum()))
                if not one_step:
                    data.check_values(ctx)
        passes = -(-n_steps * min(self.batch_size, data.n_rows) // data.n_rows)
        return self._set_fitted(
            None if resume else data,
            cluster_centers_=shown,
            labels_=labels,
            inertia_=inertia,
            n_iter_=vars(self).get("n_iter_") if one_step else int(passes),
            n_steps_=n_steps,
            _fitted_metric=str(self.metric),
            _unrounded_centers=centers,
            _counts=counts,
            _rows_since_reassignment=rows_since_reassignment,
            _seed=seed,
        )

    def fit_predict(self, X: Any, y: Any = None, *args: Any, **fit_params: Any) -> NDArray[Any]:
        """Fit, and return the label of each row of `X` whatever `compute_labels` says."""
        self.fit(X, y, *args, **fit_params)
        return self.labels_ if self.compute_labels else self.predict(X)
