"""BIRCH."""

import copy
import inspect
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import Data, check_enough_rows
from gunjip._base.roles import Transformer
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import distances_to, nearest_centers
from gunjip.cluster._dendrogram import Hierarchy, Labels, cut_tree
from gunjip.cluster._linkage import agglomerate
from gunjip.distance._space import Space


class Birch(Hierarchy, Transformer):
    """Summarise the rows in one pass as small subclusters, and cluster those.

    It suits streams and data too large for other methods, in up to some tens of columns. The result
    depends on the order of the rows. `transform` gives the distance to each subcluster.

    Parameters
    ----------
    threshold : "auto" or float, default="auto"
        A row joins its nearest subcluster if their root mean square radius stays within this.
        "auto" starts at zero, and rises as `max_subclusters` requires.
    branching_factor : int, default=50
        Most entries in a node of the tree.
    n_clusters : int, clusterer or None, default=3
        How to group the subclusters: by Ward's linkage into so many, by a copy of the clusterer, or
        not at all. Both get the subclusters' weights, if they take weights.
    compute_labels : bool, default=True
        Label the rows, in a second pass.
    max_subclusters : int, optional
        Past this many, the tree is rebuilt at a larger threshold, which bounds the memory. By
        default 1000 or 20 a cluster under threshold="auto", and otherwise no limit.
    refine : "auto" or bool, default="auto"
        After a node splits, merge the two closest beside it, which lessens the effect of the order.
        "auto" does so under threshold="auto".
    outlier_fraction : float in [0, 1), default=0.0
        Each rebuild sets aside the subclusters lighter than this share of the mean, until they can
        be absorbed; 0.25 is usual. Rows nearest to one that is still aside are labelled -1.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads, for all but the insertion. None and -1 mean all the cores, -2 all but one.

    Attributes
    ----------
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_weights_, subcluster_radii_, subcluster_labels_ : ndarrays of shape (n_subclusters,)
    outlier_centers_ : ndarray of shape (n_outliers, n_features)
    threshold_ : float
        The threshold that was reached.
    labels_ : ndarray of shape (n_samples,)
        Of the rows of the last call.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.Birch(threshold=1, n_clusters=2).fit([[0.0], [1.0], [10.0], [14.0]])
    >>> model.subcluster_centers_.ravel(), model.labels_
    (array([ 0.5, 10. , 14. ]), array([1, 1, 0, 0]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "threshold": rules.one_of("auto") | rules.number(0),
        "branching_factor": rules.integer(2),
        "n_clusters": rules.NONE
        | rules.integer(1)
        | rules.Rule("a clusterer", lambda value: hasattr(value, "fit_predict")),
        "compute_labels": rules.BOOLEAN,
        "max_subclusters": rules.NONE | rules.integer(1),
        "refine": rules.one_of("auto") | rules.BOOLEAN,
        "outlier_fraction": rules.number(0, 1, closed="low"),
        "verbose": rules.VERBOSE,
        "n_jobs": rules.N_JOBS,
    }
    _takes_sparse = True

    subcluster_centers_: NDArray[Any]
    subcluster_weights_: NDArray[Any]
    subcluster_labels_: Labels
    outlier_centers_: NDArray[Any]
    _tree: dict[str, Any]
    _nearest: NDArray[np.int32] | None = None

    def __init__(
        self,
        *,
        threshold: float | str = "auto",
        branching_factor: int = 50,
        n_clusters: Any = 3,
        compute_labels: bool = True,
        max_subclusters: int | None = None,
        refine: bool | str = "auto",
        outlier_fraction: float = 0.0,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.compute_labels = compute_labels
        self.max_subclusters = max_subclusters
        self.refine = refine
        self.outlier_fraction = outlier_fraction
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`: an array, a table or a sparse matrix. A weight of 2 repeats a row."""
        data = self._fit_input(X)
        if not hasattr(self.n_clusters, "fit_predict"):
            check_enough_rows(data.n_rows, self.n_clusters or 1)
        return self._insert(data, sample_weight, None)

    def partial_fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Add any rows of `X` to the tree, and group the subclusters again."""
        self._check_params()
        if X is None:
            self._check_fitted()
            labels = self._group(self.subcluster_centers_, self.subcluster_weights_)
            return self._set_fitted(
                None, subcluster_labels_=labels, labels_=_through(labels, self._nearest)
            )
        if self.__sklearn_is_fitted__():
            return self._insert(self._new_input(X), sample_weight, self._tree)
        return self._insert(self._read(X), sample_weight, None)

    def _tree_options(self) -> dict[str, Any]:
        automatic = isinstance(self.threshold, str)
        wanted = getattr(self.n_clusters, "n_clusters", self.n_clusters)
        enough = max(1000, 20 * int(wanted)) if isinstance(wanted, Integral) else 1000
        return {
            "threshold": 0 if automatic else self.threshold,
            "branching_factor": self.branching_factor,
            "max_subclusters": self.max_subclusters or (enough if automatic else 0),
            "refine": automatic if self.refine == "auto" else self.refine,
            "outlier_fraction": self.outlier_fraction,
        }

    def _insert(self, data: Data, sample_weight: Any, tree: dict[str, Any] | None) -> Self:
        first, weights = tree is None, row_weights(sample_weight, data.n_rows)
        with data, self._context(fitting=True) as ctx:
            # The blocks of weighted rows could each be of no weight.
            for rows, block in (
                data.blocks(ctx) if weights is None else [(slice(None), data.matrix())]
            ):
                tree = _core.birch_insert(
                    ctx,
                    tree,
                    block,
                    None if weights is None else weights[rows],
                    **self._tree_options(),
                )
            assert tree is not None
            fitted = self._attributes(tree, data.dtype if first else self.subcluster_centers_.dtype)
            centers, outliers = fitted["subcluster_centers_"], fitted["outlier_centers_"]
            nearest = _nearest_of(ctx, centers, outliers, data) if self.compute_labels else None
        return self._set_fitted(
            data if first else None,
            **fitted,
            labels_=_through(fitted["subcluster_labels_"], nearest),
            _nearest=nearest,
        )

    def _attributes(self, tree: dict[str, Any], dtype: np.dtype[Any]) -> dict[str, Any]:
        """All that a fit stores, but for the labels of its rows."""
        end = len(tree["entries"]) - tree["n_outliers"]
        leaves = tree["entries"][end - tree["n_subclusters"] : end]
        # Sorted, so that their numbers do not depend on the shape of the tree.
        leaves = leaves[np.lexsort(leaves[:, 2:6].T[::-1])]
        centers, masses = leaves[:, 2:].astype(dtype), leaves[:, 0].astype(dtype)
        return {
            "subcluster_centers_": centers,
            "subcluster_weights_": masses,
            "subcluster_radii_": np.sqrt(leaves[:, 1] / leaves[:, 0]).astype(dtype),
            "subcluster_labels_": self._group(centers, masses),
            "outlier_centers_": tree["entries"][end:, 2:].astype(dtype),
            "threshold_": tree["threshold"],
            "_tree": tree,
        }

    def _ward(self, centers: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
        space, (items,) = Space.learn("euclidean", {}, {"X": centers}, self.n_jobs)
        with self._context() as ctx:
            return agglomerate(
                ctx, space, items, "ward", np.maximum(weights, 1e-60, dtype=np.float64)
            )

    def _group(self, centers: NDArray[Any], weights: NDArray[Any]) -> Labels:
        if hasattr(self.n_clusters, "fit_predict"):
            model = copy.deepcopy(self.n_clusters)
            weighted = "sample_weight" in inspect.signature(model.fit).parameters
            return np.asarray(
                model.fit_predict(centers, **{"sample_weight": weights} if weighted else {}),
                np.int64,
            )
        if self.n_clusters is not None and len(centers) >= self.n_clusters:
            return cut_tree(self._ward(centers, weights), self.n_clusters)[0]
        if self.n_clusters is not None:
            warn(
                f"There are only {len(centers)} subclusters for n_clusters={self.n_clusters}; "
                "lower the threshold.",
                ConvergenceWarning,
            )
        return np.arange(len(centers))

    @property
    def linkage_(self) -> NDArray[np.float64]:  # type: ignore[override]
        """SciPy's linkage matrix of the weighted subclusters, by Ward's method."""
        self._check_fitted()
        return self._ward(self.subcluster_centers_, self.subcluster_weights_)

    def _rows_from(self, leaf_labels: Labels) -> Labels:
        if (labels := _through(leaf_labels, self._nearest)) is None:
            raise ValueError(
                "cut labels the rows of the last call, so it needs compute_labels=True."
            )
        return labels

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return the label of each row of `X`."""
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def predict(self, X: Any) -> Labels:
        """The label of each row's nearest subcluster."""
        with self._new_input(X) as data, self._context() as ctx:
            nearest = _nearest_of(ctx, self.subcluster_centers_, self.outlier_centers_, data)
        return np.append(self.subcluster_labels_, -1).take(nearest, mode="clip")

    def _transform(self, X: Any) -> NDArray[Any]:
        with self._new_input(X) as data, self._context() as ctx:
            return distances_to(ctx, self.subcluster_centers_, "euclidean", data)

    def _n_outputs(self) -> int:
        return len(self.subcluster_centers_)


def _nearest_of(
    ctx: _core.Context, centers: NDArray[Any], outliers: NDArray[Any], data: Data
) -> NDArray[np.int32]:
    both = np.vstack([centers, outliers]) if len(outliers) else centers
    return nearest_centers(ctx, both, data)


def _through(labels: Labels, nearest: NDArray[np.int32] | None) -> Labels | None:
    """From the subclusters' labels to the rows'."""
    return None if nearest is None else np.append(labels, -1).take(nearest, mode="clip")
