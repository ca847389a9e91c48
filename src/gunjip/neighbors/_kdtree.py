"""scikit-learn's tree interface to neighbour search."""

from typing import Any

import numpy as np

from gunjip.neighbors._nearest import NearestNeighbors


class KDTree:
    """An index of rows for exact neighbour queries, built and searched on all cores.

    It is `NearestNeighbors` under other names. On wide rows, where a tree rules out little, it
    searches by tiled brute force. It refers to `X`, so leave `X` unchanged while it is in use.

    Parameters
    ----------
    X : array or table of shape (n_samples, n_features)
    leaf_size : int, default=40
        Has no effect, since leaves are sized for the kernels.
    metric : str or callable, default="minkowski"
        Any that `pairwise_distances` takes.
    **kwargs
        The metric's parameters, such as `p`.

    Examples
    --------
    >>> tree = gunjip.KDTree([[0.0], [3.0], [4.0]])
    >>> tree.query([[5.0]], k=2)
    (array([[1., 2.]]), array([[2, 1]]))
    >>> tree.query_radius([[5.0]], r=2, count_only=True)
    array([2])
    """

    # Pickles name the class where users import it from.
    __module__ = "gunjip"

    def __init__(
        self, X: Any, leaf_size: int = 40, metric: Any = "minkowski", **kwargs: Any
    ) -> None:
        p = kwargs.get("p", 2) if isinstance(metric, str) else 2
        self._model = NearestNeighbors(
            leaf_size=leaf_size, metric=metric, p=p, metric_params=kwargs
        ).fit(X)

    @property
    def data(self) -> Any:
        """The indexed rows."""
        return self._model._items.source

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and indices of each row's `k` nearest, nearest first.

        The last three parameters have no effect.
        """
        return self._model.kneighbors(X, k, return_distance)

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """For each row, the indices within `r` of it, then their distances if asked, or a count."""
        if count_only and return_distance:
            raise ValueError("count_only and return_distance exclude each other.")
        if count_only:
            return self._model._count_within(X, r)
        found = self._model.radius_neighbors(X, r, return_distance, sort_results)
        return found[::-1] if return_distance else found

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Any:
        """For each radius in `r`, the pairs of a row of `X` and an indexed row within it."""
        return np.array([self._model._count_within(X, radius).sum() for radius in np.ravel(r)])
