"""What the contract tests need to know of each estimator. The defaults suit most."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

import gunjip

ESTIMATORS = [
    value
    for value in (getattr(gunjip, name) for name in gunjip.__all__)
    if inspect.isclass(value) and hasattr(value, "fit")
]
METHODS = (
    "predict",
    "predict_proba",
    "transform",
    "score_samples",
    "decision_function",
    "score",
    "kneighbors",
)


def clustered_rows(n=400):
    """Four round clusters of unit spread."""
    centers = np.array([[0, 0, 0], [12, 0, 3], [0, 14, -3], [13, 13, 9]])
    return centers[np.arange(n) % 4] + np.random.default_rng(0).normal(size=(n, 3))


def in_units(powers):
    """Compares the named outputs, each of which scales with that power of the data's unit."""

    def unitless(model, X, scale):
        found = results(model, X)
        return {name: found[name] / scale**power for name, power in powers.items()}

    return unitless


def density_of_unit(model, X, scale):
    return {"density": np.exp(model.score_samples(X) + X.shape[1] * np.log(scale))}


SAME_LABELS = in_units({"predict": 0})


@dataclass
class Traits:
    params: dict = field(default_factory=dict)  # for clustered_rows()
    check_params: dict = field(default_factory=dict)  # for check_estimator
    expected_failures: dict = field(default_factory=dict)
    other_defaults: tuple = ()  # than scikit-learn's
    radii: tuple = ()  # parameters in the data's unit
    unitless: Callable = SAME_LABELS
    start: Callable = lambda X: {}  # parameters that take the chance out of a fit
    exact_fit: str = "fit"  # the method under which weights equal repeats
    negative_weights: bool = False
    labels_bad_rows: bool = False  # and does not refuse them
    most_rows: int = 10**9  # for a method that is quadratic
    working_share: float = 0.5  # of the input's size, that a fit may allocate and not keep
    squares_values: bool = True
    scores_are_finite: bool = True
    internals: tuple = ()  # scikit-learn's attributes that expose its own objects

    @staticmethod
    def methods(model):
        return [name for name in METHODS if hasattr(model, name)]


