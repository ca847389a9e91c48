"""Weights in the detectors, against rows that are repeated."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gunjip
from gunjip import (
    CentroidDetector,
    DensityDetector,
    EllipticEnvelope,
    MinCovDet,
    ReconstructionDetector,
)

ON_MODELS = [DensityDetector, CentroidDetector, ReconstructionDetector]


def counted_rows(n, cols, most=4):
    """A tenth of them are far off."""
    rng = np.random.default_rng(n + cols)
    X = rng.normal(size=(n, cols)) @ rng.normal(size=(cols, cols))
    X[::10] += 30 * rng.normal(size=X[::10].shape)
    return X, rng.integers(0, most, n)


@pytest.mark.parametrize("contamination", ["auto", 0.013, 0.25, 0.5])
@pytest.mark.parametrize("most", [4, 90])
@pytest.mark.parametrize(
    "model",
    [
        DensityDetector(gunjip.GaussianMixture(), refit=2),
        DensityDetector(gunjip.KernelDensity(bandwidth=3.0)),
        CentroidDetector(gunjip.KMeans(3, init=[[0] * 4, [1] * 4, [30] * 4], tol=0)),
        ReconstructionDetector(),
        ReconstructionDetector(make_pipeline(StandardScaler(), gunjip.PCA(2))),
    ],
    ids=repr,
)
def test_a_detector_on_a_model_counts_weights_as_repeats(model, most, contamination):
    X, counts = counted_rows(300, 4, most)
    X = X.round()
    model.set_params(contamination=contamination, random_state=0)
    expected = model.fit(X.repeat(counts, axis=0)).score_samples(X), model.offset_
    assert_allclose(model.fit(X, sample_weight=counts).score_samples(X), expected[0], rtol=1e-7)
    assert_allclose(model.offset_, expected[1], rtol=1e-7)


@pytest.mark.parametrize("cls", [*ON_MODELS, EllipticEnvelope])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_contamination_is_a_share_of_the_weight(cls, scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    weights = scale * rng.random(2000) * np.linalg.norm(X, axis=1) ** 2
    weights = weights.round() if scale > 1 else weights
    flagged = cls(contamination=0.1, random_state=0).fit_predict(X, None, weights) < 0
    assert np.average(flagged, weights=weights) == pytest.approx(0.1, abs=0.004)


@pytest.mark.parametrize("cls", [*ON_MODELS, EllipticEnvelope])
@pytest.mark.parametrize("light", [0, 1e-6])
def test_rows_of_little_weight_are_outliers_however_many(cls, light):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) * [5, 1, 0.2]
    X[1000:] = X[1000:, ::-1] + [0, 40, 90]
    weights = np.where(np.arange(3000) < 1000, 1, light)
    flagged = cls(random_state=0).fit_predict(X, sample_weight=weights) < 0
    assert flagged[1000:].all()
    assert flagged[:1000].mean() < 0.06


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cls", [*ON_MODELS, EllipticEnvelope])
def test_a_few_rows_may_stand_for_very_many(cls):
    X = np.random.default_rng(0).normal(size=(3, 12))
    model = cls(random_state=0).fit(X, sample_weight=[10**12] * 3)
    assert_array_equal(model.predict([X[0], X[0] + 50]), [1, -1])


def test_a_model_that_takes_no_weights_is_named():
    X, counts = counted_rows(50, 4)
    with pytest.raises(TypeError, match=r"sample_weight.*PCA\(n_components=2\) takes none"):
        ReconstructionDetector(decomposition.PCA(2)).fit(X, sample_weight=counts)


def test_a_pipeline_gets_the_weights_under_metadata_routing():
    X, counts = counted_rows(50, 4)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = make_pipeline(gunjip.PCA(2))
        model = ReconstructionDetector(inner).fit(X, sample_weight=counts)
    assert_allclose(model.model_[0].mean_, np.average(X, axis=0, weights=counts))


@pytest.mark.parametrize(
    ("n", "cols", "most"), [(60, 1, 4), (60, 3, 4), (900, 5, 4), (200, 2, 900), (9000, 3, 4)]
)
@pytest.mark.parametrize(
    "params", [{}, {"support_fraction": 0.8, "contamination": 0.1}, {"assume_centered": True}]
)
@pytest.mark.parametrize("shape", ["plain", "duplicates", "flag", "discrete"])
def test_a_robust_covariance_counts_weights_as_repeats(n, cols, most, params, shape):
    X, counts = counted_rows(n, cols, most)
    if shape == "duplicates":
        X = X[np.random.default_rng(0).integers(0, n // 2, n)]
    elif shape != "plain":
        X = np.column_stack([X, np.arange(n) % (9 if shape == "flag" else 3) == 0])
    found = EllipticEnvelope(random_state=0, **params).fit(X, sample_weight=counts)
    expected = EllipticEnvelope(random_state=0, **params).fit(X.repeat(counts, axis=0))
    for name in ("raw_location_", "raw_covariance_", "location_", "covariance_", "offset_"):
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-7, 1e-11, err_msg=name)
    assert_allclose(found.correct_covariance(), expected.correct_covariance(), 1e-7, 1e-11)
    assert_allclose(found.dist_, expected.mahalanobis(X), 1e-7, 1e-11)
    assert_array_equal(found.support_.repeat(counts), expected.support_)
    assert not (found.support_ | found.raw_support_)[counts == 0].any()


def test_weights_that_are_not_counts_are_relative():
    X, _ = counted_rows(700, 3)
    plain, halves = (MinCovDet(random_state=0).fit(X, sample_weight=w) for w in (None, 0.5))
    assert_allclose(halves.covariance_, plain.covariance_)
    weights = np.random.default_rng(0).random(700)
    model = MinCovDet(random_state=0).fit(X, sample_weight=weights)
    assert_allclose(model.location_, np.average(X, axis=0, weights=weights * model.support_))
    assert weights[model.raw_support_].sum() / weights.sum() == pytest.approx(0.504, abs=0.002)
