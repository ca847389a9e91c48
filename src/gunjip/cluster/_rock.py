"""Robust clustering using links."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import ConvergenceWarning, warn
from gunjip._base.inputs import check_enough_rows, is_sparse
from gunjip._base.roles import Clusterer
from gunjip._base.waiting import interruptible, row_runs
from gunjip.distance._categories import Coding, Table
from gunjip.distance._model import METRIC_RULES, MetricModel
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable

# A similarity that equals theta must not fail by the rounding of 1 - theta.
_ROUNDING = 2.0**-48


def _table_of(X: Any) -> Table:
    if is_sparse(X):
        raise TypeError("For sparse rows, which are sets, give ROCK metric='jaccard'.")
    return Table(X, "X")


def _as_sets(pairs: NDArray[np.int64], kept: NDArray[np.int64]) -> Any:
    """A row becomes the set of its (column, value) pairs. Pairs that are not among `kept`, which
    rise, can match nothing, so each column has one more place for all of those."""
    from scipy.sparse import csr_array

    present, (rows, cols) = pairs >= 0, pairs.shape
    # Each column's pairs follow its spare place.
    places = np.searchsorted(kept, pairs[present])
    known = np.append(kept, -1)[places] == pairs[present]
    spare = np.searchsorted(kept, np.arange(cols) << 32)
    columns = np.nonzero(present)[1]
    places = np.where(known, places + 1, spare[columns]) + columns
    offsets = np.r_[0, present.sum(axis=1).cumsum()]
    return csr_array((np.ones(len(places), np.float32), places, offsets), (rows, len(kept) + cols))


def _pairs_of(coding: Coding, table: Table) -> NDArray[np.int64]:
    """A number for each cell's column and value, or -1 if it is missing."""
    codes, starts = coding.encode(table), np.arange(table.n_cols) << 32
    pairs = np.empty(codes.shape, np.int64)
    for run in row_runs(*codes.shape):
        pairs[run] = np.where(np.isnan(codes[run]), -1, codes[run] + starts)
    return pairs


