from traits import DENSE_WEIGHTS, RANDOM_DENSE_START, RANDOM_START, Traits, in_units


def threshold_moved_too(model, X, scale):
    """ART1's threshold is a place, so it follows a shift."""
    return {"labels": model.set_params(binarize=float(X[0, 0]) + 6 * scale).fit_predict(X)}


NUMBERED_IN_ORDER = dict.fromkeys(
    RANDOM_START, "the check shuffles the rows, whose order numbers the clusters"
)
CENTROIDS = {
    "params": {"n_clusters": 4},
    "expected_failures": RANDOM_START,
    "unitless": in_units({"predict": 0, "labels_": 0, "transform": 1, "inertia_": 2}),
    "start": lambda X: {"init": X[:4] + 0.5},
}
TRAITS = {
    "KMeans": Traits(**CENTROIDS, other_defaults=("algorithm",)),
    "MiniBatchKMeans": Traits(**CENTROIDS, exact_fit="partial_fit"),
    "AgglomerativeClustering": Traits({"n_clusters": 4}),
    "DivisiveClustering": Traits({"n_clusters": 4}, most_rows=3000, in_linear_memory=None),
    "MSTClustering": Traits({"n_clusters": 4}, expected_failures=NUMBERED_IN_ORDER),
    "HDBSCAN": Traits(
        {"min_cluster_size": 20},
        {"min_cluster_size": 3},
        expected_failures=NUMBERED_IN_ORDER,
        other_defaults=("copy",),
        labels_bad_rows=True,
    ),
    "BisectingKMeans": Traits(
        **CENTROIDS | {"start": lambda X: {"init": lambda *_, random_state: X[:2], "tol": 0}},
        other_defaults=("init",),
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
    "AffinityPropagation": Traits(
        other_defaults=("damping", "max_iter"), most_rows=500, in_linear_memory=None
    ),
    "SpectralClustering": Traits(
        {"n_clusters": 4},
        expected_failures=RANDOM_START,
        other_defaults=("gamma",),
        most_rows=1500,
        in_linear_memory=None,
    ),
    "SelfOrganizingMap": Traits(
        {"grid": (2, 2)},
        {"grid": (1, 3), "final_sigma": 0.3},
        RANDOM_DENSE_START,
        start=CENTROIDS["start"],
        unitless=in_units({"predict": 0, "transform": 1, "u_matrix_": 1, "quantization_error_": 1}),
    ),
    "SequentialClustering": Traits(
        {"threshold": 7.0},
        expected_failures={DENSE_WEIGHTS: "the check shuffles the rows, whose order matters"},
        radii=("threshold",),
        unitless=in_units({"predict": 0, "labels_": 0, "transform": 1}),
    ),
    "FuzzyART": Traits({"max_clusters": 4}, {"vigilance": 0.6}, squares_values=False),
    "ART1": Traits(
        {"vigilance": 1.0, "binarize": 6.0, "complement_coding": True, "max_clusters": 4},
        {"vigilance": 1.0, "binarize": 0.0, "complement_coding": True},
        radii=("binarize",),
        unitless=threshold_moved_too,
        squares_values=False,
    ),
    "KMedoids": Traits(
        **CENTROIDS
        | {
            "start": lambda X: {"init": "build"},
            "unitless": in_units({"predict": 0, "labels_": 0, "transform": 1, "inertia_": 1}),
        }
    ),
    "AnnealedKMeans": Traits(
        **CENTROIDS
        | {"params": {"n_clusters": 4, "n_steps": 12}, "expected_failures": RANDOM_DENSE_START},
        check_params={"n_steps": 5},
    ),
    "GeneticKMeans": Traits(
        **CENTROIDS | {"expected_failures": RANDOM_DENSE_START}, check_params={"population": 2}
    ),
    "CURE": Traits({"n_clusters": 4, "max_samples": 1000}),
    "ROCK": Traits(
        {"n_clusters": 4, "metric": "euclidean", "radius": 3.0, "max_samples": 500},
        {"metric": "euclidean", "radius": 1.0},
        radii=("radius",),
    ),
    "Chameleon": Traits({"n_clusters": 4}),
}
LONG_FITS = {
    "AnnealedKMeans": ({"n_steps": 10**6}, (100_000, 20)),
    "GeneticKMeans": ({"n_clusters": 500, "population": 200}, (100_000, 20)),
    "CURE": ({"max_samples": None}, (600_000, 40)),
    "ROCK": ({"metric": "dtw", "max_samples": None}, (1000, 1000)),
    "Chameleon": ({}, (600_000, 40)),
    "KMedoids": ({"method": "fasterpam"}, (600_000, 20)),
    "SelfOrganizingMap": ({"grid": (30, 30), "max_iter": 10**5}, (100_000, 20)),
    "SequentialClustering": ({"threshold": 0}, (600_000, 40)),
    "FuzzyART": ({"vigilance": 1, "max_clusters": None}, (600_000, 40)),
    "ART1": ({"binarize": 0.5, "max_clusters": None}, (600_000, 40)),
    "AgglomerativeClustering": ({}, (600_000, 40)),
    "DivisiveClustering": ({"metric": "dtw"}, (1000, 1000)),
    "MSTClustering": ({}, (600_000, 40)),
    "HDBSCAN": ({}, (600_000, 40)),
    "BisectingKMeans": ({"n_clusters": 500, "n_init": 1000}, (100_000, 20)),
    "Birch": ({"threshold": 0, "branching_factor": 10**6}, (600_000, 40)),
    "KMeans": ({"n_clusters": 500, "n_init": 1000}, (100_000, 20)),
    "MiniBatchKMeans": ({"max_iter": 10**6, "max_no_improvement": None}, (100_000, 20)),
    "DBSCAN": ({"eps": 0.1, "metric": "canberra"}, (300_000, 20)),
    "MeanShift": ({"bandwidth": 0.1, "kernel": "gaussian"}, (200_000, 20)),
    "AffinityPropagation": ({"max_iter": 10**6, "convergence_iter": 10**6}, (1500, 20)),
    "SpectralClustering": ({"affinity": "nearest_neighbors"}, (600_000, 40)),
}
