from traits import RANDOM_START, Traits, in_units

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
}
LONG_FITS = {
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
