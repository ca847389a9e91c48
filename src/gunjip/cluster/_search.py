"""Global search on the k-means cost."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import check_enough_rows
from gunjip._base.weights import row_weights
from gunjip.cluster._centroids import SeededCentroidModel, warn_if_unfilled

_SHARED = ("n_clusters", "init", "max_iter", "tol", "random_state", "verbose", "n_jobs")


class SearchedKMeans(SeededCentroidModel):
    """Starts from one refined run of k-means. A subclass adds the parameters of its search."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        name: SeededCentroidModel._rules[name] for name in _SHARED
    }
    _takes_sparse = False

    inertia_: float
    n_iter_: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Search for the centres of `X`. A weight of 2 repeats a row."""
        with self._fit_input(X) as data, self._context(fitting=True) as ctx:
            check_enough_rows(data.n_rows, self.n_clusters)
            options = _core.KMeansOptions(
                n_clusters=self.n_clusters,
                metric="euclidean",
                init=self.init if isinstance(self.init, str) else self._given_starts(data, 1),
                n_init=1,
                max_iter=self.max_iter,
                tol=self.tol,
                refine=True,
                seed=runtime.seed_from(self.random_state),
            )
            own = {name: getattr(self, name) for name in self._rules if name not in _SHARED}
            centers, labels, inertia, n_iter, n_filled = _core.search_fit(
                ctx, data.matrix(), row_weights(sample_weight, data.n_rows), options, **own
            )
        warn_if_unfilled(n_filled, self.n_clusters)
        stored = centers.astype(data.dtype, copy=False)
        return self._set_fitted(
            data, cluster_centers_=stored, labels_=labels, inertia_=inertia, n_iter_=n_iter
        )


class AnnealedKMeans(SearchedKMeans):
    """Search for the least k-means cost by simulated annealing.

    It relocates whole centres, and then moves single rows, at first accepting some changes for the
    worse. It gains most over `KMeans` when clusters overlap or have few rows for their columns.

    Parameters
    ----------
    n_clusters : int, default=8
    n_steps : int, default=200
        Temperatures in each of the two stages. Time is in proportion, and more is better.
    temperature : float, default=0.6
        The first, relative to the mean cost of a row. It falls to 3% of that, and then to zero.
    init : "k-means++", "random", array or callable, default="k-means++"
        The start, as in `KMeans`. The result never costs more.
    max_iter, tol : default=300 and 1e-4
        Limits on each run of Lloyd's iterations, as in `KMeans`.
    random_state : int, RandomState, Generator or None, default=None
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    n_iter_ : int
        Steps taken.

    Examples
    --------
    >>> gunjip.AnnealedKMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]]).inertia_
    4.0
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SearchedKMeans._rules,
        "n_steps": rules.integer(1),
        "temperature": rules.number(0, 1e6),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_steps: int = 200,
        temperature: float = 0.6,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_steps = n_steps
        self.temperature = temperature
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs


class GeneticKMeans(SearchedKMeans):
    """Search for the least k-means cost by breeding solutions.

    A child pools the clusters of two parents and merges the cheapest pairs, so it keeps what each
    got right. In the time of many restarts of `KMeans`, it reaches a lower cost than they do.

    Parameters
    ----------
    n_clusters : int, default=8
    population : int, default=8
        Solutions kept, and children bred in each generation.
    generations : int, default=6
        At most; the search ends after one in which no child survives.
    mutation : float, default=0.3
        The chance that a child is also tried with one centre relocated.
    init : "k-means++", "random", array or callable, default="k-means++"
        The start of the first solution, as in `KMeans`. The result never costs more.
    max_iter, tol : default=300 and 1e-4
        Limits on each run of Lloyd's iterations, as in `KMeans`.
    random_state : int, RandomState, Generator or None, default=None
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    n_iter_ : int
        Generations bred.

    Examples
    --------
    >>> gunjip.GeneticKMeans(2, random_state=0).fit([[0.0], [2.0], [10.0], [12.0]]).inertia_
    4.0
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **SearchedKMeans._rules,
        "population": rules.integer(2),
        "generations": rules.integer(1),
        "mutation": rules.number(0, 1),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        population: int = 8,
        generations: int = 6,
        mutation: float = 0.3,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.population = population
        self.generations = generations
        self.mutation = mutation
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs
