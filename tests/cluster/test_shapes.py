"""CURE and ROCK against their papers, and Chameleon on shapes. tests/c replays its merges."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from support import SHAPES, blobs, partition, squared_distances

import gunjip
from gunjip import CURE, ROCK, Chameleon, ConvergenceWarning

# ---- CURE


def naive_cure(X, k, most, shrink):
    members, scattered, points = [[i] for i in range(len(X))], list(X[:, None]), list(X[:, None])
    while len(members) > k:
        owners = np.repeat(range(len(points)), list(map(len, points)))
        gaps = squared_distances(*[np.vstack(points)] * 2)
        gaps[owners[:, None] >= owners] = np.inf
        a, b = owners[list(np.unravel_index(gaps.argmin(), gaps.shape))]
        members[a] += members.pop(b)
        mean, pool = X[members[a]].mean(axis=0), np.vstack([scattered[a], scattered.pop(b)])
        chosen = []
        while len(chosen) < min(most, len(pool)):
            chosen.append(pool[squared_distances(pool, chosen or [mean]).min(axis=1).argmax()])
        del points[b]
        scattered[a] = np.array(chosen)
        points[a] = scattered[a] + shrink * (mean - scattered[a])
    return points


@pytest.mark.parametrize("shape", ["blobs", "uniform", "offset", "two_scales"])
@pytest.mark.parametrize(("cols", "most", "shrink"), [(2, 4, 0.3), (3, 10, 0.0), (20, 3, 0.8)])
def test_cure_matches_the_paper(shape, cols, most, shrink):
    X = SHAPES[shape](np.random.default_rng(0), 90, cols)
    model = CURE(5, n_representatives=most, shrink=shrink, min_share=0).fit(X)
    for label, points in enumerate(naive_cure(X, 5, most, shrink)):
        found = model.representatives_[model.representative_labels_ == label]
        assert_allclose(np.sort(found, axis=0), np.sort(points, axis=0), rtol=1e-12, atol=1e-9)
    nearest = squared_distances(X, model.representatives_).argmin(axis=1)
    assert_array_equal(model.labels_, model.representative_labels_[nearest])


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("shape", ["blobs", "duplicates"])
def test_cure_spans_single_and_centroid_linkage(shape, simd, monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", simd)
    X = SHAPES[shape](np.random.default_rng(0), 700, 3)
    single = CURE(12, n_representatives=700, shrink=0, min_share=0).fit_predict(X)
    assert partition(single) == partition(gunjip.MSTClustering(12, min_share=0).fit_predict(X))
    labels = gunjip.AgglomerativeClustering(12, linkage="centroid").fit_predict(X)
    means = [X[labels == label].mean(axis=0) for label in dict.fromkeys(labels)]
    assert_allclose(
        CURE(12, n_representatives=1, shrink=1, min_share=0).fit(X).representatives_, means
    )


@pytest.mark.parametrize("model", [CURE(3, max_samples=1500, random_state=0), Chameleon(3)])
def test_outliers_use_up_no_cluster(model):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=30_000)
    X = np.c_[rng.random(30_000) * 6, rng.random(30_000) + 2.5 * truth]
    X[:150] = rng.normal(size=(150, 2)) * 40
    assert adjusted_rand_score(truth[150:], model.fit_predict(X)[150:]) > 0.99


# ---- ROCK


def survey(n=160, cols=9, noise=0.25):
    rng = np.random.default_rng(0)
    truth = np.arange(n) % 3
    answers = rng.integers(4, size=(3, cols))[truth]
    answers = np.where(rng.random((n, cols)) < noise, rng.integers(4, size=(n, cols)), answers)
    return np.where(rng.random((n, cols)) < 0.05, np.nan, answers), truth


def neighbors_of(A, B, theta):
    shared = (A[:, None] == B).sum(axis=2)
    either = (~np.isnan(A)).sum(axis=1)[:, None] + (~np.isnan(B)).sum(axis=1) - shared
    return shared / either >= theta


@pytest.mark.filterwarnings("ignore::gunjip.ConvergenceWarning")
@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("theta", [0.2, 0.5, 0.8])
def test_each_of_rocks_merges_has_the_highest_goodness(theta, simd, monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", simd)
    X = survey()[0]
    near = (neighbors_of(X, X, theta) & ~np.eye(len(X), dtype=bool)) * 1.0
    links, sizes, power = near @ near, np.ones(len(X)), 1 + 2 * (1 - theta) / (1 + theta)
    for a, b in ROCK(3, theta).fit(X).merges_:
        np.fill_diagonal(links, 0)
        goodness = links / (
            (sizes + sizes[:, None]) ** power - sizes**power - sizes[:, None] ** power
        )
        assert 0 < goodness[a, b] == pytest.approx(goodness.max(), rel=1e-12)
        links[a] += links[b]
        links[:, a] += links[:, b]
        links[b] = links[:, b] = 0
        sizes[a] += sizes[b]
    assert not (links - np.diag(links.diagonal())).any()


def test_rocks_labels_undo_the_last_merges_and_new_rows_follow_the_paper():
    X, truth = survey(400)
    model = ROCK(3, 0.3, min_share=0).fit(X[:200])
    edges = sparse.coo_array((np.ones(197), model.merges_[:-2].T), shape=(200, 200))
    assert partition(model.labels_) == partition(connected_components(edges, directed=False)[1])
    assert adjusted_rand_score(model.labels_, truth[:200]) > 0.9
    new = np.vstack([X[200:], np.full(9, 7.0)])
    new[::3, :2] = 5
    members = model.labels_[:, None] == np.arange(3)
    shares = (
        neighbors_of(new, X[:200], 0.3) * 1.0 @ members / (members.sum(axis=0) + 1) ** (0.7 / 1.3)
    )
    assert_array_equal(model.predict(new), np.where(shares.any(axis=1), shares.argmax(axis=1), -1))


def test_rock_takes_tables_as_users_hold_them():
    X, truth = survey(900, noise=0.15)
    expected = ROCK(3, max_samples=300, random_state=0).fit(X).labels_
    assert adjusted_rand_score(expected[expected >= 0], truth[expected >= 0]) > 0.97
    assert np.mean(expected < 0) < 0.05
    cells = [[None if np.isnan(v) else "wxyz"[int(v)] for v in row] for row in X]
    frame = pd.DataFrame(cells, columns=list("abcdefghi"))
    for held in (cells, frame, frame.astype("category"), frame.fillna(""), pl.from_pandas(frame)):
        model = ROCK(3, max_samples=300, random_state=0).fit(held)
        assert_array_equal(model.labels_, expected)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(held), model.predict(held))
    with pytest.raises(ValueError, match="another order"):
        model.predict(frame[list("bacdefghi")])
    baskets = pd.get_dummies(frame).to_numpy()
    for held in (baskets, sparse.csr_array(baskets)):
        model = ROCK(3, metric="jaccard", max_samples=300, random_state=0)
        assert_array_equal(model.fit_predict(held), expected)
    table = gunjip.pairwise_distances(baskets, metric="jaccard")
    assert_array_equal(ROCK(3, metric="precomputed").fit_predict(table), ROCK(3).fit_predict(X))


def test_rock_says_when_links_run_out():
    X = np.repeat(np.arange(3), 5)[:, None].repeat(2, axis=1)
    with pytest.warns(ConvergenceWarning, match="found 3 clusters"):
        assert ROCK(2).fit_predict(X).tolist() == X[:, 0].tolist()
    with pytest.warns(ConvergenceWarning, match="found 0 clusters"):
        assert ROCK(2).fit(X[::5]).predict(X).max() == -1


def test_rock_parts_baskets_that_share_items():
    baskets = [
        *itertools.combinations([0, 1, 2, 3, 4], 3),
        *itertools.combinations([0, 1, 5, 6], 3),
    ]
    X = np.array([np.isin(range(7), basket) for basket in baskets])
    labels = ROCK(2, 0.5, metric="jaccard").fit_predict(X)
    assert len(set(labels[:10])) == 1 and labels[-1] == labels[-2] != labels[0]


# ---- Chameleon


def rings_in_noise(n):
    rng = np.random.default_rng(0)
    truth, angles = rng.integers(3, size=n), rng.random(n) * 2 * np.pi
    X = (1 + 2 * truth + rng.random(n))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    X[: n // 15], truth[: n // 15] = rng.uniform(-7, 7, (n // 15, 2)), -1
    return X, truth


@pytest.mark.parametrize("n", [3000, 50_000])
def test_chameleon_parts_rings_that_noise_bridges(n):
    X, truth = rings_in_noise(n)
    model = Chameleon(3).fit(X)
    assert adjusted_rand_score(truth[truth >= 0], model.labels_[truth >= 0]) > 0.98
    assert_array_equal(model.predict(X), model.labels_)


def test_chameleons_pieces_are_small_connected_and_within_clusters():
    X = rings_in_noise(2000)[0]
    model = Chameleon(3, n_neighbors=12, n_subclusters=40).fit(X)
    pieces = model.subcluster_labels_
    rows, columns = gunjip.NearestNeighbors(n_neighbors=12).fit(X).kneighbors_graph().nonzero()
    inside = pieces[rows] == pieces[columns]
    graph = sparse.coo_array((np.ones(inside.sum()), (rows[inside], columns[inside])), (2000, 2000))
    assert partition(connected_components(graph, directed=False)[1]) == pieces.tolist()
    assert np.bincount(pieces).max() <= 50
    assert inside.mean() > 0.8
    assert len(set(zip(pieces, model.labels_, strict=True))) == pieces.max() + 1


def test_chameleon_joins_the_nearest_of_parts_that_no_edge_joins():
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[:, 0] += np.repeat([0, 30, 200, 240], 100)
    assert Chameleon(2).fit_predict(X).tolist() == [0] * 200 + [1] * 200


def test_chameleon_under_other_metrics_and_with_copies():
    X = blobs(np.random.default_rng(0), 300, 3, k=4, spread=20)
    labels = Chameleon(4, metric="manhattan").fit_predict(X)
    table = gunjip.pairwise_distances(X, metric="manhattan")
    assert_array_equal(Chameleon(4, metric="precomputed").fit_predict(table), labels)
    copied = Chameleon(4, metric="manhattan").fit_predict(X.repeat(30, axis=0))
    assert_array_equal(copied, labels.repeat(30))
    words = [stem + a + b for stem in ("aaaaaa", "zzzzzz") for a in "pqrs" for b in "tuvw"]
    assert Chameleon(2, metric="levenshtein").fit_predict(words).tolist() == [0] * 16 + [1] * 16


@pytest.mark.parametrize("cls", [CURE, Chameleon])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (2, 2), (5, 1), (7, 7), (40, 39)])
def test_any_count_of_clusters_is_met(cls, n, k):
    assert len(set(cls(k).fit_predict(blobs(np.random.default_rng(0), n, 2)))) == k
