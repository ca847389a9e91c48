"""The estimators that the contract tests run on, and how those tests build and compare them."""

import importlib
import inspect
import pkgutil

import numpy as np
import traits as families
from numpy.testing import assert_allclose
from traits import Traits

import gunjip

ESTIMATORS = [
    value
    for value in (getattr(gunjip, name) for name in gunjip.__all__)
    if inspect.isclass(value) and hasattr(value, "fit")
]
TRAITS, LONG_FITS = {}, {}
for module in pkgutil.iter_modules(families.__path__, "traits."):
    family = importlib.import_module(module.name)
    TRAITS |= family.TRAITS
    LONG_FITS |= family.LONG_FITS


def clustered_rows(n=400):
    """Four round clusters of unit spread."""
    centers = np.array([[0, 0, 0], [12, 0, 3], [0, 14, -3], [13, 13, 9]])
    return centers[np.arange(n) % 4] + np.random.default_rng(0).normal(size=(n, 3))


def traits(cls):
    return TRAITS.get(cls.__name__, Traits())


def build(cls, **params):
    seeded = {"random_state": 0} if "random_state" in cls().get_params() else {}
    return cls(**seeded | traits(cls).params | params)


def scaled_params(cls, scale):
    return {name: getattr(build(cls), name) * scale for name in traits(cls).radii}


def takes_weights(cls):
    return "sample_weight" in inspect.signature(cls.fit).parameters


def same_results(found, expected, rtol=0.0, atol=0.0):
    assert found.keys() == expected.keys()
    for name in expected:
        assert_allclose(found[name], expected[name], rtol=rtol, atol=atol, err_msg=name)
