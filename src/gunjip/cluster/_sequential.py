"""One-pass clustering by a threshold."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import Data
from gunjip._base.weights import as_repeats, checked_weights
from gunjip.cluster._centroids import CentroidModel, nearest_centers
from gunjip.cluster._growing import learn_with_room


class SequentialClustering(CentroidModel):
    """Take rows in order: each joins the nearest mean within a threshold, or starts a cluster.

    This basic sequential scheme (BSAS) suits streams, and problems that fix a distance and not a
    number of clusters. The result depends on the order of the rows. `predict` gives the nearest
    mean, however far, and `transform` the distance to each.

    Parameters
    ----------
    threshold : float or None, default=None
        The greatest Euclidean distance at which a row joins a cluster. None is the root mean
        square distance of the first call's rows from their mean.
    max_clusters : int or None, default=None
        Once there are so many, every row joins the nearest.
    n_jobs : int or None, default=None
        Threads for new rows; the pass itself runs on one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The means, oldest first.
    cluster_weights_ : ndarray of shape (n_clusters_,)
        How many rows each holds, or their weight.
    labels_ : ndarray of shape (n_samples,)
        The cluster that each row of the last call joined. Means move, so it may not be the nearest.
    n_clusters_ : int
    threshold_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.SequentialClustering(2.5).fit([[0.0], [2.0], [10.0]])
    >>> model.partial_fit([[12.0], [30.0]]).cluster_centers_.ravel()
    array([ 1., 11., 30.])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "threshold": rules.NONE | rules.number(0),
        "max_clusters": rules.NONE | rules.integer(1),
        "n_jobs": rules.N_JOBS,
        "verbose": rules.VERBOSE,
    }
    _takes_sparse = False

    threshold_: float
    _means: NDArray[np.float64]
    _masses: NDArray[np.float64]

    def __init__(
        self,
        threshold: float | None = None,
        max_clusters: int | None = None,
        *,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.threshold = threshold
        self.max_clusters = max_clusters
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One pass over `X`, from no clusters."""
        return self._learn(self._fit_input(X), sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Carry the pass on. Under a given threshold, batches end as one `fit` of them would."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        self._check_params()
        return self._learn(self._new_input(X), sample_weight, first=False)

    def _learn(self, data: Data, sample_weight: Any, *, first: bool) -> Self:
        weights = checked_weights(sample_weight, data.n_rows)
        dtype = data.dtype if first else self.cluster_centers_.dtype
        state = (np.empty((0, data.n_cols)), np.empty(0)) if first else (self._means, self._masses)
        with data, self._context(fitting=True) as ctx:
            threshold = self.threshold
            if threshold is None:
                threshold = _spread(ctx, data, weights) if first else self.threshold_
            learn = functools.partial(
                _core.sequential_learn,
                ctx,
                data.matrix(),
                weights,
                threshold,
                self.max_clusters or 0,
            )
            labels, (means, masses) = learn_with_room(learn, data.n_rows, *state)
            centers = means.astype(dtype)
            if weights is not None and not weights.all():
                labels[weights == 0] = nearest_centers(ctx, centers, Data(data.take(weights == 0)))
        return self._set_fitted(
            data if first else None,
            cluster_centers_=centers,
            cluster_weights_=masses.astype(dtype),
            labels_=labels,
            n_clusters_=len(means),
            threshold_=float(threshold),
            _means=means,
            _masses=masses,
        )


def _spread(ctx: _core.Context, data: Data, weights: NDArray[np.float64] | None) -> float:
    """From a sample of up to 4,096 rows."""
    data.check_values(ctx)
    rows = data.take(as_repeats(weights, data.n_rows, 4096)).astype(np.float64)
    return float(np.sqrt((rows - rows[0]).var(axis=0).sum()))
