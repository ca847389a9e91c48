"""HDBSCAN."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import Data, is_sparse
from gunjip._base.weights import checked_weights
from gunjip.cluster._dendrogram import Hierarchy, Labels
from gunjip.cluster._linkage import spanning_index
from gunjip.distance._model import SEARCH_RULES, MetricModel
from gunjip.distance._sets import medoid_of
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable

_INFINITE, _MISSING = -2, -3
_OUT_OF_REACH = 1e140  # the largest distance that the core takes
_OWN_RULES_FOR_GAPS = ("gower", "dtw", "levenshtein", "edit", "hamming")


class HDBSCAN(Hierarchy, MetricModel):
    """Find clusters of any shape and of differing density, and leave the rest as noise.

    It follows DBSCAN's clusters over every `eps`, and keeps those that last longest. The partition
    does not depend on the order of the rows. Rows that hold infinity are labelled -2, and those
    that hold NaN -3.

    Parameters
    ----------
    min_cluster_size : int, default=5
    min_samples : int, optional
        A row's core distance is to its min_samples-th nearest row, itself included. Raising it
        makes more noise. By default `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that part only below this distance stay together.
    max_cluster_size : int, optional
        Under "eom", larger clusters give way to their parts.
    metric : str or callable, default="euclidean"
        Any that `pairwise_distances` takes. Sparse "precomputed" distances must form one connected
        graph, with min_samples - 1 entries a row beside the diagonal.
    metric_params : dict, optional
    alpha : float, default=1.0
        Divides the distances between rows, but not the core distances.
    algorithm, leaf_size, n_jobs
        As in `NearestNeighbors`.
    cluster_selection_method : "eom" or "leaf", default="eom"
        The clusters of most excess mass, or the finest.
    allow_single_cluster : bool, default=False
    store_centers : "centroid", "medoid" or "both", optional
    copy : bool, default=True
        Has no effect, since `X` is never changed.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 for noise.
    probabilities_ : ndarray of shape (n_samples,)
        How nearly each row lasts as long as its cluster; 0 for noise.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH, from 0 at the heart of a cluster towards 1 for an outlier.
    linkage_ : ndarray of shape (n_finite - 1, 4)
        SciPy's linkage matrix of the finite rows, by mutual reachability.
    condensed_tree_ : structured ndarray
        Each row or cluster `child`, of `child_size` rows, leaves `parent` at the density
        `lambda_val`. Clusters are numbered from n_finite, the root. Under `sample_weight` the
        sizes are weights, as floats.
    centroids_, medoids_ : ndarrays with a row for each cluster
        As `store_centers` asks. Centroids are weighted by `probabilities_`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X = [[0], [1], [2], [20], [24], [28], [90]]
    >>> model = gunjip.HDBSCAN(3, min_samples=2).fit(X)
    >>> model.labels_, model.predict([[25], [60]])
    (array([ 0,  0,  0,  1,  1,  1, -1]), array([ 1, -1]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SEARCH_RULES,
        "min_cluster_size": rules.integer(2),
        "min_samples": rules.NONE | rules.integer(1),
        "cluster_selection_epsilon": rules.number(0),
        "max_cluster_size": rules.NONE | rules.integer(1),
        "alpha": rules.number(0, closed="neither"),
        "cluster_selection_method": rules.one_of("eom", "leaf"),
        "allow_single_cluster": rules.BOOLEAN,
        "store_centers": rules.NONE | rules.one_of("centroid", "medoid", "both"),
        "copy": rules.BOOLEAN | rules.one_of("warn"),
        "verbose": rules.VERBOSE,
    }

    _items: Searchable
    _reach: dict[str, Any]

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Any = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool | str = True,
        verbose: bool | int = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.verbose = verbose

    def _input_tags(self) -> dict[str, bool]:
        return super()._input_tags() | {"allow_nan": self.metric != "precomputed"}

    def _finite_rows(self, X: Any, metric: Any) -> tuple[Any, Labels | None]:
        """The rows to work on and, if any are left out, each row's special label or else 0."""
        if metric in _OWN_RULES_FOR_GAPS:
            return X, None
        data = Data(X, n_jobs=self.n_jobs)
        cells = data.values.data if data.is_sparse else data.values
        with np.errstate(all="ignore"):
            if cells.dtype.kind != "f" or np.isfinite(cells.sum()) or np.isfinite(cells).all():
                return data, None
        if metric == "precomputed":
            data = Data(data.values.astype(np.float64))
            cells = data.values.data if data.is_sparse else data.values
            cells[cells == np.inf] = _OUT_OF_REACH
            return data, None
        special = np.zeros(data.n_rows, np.int64)
        for test, label in ((np.isinf, _INFINITE), (np.isnan, _MISSING)):
            rows = np.nonzero(test(cells))[0]
            special[
                np.searchsorted(data.values.indptr, rows, "right") - 1 if data.is_sparse else rows
            ] = label
        kept = np.flatnonzero(special == 0)
        # A stand-in keeps the columns known when no row is finite.
        finite = Data(data.values[kept] if len(kept) else np.zeros((1, data.n_cols)))
        finite.names = data.names
        return finite, special

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`.

        A weight of 2 repeats a row, so `min_samples` and the cluster sizes are weights. A row of
        weight 0 is tied to the row that it reaches most easily, and changes nothing else.
        """
        self._check_params()
        rows, special = self._finite_rows(X, self.metric)
        space, items = self._fit_items(rows)
        if self.store_centers and space.name == "precomputed":
            raise ValueError("store_centers needs rows, not precomputed distances.")
        min_samples = int(self.min_samples or self.min_cluster_size)
        weights = checked_weights(sample_weight, items.count if special is None else len(special))
        if weights is not None:
            weights = weights.copy() if special is None else weights[special == 0]
        if items.count < (max(min_samples, 2) if weights is None else 2):
            count = items.count if special is None else (special == 0).sum()
            raise ValueError(
                f"Too few finite rows: n_samples={count} should be at least 2, and "
                f">= min_samples={min_samples}."
            )
        with items, self._context(fitting=True) as ctx:
            index = spanning_index(ctx, space, items, self.algorithm)
            matrix, _, cores = _core.spanning_tree(ctx, index, min_samples, self.alpha, weights)
            del index
            ends = cores
            if space.name == "precomputed":
                limit = _OUT_OF_REACH / max(self.alpha, 1)
                matrix[matrix[:, 2] >= limit, 2] = np.inf
                ends = np.where(cores >= limit, np.inf, cores)
            labels, probabilities, scores, condensed, reaches = _core.hdbscan(
                ctx,
                matrix,
                weights,
                ends,
                min_cluster_size=self.min_cluster_size,
                max_cluster_size=self.max_cluster_size or 0,
                epsilon=self.cluster_selection_epsilon,
                leaves=self.cluster_selection_method == "leaf",
                allow_single_cluster=self.allow_single_cluster,
            )
            members, shares = labels, probabilities
            if weights is not None:
                members, shares = np.where(weights > 0, labels, -1), probabilities * weights
            centers = self._centers(ctx, space, items, members, shares)
        return self._set_fitted(
            items,
            **centers,
            labels_=_spread(labels, special, _INFINITE, _MISSING),
            probabilities_=_spread(probabilities, special, 0, np.nan).astype(
                items.dtype, copy=False
            ),
            outlier_scores_=_spread(scores, special, 1, np.nan).astype(items.dtype, copy=False),
            linkage_=matrix,
            condensed_tree_=condensed,
            _space=space,
            _items=Searchable.of(space, items, self.algorithm),
            _reach={
                "labels": labels,
                "cores": cores,
                "limits": reaches,
                "k": min_samples,
                "alpha": float(self.alpha),
                "special": special,
                "weights": weights,
            },
        )

    def _centers(
        self,
        ctx: _core.Context,
        space: Space,
        items: Items,
        labels: Labels,
        weights: NDArray[np.float64],
    ) -> dict[str, Any]:
        centers: dict[str, Any] = {"centroids_": None, "medoids_": None}
        if not self.store_centers:
            return centers
        order = np.argsort(labels, kind="stable")
        groups = np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]
        source = items.source
        if self.store_centers != "medoid":
            if source.dtype == object:
                raise ValueError(f"Items under {space.name!r} have no centroid; store 'medoid'.")
            means = [weights[rows] @ source[rows] / weights[rows].sum() for rows in groups]
            centers["centroids_"] = np.array(means, items.dtype).reshape(-1, items.n_cols)
        if self.store_centers != "centroid":
            medoids = [
                rows[medoid_of(ctx, space, space.read(source[rows]), weights[rows])]
                for rows in groups
            ]
            chosen = source[np.array(medoids, np.int64)]
            centers["medoids_"] = chosen.toarray() if is_sparse(chosen) else chosen
        return centers

    def _rows_from(self, leaf_labels: Labels) -> Labels:
        return _spread(leaf_labels, self._reach["special"], _INFINITE, _MISSING)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Labels:
        """DBSCAN's clusters without their border rows, at an `eps` just under `cut_distance`.

        Those of fewer than `min_cluster_size` rows are noise.
        """
        rules.check(
            "dbscan_clustering",
            {"cut_distance": rules.number(0), "min_cluster_size": rules.integer(1)},
            locals(),
        )
        height = np.nextafter(cut_distance, 0)
        labels, weights = self.cut(height=height), self._reach.get("weights")
        if weights is not None:
            # Below its core distance, the copies that a row stands for have parted.
            weights = np.where(self._reach["cores"] <= height, weights, np.minimum(weights, 1))
        finite = labels >= 0
        large = np.bincount(labels[finite], weights) >= min_cluster_size
        labels[finite] = np.where(large, large.cumsum() - 1, -1)[labels[finite]]
        return labels

    def predict(self, X: Any) -> Labels:
        """The label of the fitted row that each row reaches most easily, or -1 if that is far.

        Far is beyond the distance at which the cluster formed, or twice that at which its loosest
        row joined it.
        """
        self._check_fitted()
        rows, special = self._finite_rows(X, self._space.name)
        with self._new_items(rows) as queries, self._context() as ctx:
            # Sparse distances need list no more than the fit did.
            index = self._items.index(ctx, self._space)
            labels = _core.hdbscan_predict(ctx, index, queries.core, self._reach)
        return _spread(labels, special, _INFINITE, _MISSING)


def _spread(
    values: NDArray[Any], special: Labels | None, infinite: float, missing: float
) -> NDArray[Any]:
    """From the finite rows to all of them."""
    if special is None:
        return values
    whole = np.where(special == _INFINITE, infinite, missing).astype(values.dtype)
    whole[special == 0] = values[: np.count_nonzero(special == 0)]
    return whole
