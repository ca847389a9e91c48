"""DBSCAN."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.errors import warn
from gunjip._base.inputs import is_sparse
from gunjip._base.roles import Clusterer
from gunjip._base.weights import row_weights
from gunjip.distance._model import SEARCH_RULES, MetricModel
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable


class DBSCAN(Clusterer, MetricModel):
    """Find dense regions of any shape, and leave the rest as noise.

    A row is core if `min_samples` rows, itself included, lie within `eps` of it. Core rows within
    `eps` of each other share a cluster. Any other row joins the lowest-numbered cluster that has a
    core row within `eps`, or is noise. Memory is linear in the rows, whatever `eps`.

    Parameters
    ----------
    eps : float, default=0.5
        The radius, in the metric's unit. If it leaves every row as noise, a warning gives the range
        that the data suggests.
    min_samples : int, default=5
        Raising it makes fewer rows core and more noise.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes. With "precomputed", the entries that a sparse matrix
        lacks are out of reach.
    metric_params : dict, optional
    algorithm : "auto", "kd_tree", "ball_tree" or "brute", default="auto"
        All give the same answer.
    leaf_size : int, default=30
        Has no effect, since leaves are sized for the kernels.
    p : float, optional
        The power of "minkowski", by default 2.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 for noise. Clusters are numbered in the order of their first core row.
    core_sample_indices_ : ndarray of shape (n_core,)
    components_ : ndarray of shape (n_core, n_features)
        A copy of the core rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.DBSCAN(eps=1.5, min_samples=2).fit([[0], [1], [7], [8], [20]])
    >>> model.labels_, model.predict([[9], [4]])
    (array([ 0,  0,  1,  1, -1]), array([ 1, -1]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SEARCH_RULES,
        "eps": rules.number(0, closed="neither"),
        "min_samples": rules.integer(1),
        "p": rules.NONE | rules.POWER,
        "verbose": rules.VERBOSE,
    }

    core_sample_indices_: NDArray[np.int64]
    _cores: Searchable
    _radius: float

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. A weight of 2 repeats a row; a negative one counts against those near."""
        space, items = self._fit_items(X)
        with items, self._context(fitting=True) as ctx:
            weights = row_weights(sample_weight, items.count)
            index = _core.Index(ctx, space.metric(), items.core, self.algorithm)
            labels, is_core = index.dbscan(ctx, weights, self.eps, self.min_samples)
            core = np.flatnonzero(is_core)
            if not len(core):
                advice = self._advice(ctx, index, space, items, weights)
                warn(
                    f"DBSCAN(eps={self.eps}, min_samples={self.min_samples}) "
                    f"left every row as noise. {advice}",
                    UserWarning,
                )
        del index
        components = items.source[core] if is_sparse(items.source) else items.source.take(core, 0)
        # A row of no weight is as if absent, so new rows do not join a cluster through it.
        reaching = np.where(is_core if weights is None else is_core & (weights != 0), labels, -1)
        given = space.name == "precomputed"
        cores = Searchable(
            None if given else components,
            self.algorithm,
            reaching if given else reaching[core],
            count=items.count,
        )
        return self._set_fitted(
            items,
            labels_=labels,
            core_sample_indices_=core,
            components_=components,
            _space=space,
            _cores=cores,
            _radius=float(self.eps),
        )

    def _advice(
        self,
        ctx: _core.Context,
        index: _core.Index,
        space: Space,
        items: Items,
        weights: NDArray[np.float64] | None,
    ) -> str:
        typical = 1 if weights is None else max(float(weights.mean()), 1e-300)
        k = int(min(np.ceil(self.min_samples / typical), items.count + 1))
        if k > items.count:
            return f"No eps can help, since the {items.count} rows count for less than min_samples."
        if space.name == "precomputed" and is_sparse(items.source):
            return "Raise eps, and the radius or the neighbours of the sparse distances with it."
        sample = space.read(items.source[:: -(-items.count // min(500, 1 + 10**6 // k))])
        reaches = index.nearest(ctx, sample.core, k, np.dtype(np.float64))[0][:, -1]
        low, high = np.quantile(reaches, [0.75, 0.99])
        return (
            f"The data suggests eps from {low:.3g} to {high:.3g}, "
            "at which 75% to 99% of the rows are core."
        )

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The lowest-numbered cluster with a core row within `eps` of each row, or -1."""
        with self._new_items(X) as queries, self._context() as ctx:
            if self._cores.source is not None and not len(self.core_sample_indices_):
                self._space.check(ctx, queries)
                return np.full(queries.count, -1)
            return self._cores.index(ctx, self._space).lowest_label(ctx, queries.core, self._radius)