class ROCK(Clusterer, MetricModel):
    """Merge the clusters of a categorical table whose rows have the most neighbours in common.

    Two rows are neighbours if they are similar enough, and have a link for each neighbour that they
    share. Links take in a row's surroundings, so they part groups that overlap too much for
    distances between categories to. Rows without neighbours in any cluster are labelled -1.

    Parameters
    ----------
    n_clusters : int, default=2
        More are left, with a warning, if no links join them.
    theta : float, default=0.5
        The similarity, from 0 to 1, that makes neighbours. Higher gives purer clusters and more
        outliers; much depends on it.
    metric : str or callable, default="categorical"
        "categorical" is Jaccard's on the rows' (column, value) pairs, of which a missing cell makes
        none. Use "jaccard" for baskets of 0 and 1, or any other that `pairwise_distances` takes.
    radius : float or None, default=None
        The distance that makes neighbours, in place of 1 - theta.
    min_share : float, default=0.1
        A group with less than this share of the mean cluster's rows is outliers, and does not count
        towards `n_clusters`.
    max_samples : int or None, default=5000
        Merging needs up to 8 n**2 bytes, so it runs on a random sample of at most so many rows.
        The rest are labelled by `predict`.
    metric_params : dict, optional
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    merges_ : ndarray of shape (n_merges, 2)
        The first rows of the two clusters in each merge, until no links were left.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> rows = [[*"aax"], [*"aay"], [*"aaz"], [*"bbx"], [*"bby"], [*"bbz"], [*"cdx"]]
    >>> gunjip.ROCK(2, theta=0.5).fit_predict(rows)
    array([ 0,  0,  0,  1,  1,  1, -1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **METRIC_RULES,
        "metric": rules.one_of("categorical") | METRIC_RULES["metric"],
        "n_clusters": rules.integer(1),
        "theta": rules.number(0, 1),
        "radius": rules.NONE | rules.number(0),
        "min_share": rules.number(0, 1),
        "max_samples": rules.NONE | rules.integer(1),
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    _coding: Coding | None = None
    _pairs: NDArray[np.int64]
    _sample: Searchable
    _members: NDArray[np.int64]
    _reach: tuple[float, float]

    def __init__(
        self,
        n_clusters: int = 2,
        theta: float = 0.5,
        *,
        metric: Any = "categorical",
        radius: float | None = None,
        min_share: float = 0.1,
        max_samples: int | None = 5000,
        metric_params: Mapping[str, Any] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.theta = theta
        self.metric = metric
        self.radius = radius
        self.min_share = min_share
        self.max_samples = max_samples
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _draw(self, count: int) -> NDArray[np.int64]:
        check_enough_rows(count, self.n_clusters)
        if self.max_samples is None or count <= self.max_samples or self.metric == "precomputed":
            return np.arange(count)
        if self.max_samples < self.n_clusters:
            raise ValueError(
                f"max_samples={self.max_samples} must be at least n_clusters={self.n_clusters}."
            )
        return runtime.some_rows(count, self.max_samples, runtime.seed_from(self.random_state))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a sample of `X`, and label all of it."""
        self._check_params()
        table, coding, pairs = None, None, None
        if self.metric == "categorical":
            table = _table_of(X)
            drawn = self._draw(len(table.cells))
            coding = Coding([table], dict.fromkeys(range(table.n_cols), "nominal"), scaled=False)
            cells = _pairs_of(coding, table)
            pairs = np.setdiff1d(cells[drawn], [-1])
            sets = {"X": interruptible(_as_sets, 500 * cells.size)(cells, pairs)}
            space, (items,) = Space.learn("jaccard", self.metric_params or {}, sets, self.n_jobs)
        else:
            space, items = self._fit_items(X)
            drawn = self._draw(items.count)
        radius = 1 - self.theta + _ROUNDING if self.radius is None else self.radius
        reach = float(self.theta), float(radius)
        with items, self._context(fitting=True) as ctx:
            sample = items
            if len(drawn) < items.count:
                space.check(ctx, items)
                sample = space.read(items.source[drawn])
            members, merges = _core.rock_fit(
                ctx, space.metric(), sample.core, self.n_clusters, *reach, self.min_share
            )
            kept = Searchable.of(space, sample)
            labels = members.copy()
            if sample is not items or members.min() < 0:
                index = kept.index(ctx, space, sample)
                labels = _core.rock_predict(ctx, index, members, *reach, items.core)
                labels[drawn[members >= 0]] = members[members >= 0]
        found = int(members.max()) + 1
        if found != self.n_clusters:
            warn(
                f"ROCK found {found} clusters for n_clusters={self.n_clusters}, since too few rows "
                "share neighbours; lower theta.",
                ConvergenceWarning,
            )
        return self._set_fitted(
            table or items,
            labels_=labels,
            n_clusters_=found,
            merges_=drawn[merges],
            _space=space,
            _coding=coding,
            _pairs=pairs,
            _sample=kept,
            _members=members,
            _reach=reach,
        )

    def _queries(self, X: Any) -> Items:
        if self._coding is None:
            return self._new_items(X)
        table = _table_of(X)
        self._check_columns(table.n_cols, table.names)
        cells = _pairs_of(self._coding, table)
        return self._space.read(interruptible(_as_sets, 500 * cells.size)(cells, self._pairs))

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The cluster that holds the most of each row's neighbours for its size, or -1."""
        with self._queries(X) as queries, self._context() as ctx:
            index = self._sample.index(ctx, self._space)
            return _core.rock_predict(ctx, index, self._members, *self._reach, queries.core)

    def _input_tags(self) -> dict[str, bool]:
        own = {"sparse": False, "allow_nan": True} if self.metric == "categorical" else {}
        return super()._input_tags() | own
