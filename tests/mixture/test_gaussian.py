import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score
from support import KINDS, as_matrices, blobs, in_child, linux_only, three_ellipses

from gunjip import ConvergenceWarning, GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")
FITTED = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


def start_for(X, k, kind):
    rng, cols = np.random.default_rng(1), X.shape[1]
    roots = np.eye(cols) + 0.2 * rng.normal(size=(k, cols, cols)) / cols**0.5
    full = roots @ roots.transpose(0, 2, 1) / 9
    precisions = {
        "full": full,
        "tied": full[0],
        "diag": full[:, range(cols), range(cols)],
        "spherical": full[:, 0, 0],
    }
    means = np.nan_to_num(X[:k]) + 0.1
    return {
        "n_components": k,
        "covariance_type": kind,
        "weights_init": rng.dirichlet(np.full(k, 9)),
        "means_init": means,
        "precisions_init": precisions[kind],
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "cols", "k"),
    [(7, 1, 2), (333, 2, 3), (2501, 3, 27), (900, 11, 4), (1100, 37, 3), (700, 70, 2)],
)
def test_each_iteration_matches_scikit_learns(kind, rows, cols, k, simd):
    X = blobs(np.random.default_rng(0), rows, cols, k, spread=4 / cols**0.5)
    params = start_for(X, k, kind) | {"reg_covar": 1e-3, "max_iter": 1, "warm_start": True}
    ours, theirs = GaussianMixture(**params), mixture.GaussianMixture(**params)
    for _ in range(4):
        ours.fit(X), theirs.fit(X)
        for name in (*FITTED, "lower_bound_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10, err_msg=name)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        for Q in (X * 1.5, X[:1]):
            assert_allclose(getattr(ours, method)(Q), getattr(theirs, method)(Q), 1e-8, 1e-13)


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_rows_score_by_the_definition_alone_or_together(kind, dtype, simd):
    X = blobs(np.random.default_rng(0), 900, 77, k=3, spread=0.3).astype(dtype)
    model = GaussianMixture(3, covariance_type=kind, max_iter=3, random_state=0).fit(X)
    upper = np.broadcast_to(model.precisions_cholesky_, (3, 77, 77)).astype(float)
    precisions, tolerance = upper @ upper.transpose(0, 2, 1), 300 * np.finfo(dtype).eps
    assert_allclose(precisions @ as_matrices(model), [np.eye(77)] * 3, atol=tolerance)
    logs = [
        stats.multivariate_normal(mean, np.linalg.inv(precision)).logpdf(X[:70]) + np.log(weight)
        for weight, mean, precision in zip(model.weights_, model.means_, precisions, strict=True)
    ]
    lower = np.linalg.cholesky(precisions).astype(dtype)
    for factors in (model.precisions_cholesky_, lower if kind == "full" else lower[0]):
        model.precisions_cholesky_ = factors
        alone = np.concatenate([model.score_samples(row) for row in X[:70, None]])
        for found in (alone, model.score_samples(X[:70])):
            assert_allclose(found, special.logsumexp(logs, axis=0), rtol=tolerance)
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        model.predict(X[:1] * np.nan)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_an_iteration_on_very_wide_rows_matches_scikit_learns(kind, simd):
    X = blobs(np.random.default_rng(0), 301, 331, 3, spread=0.05)
    params = start_for(X, 3, kind) | {"reg_covar": 0.1, "max_iter": 1}
    params["means_init"] = X.mean(axis=0) + 0.05 * X[:3]
    if kind != "spherical":
        params["precisions_init"] = params["precisions_init"][[0, 0, 0]]
    ours, theirs = GaussianMixture(**params).fit(X), mixture.GaussianMixture(**params).fit(X)
    for name in (*FITTED, "lower_bound_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10, err_msg=name)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e4, 1), (0, 1e-15), (0, 1e15)])
def test_wide_floats_score_as_doubles_do_however_near_or_far(kind, offset, unit, simd):
    X = (blobs(np.random.default_rng(0), 700, 171, k=3, spread=0.3) * unit + offset).astype("f")
    model = GaussianMixture(3, covariance_type=kind, max_iter=2, random_state=0).fit(X)
    far = np.full((1, 171), min(1e22 * unit, 9e18), "f")
    rows = np.concatenate([X[:139], model.means_, far, -far])
    with np.errstate(over="ignore"):
        exact = model.score_samples(rows.astype(float)).astype("f")
    assert_allclose(model.score_samples(rows), exact, rtol=2e-6)
    assert_array_equal(model.predict(rows)[:-2], model.predict(rows.astype(float))[:-2])
    rows[77, 170] = np.inf
    with pytest.raises(ValueError, match="row 77, column 170"):
        model.predict(rows)


def test_full_precisions_start_the_right_way_round():
    X, means = np.random.default_rng(0).normal(size=(200, 2)), np.array([[-1.0, 0], [1, 0.5]])
    P = np.array([[[4, 1.8], [1.8, 1]], [[1, -0.9], [-0.9, 2]]])
    r = np.array(
        [
            stats.multivariate_normal(m, np.linalg.inv(p)).pdf(X)
            for m, p in zip(means, P, strict=True)
        ]
    )
    r /= r.sum(axis=0)
    model = GaussianMixture(
        2, weights_init=[0.5, 0.5], means_init=means, precisions_init=P, max_iter=1
    )
    assert_allclose(model.fit(X).means_, r @ X / r.sum(axis=1)[:, None], rtol=1e-10)


def test_both_criteria_choose_three_ellipses():
    X = three_ellipses()
    models = [GaussianMixture(k, n_init=5, random_state=0).fit(X) for k in range(1, 8)]
    assert np.argmin([m.bic(X) for m in models]) == np.argmin([m.aic(X) for m in models]) == 2
    model = GaussianMixture(3, tol=1e-9, max_iter=1000, random_state=0).fit(X)
    assert_allclose(np.sort(model.weights_), [0.2034, 0.3963, 0.4004], atol=1e-4)
    assert_allclose([model.bic(X), model.aic(X)], [8188.80, 8101.57], atol=0.01)
    densities = model.score_samples(X)
    assert (densities < np.percentile(densities, 4)).sum() == 50


@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random_from_data", "random", "labels"])
def test_every_start_reaches_the_optimum(init):
    X = three_ellipses()
    init = np.digitize(X[:, 0], [-0.7, 2]) if init == "labels" else init
    model = GaussianMixture(3, init_params=init, n_init=6, tol=1e-8, max_iter=2000, random_state=0)
    assert model.fit(X).bic(X) == pytest.approx(8188.80, abs=0.02)
    assert model.converged_ and len(model.lower_bounds_) == model.n_iter_
    assert np.diff(model.lower_bounds_).min() > -1e-9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trouble", ["tiny", "outlier", "distant"])
def test_default_regularisation_keeps_clusters_apart(kind, trouble):
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 2)) + np.array([[0, 0], [9, 0], [0, 9]])[y]
    if trouble == "outlier":
        X[0], y[0] = 1e7, 3
    X = X * 1e-4 if trouble == "tiny" else X + 1e6 * (y == 2)[:, None] * (trouble == "distant")
    model = GaussianMixture(y.max() + 1, covariance_type=kind, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.predict(X)) == 1
    assert_allclose(
        np.diag(as_matrices(model)[model.predict(X)[1]]), X[y == 1].var(axis=0), rtol=0.2
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("reg_covar", ["auto", 1e-12])
def test_collapsing_components_stay_finite(kind, dtype, reg_covar):
    line = np.repeat([0.0, 1, 2, 5], 10)[:, None] * [1e5, 2e5, 0]
    model = GaussianMixture(6, covariance_type=kind, reg_covar=reg_covar, random_state=0)
    for X in (line, line + np.linspace(0, 1e4, 40)[:, None] * [1, 2, 0]):
        model.fit(X.astype(dtype)).partial_fit(X.astype(dtype))
        assert all(np.isfinite(getattr(model, name)).all() for name in FITTED)
        assert np.isfinite(model.score(X)) and np.isfinite(model.sample(9)[0]).all()
        assert_allclose(model.predict_proba([[1e100, 0, -1e100]]).sum(), 1)
    with pytest.raises(ValueError, match="collapsed"):
        model.set_params(reg_covar=0).fit(line)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batch", [25, 200])
def test_partial_fit_ends_near_batch_em(kind, batch):
    X = np.random.default_rng(0).permutation(np.tile(three_ellipses(), (4, 1)))
    streamed = GaussianMixture(3, covariance_type=kind, random_state=0).partial_fit(X[:200])
    for first in range(200, len(X), batch):
        streamed.partial_fit(X[first : first + batch])
    whole = GaussianMixture(3, covariance_type=kind, n_init=5, random_state=0).fit(X)
    assert streamed.score(X) > whole.score(X) - 0.02


def test_partial_fit_crosses_a_plateau_in_one_pass():
    """Components that start together part slowly: batch EM takes dozens of iterations."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 1)) + rng.choice([-1.6, 1.6], (200_000, 1))
    start = {"means_init": [[-0.4], [0.4]], "precisions_init": np.full((2, 1, 1), 1 / 3.4)}
    streamed = GaussianMixture(2, weights_init=[0.5, 0.5], **start)
    for batch in np.split(X, 200):
        streamed.partial_fit(batch)
    assert streamed.score(X) > GaussianMixture(2, random_state=0).fit(X).score(X) - 0.002


@pytest.mark.parametrize("kind", KINDS)
def test_in_partial_fit_a_weight_is_a_repeat_and_edits_are_kept(kind):
    X = np.random.default_rng(0).permutation(three_ellipses())
    counts = np.arange(250) % 4 * 30
    weighted, repeated = (
        GaussianMixture(3, covariance_type=kind, random_state=0).fit(X) for _ in "ab"
    )
    for batch in np.split(X, 5):
        weighted.partial_fit(batch, sample_weight=counts)
        repeated.partial_fit(batch.repeat(counts, axis=0))
    assert_allclose(weighted.covariances_, repeated.covariances_, rtol=1e-9)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_")[
        : 2 if kind == "tied" else 4
    ]:
        setattr(weighted, name, np.roll(getattr(weighted, name), 1, axis=0))
    edited = weighted.means_.copy()
    assert_allclose(weighted.partial_fit(X).means_, edited, atol=0.1)


def conditionals(model, X):
    """For each row and component: the weighted log density, the filled row and its covariance."""
    k, (n, cols) = model.n_components, X.shape
    logs, filled, spreads = np.empty((n, k)), np.empty((n, k, cols)), np.zeros((n, k, cols, cols))
    for (i, row), (c, S) in ((a, b) for a in enumerate(X) for b in enumerate(as_matrices(model))):
        seen, mean = ~np.isnan(row), model.means_[c]
        gap, inverse = (row - mean)[seen], np.linalg.inv(S[np.ix_(seen, seen)])
        logs[i, c] = (np.linalg.slogdet(inverse / 2 / np.pi)[1] - gap @ inverse @ gap) / 2
        filled[i, c] = mean + S[:, seen] @ inverse @ gap
        spreads[i, c] = S - S[:, seen] @ inverse @ S[seen]
    return logs + np.log(model.weights_), filled, spreads


def with_holes(rows, cols, k, spread=1.5):
    rng = np.random.default_rng(0)
    X = blobs(rng, rows, cols, k, spread) @ (np.eye(cols) + 0.3 * rng.normal(size=(cols, cols)))
    return np.where(rng.random(X.shape) < 0.2, np.nan, X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("cols", "k"), [(2, 3), (6, 9)])
def test_a_step_with_missing_cells_is_exact_em(kind, cols, k, simd):
    X = with_holes(120, cols, k)
    X[20] = np.nan
    params = start_for(X, k, kind) | {"missing": "marginalize", "reg_covar": 0.01}
    before, after = (GaussianMixture(**params, max_iter=n).fit(X) for n in (0, 1))
    logs, filled, spreads = conditionals(before, X)
    shares = special.softmax(logs, axis=1)
    assert_allclose(before.score_samples(X), special.logsumexp(logs, axis=1), atol=1e-10)
    assert_allclose(before.predict_proba(X), shares, atol=1e-12)
    assert_array_equal(before.predict(X), logs.argmax(axis=1))
    assert_allclose(before.impute(X), np.einsum("ic,icj->ij", shares, filled), atol=1e-10)
    assert_array_equal(before.impute(X)[~np.isnan(X)], X[~np.isnan(X)])

    masses = shares.sum(axis=0)
    means = np.einsum("ic,icj->cj", shares, filled) / masses[:, None]
    squares = np.einsum("icj,icl->icjl", filled - means, filled - means) + spreads
    full = np.einsum("ic,icjl->cjl", shares / masses, squares) + 0.01 * np.eye(cols)
    diagonal = np.einsum("cjj->cj", full)
    forms = {
        "full": full,
        "tied": np.average(full, 0, masses),
        "diag": diagonal,
        "spherical": diagonal.mean(axis=1),
    }
    assert_allclose(after.means_, means, atol=1e-10)
    assert_allclose(after.covariances_, forms[kind], atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_the_likelihood_never_falls_with_missing_cells(kind):
    model = GaussianMixture(4, covariance_type=kind, missing="marginalize", tol=0, random_state=0)
    assert np.diff(model.fit(with_holes(3000, 5, 4)).lower_bounds_).min() > -1e-10


@pytest.mark.parametrize("seed", range(6))
def test_missing_cells_make_no_clusters_of_their_own(seed):
    rng = np.random.default_rng(seed)
    centers, y = (
        12 * np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1], [2, 2, 2]]),
        np.arange(2000) % 5,
    )
    X = np.where(rng.random((2000, 3)) < 0.2, np.nan, centers[y] + rng.normal(size=(2000, 3)))
    means = GaussianMixture(5, missing="marginalize", random_state=seed).fit(X).means_
    assert np.abs(means[:, None] - centers).max(axis=2).min(axis=0).max() < 0.3


def test_marginalizing_still_refuses_infinity_and_empty_columns():
    X = with_holes(50, 3, 2)
    model = GaussianMixture(2, missing="marginalize").fit(X)
    X[9] = np.nan, 0, np.inf
    for use in (model.fit, model.partial_fit, model.impute, model.predict):
        with pytest.raises(ValueError, match="infinity at row 9, column 2"):
            use(X)
    with pytest.raises(ValueError, match="column 2 of X has no values"):
        model.fit(X * [1, 1, np.nan])


@pytest.mark.parametrize("kind", KINDS)
def test_probability_is_the_integral_of_the_density(kind):
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(three_ellipses())
    nodes, weights = np.polynomial.legendre.leggauss(200)
    grid = np.stack(np.meshgrid(1.5 * nodes, 2 * nodes + 1), axis=-1).reshape(-1, 2)
    integral = 3 * np.exp(model.score_samples(grid)) @ np.outer(weights, weights).ravel()
    assert model.probability([-1.5, -1], [1.5, 3]) == pytest.approx(integral, abs=1e-6)
    tail = model.weights_ @ stats.norm.sf(
        12, model.means_[:, 0], as_matrices(model)[:, 0, 0] ** 0.5
    )
    assert_allclose(model.probability([[12, -np.inf], [-np.inf, -np.inf]], np.inf), [tail, 1])
    with pytest.raises(ValueError, match="must not exceed"):
        model.probability(1, 0)


def test_probability_in_many_correlated_columns():
    # With all correlations 1/2, an orthant of d columns has mass 1 / (d + 1).
    precision = np.linalg.inv(np.eye(5) + 1)[None]
    model = GaussianMixture(
        weights_init=[1], means_init=np.zeros((1, 5)), precisions_init=precision, max_iter=0
    )
    assert model.fit(np.eye(5)).probability(0, np.inf) == pytest.approx(1 / 6, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_are_fresh_repeatable_and_of_the_right_law(kind):
    model, twin = (
        GaussianMixture(3, covariance_type=kind, random_state=0).fit(three_ellipses())
        for _ in range(2)
    )
    X, y = model.sample(60_000)
    for c, covariance in enumerate(as_matrices(model)):
        assert_allclose(np.cov(X[y == c].T), covariance, atol=0.05)
        assert_allclose(
            [*X[y == c].mean(axis=0), np.mean(y == c)],
            [*model.means_[c], model.weights_[c]],
            atol=0.04,
        )
    assert_array_equal(twin.sample(60_000)[0], X)
    assert (model.sample(5)[0] != model.sample(5)[0]).all()
    assert_array_equal(model.sample(5, random_state=1)[0], twin.sample(5, random_state=1)[0])


def test_a_model_set_by_hand_works_with_any_factor_of_its_precisions():
    X = three_ellipses()
    fitted, built = GaussianMixture(3, random_state=0).fit(X), GaussianMixture(3)
    built.weights_, built.means_, built.covariances_ = (getattr(fitted, n) for n in FITTED[:3])
    built.precisions_cholesky_ = np.linalg.cholesky(fitted.precisions_)
    assert_allclose(built.score_samples(X), fitted.score_samples(X))


def test_stopping_early_warns_and_a_changed_model_cannot_resume():
    X = three_ellipses()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = GaussianMixture(3, max_iter=1, warm_start=True).fit(X)
    with pytest.raises(ValueError, match="differs from the fitted"):
        model.set_params(n_components=4).fit(X)


@linux_only
def test_memory_does_not_grow_with_rows_times_components():
    mb = in_child("""
        X = np.random.default_rng(0).random((200_000, 2))
        model = gunjip.GaussianMixture(300, init_params="random_from_data", tol=1e9)
        out = extra_peak_mb(lambda: model.fit(X).predict(X))
    """)
    assert mb < 200_000 * 300 * 8 / 2**20 / 15
