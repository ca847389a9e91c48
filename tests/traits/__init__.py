"""What the contract tests need to know of each estimator. The defaults suit most.

Each module here lists a family's `TRAITS`, and its `LONG_FITS`: parameters, and the shape of
uniform rows, that make a fit last a minute or more.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

METHODS = (
    "predict",
    "predict_proba",
    "transform",
    "score_samples",
    "decision_function",
    "score",
    "kneighbors",
    "mahalanobis",
    "explain",
    "feature_errors",
)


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
    unweighted: tuple = ()  # methods that list fitted rows, each once whatever its weight
    reads_raw_tables: bool = False  # with their categories, dates and marks for gaps
    shows_bar: bool = True
    negative_weights: bool = False
    labels_bad_rows: bool = False  # and does not refuse them
    takes_missing: bool = False
    most_rows: int = 10**9  # for a method that takes quadratic time
    in_linear_memory: dict | None = field(default_factory=dict)  # parameters for that, if any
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
DENSE_WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
RANDOM_DENSE_START = {DENSE_WEIGHTS: RANDOM_START[DENSE_WEIGHTS]}
