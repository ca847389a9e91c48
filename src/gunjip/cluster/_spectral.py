"""Spectral clustering."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import blas, rules, runtime
from gunjip._base.errors import warn
from gunjip._base.inputs import Data, check_enough_rows, is_sparse
from gunjip._base.roles import Clusterer
from gunjip._base.waiting import interruptible, row_runs
from gunjip._base.weights import checked_weights
from gunjip.cluster import _rounding
from gunjip.cluster._centroids import plain_kmeans, warn_if_unfilled
from gunjip.cluster._kernels import DECAYING, KERNELS, decayed, gap_table, kernel_runs, symmetrized
from gunjip.cluster._spanning import MSTClustering
from gunjip.neighbors._nearest import NearestNeighbors

Labels = NDArray[np.int64]
Weights = NDArray[np.float64] | None
_GRAPHS = ("nearest_neighbors", "precomputed_nearest_neighbors")
_BY_DISTANCE = (*_GRAPHS, *DECAYING)
# Of two cuts that are closer than this, the weaker is no likelier to be right.
_CLEARLY_WEAKER = 0.6
_CLEAR_CUT = 0.01  # a normalised cut; halving one round cluster costs more
_STRAY_DEGREES = (0.05, 0.2)  # of the median
# Among so few, a row's neighbours may lie across a gap that is plain to see.
_FEW_ROWS = 2000


def _sizes(labels: Labels, weights: Weights) -> NDArray[Any]:
    placed = labels >= 0
    return np.bincount(labels[placed], None if weights is None else weights[placed])


def _has_speck(labels: Labels, weights: Weights) -> bool:
    sizes = _sizes(labels, weights)
    return bool(sizes.min() < sizes.mean() / 20)


def _members(labels: Labels, weights: Weights) -> NDArray[np.float64]:
    """A column for each cluster, with which a product sums the affinities to its rows."""
    shares = 1.0 if weights is None else weights[:, None] / weights.max()
    return np.asarray(shares * (labels[:, None] == np.arange(labels.max() + 1)))


class SpectralClustering(Clusterer):
    """Cut a graph of affinities where it is weakest, through its leading eigenvectors.

    It finds a few clusters of any shape, and communities in a network. "nearest_neighbors" and
    sparse affinities need about linear memory; the others need up to 16 n**2 bytes, or 24 n**2 with
    weights.

    Parameters
    ----------
    n_clusters : int, default=8
    eigen_solver : "arpack", "lobpcg", "amg" or None, default=None
        Has no effect; the solver is chosen from the graph.
    n_components : int, optional
        Eigenvectors to use, by default `n_clusters`.
    random_state : int, RandomState, Generator or None, default=None
    n_init : int, default=10
        Starts of k-means.
    gamma : "auto" or float, default="auto"
        Of the kernel. For "rbf" and "laplacian", "auto" has the affinity fall to 1 / e at a
        distance within which nine rows in ten have `n_neighbors` distinct rows, or for "rbf" well
        within a clear gap between the clusters. Otherwise it is 1.
    affinity : str or callable, default="rbf"
        "rbf", "nearest_neighbors", or "precomputed" for dense or sparse affinities; also
        "precomputed_nearest_neighbors" for distances, "laplacian", "cosine", "linear", "poly",
        "sigmoid", "chi2", or a function of two rows. No affinity may be negative.
    n_neighbors : int, default=10
        A row counts as one of its own.
    eigen_tol : "auto" or float, default="auto"
        On an eigenvector's residual, relative to the Laplacian's first unused eigenvalue. "auto"
        is 1e-3, and 0 is 1e-9.
    assign_labels : "kmeans", "discretize" or "cluster_qr", default="kmeans"
    degree, coef0 : float, default=3 and 1
        Of "poly" and "sigmoid".
    kernel_params : dict, optional
        For a callable.
    refine : bool, default=True
        After k-means, also try cutting finer with the next few eigenvectors and merging the parts,
        and keep that if its normalised cut is far weaker. A given `n_components` turns it off.
        Under gamma="auto", also look past stray rows that took a cluster for themselves.
    n_jobs : int or None, default=None
        Threads, apart from NumPy's own. None and -1 mean all the cores, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar for k-means.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    affinity_matrix_ : array or sparse matrix of shape (n_samples, n_samples)
    gamma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, y = gunjip.make_moons(200, noise=0.04, random_state=0)
    >>> labels = gunjip.SpectralClustering(2, random_state=0).fit_predict(X)
    >>> bool(((labels == labels[0]) == (y == y[0])).all())
    True
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_clusters": rules.integer(1),
        "eigen_solver": rules.NONE | rules.one_of("arpack", "lobpcg", "amg"),
        "n_components": rules.NONE | rules.integer(1),
        "random_state": rules.RANDOM_STATE,
        "n_init": rules.integer(1),
        "gamma": rules.one_of("auto") | rules.number(0),
        "affinity": rules.one_of(*KERNELS, *_GRAPHS, "precomputed") | rules.CALLABLE,
        "n_neighbors": rules.integer(1),
        "eigen_tol": rules.one_of("auto") | rules.number(0),
        "assign_labels": rules.one_of("kmeans", "discretize", "cluster_qr"),
        "degree": rules.number(0),
        "coef0": rules.number(),
        "kernel_params": rules.NONE | rules.MAPPING,
        "refine": rules.BOOLEAN,
        "n_jobs": rules.N_JOBS,
        "verbose": rules.VERBOSE,
    }
    _takes_sparse = True

    _rule: dict[str, Any]  # how new rows are placed

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float | str = "auto",
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, Any] | None = None,
        refine: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.refine = refine
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _input_tags(self) -> dict[str, bool]:
        return {"sparse": True, "pairwise": self.affinity in ("precomputed", _GRAPHS[1])}

    def _search(self, rows: Any) -> NearestNeighbors:
        metric = {"laplacian": "manhattan", _GRAPHS[1]: "precomputed"}.get(
            self.affinity, "euclidean"
        )
        return NearestNeighbors(metric=metric, n_jobs=self.n_jobs).fit(rows)

    def _auto_gamma(self, gaps: NDArray[np.float64], weights: Weights) -> float:
        """From the table of what the kernel decays with, without the later copies of any row."""
        if weights is not None and not weights.all():
            gaps, weights = gaps[np.ix_(weights > 0, weights > 0)], weights[weights > 0]
        distinct = np.flatnonzero(gaps.argmin(axis=1) == np.arange(len(gaps)))
        # Few rows could not have that many in their own cluster.
        k = min(self.n_neighbors, max(len(distinct) // (2 * self.n_clusters), 2), len(distinct))
        reaches = [np.partition(gaps[row, distinct], k - 1)[k - 1] for row in distinct]
        reach = float(np.quantile(reaches, 0.9) or 1)
        counts = np.ones(len(gaps)) if weights is None else np.ceil(weights)
        if self.affinity == "rbf" and self.n_clusters > 1 and counts.sum() <= _FEW_ROWS:
            reach = min(reach, self._clear_gap(gaps, None if weights is None else counts) / 2.5**2)
        return 1 / reach

    def _clear_gap(self, squares: NDArray[np.float64], counts: Weights) -> float:
        """The square of the narrowest gap between the spanning tree's clusters, if it stands out.

        It must be half as long again as most edges, and half as long as any, or a kernel that
        does not cross it would also cut stray rows off.
        """
        tree = MSTClustering(self.n_clusters, metric="precomputed", n_jobs=self.n_jobs)
        tree.fit(squares, sample_weight=counts)
        edges, (first, second) = tree.linkage_[:, 2], tree.labels_[tree.edges_.T]
        gap = float(edges[first != second].min())
        if gap == 0 or gap < max(1.5**2 * np.quantile(edges[edges > 0], 0.9), edges.max() / 2**2):
            return np.inf
        return gap

    def _require_memory(self, ctx: _core.Context, data: Data, weights: Weights) -> None:
        """For the affinities, any weighted copy, and a working copy, which may be a factor."""
        n, cell = data.n_rows, 16 if weights is None else 24
        if self.affinity in _GRAPHS:
            size = 100 * n * min(self.n_neighbors, n)
            ctx.require_memory(size, "The graph of neighbours", "lower n_neighbors")
        elif self.affinity != "precomputed":
            advice = "use affinity='nearest_neighbors'"
            ctx.require_memory(cell * n * n, "Cutting a table of all affinities", advice)
        elif not data.is_sparse:
            advice = "pass only each row's largest affinities, as a sparse matrix"
            ctx.require_memory(cell * n * data.n_cols, "Cutting a table of all affinities", advice)

    def _affinities(
        self, ctx: _core.Context, data: Data, weights: Weights
    ) -> tuple[Any, dict[str, Any]]:
        rows, n = data.array(), data.n_rows
        rule: dict[str, Any] = {
            "affinity": self.affinity,
            "rows": None if self.affinity == "precomputed" else rows,
            "params": {},
        }
        if weights is not None:
            rule["weights"] = weights.copy()
        self._require_memory(ctx, data, weights)
        data.check_values(ctx)
        if self.affinity in _BY_DISTANCE:
            search = self._search(rows if weights is None else rows[weights > 0])
            rule |= {"rows": None, "items": search._items, "space": search._space}
        if self.affinity in _GRAPHS:
            graph = search.kneighbors_graph(rows, min(self.n_neighbors, n))
            return interruptible(symmetrized, 200 * graph.nnz)(graph).tocsr(), rule
        if self.affinity == "precomputed":
            if data.n_cols != n:
                raise ValueError(
                    f"Precomputed affinities must be square, not {n} by {data.n_cols}."
                )
            steps = 200 * rows.size
            if not interruptible(_is_symmetric, steps)(rows, data.is_sparse):
                warn("The affinities are not symmetric, so each pair's mean is used.", UserWarning)
                rows = interruptible(symmetrized, steps)(rows)
            return rows, rule
        is_auto = isinstance(self.gamma, str)
        if self.affinity in DECAYING:
            gaps = gap_table(rows, rows, self.affinity, self.n_jobs)
            gamma = self._auto_gamma(gaps, weights) if is_auto else float(self.gamma)
            return decayed(gaps, gamma), rule | {"params": {"gamma": gamma}}
        params = dict(self.kernel_params or {})
        if not callable(self.affinity):
            gamma = 1.0 if is_auto else float(self.gamma)
            params = {"gamma": gamma, "degree": float(self.degree), "coef0": float(self.coef0)}
        table = np.empty((n, n))
        for run, part in kernel_runs(rows, rows, self.affinity, params, self.n_jobs):
            table[run] = part
        return table, rule | {"params": params}

    def _weights(self, sample_weight: Any, n_rows: int) -> Weights:
        weights = checked_weights(sample_weight, n_rows)
        if weights is None or (weights == 1).all():
            return None
        if self.affinity in _GRAPHS:
            raise ValueError(
                f"affinity={self.affinity!r} takes no sample_weight, since copies of a row would "
                "tie for the places among its neighbours. Build the graph, and pass it with the "
                "weights under affinity='precomputed'."
            )
        if (count := np.count_nonzero(weights)) < self.n_clusters:
            raise ValueError(
                f"sample_weight is positive for {count} rows, fewer than "
                f"n_clusters={self.n_clusters}."
            )
        return weights

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, or the vertices whose affinities it holds.

        A weight of 2 repeats a row; the affinity between copies is the row's own, on the diagonal.
        The two graphs of neighbours take no weights.
        """
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            check_enough_rows(data.n_rows, self.n_clusters)
            weights = self._weights(sample_weight, data.n_rows)
            affinities, rule = self._affinities(ctx, data, weights)
            if (
                self.affinity not in _BY_DISTANCE
                and not 0 <= affinities.min() <= affinities.max() < np.inf
            ):
                raise ValueError(
                    "Affinities must be finite and not negative, but go from "
                    f"{affinities.min()} to {affinities.max()}."
                )
            labels = self._cut_past_strays(ctx, affinities, weights)
            absent = np.zeros(data.n_rows, bool) if weights is None else weights == 0
            if (loose := (labels < 0) & ~absent).any():
                labels[loose] = self._attach(data.array(), labels, loose, weights)
            if absent.any():
                labels[absent] = (
                    self._attach(data.array(), labels, absent, weights)
                    if self.affinity in _BY_DISTANCE
                    else (affinities[absent] @ _members(labels, weights)).argmax(axis=1)
                )
        return self._set_fitted(
            data,
            labels_=labels,
            affinity_matrix_=affinities.astype(data.dtype, copy=False),
            gamma_=rule["params"].get("gamma"),
            _rule=rule,
        )

    def _cut_past_strays(self, ctx: _core.Context, affinities: Any, weights: Weights) -> Labels:
        """A kernel as narrow as the clusters can make a few stray rows the cheapest cut of all.
        They stay a cluster unless the other rows fall clearly apart without them."""
        from gunjip.cluster._graph import Graph

        labels = self._cut(ctx, affinities, weights)
        is_auto = self.refine and self.affinity in DECAYING and isinstance(self.gamma, str)
        for weakest in _STRAY_DEGREES if is_auto and _has_speck(labels, weights) else ():
            other = self._cut(ctx, affinities, weights, weakest=weakest)
            with Graph(
                affinities, borrowed=False, least=self.n_clusters, weakest=weakest, weights=weights
            ) as graph:
                cut = _rounding.normalized_cut(graph.links(other[graph.kept]))
            if cut < _CLEAR_CUT and not _has_speck(other, weights):
                return other
        return labels

    def _cut(
        self, ctx: _core.Context, affinities: Any, weights: Weights, **strays: float
    ) -> Labels:
        """-1 for the vertices that the graph ties to no cluster."""
        from gunjip.cluster._eigen import on_graph
        from gunjip.cluster._graph import Graph

        borrowed = self.affinity == "precomputed"
        # The core multiplies by a sparse graph, and what is left for the BLAS is narrow.
        narrow = self.n_clusters <= 64 and (is_sparse(affinities) or affinities.shape[0] <= 500)
        with (
            on_graph(Graph, affinities)(
                affinities, borrowed=borrowed, least=self.n_clusters, weights=weights, **strays
            ) as graph,
            blas.one_thread(narrow),
        ):
            k, pieces = self.n_clusters, int(graph.pieces.max()) + 1
            if pieces > k or (pieces > 1 and self.affinity in _GRAPHS):
                outcome = (
                    f"the {k} largest are the clusters"
                    if pieces >= k
                    else "each gets a cluster or more"
                )
                warn(
                    f"The graph is not fully connected: of its {pieces} pieces, {outcome}.",
                    UserWarning,
                )
            if pieces >= k:
                return graph.spread(np.where(graph.pieces < k, graph.pieces, -1))
            seed = runtime.seed_from(self.random_state)
            tol = 1e-3 if isinstance(self.eigen_tol, str) else self.eigen_tol or 1e-9
            count = self.n_components or k
            modes = graph.embed(
                ctx, count, tol=tol, seed=seed, semidefinite=self.affinity in DECAYING
            )
            embedding = np.ascontiguousarray(modes[:, : max(count, pieces)])
            if self.assign_labels == "cluster_qr":
                return graph.spread(_rounding.by_pivots(embedding, k))
            if self.assign_labels == "discretize":
                return graph.spread(_rounding.by_rotation(embedding, k, seed, graph.weights))
            rows = Data(embedding).matrix()
            _, labels, _, _, filled = plain_kmeans(
                ctx, rows, k, seed >> 1, n_init=self.n_init, weights=graph.weights
            )
            warn_if_unfilled(filled, k)
            if self.refine and self.n_components is None and filled == k:
                labels = self._refined(ctx, graph, modes, labels, seed >> 1)
            return graph.spread(labels)

    def _refined(
        self, ctx: _core.Context, graph: Any, modes: NDArray[Any], labels: NDArray[Any], seed: int
    ) -> NDArray[Any]:
        """Along a long cluster, a mode may be slower than the one that parts it from the next."""
        found = plain_kmeans(
            ctx, Data(modes).matrix(), modes.shape[1], seed, max_iter=20, weights=graph.weights
        )[1]
        parts = (np.cumsum(np.bincount(found) > 0) - 1)[found]
        clusters, cut = _rounding.by_merging(graph.links(parts), self.n_clusters)
        is_weaker = cut < _CLEARLY_WEAKER * _rounding.normalized_cut(graph.links(labels))
        return clusters[parts] if is_weaker and clusters.max() == labels.max() else labels

    def _attach(
        self, rows: Any, labels: Labels, loose: NDArray[np.bool_], weights: Weights
    ) -> Labels:
        """To the nearest labelled row or, where there are no rows, to the largest cluster."""
        if self.affinity in ("precomputed", _GRAPHS[1]):
            return np.full(loose.sum(), _sizes(labels, weights).argmax())
        placed = np.flatnonzero(labels >= 0)
        return np.asarray(
            labels[placed[self._search(rows[placed]).kneighbors(rows[loose], 1, False)[:, 0]]]
        )

    def _searched_labels(self) -> Labels:
        """Of the rows that `predict` searches, which are those with weight."""
        weights = self._rule.get("weights")
        return np.asarray(self.labels_ if weights is None else self.labels_[weights > 0])

    def predict(self, X: Any) -> Labels:
        """The nearest fitted row's cluster or, where there is no distance, that of most affinity.

        Precomputed rows are affinities, or distances, to the fitted ones.
        """
        with self._new_input(X) as data, self._context() as ctx:
            affinity, rows = self._rule["affinity"], self._rule["rows"]
            if affinity in _BY_DISTANCE:
                space = self._rule["space"]
                index = self._rule["items"].index(ctx, space)
                nearest = index.nearest(ctx, space.read(data).core, 1, None)[1]
                return np.asarray(self._searched_labels()[nearest[:, 0]])
            data.check_values(ctx)
            table = data.array()
        members = _members(self.labels_, self._rule.get("weights"))
        if rows is None:
            return np.asarray((table @ members).argmax(axis=1))
        runs = kernel_runs(table, rows, affinity, self._rule["params"], self.n_jobs)
        return np.concatenate([(part @ members).argmax(axis=1) for _, part in runs])


def _is_symmetric(table: Any, is_sparse: bool) -> bool:
    if is_sparse:
        return bool(abs(table - table.T).max() <= 1e-6 * abs(table).max())
    slack = 1e-6 * max(table.max(), -table.min())
    return all(abs(table[run] - table[:, run].T).max() <= slack for run in row_runs(*table.shape))
