from gunjip import GaussianMixture, KMeans
from traits import DENSE_WEIGHTS, RANDOM_DENSE_START, Traits, density_of_unit, in_units

SHUFFLED = {DENSE_WEIGHTS: "the check shuffles the rows, which changes the random draws"}
ROBUST = {"unitless": in_units({"mahalanobis": 0, "covariance_": 2, "support_": 0})}
TRAITS = {
    "LocalOutlierFactor": Traits(
        {"novelty": True}, unweighted=("kneighbors",), unitless=in_units({"score_samples": 0})
    ),
    "IsolationForest": Traits(
        takes_missing=True,
        squares_values=False,
        internals=(
            "estimator",
            "estimator_",
            "estimator_params",
            "estimators_",
            "estimators_features_",
            "estimators_samples_",
            "bootstrap_features",
            "oob_score",
        ),
    ),
    "OneClassSVM": Traits(
        {"tol": 1e-11},
        {"tol": 1e-11, "nu": 0.3},
        other_defaults=("nu",),
        unitless=in_units({"predict": 0, "support_": 0}),
        most_rows=6000,
        in_linear_memory={"nu": 0.002, "tol": 1e-3, "cache_size": 1},
        internals=("C", "class_weight", "epsilon", "probability", "random_state", "unused_param"),
    ),
    "MinCovDet": Traits(**ROBUST),
    "EllipticEnvelope": Traits(
        **ROBUST, expected_failures=SHUFFLED, other_defaults=("contamination",)
    ),
    "PCA": Traits(
        shows_bar=False,
        check_params={"n_components": 2},
        unitless=in_units({"transform": 1, "components_": 0, "explained_variance_": 2}),
    ),
    # These three copy up to 8000 rows, to hold some out.
    "ReconstructionDetector": Traits(
        expected_failures=SHUFFLED,
        shows_bar=False,
        working_share=2,
        unitless=in_units({"predict": 0, "score_samples": 2}),
    ),
    "DensityDetector": Traits(
        expected_failures=RANDOM_DENSE_START,
        start=lambda X: {"model": GaussianMixture(4, means_init=X[:4] + 0.5)},
        unitless=density_of_unit,
        working_share=2,
        shows_bar=False,
    ),
    "CentroidDetector": Traits(
        check_params={"contamination": 0.05},
        expected_failures=RANDOM_DENSE_START,
        start=lambda X: {"model": KMeans(4, init=X[:4] + 0.5)},
        working_share=2,
        shows_bar=False,
    ),
}
LONG_FITS = {
    "LocalOutlierFactor": ({}, (600_000, 40)),
    "IsolationForest": ({"max_samples": 1.0, "n_estimators": 3000}, (600_000, 4)),
    "OneClassSVM": ({"nu": 0.5}, (600_000, 20)),
    "DensityDetector": ({"model": GaussianMixture(4, tol=0, max_iter=10**5)}, (100_000, 20)),
    "CentroidDetector": ({"model": KMeans(500, n_init=1000)}, (100_000, 20)),
    "MinCovDet": ({}, (20_000, 1200)),
    "EllipticEnvelope": ({}, (20_000, 1200)),
}
