"""k-means and its seeding."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data, check_enough_rows
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import SeededCentroidModel, warn_if_unfilled


class KMeans(SeededCentroidModel):
    """Find the centres that bring the rows' summed squared distance to a minimum.

    Suits compact clusters of similar spread, in columns of comparable scale. `transform` gives the
    distance from each row to each centre.

    Parameters
    ----------
    n_clusters : int, default=8
        How many centres to find.
    init : "k-means++", "random", array or callable, default="k-means++"
        Where to start: on rows drawn to lie far apart, on rows drawn by weight alone, at the given
        (n_clusters, n_features) centres, or at `init(X, n_clusters, random_state=generator)`.
    n_init : "auto" or int, default="auto"
        Starts to run, of which the cheapest is kept. "auto" is 10 for "random" or a callable, and
        otherwise 1.
    max_iter : int, default=300
        Most iterations in one run.
    tol : float, default=1e-4
        A run ends once the centres' summed squared move is within `tol` times the mean variance of
        the columns.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        An integer gives the same result on any number of threads.
    copy_x : bool, default=True
        Has no effect, since `X` is never changed.
    algorithm : "auto", "lloyd" or "elkan", default="auto"
        All three run Lloyd's iterations exactly, skipping the distances that bounds rule out.
    metric : "euclidean" or "cosine", default="euclidean"
        "cosine" clusters by direction, for documents and embeddings. Centres have unit length, and
        distances and inertia are one minus the cosine. A row of zeros gets label 0 and distance 1.
    refine : "auto" or bool, default="auto"
        After converging, move centres from crowded regions to starved ones while that lowers the
        inertia. "auto" does so unless a start or an integer `n_init` is given.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        float32 for float32 input, otherwise float64.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre.
    inertia_ : float
        The weighted sum of squared distances to those centres.
    n_iter_ : int
        Iterations of the winning start, or of the run after refining if that was longer.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after a fit on a table whose columns are named by strings.

    Examples
    --------
    >>> model = gunjip.KMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([1.0, 11.0], 4.0)
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SeededCentroidModel._rules,
        "copy_x": rules.BOOLEAN,
        "algorithm": rules.one_of("auto", "lloyd", "elkan"),
    }
    _random_starts = 10

    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        refine: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.refine = refine
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`: an array, a table or a sparse matrix. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            weights = row_weights(sample_weight, data.n_rows)
            options = self._options(data, runtime.seed_from(self.random_state))
            centers, labels, inertia, n_iter, n_filled = _core.kmeans_fit(
                ctx, data.matrix(), weights, options
            )
        warn_if_unfilled(n_filled, self.n_clusters)
        return self._set_fitted(
            data,
            cluster_centers_=centers.astype(data.dtype, copy=False),
            labels_=labels,
            inertia_=inertia,
            n_iter_=n_iter,
            _fitted_metric=str(self.metric),
        )

    def quantize(self, X: Any) -> NDArray[Any]:
        """Each row of `X` replaced by its nearest centre: vector quantisation.

        `predict` gives the codes alone, and `cluster_centers_` is the codebook. The result is
        dense, with the dtype of the centres.

        Examples
        --------
        >>> model = gunjip.KMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]])
        >>> model.quantize([[3.0], [9.0]]).tolist()
        [[1.0], [11.0]]
        """
        codes = self.predict(X)
        return self._centers().take(codes, axis=0)


_PLUSPLUS_RULES = {
    "n_clusters": rules.integer(1),
    "random_state": rules.RANDOM_STATE,
    "n_local_trials": rules.NONE | rules.integer(1),
}


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Choose rows that lie far apart, as starting centres for k-means.

    Each new centre is the best of several rows drawn in proportion to their squared distance from
    the centres so far. On large data the draws come from an importance sample of the rows.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_samples, n_features)
    n_clusters : int
        How many rows to choose.
    sample_weight : array of shape (n_samples,), optional
        Multiplies each row's chance, and its say in which draw is best.
    x_squared_norms : array of shape (n_samples,), optional
        Not needed, and used only to check its length.
    random_state : int, RandomState, Generator or None, default=None
    n_local_trials : int, optional
        Draws for each centre, by default 2 + ln(n_clusters). 1 is the original, non-greedy rule.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        Their distinct row numbers in `X`.

    Examples
    --------
    >>> centers, rows = gunjip.kmeans_plusplus([[0.0], [0.0], [9.0]], 2, random_state=0)
    >>> sorted(centers.ravel().tolist())
    [0.0, 9.0]
    """
    rules.check("kmeans_plusplus", _PLUSPLUS_RULES, locals())
    with Data(X) as data, runtime.context(None) as ctx:
        check_enough_rows(data.n_rows, n_clusters)
        if x_squared_norms is not None and len(x_squared_norms) != data.n_rows:
            raise ValueError(
                f"x_squared_norms has {len(x_squared_norms)} entries, but X has {data.n_rows} rows."
            )
        weights = row_weights(sample_weight, data.n_rows)
        seed = runtime.seed_from(random_state)
        rows = _core.kmeans_plusplus(
            ctx, data.matrix(), weights, n_clusters, n_local_trials or 0, seed
        )
    return data.take(rows), rows
