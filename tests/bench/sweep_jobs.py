"""What the sweep times: each estimator and function, its peers, and the sizes they can take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse

import gunjip

METRICS = ("manhattan", "cosine", "chebyshev")


@dataclass
class Job:
    """`entrants` map a library to `prepare(X, labels, cell)`, which returns the call to time. The
    `uses` are then timed on its result. `judge` and its `tolerance` are as in a `Case`.

    `most_rows` holds for 8 columns and few clusters. It falls as the width to the power `falloff`,
    and by the factor `crowding` for many clusters."""

    name: str
    entrants: dict
    judge: Callable | None = None
    tolerance: float = 1e-3
    lower_is_fine: bool = False
    uses: tuple = ()
    most_rows: int = 1_000_000
    falloff: float = 1.0
    crowding: float = 1.0
    most_cols: int = 768
    rows_per_col: int = 0
    sparse: bool = False
    metrics: tuple = ()


def homes(home, others):
    modules = {"gunjip": "gunjip"} | ({"scikit-learn": f"sklearn.{home}"} if home else {})
    return modules | {name: f"sklearnex.{home}" if name == "sklearnex" else name for name in others}


def estimator(title, home, params, *others, more=None, **settings):
    """`params(X, cell)` gives the arguments; the seed and the metric go wherever they are taken."""

    def prepare(module, X, labels, cell):
        cls = getattr(import_module(module), title.split(",")[0])
        common = {"random_state": 0} | ({"metric": cell.metric} if job.metrics else {})
        # Peers share their neighbour searches among threads only if asked.
        if "algorithm" in inspect.signature(cls).parameters and cell.rows > 100:
            common["n_jobs"] = -1 if cell.threads == "all" else 1
        taken = {name: common[name] for name in inspect.signature(cls).parameters.keys() & common}
        return partial(cls(**taken | params(X, cell)).fit, X)

    entrants = {name: partial(prepare, module) for name, module in homes(home, others).items()}
    job = Job(title, entrants | (more or {}), **settings)
    return job


def function(name, home, call, *others, more=None, **settings):
    """`call(function, X, labels, cell)` is timed."""

    def prepare(module, *inputs):
        return partial(call, getattr(import_module(module), name.split(",")[0]), *inputs)

    entrants = {who: partial(prepare, module) for who, module in homes(home, others).items()}
    return Job(name, entrants | (more or {}), **{"judge": total} | settings)


def foreign(module, call):
    """An entrant with an interface of its own: `call(module, X, cell)` is timed."""
    return lambda X, labels, cell: partial(call, import_module(module), X, cell)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def total(X, values):
    return float(np.sum(values, dtype=float))


def summed(attribute):
    return lambda X, model: total(X, getattr(model, attribute))


def scored(X, model):
    return total(X, model.score_samples(X[:100]))


def reach(X, cell):
    """Just past the usual distance to the third distinct neighbour."""
    search = gunjip.NearestNeighbors(n_neighbors=min(30, cell.rows // 4), metric=cell.metric)
    distances = search.fit(X).kneighbors(X[:: cell.rows // 100])[0].astype(float)
    return 1.00137 * float(np.median(distances[:, -1]) or distances.max())


def width(X):
    """A fifth of the root mean square distance between rows."""
    return float(np.sqrt(2 * dense(X[:: X.shape[0] // 100]).var(axis=0, dtype=float).sum())) / 5


def clusters(**more):
    return lambda X, cell: {"n_clusters": cell.clusters} | more


def fixed(**params):
    return lambda X, cell: params


def mixture(kind):
    return lambda X, cell: {
        "n_components": min(cell.clusters, 20),
        "covariance_type": kind,
        "max_iter": 10,
        "tol": 0,
        "reg_covar": 1e-2,
    }


def centroids(name, *others, tolerance=0.1, **settings):
    uses = ("predict", "transform", "score")
    judged = {"judge": summed("inertia_"), "tolerance": tolerance, "lower_is_fine": True}
    return estimator(
        name, "cluster", clusters(), *others, uses=uses, sparse=True, **judged, **settings
    )


def linkage(method, **settings):
    def heights(library, X, cell):
        metric = cell.metric.replace("manhattan", "cityblock")
        quick = library.__name__ == "fastcluster" and method != "average" and metric != "chebyshev"
        return (library.linkage_vector if quick else library.linkage)(X, method, metric)[:, 2]

    peers = {"SciPy": "scipy.cluster.hierarchy", "fastcluster": "fastcluster"}
    entrants = {who: foreign(name, heights) for who, name in ({"gunjip": "gunjip"} | peers).items()}
    return Job(f"linkage, {method}", entrants, total, most_rows=3000, falloff=0.3, **settings)


def agreement(name):
    def call(score, X, labels, cell):
        return score(labels, np.minimum(labels, labels[::-1]))

    return function(name, "metrics.cluster", call, most_cols=1, tolerance=1e-6)


def by_labels(score, X, labels, cell):
    return score(X, labels)


def by_metric(score, X, labels, cell):
    return score(X, labels, metric=cell.metric)


def minisom(library, X, cell):
    model = library.MiniSom(8, 8, cell.cols, sigma=2, random_seed=0)
    return model.train(dense(X), 2, use_epochs=True)


def fasterpam(library, X, cell):
    from sklearn.metrics import pairwise_distances

    return library.fasterpam(pairwise_distances(X, metric=cell.metric).T, cell.clusters)


def alone(name, params=None, **settings):
    """A method that no peer has: its times show where it falls off a cliff."""
    settings = {"uses": ("predict",), "most_rows": 100_000, "crowding": 0.2} | settings
    return estimator(name, None, params or clusters(), **settings)


PAIRS = {"falloff": 0.4, "metrics": METRICS}
SEARCH = PAIRS | {"most_rows": 20_000, "sparse": True}
MIXTURE = {"uses": ("predict", "predict_proba", "score_samples"), "crowding": 0.2}
DETECTOR = {"uses": ("score_samples",), "judge": scored}

JOBS = [
    centroids("KMeans", "sklearnex", crowding=0.1),
    centroids("MiniBatchKMeans", tolerance=0.2, crowding=0.3),
    centroids("BisectingKMeans", tolerance=0.2, crowding=0.1),
    function(
        "kmeans_plusplus",
        "cluster",
        lambda seed, X, y, cell: seed(getattr(X, "values", X), cell.clusters, random_state=0),
        judge=None,
        crowding=0.1,
        sparse=True,
    ),
    estimator(
        "DBSCAN",
        "cluster",
        lambda X, cell: {"eps": reach(X, cell), "min_samples": 15},
        "sklearnex",
        judge=lambda X, model: len(model.core_sample_indices_),
        tolerance=0.01,
        **SEARCH,
    ),
    estimator(
        "HDBSCAN",
        "cluster",
        fixed(min_cluster_size=15, copy=True),
        most_rows=5000,
        **PAIRS,
    ),
    *(
        estimator(
            f"AgglomerativeClustering, {method}",
            "cluster",
            clusters(linkage=method, compute_distances=True),
            judge=summed("distances_"),
            most_rows=3000,
            falloff=0.3,
            metrics=() if method == "ward" else METRICS,
        )
        for method in ("ward", "single", "complete")
    ),
    linkage("ward"),
    linkage("single", metrics=METRICS),
    linkage("average", metrics=METRICS),
    estimator(
        "Birch",
        "cluster",
        lambda X, cell: {"threshold": 2 * width(X), "n_clusters": None},
        uses=("predict", "transform"),
        most_rows=30_000,
        falloff=0.5,
        sparse=True,
    ),
    estimator(
        "MeanShift",
        "cluster",
        lambda X, cell: {"bandwidth": 2 * width(X)},
        judge=lambda X, model: len(model.cluster_centers_),
        tolerance=0.1,
        uses=("predict",),
        most_rows=200,
        falloff=0.1,
    ),
    function("estimate_bandwidth", "cluster", lambda f, X, *_: f(X), most_rows=3000, falloff=0.1),
    estimator(
        "AffinityPropagation",
        "cluster",
        fixed(damping=0.9, max_iter=200),
        uses=("predict",),
        most_rows=700,
        falloff=0,
    ),
    estimator(
        "SpectralClustering, rbf",
        "cluster",
        lambda X, cell: {"n_clusters": min(cell.clusters, 20), "gamma": 0.1 / width(X) ** 2},
        most_rows=2000,
        falloff=0.1,
    ),
    estimator(
        "SpectralClustering, neighbours",
        "cluster",
        lambda X, cell: {"n_clusters": min(cell.clusters, 20), "affinity": "nearest_neighbors"},
        most_rows=2000,
        falloff=0.1,
    ),
    *(
        estimator(
            f"GaussianMixture, {kind}", "mixture", mixture(kind), most_rows=200_000, **MIXTURE
        )
        for kind in ("diag", "spherical")
    ),
    *(
        estimator(name, "mixture", mixture(kind), most_rows=100_000, falloff=1.3, **MIXTURE)
        for name, kind in {
            "GaussianMixture, full": "full",
            "GaussianMixture, tied": "tied",
            "BayesianGaussianMixture": "full",
        }.items()
    ),
    estimator(
        "KernelDensity",
        "neighbors",
        lambda X, cell: {"bandwidth": width(X)},
        most_rows=3000,
        falloff=0.35,
        **DETECTOR,
    ),
    estimator(
        "NearestNeighbors",
        "neighbors",
        fixed(n_neighbors=10),
        "sklearnex",
        judge=lambda X, model: total(X, model.kneighbors(X[:100])[0]),
        tolerance=0.01,
        uses=("kneighbors",),
        **SEARCH,
    ),
    function(
        "KDTree",
        "neighbors",
        lambda tree, X, labels, cell: tree(X, metric=cell.metric).query(X, 10)[0],
        most_rows=10_000,
        falloff=0.5,
        metrics=("manhattan", "chebyshev"),
    ),
    estimator(
        "LocalOutlierFactor",
        "neighbors",
        fixed(novelty=True),
        "sklearnex",
        uses=("score_samples",),
        **SEARCH,
    ),
    estimator("IsolationForest", "ensemble", fixed(), tolerance=0.1, most_rows=200_000, **DETECTOR),
    estimator(
        "OneClassSVM",
        "svm",
        fixed(nu=0.1),
        tolerance=0.01,
        most_rows=10_000,
        falloff=0.35,
        sparse=True,
        **DETECTOR,
    ),
    estimator(
        "EllipticEnvelope",
        "covariance",
        fixed(),
        uses=("score_samples",),
        most_rows=3000,
        most_cols=32,
        rows_per_col=30,
    ),
    estimator(
        "PCA",
        "decomposition",
        lambda X, cell: {"n_components": max(min(cell.clusters, cell.cols // 2), 1)},
        "sklearnex",
        judge=summed("explained_variance_"),
        tolerance=0.05,
        uses=("transform", "score_samples"),
    ),
    function(
        "pairwise_distances",
        "metrics",
        lambda table, X, labels, cell: table(X, X[::2], metric=cell.metric),
        **PAIRS | {"most_rows": 4000, "falloff": 0.2, "sparse": True},
    ),
    function("silhouette_score", "metrics", by_metric, **SEARCH | {"most_rows": 7000}),
    function("calinski_harabasz_score", "metrics", by_labels),
    function("davies_bouldin_score", "metrics", by_labels),
    agreement("contingency_matrix"),
    agreement("adjusted_rand_score"),
    agreement("normalized_mutual_info_score"),
    agreement("adjusted_mutual_info_score"),
    function(
        "make_blobs",
        "datasets",
        lambda make, X, y, cell: make(cell.rows, cell.cols, centers=cell.clusters, random_state=0)[
            0
        ],
    ),
    alone("KMedoids", more={"kmedoids": foreign("kmedoids", fasterpam)}, **PAIRS, most_rows=5000),
    alone(
        "SelfOrganizingMap",
        fixed(grid=(8, 8), algorithm="online", max_iter=2),
        more={"minisom": foreign("minisom", minisom)},
        most_rows=10_000,
        falloff=0.4,
    ),
    alone("SequentialClustering", lambda X, cell: {"threshold": 4 * width(X)}),
    alone("FuzzyART", fixed(), most_rows=10_000),
    alone("AnnealedKMeans", most_rows=10_000),
    alone("GeneticKMeans", most_rows=10_000),
    alone("CURE"),
    alone("Chameleon", most_rows=20_000, falloff=0.4),
    alone("MSTClustering", most_rows=20_000, **PAIRS),
    alone("DivisiveClustering", most_rows=2000, **PAIRS),
    alone("HistogramDensity", fixed(), uses=("score_samples",), most_cols=2, most_rows=1_000_000),
    alone("ClusterIndex", uses=("search",), most_rows=20_000, falloff=0.4),
    alone("TableEncoder", fixed(), uses=("transform",)),
    *(
        alone(name, fixed(), uses=("score_samples",), most_cols=128)
        for name in ("ReconstructionDetector", "DensityDetector", "CentroidDetector")
    ),
    function("dbcv_score", None, by_metric, most_rows=5000, **PAIRS),
    function("representatives", None, by_labels),
    function("profile_clusters", None, by_labels, judge=None, most_rows=100_000),
]
