"""Clustering using representatives."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import check_enough_rows
from gunjip._base.roles import Clusterer
from gunjip.cluster._centroids import nearest_centers, warn_if_unfilled


class CURE(Clusterer):
    """Merge the clusters whose representatives are closest: scattered rows, drawn in to the mean.

    It lies between single linkage, which chains through noise, and centroid linkage, which splits
    large or long clusters. So it suits elongated clusters of unequal size, but not spirals.

    Parameters
    ----------
    n_clusters : int, default=2
    n_representatives : int, default=10
        At most, for each cluster.
    shrink : float, default=0.3
        How much of the way to the mean they move. Less follows shapes; more resists outliers.
    min_share : float, default=0.1
        A group with less than this share of the mean cluster's rows is outliers, and does not count
        towards `n_clusters`. With 0, it does.
    max_samples : int or None, default=4000
        Merging takes quadratic time, so it runs on a random sample of at most so many rows.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    representatives_ : ndarray of shape (n_points, n_features)
    representative_labels_ : ndarray of shape (n_points,)
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row's nearest representative.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.CURE(2, shrink=0.5).fit([[0.0], [4.0], [20.0], [28.0]])
    >>> model.labels_.tolist(), model.representatives_.ravel().tolist()
    ([0, 0, 1, 1], [1.0, 3.0, 22.0, 26.0])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "n_clusters": rules.integer(1),
        "n_representatives": rules.integer(1),
        "shrink": rules.number(0, 1),
        "min_share": rules.number(0, 1),
        "max_samples": rules.NONE | rules.integer(1),
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
        "verbose": rules.VERBOSE,
    }

    representatives_: NDArray[Any]
    representative_labels_: NDArray[np.int32]

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 10,
        shrink: float = 0.3,
        min_share: float = 0.1,
        max_samples: int | None = 4000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.min_share = min_share
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a sample of `X`, and label all of it."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            check_enough_rows(data.n_rows, self.n_clusters)
            points, owners, labels = _core.cure_fit(
                ctx,
                data.matrix(),
                n_clusters=self.n_clusters,
                n_representatives=self.n_representatives,
                shrink=self.shrink,
                min_share=self.min_share,
                max_samples=self.max_samples or data.n_rows,
                seed=runtime.seed_from(self.random_state),
            )
        warn_if_unfilled(int(np.count_nonzero(np.bincount(labels))), self.n_clusters)
        return self._set_fitted(
            data,
            representatives_=points.astype(data.dtype),
            representative_labels_=owners.copy(),
            labels_=labels,
        )

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The cluster of each row's nearest representative."""
        with self._new_input(X) as data, self._context() as ctx:
            return self.representative_labels_[nearest_centers(ctx, self.representatives_, data)]
