from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, stats
from sklearn import decomposition
from support import sparse_rows

from gunjip import PCA

ATTRIBUTES = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
)


def rows(n, cols, seed=0):
    rng = np.random.default_rng(seed)
    strong = rng.normal(size=(n, 6)) * [9, 7, 5, 4, 3, 2] @ rng.normal(size=(6, cols))
    return strong + rng.normal(size=(n, cols)) + 3


def assert_agrees(ours, theirs, X, new):
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)
    assert_allclose(ours.transform(X), theirs.transform(new), atol=1e-7)
    # With whitening on, scikit-learn squares the variances of its density.
    assert_allclose(
        ours.score_samples(X), copy(theirs).set_params(whiten=False).score_samples(new), rtol=1e-7
    )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("n", "cols", "kept"),
    [(300, 7, None), (3000, 37, 0.9), (300, 20, "mle"), (400, 130, 5), (40, 90, 4), (700, 400, 3)],
)
def test_it_agrees_with_a_full_svd(n, cols, kept, whiten, simd):
    X = rows(n, cols)
    ours = PCA(kept, whiten=whiten).fit(X)
    theirs = decomposition.PCA(kept, whiten=whiten, svd_solver="full").fit(X)
    assert_agrees(ours, theirs, X[:55], X[:55])
    Z = ours.transform(X[:55])
    assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-8)
    assert_array_equal(ours.transform(X[7:8])[0], Z[7])
    if not whiten:
        assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-8)
        assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-8)


@pytest.mark.parametrize("cols", [1, 2, 3, 4, 5, 16, 21, 259])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_projection_follows_its_definition_at_every_width(cols, dtype, simd):
    X = (np.random.default_rng(0).normal(size=(601, cols)) + 1e4).astype(dtype)
    model = PCA((cols + 1) // 2, whiten=True).fit(X)
    gaps = X - X.mean(axis=0, dtype=float)
    expected = gaps @ model.components_.T / np.sqrt(model.explained_variance_)
    assert_allclose(model.transform(X), expected, atol=1e-5 if dtype == np.float32 else 1e-10)
    assert_allclose(
        model.explained_variance_, np.linalg.svd(gaps)[1][: len(expected.T)] ** 2 / 600, rtol=1e-5
    )
    density = stats.multivariate_normal(np.zeros(cols), model.get_covariance()).logpdf(gaps)
    assert_allclose(model.score_samples(X), density, rtol=1e-5)
    X[600, -1] = np.inf
    for method in (model.transform, model.fit):
        with pytest.raises(ValueError, match=f"infinity at row 600, column {cols - 1}"):
            method(X)


def test_columns_beyond_one_band_are_all_multiplied():
    X = rows(1200, 1100).astype(np.float32)
    centered = X - X.mean(axis=0, dtype=float)
    expected = linalg.eigvalsh(centered.T @ centered / 1199)[::-1][:4]
    assert_allclose(PCA(4).fit(X).explained_variance_, expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(300, 40), (200, 700)])
def test_sparse_rows_give_the_dense_components(shape):
    X = sparse_rows(np.random.default_rng(0), shape, 0.05)
    theirs = decomposition.PCA(3, svd_solver="full").fit(X.toarray())
    assert_agrees(PCA(3).fit(X), theirs, X, X.toarray())


@pytest.mark.parametrize("shape", [(200, 9), (12, 700)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_are_repeats_on_every_route(shape, form):
    X = rows(*shape)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    ours, theirs = PCA(2).fit(form(X), sample_weight=weights), PCA(2).fit(X.repeat(weights, axis=0))
    for name in ATTRIBUTES[:5]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)


@pytest.mark.parametrize(("shift", "scale"), [(2e4, 1), (0, 1e17), (0, 1e-17)])
def test_float32_is_accurate_far_from_the_origin_and_at_any_scale(shift, scale):
    X = (np.random.default_rng(0).normal(size=(5000, 3)) * [3, 2, 1] * scale + shift).astype("f4")
    expected = linalg.eigvalsh(np.cov(X.astype(float).T))[::-1]
    model = PCA().fit(X)
    assert_allclose(model.explained_variance_, expected, rtol=1e-5)
    assert_allclose(model.transform(X).astype(float).var(axis=0, ddof=1), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "spreads"), [("f8", [1, 1e-3, 1e-6, 1e-9]), ("f4", [1, 1e-2, 1e-3, 1e-4])]
)
@pytest.mark.parametrize(("n", "cols", "kept"), [(2000, 4, 4), (2000, 9, 4), (30, 60, 4)])
def test_weak_directions_are_whitened(dtype, spreads, n, cols, kept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4)) * spreads @ linalg.qr(rng.normal(size=(cols, cols)))[0][:4]
    Z = PCA(kept, whiten=True).fit_transform(X.astype(dtype))
    assert_allclose(Z.var(axis=0, ddof=1), 1, rtol=1e-3)
    # A rounded component leaks that much of the strongest direction into the weakest.
    assert_allclose(
        np.corrcoef(Z.T), np.eye(4), atol=max(8 * np.finfo(dtype).eps / spreads[-1], 1e-6)
    )


def test_components_without_variance_are_orthonormal_and_whiten_to_zero():
    X = rows(100, 3)
    X = np.column_stack([np.full(100, 0.1), X, X[:, 0] + X[:, 1]])
    model = PCA(whiten=True).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(5), atol=1e-12)
    assert_array_equal(model.transform(X)[:, 3:], 0)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-10)


@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 0), (np.float64, 1.7e15)])
def test_a_small_column_beside_a_large_one_is_not_taken_for_rounding(dtype, shift):
    X = (rows(600, 4) * [1e-3, 1, 1e5, 1] + [0, 0, shift, 0]).astype(dtype)
    assert_allclose(PCA(whiten=True).fit_transform(X).std(axis=0, ddof=1), 1, rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "shift"), [(500, 0), (500, 1e4), (20, 0)])
def test_rounding_in_dependent_columns_is_not_whitened_into_signal(dtype, n, shift):
    X = (rows(n, 3) @ np.random.default_rng(0).normal(size=(3, 30)) + shift).astype(dtype)
    assert_array_equal(PCA(whiten=True).fit_transform(X).any(axis=0), np.arange(min(n, 30)) < 3)


def test_too_many_components_gives_the_sizes():
    with pytest.raises(ValueError, match=r"n_samples=3 and n_features=7 .* n_components=4"):
        PCA(4).fit(rows(3, 7))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("cols", "k"), [(16, 1), (17, 2), (31, 3), (77, 4)])
def test_few_axes_project_by_the_definition_and_name_a_bad_cell(cols, k, dtype, simd):
    X = (np.random.default_rng(cols).normal(size=(203, cols + 3)) + 1e4).astype(dtype)[:, 3:]
    model = PCA(k).fit(X)
    expected = (X - X.mean(axis=0, dtype=float)) @ model.components_.T.astype(float)
    assert_allclose(model.transform(X), expected, atol=100 * np.finfo(dtype).eps)
    X[150, -1] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row 150, column {cols - 1}"):
        model.transform(X)
