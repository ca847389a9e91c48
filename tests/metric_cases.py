"""Items for each metric, and its distances by the definition or by SciPy."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def edit_distance(a, b):
    row = np.arange(len(b) + 1)
    codes, steps = np.array([ord(c) for c in b]), np.arange(len(b) + 1)
    for i, letter in enumerate(a, 1):
        row = np.r_[i, np.minimum(row[1:] + 1, row[:-1] + (codes != ord(letter)))]
        row = np.minimum.accumulate(row - steps) + steps
    return row[-1]


def warped_distance(a, b, band=None):
    a, b = (np.reshape(s, (len(s), -1)) for s in (a, b))
    squares = cdist(a, b, "sqeuclidean").tolist()
    band, excess = np.inf if band is None else band, len(b) - len(a)
    costs = [[0] + [np.inf] * len(b)] + [[np.inf] * (len(b) + 1) for _ in a]
    for i in range(len(a)):
        for j in range(len(b)):
            if min(excess, 0) - band <= j - i <= max(excess, 0) + band:
                before = min(costs[i][j], costs[i][j + 1], costs[i + 1][j])
                costs[i + 1][j + 1] = squares[i][j] + before
    return costs[-1][-1] ** 0.5


def gower_distances(X, Y, nominal=(), w=None):
    ranges = np.nanmax(np.vstack([X, Y]), axis=0) - np.nanmin(np.vstack([X, Y]), axis=0)
    gaps = np.abs(X[:, None] - Y) / ranges
    gaps[:, :, nominal] = np.sign(gaps[:, :, nominal])
    weights = ~np.isnan(gaps) * (np.ones(X.shape[1]) if w is None else w)
    total = weights.sum(axis=2)
    return np.where(total > 0, np.nansum(gaps * weights, axis=2) / np.where(total, total, 1), 1)


def haversine_distances(X, Y):
    half = np.sin((X[:, None] - Y) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(half[..., 0] + np.cos(X[:, :1]) * np.cos(Y[:, 0]) * half[..., 1]))


def each_pair(measure):
    return lambda X, Y, **params: np.array([[measure(a, b, **params) for b in Y] for a in X], float)


def words(rng, n, longest=14):
    letters = np.array(list("abcé\U0001f600\0"), dtype=object)
    return ["".join(rng.choice(letters, rng.integers(longest + 1))) for _ in range(n)]


def series(rng, n, channels=()):
    return [rng.normal(size=(rng.integers(1, 9), *channels)) for _ in range(n)]


def with_gaps(rng, n):
    X = np.column_stack([rng.normal(size=(n, 2)), rng.integers(4, size=n)])
    return np.where(rng.random(X.shape) < 0.25, np.nan, X)


def normal(cols):
    return lambda rng, n: rng.normal(size=(n, cols))


def binary(cols):
    return lambda rng, n: (
        (rng.random((n, cols)) < 0.3) | np.eye(cols, dtype=bool)[rng.integers(cols, size=n)]
    )


def thin(rng, n):
    X = rng.normal(size=(n, 300)) * (rng.random((n, 300)) < 0.03)
    X[:, 7] = rng.normal(size=n)
    return sparse.csr_array(X)


def by_scipy(name):
    def measure(X, Y, **params):
        return cdist(*(A.toarray() if sparse.issparse(A) else A for A in (X, Y)), name, **params)

    return measure


def case(metric, make, oracle=None, **params):
    return metric, params, make, oracle or by_scipy(metric)


def taxicab(a, b, factor=1):
    return factor * np.abs(a - b).sum()


W = np.array([2.0, 0.0, 0.5, 1.0, 3.0])
VI = np.linalg.inv(np.cov(np.random.default_rng(0).normal(size=(5, 9))))
BINARY = ("jaccard", "dice", "rogerstanimoto", "sokalsneath", "yule")
PLAIN = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")
CASES = {
    **{
        f"{name}-{cols}": case(name, normal(cols))
        for name in (*PLAIN, "correlation")
        for cols in (3, 11, 70)
    },
    **{f"{name}-sparse": case(name, thin) for name in PLAIN},
    **{f"{name}-weighted": case(name, normal(5), w=W) for name in PLAIN[:4]},
    **{f"minkowski-{p}": case("minkowski", normal(5), p=p) for p in (0.5, 1.5, 3, np.inf)},
    **{name: case(name, binary(70)) for name in BINARY},
    "minkowski-weighted": case("minkowski", normal(5), p=3, w=W),
    "matching": case("matching", binary(9), by_scipy("hamming")),
    "hamming": case("hamming", lambda rng, n: rng.integers(3, size=(n, 5)), w=W),
    "canberra": case("canberra", normal(6)),
    "braycurtis": case("braycurtis", lambda rng, n: rng.random((n, 6))),
    "seuclidean": case("seuclidean", normal(5), V=W + 1),
    "mahalanobis": case("mahalanobis", normal(5), VI=VI),
    "haversine": case(
        "haversine", lambda rng, n: rng.uniform(-1, 1, (n, 2)) * [1.5, 3.1], haversine_distances
    ),
    "levenshtein": case("levenshtein", words, each_pair(edit_distance)),
    "dtw": case("dtw", series, each_pair(warped_distance)),
    "dtw-band": case("dtw", series, each_pair(warped_distance), band=1),
    "dtw-channels": case("dtw", lambda rng, n: series(rng, n, (3,)), each_pair(warped_distance)),
    "gower": case(
        "gower",
        with_gaps,
        lambda X, Y, **_: gower_distances(X, Y, [2], W[2:]),
        kinds={2: "nominal"},
        w=W[2:],
    ),
    "callable": case(taxicab, normal(3), each_pair(taxicab), factor=2),
}


def take(X, rows):
    return [X[i] for i in rows] if isinstance(X, list) else X[rows]


def with_copies(name, n, seed=0):
    """The metric, its parameters, `n` items of which half are copies, and their distances."""
    metric, params, make, oracle = CASES[name]
    rng = np.random.default_rng(seed)
    X = make(rng, n // 2)
    rows = rng.permutation(np.r_[np.arange(n // 2), rng.integers(n // 8, size=n - n // 2)])
    return metric, params, take(X, rows), oracle(X, X, **params)[np.ix_(rows, rows)]
