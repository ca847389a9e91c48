from traits import Traits, in_units

MIXTURES = {
    "params": {"n_components": 4},
    "other_defaults": ("reg_covar",),
    "unitless": in_units({"predict": 0, "weights_": 0, "covariances_": 2}),
    "start": lambda X: {"init_params": "random", "n_components": 1},
}
TRAITS = {
    "GaussianMixture": Traits(**MIXTURES | {"start": lambda X: {"means_init": X[:4] + 0.5}}),
    "BayesianGaussianMixture": Traits(**MIXTURES),
}
LONG_FITS = {
    "GaussianMixture": ({"tol": 0, "max_iter": 10**5}, (100_000, 20)),
    "BayesianGaussianMixture": ({"inference": "black_box", "n_init": 10**4}, (100_000, 20)),
}