RANDOM_START = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "repeating rows changes the random draws; equivalence is tested from a given start",
)
CENTROIDS = {
    "params": {"n_clusters": 4},
    "expected_failures": RANDOM_START,
    "unitless": in_units({"predict": 0, "labels_": 0, "transform": 1, "inertia_": 2}),
    "start": lambda X: {"init": X[:4] + 0.5},
}
MIXTURES = {
    "params": {"n_components": 4},
    "other_defaults": ("reg_covar",),
    "unitless": in_units({"predict": 0, "weights_": 0, "covariances_": 2}),
    "start": lambda X: {"init_params": "random", "n_components": 1},
}
TRAITS = {
    "GaussianMixture": Traits(**MIXTURES | {"start": lambda X: {"means_init": X[:4] + 0.5}}),
    "BayesianGaussianMixture": Traits(**MIXTURES),
    "KMeans": Traits(**CENTROIDS, other_defaults=("algorithm",)),
    "MiniBatchKMeans": Traits(**CENTROIDS, exact_fit="partial_fit"),
    "AgglomerativeClustering": Traits({"n_clusters": 4}),
    "DivisiveClustering": Traits({"n_clusters": 4}, most_rows=3000),
    "MSTClustering": Traits({"n_clusters": 4}),
    "HDBSCAN": Traits(
        {"min_cluster_size": 20},
        {"min_cluster_size": 3},
        other_defaults=("copy",),
        labels_bad_rows=True,
    ),
    "BisectingKMeans": Traits(
        **CENTROIDS | {"start": lambda X: {"init": lambda *_, random_state: X[:2], "tol": 0}}
    ),
    "Birch": Traits(
        {"n_clusters": 4},
        other_defaults=("threshold",),
        start=lambda X: {"branching_factor": 500},
        internals=("root_", "dummy_leaf_"),
    ),
    "DBSCAN": Traits({"eps": 1.7}, radii=("eps",), negative_weights=True),
    # It holds a position for each seed.
    "MeanShift": Traits({"bandwidth": 4.0}, radii=("bandwidth",), working_share=1.5),
    "AffinityPropagation": Traits(other_defaults=("damping", "max_iter"), most_rows=500),
    "SpectralClustering": Traits({"n_clusters": 4}, other_defaults=("gamma",), most_rows=1500),
    "KernelDensity": Traits(
        other_defaults=("bandwidth",),
        unitless=density_of_unit,
        most_rows=10_000,
        internals=("tree_",),
    ),
    # It sorts a bin number for each value.
    "HistogramDensity": Traits(
        unitless=density_of_unit, working_share=2, squares_values=False, scores_are_finite=False
    ),
    "NearestNeighbors": Traits(unitless=in_units({"kneighbors": 1})),
    "LocalOutlierFactor": Traits({"novelty": True}, unitless=in_units({"score_samples": 0})),
}
# Parameters, and the shape of uniform rows, that make a fit last a minute or more.
LONG_FITS = {
    "AgglomerativeClustering": ({}, (600_000, 40)),
    "DivisiveClustering": ({"metric": "dtw"}, (1000, 1000)),
    "MSTClustering": ({}, (600_000, 40)),
    "HDBSCAN": ({}, (600_000, 40)),
    "BisectingKMeans": ({"n_clusters": 500, "n_init": 1000}, (100_000, 20)),
    "Birch": ({"threshold": 0, "branching_factor": 10**6}, (600_000, 40)),
    "GaussianMixture": ({"tol": 0, "max_iter": 10**5}, (100_000, 20)),
    "BayesianGaussianMixture": ({"inference": "black_box", "n_init": 10**4}, (100_000, 20)),
    "KMeans": ({"n_clusters": 500, "n_init": 1000}, (100_000, 20)),
    "MiniBatchKMeans": ({"max_iter": 10**6, "max_no_improvement": None}, (100_000, 20)),
    "DBSCAN": ({"eps": 0.1, "metric": "canberra"}, (300_000, 20)),
    "MeanShift": ({"bandwidth": 0.1, "kernel": "gaussian"}, (200_000, 20)),
    "AffinityPropagation": ({"max_iter": 10**6, "convergence_iter": 10**6}, (1500, 20)),
    "SpectralClustering": ({"affinity": "nearest_neighbors"}, (600_000, 40)),
    "KernelDensity": ({"bandwidth": "cv"}, (600_000, 20)),
    "LocalOutlierFactor": ({}, (600_000, 40)),
}


def traits(cls):
    return TRAITS.get(cls.__name__, Traits())


def build(cls, **params):
    seeded = {"random_state": 0} if "random_state" in cls().get_params() else {}
    return cls(**seeded | traits(cls).params | params)


def scaled_params(cls, scale):
    return {name: getattr(build(cls), name) * scale for name in traits(cls).radii}


def takes_weights(cls):
    return "sample_weight" in inspect.signature(cls.fit).parameters


def results(model, X, fitted=True):
    """All that a model says of `X`, and with `fitted` its numeric attributes, by name."""
    found = {name: getattr(model, name)(X) for name in Traits.methods(model)}
    if "kneighbors" in found:
        found["kneighbors"] = found["kneighbors"][0]
    for name, value in vars(model).items() if fitted else ():
        value = value.toarray() if sparse.issparse(value) else value
        if (
            name.endswith("_")
            and not isinstance(value, list)
            and np.asarray(value).dtype.kind in "biuf"
        ):
            found[name] = value
    return {name: np.asarray(value) for name, value in found.items()}


def same_results(found, expected, rtol=0.0, atol=0.0):
    assert found.keys() == expected.keys()
    for name in expected:
        assert_allclose(found[name], expected[name], rtol=rtol, atol=atol, err_msg=name)
