"""Affinity propagation."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import Data, dense_floats
from gunjip._base.roles import Clusterer
from gunjip._base.waiting import interruptible, row_runs
from gunjip.cluster._centroids import nearest_centers
from gunjip.distance._pairwise import table_of
from gunjip.distance._space import Space


def _median(table: NDArray[Any], n_jobs: int | None) -> Any:
    """A sample brackets the middle, so that threads can set most of the table aside."""
    values, ranks = table, np.array([table.size - 1, table.size]) // 2
    if table.size > 1 << 19:
        cells = np.random.default_rng(0).integers(len(table), size=(2, 1 << 14))
        low, high = np.quantile(table[*cells], [0.48, 0.52])

        def sift(run: slice) -> tuple[int, NDArray[Any]]:
            rows = table[run]
            return int(np.count_nonzero(rows < low)), rows[(rows >= low) & (rows <= high)]

        below, inside = zip(*runtime.mapped(sift, row_runs(*table.shape), n_jobs), strict=True)
        if sum(below) <= ranks[0] and ranks[1] < sum(below) + sum(map(len, inside)):
            values, ranks = np.concatenate(inside), ranks - sum(below)
    return interruptible(np.partition, 200 * values.size)(values, ranks, axis=None)[ranks].mean()


class AffinityPropagation(Clusterer):
    """Choose some rows as exemplars for the rest, by passing messages between all pairs.

    `preference` sets the price of an exemplar, and so their number. It needs 36 n**2 bytes.

    Parameters
    ----------
    damping : "auto" or float in [0, 1), default="auto"
        The share of each message that is kept from the last iteration. "auto" starts at 0.5, and
        rises while exemplars come and go.
    max_iter : int, default=1000
    convergence_iter : int, default=15
        Stop once the exemplars have been the same this many times. "auto" waits longer as it rises.
    copy : bool, default=True
        Has no effect, since `X` is never changed.
    preference : float or array of shape (n_samples,), optional
        Each row's similarity to itself; higher gives more clusters. By default the median
        similarity.
    affinity : "euclidean" or "precomputed", default="euclidean"
        Minus the squared distance, or `X` itself, which need not be symmetric.
    verbose : bool or int, default=False
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Breaks ties.
    store_messages : bool, default=False
        Keep `responsibilities_` and `availabilities_`.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Not for precomputed similarities.
    labels_ : ndarray of shape (n_samples,)
        All -1 if the iterations ended without an exemplar.
    affinity_matrix_, responsibilities_, availabilities_ : ndarrays of shape (n_samples, n_samples)
    converged_ : bool
    damping_ : float
        At the end.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [20.0], [21.0], [22.0]]
    >>> gunjip.AffinityPropagation(random_state=0).fit(X).cluster_centers_indices_
    array([1, 4])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "damping": rules.one_of("auto") | rules.number(0, 1, closed="low"),
        "max_iter": rules.integer(1),
        "convergence_iter": rules.integer(1),
        "copy": rules.BOOLEAN,
        "preference": rules.NONE | rules.number() | rules.ARRAY,
        "affinity": rules.one_of("euclidean", "precomputed"),
        "verbose": rules.VERBOSE,
        "random_state": rules.RANDOM_STATE,
        "store_messages": rules.BOOLEAN,
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = True

    cluster_centers_indices_: NDArray[np.int64]

    def __init__(
        self,
        *,
        damping: float | str = "auto",
        max_iter: int = 1000,
        convergence_iter: int = 15,
        copy: bool = True,
        preference: Any = None,
        affinity: str = "euclidean",
        verbose: bool | int = False,
        random_state: Any = None,
        store_messages: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.damping = damping
        self.max_iter = max_iter
        self.convergence_iter = convergence_iter
        self.copy = copy
        self.preference = preference
        self.affinity = affinity
        self.verbose = verbose
        self.random_state = random_state
        self.store_messages = store_messages
        self.n_jobs = n_jobs

    def _input_tags(self) -> dict[str, bool]:
        given = self.affinity == "precomputed"
        return {"sparse": not given, "pairwise": given}

    def _read(self, X: Any) -> Data:
        data = super()._read(X)
        if data.is_sparse and self.affinity == "precomputed":
            raise TypeError("Precomputed similarities must be dense, not sparse.")
        return data

    def _similarities(self, ctx: _core.Context, data: Data) -> NDArray[Any]:
        n = data.n_rows
        ctx.require_memory(
            (36 + 16 * self.store_messages) * n * n,
            "Affinity propagation",
            "MeanShift and HDBSCAN also choose the number of clusters, in linear memory",
        )
        if self.affinity == "precomputed":
            if data.n_cols != n:
                raise ValueError(
                    f"Precomputed similarities must be square, not {n} by {data.n_cols}."
                )
            data.check_values(ctx)
            return np.asarray(data.array())
        space, (items,) = Space.learn("sqeuclidean", {}, {"X": data}, self.n_jobs)
        table = table_of(ctx, space, items, None)
        data.check_spread()
        return np.asarray(np.negative(table, out=table))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`, or the items whose similarities it holds."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            table, n = self._similarities(ctx, data), data.n_rows
            preference = _median(table, self.n_jobs) if self.preference is None else self.preference
            if np.shape(preference) not in ((), (n,)):
                raise ValueError(
                    f"preference has shape {np.shape(preference)}, but X has {n} rows."
                )
            messages = [np.empty((n, n)) if self.store_messages else None for _ in range(2)]
            exemplars, labels, n_iter, damping, converged = _core.affinity_propagation(
                ctx,
                _core.Matrix(table),
                np.full(n, preference, np.float64),
                messages[0],
                messages[1],
                damping=-1 if isinstance(self.damping, str) else self.damping,
                max_iter=self.max_iter,
                convergence_iter=self.convergence_iter,
                seed=runtime.seed_from(self.random_state),
            )
        if not converged:
            outcome = "its exemplars may be poor" if len(exemplars) else "every row is labelled -1"
            warn(
                f"Affinity propagation did not converge in max_iter={self.max_iter} iterations, so "
                f"{outcome}; raise max_iter or damping.",
                ConvergenceWarning,
            )
        return self._set_fitted(
            data,
            cluster_centers_indices_=exemplars,
            cluster_centers_=None if self.affinity == "precomputed" else data.take(exemplars),
            labels_=labels,
            affinity_matrix_=table.astype(data.dtype, copy=False),
            responsibilities_=messages[0],
            availabilities_=messages[1],
            converged_=converged,
            damping_=damping,
            n_iter_=n_iter,
        )

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's nearest exemplar. Precomputed rows are similarities to the fitted items."""
        with self._new_input(X) as data, self._context() as ctx:
            centers, exemplars = vars(self).get("cluster_centers_"), self.cluster_centers_indices_
            if centers is not None and centers.shape[0]:
                labels = nearest_centers(ctx, dense_floats(centers, "cluster_centers_"), data)
                return labels.astype(np.int64)
            data.check_values(ctx)
        if len(exemplars):
            return np.asarray(data.array()[:, exemplars].argmax(axis=1))
        warn("The fit found no exemplar, so every row is labelled -1.", ConvergenceWarning)
        return np.full(data.n_rows, -1)
