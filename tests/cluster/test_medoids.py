"""k-medoids against eager swaps that are priced by adding up the whole cost."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SHAPES, blobs, sparse_rows

import gunjip
from gunjip import KMedoids, pairwise_distances


def swapped_costs(table, weights, medoids, candidate):
    trials = np.where(np.eye(len(medoids), dtype=bool), candidate, medoids)
    return weights @ table[:, trials].min(axis=2)


def naive(table, weights, medoids):
    medoids, swapped = np.array(medoids), True
    while swapped:
        swapped = False
        for candidate in np.flatnonzero(weights):
            costs = swapped_costs(table, weights, medoids, candidate)
            if costs.min() < weights @ table[:, medoids].min(axis=1) * (1 - 2.0**-42):
                medoids[costs.argmin()], swapped = candidate, True
    return medoids


def check_optimum(model, X, table, weights):
    medoids = model.medoid_indices_
    assert len(set(medoids)) == model.n_clusters
    assert_allclose(model.transform(X), table[:, medoids], atol=1e-9)
    assert_allclose(table[np.arange(len(table)), medoids[model.labels_]], table[:, medoids].min(1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(
        [model.inertia_, -model.score(X, None, weights)], weights @ table[:, medoids].min(1)
    )
    best = min(swapped_costs(table, weights, medoids, c).min() for c in range(len(table)))
    assert best >= model.inertia_ * (1 - 1e-9)


@pytest.mark.parametrize("shape", ["blobs", "uniform", "offset", "two_scales", "duplicates"])
@pytest.mark.parametrize(("cols", "k"), [(2, 1), (3, 2), (10, 9), (40, 5)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "precomputed"])
def test_makes_the_swaps_of_fasterpam(shape, cols, k, metric):
    rng = np.random.default_rng(0)
    X, weights = SHAPES[shape](rng, 270, cols), rng.random(270) * (np.arange(270) % 7 < 6)
    table = pairwise_distances(X, metric=metric.replace("precomputed", "chebyshev"))
    start = np.sort(np.unique(X, axis=0, return_index=True)[1])[:k]
    model = KMedoids(k, metric, start)
    model.fit(table if metric == "precomputed" else X, sample_weight=weights)
    assert_array_equal(X[model.medoid_indices_], X[naive(table, weights, start)])


def items_for(metric, rng):
    if metric == "levenshtein":
        return ["".join(rng.choice(list("acgt"), rng.integers(40))) for _ in range(150)]
    if metric == "dtw":
        return [rng.normal(size=rng.integers(5, 30)).cumsum() for _ in range(150)]
    if metric == "gower":
        sizes = np.where(rng.random(150) < 0.1, np.nan, rng.random(150))
        return pd.DataFrame(
            {"size": sizes, "kind": rng.choice(list("abc"), 150), "age": rng.random(150)}
        )
    X = blobs(rng, 150, 30 if metric != "haversine" else 2, spread=1) / 4
    X[:2] = 0
    return X > 0.1 if metric in ("jaccard", "hamming") else X


def root_distance(a, b):
    return np.abs(a - b).sum() ** 0.5


METRICS = [
    "sqeuclidean",
    "cosine",
    "mahalanobis",
    "haversine",
    "jaccard",
    "hamming",
    "gower",
    "levenshtein",
    "dtw",
    root_distance,
]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["k-medoids++", "random", "build"])
def test_no_swap_is_left_under_any_metric(metric, init):
    X = items_for(metric, np.random.default_rng(0))
    model = KMedoids(6, metric, init, random_state=0).fit(X)
    check_optimum(model, X, pairwise_distances(X, metric=metric), np.ones(150))


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("shape", ["ties", "heavy_tails"])
def test_no_swap_is_left_with_more_medoids_than_lanes(shape, simd, monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", simd)
    X = SHAPES[shape](np.random.default_rng(0), 150, 2)
    check_optimum(KMedoids(70, random_state=0).fit(X), X, pairwise_distances(X), np.ones(150))


def test_sparse_rows_and_lopsided_tables():
    X = sparse_rows(np.random.default_rng(0), (150, 900), 0.02)
    model = KMedoids(5, "cosine", random_state=0).fit(X)
    check_optimum(model, X, pairwise_distances(X, metric="cosine"), np.ones(150))
    table = np.random.default_rng(0).random((150, 150))
    check_optimum(KMedoids(5, "precomputed").fit(table), table, table, np.ones(150))


def test_build_adds_the_best_medoid_each_time():
    X = blobs(np.random.default_rng(0), 300, 4)
    table, medoids, gaps = pairwise_distances(X), [], np.full((300, 1), np.inf)
    for _ in range(7):
        medoids.append(np.minimum(table, gaps).sum(axis=0).argmin())
        gaps = np.minimum(gaps, table[:, medoids[-1:]])
    assert_array_equal(KMedoids(7, init="build", max_iter=0).fit(X).medoid_indices_, medoids)


@pytest.mark.parametrize("metric", [*METRICS, "euclidean"])
def test_samples_come_close_under_any_metric(metric):
    X = items_for(metric, np.random.default_rng(0))
    sampled = KMedoids(3, metric, method="clara", sample_size=100, random_state=0).fit(X)
    assert_array_equal(sampled.predict(X), sampled.labels_)
    assert_allclose(sampled.inertia_, -sampled.score(X))
    assert sampled.inertia_ < 1.06 * KMedoids(3, metric, random_state=0).fit(X).inertia_


def test_samples_find_a_small_far_clump():
    X = blobs(np.random.default_rng(0), 100_000, 3, k=4)
    X[:3] += 1e6
    model = KMedoids(5, sample_size=300, random_state=0).fit(X)
    assert (model.labels_ == model.labels_[0]).sum() == 3


@pytest.mark.parametrize("method", ["fasterpam", "clara"])
def test_too_few_distinct_rows_give_distinct_medoids_and_a_warning(method):
    with pytest.warns(gunjip.ConvergenceWarning, match="Only 2 of n_clusters=4"):
        model = KMedoids(4, method=method, sample_size=9).fit([[0.0], [1.0]] * 20)
    assert (len(set(model.medoid_indices_)), model.inertia_) == (4, 0)


@pytest.mark.parametrize("init", [[0, 0], [0, 3], [-1, 1], [0], [[0.0], [1.0]]])
def test_a_bad_start_is_named(init):
    with pytest.raises(ValueError, match="init must"):
        KMedoids(2, init=init).fit([[0.0], [1.0], [2.0]])
