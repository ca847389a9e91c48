"""The convention that all detectors share, and the detectors that are built on other models."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gunjip
from gunjip import CentroidDetector, DensityDetector, ReconstructionDetector, choose_threshold

DETECTORS = [
    gunjip.IsolationForest,
    gunjip.OneClassSVM,
    gunjip.EllipticEnvelope,
    ReconstructionDetector,
    DensityDetector,
    CentroidDetector,
]


def seeded(cls, **params):
    return cls(**params, **({"random_state": 0} if "random_state" in cls().get_params() else {}))


@pytest.mark.parametrize("cls", [*DETECTORS, partial(gunjip.LocalOutlierFactor, novelty=True)])
@pytest.mark.parametrize(
    ("n", "cols", "shared"), [(2000, 1, 0), (2000, 2, 0), (100, 10, 0), (1000, 8, 9)]
)
def test_defaults_flag_few_clean_rows_and_all_far_ones(cls, n, cols, shared):
    flagged = []
    for seed in range(4):
        rows = np.random.default_rng(seed).normal(size=(n + 1000, cols)) @ (np.eye(cols) + shared)
        model = seeded(cls).fit(rows[:n])
        flagged.append([np.mean(model.predict(part) < 0) for part in (rows[:n], rows[n:])])
        # Uncorrelated columns have no relation for a reconstruction to find broken.
        if shared or cls is not ReconstructionDetector:
            far = 9 * rows.std() * (-1.0) ** np.arange(cols)[None] * np.array([[1], [-1]])
            assert_array_equal(model.predict(far), -1)
    assert np.mean(flagged, axis=0).max() <= 0.055


@pytest.mark.parametrize("cls", [cls for cls in DETECTORS if cls is not gunjip.OneClassSVM])
def test_contamination_is_the_share_flagged(cls):
    X = np.random.default_rng(0).normal(size=(1250, 4))
    model = seeded(cls, contamination=0.04)
    assert (model.fit_predict(X) < 0).sum() == 50
    assert_array_equal(model.decision_function(X), model.score_samples(X) - model.offset_)


def blobs_and_a_clump(seed, cols):
    rng = np.random.default_rng(seed)
    centers = np.zeros((4, cols))
    centers[:, :2] = [[0, 0], [8, 0], [0, 9], [-10, 0]]
    X = centers[np.arange(5000) % 3] + rng.normal(size=(5000, cols))
    return np.vstack([X, centers[3] + 0.05 * rng.normal(size=(52, cols))])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        DensityDetector(),
        DensityDetector(gunjip.GaussianMixture(4, random_state=0)),
        DensityDetector(gunjip.GaussianMixture(4, random_state=0), 0.02, refit=True),
        DensityDetector(
            gunjip.BayesianGaussianMixture(n_components=6, max_iter=999, random_state=0)
        ),
        CentroidDetector(),
    ],
    ids=repr,
)
def test_a_clump_that_wins_a_component_is_flagged(model, seed):
    flagged = model.set_params(random_state=seed).fit_predict(blobs_and_a_clump(seed, 2 + seed)) < 0
    assert flagged[5000:].sum() >= 50
    assert flagged[:5000].mean() < 0.04


def test_without_the_rule_the_clump_looks_normal():
    model = DensityDetector(gunjip.GaussianMixture(4, random_state=0), rare_share=0)
    assert_array_equal(model.fit_predict(blobs_and_a_clump(0, 2))[5000:], 1)


def test_many_equal_clusters_are_not_rare():
    X, _ = gunjip.make_blobs(3000, centers=20 * np.mgrid[:6, :5].reshape(2, -1).T, random_state=0)
    assert len(CentroidDetector(gunjip.KMeans(30, random_state=0)).fit(X).centers_) == 30


def test_refitting_undoes_the_outliers_pull():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(2000, 2)), rng.uniform(-60, 60, (60, 2))])
    plain, again = (DensityDetector(gunjip.GaussianMixture(), 0.03, refit=r).fit(X) for r in (0, 2))
    assert plain.model_.covariances_[0, 0, 0] > 20
    assert_allclose(again.model_.covariances_[0], np.eye(2), atol=0.15)


def test_a_kernel_estimate_does_not_flag_new_rows_for_being_new():
    X = np.random.default_rng(0).normal(size=(1500, 10))
    given = gunjip.KernelDensity()
    model = DensityDetector(given, random_state=0).fit(X[:500])
    assert np.mean(model.predict(X[500:]) < 0) < 0.05
    assert_array_equal(model.score_samples(X), gunjip.KernelDensity().fit(X[:500]).score_samples(X))
    assert not hasattr(given, "bandwidth_")


@pytest.mark.parametrize("contamination", ["auto", 0.1])
def test_a_row_of_no_density_is_an_outlier(contamination):
    X = np.random.default_rng(0).normal(size=(300, 4))
    model = DensityDetector(gunjip.KernelDensity(kernel="tophat", bandwidth=0.3), contamination)
    assert_array_equal(model.fit(X).predict(X[:2] + 99), -1)


@pytest.mark.parametrize(
    "inner",
    [
        gunjip.PCA(2, whiten=True),
        decomposition.PCA(2),
        make_pipeline(StandardScaler(), gunjip.PCA(2)),
    ],
)
def test_reconstruction_errors_follow_their_definition(inner):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 9)) + 0.01 * rng.normal(size=(300, 9)) + 1e3
    model = ReconstructionDetector(inner).fit(X)
    errors = (X - model.model_.inverse_transform(model.model_.transform(X))) ** 2
    assert_allclose(model.feature_errors(X), errors)
    assert_allclose(model.score_samples(X), -errors.sum(axis=1), rtol=1e-6)
    broken = X[:9] + 0.5 * np.eye(9)
    assert_array_equal(model.predict(broken), -1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_alone_is_not_flagged(dtype):
    X = (np.random.default_rng(0).standard_t(5, size=(900, 1)) * [1, 3, -0.7] + 50).astype(dtype)
    assert_array_equal(ReconstructionDetector().fit_predict(X), 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_centroid_score_is_the_distance_to_the_nearest_centre(metric):
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = CentroidDetector(gunjip.KMeans(5, metric=metric, random_state=0)).fit(X)
    assert_allclose(
        model.score_samples(X), -cdist(X, model.centers_, metric).min(axis=1), atol=1e-12
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_threshold_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    odd = np.arange(40) < 9
    scores = np.round(rng.normal(size=40) - 2 * odd, 1)
    scores[0] = -np.inf
    options = [scores <= level for level in np.unique(scores)]
    target = rng.choice([1 / 3, 2 / 3, 0.8, 1.0])
    precise = [flags for flags in options if odd[flags].mean() >= target]
    complete = [flags for flags in options if flags[odd].mean() >= target]
    for y in (odd, odd.astype(int), np.where(odd, -1, 1)):
        found = scores < choose_threshold(scores, y, precision=target)
        assert_array_equal(found, max(precise, key=lambda flags: flags[odd].sum()))
        assert_array_equal(scores < choose_threshold(scores, y, recall=target), complete[0])


@pytest.mark.parametrize(
    ("scores", "y", "target", "cause"),
    [
        ([1, 2], [0, 1], {}, "one target"),
        ([1, 2], [0, 1], {"precision": 0.9}, "best is 0.5"),
        ([1, 2], [1, 1], {"recall": 1}, "both normal rows and outliers"),
        ([1, np.nan], [0, 1], {"recall": 1}, "Entry 1"),
        ([1, 2, 3], [0, 1], {"recall": 1}, "equally long"),
    ],
)
def test_a_threshold_that_cannot_be_chosen_says_why(scores, y, target, cause):
    with pytest.raises(ValueError, match=cause):
        choose_threshold(scores, y, **target)
