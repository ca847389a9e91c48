"""Each plot shows the numbers that it stands for."""

import doctest
import importlib

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.integrate import trapezoid
from scipy.spatial.distance import cdist
from support import KINDS, as_matrices, in_child, three_ellipses

import gunjip

matplotlib.use("agg")
plot = importlib.import_module("gunjip.plot")
X, y = gunjip.make_blobs(240, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points_of(collection):
    return {tuple(point) for point in np.asarray(collection.get_offsets()).tolist()}


@pytest.mark.parametrize("name", plot.__all__)
def test_each_example_runs_and_draws(name):
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(getattr(plot, name), globs={"gunjip": gunjip}):
        runner.run(test)
    assert (runner.failures, len(pyplot.get_fignums())) == (0, 1)
    pyplot.gcf().canvas.draw()


def test_matplotlib_loads_only_for_a_plot():
    assert in_child("out = [name in sys.modules for name in ('matplotlib', 'gunjip.plot')]") == [
        0,
        0,
    ]


def test_clusters_noise_and_centres_go_on_the_given_axes():
    labels, ax = np.where(np.arange(240) < 5, -1, y), pyplot.subplots()[1]
    assert plot.clusters(X, labels, centers=X[:3], ax=ax) is ax
    noise, members, centers = ax.collections
    assert points_of(noise) == set(map(tuple, X[:5]))
    assert points_of(centers) == set(map(tuple, X[:3]))
    rows = cdist(members.get_offsets(), X).argmin(axis=1)
    assert sorted(rows) == list(range(5, 240))
    assert gunjip.rand_score(y[rows], [to_hex(c) for c in members.get_facecolors()]) == 1
    assert legend_of(ax) == ["0", "1", "2", "Noise", "Centre"]


def test_other_rows_than_the_fits_are_predicted():
    members = plot.clusters(X[120:], gunjip.KMeans(3, random_state=0).fit(X[:120])).collections[0]
    rows = cdist(members.get_offsets(), X).argmin(axis=1)
    assert gunjip.rand_score(y[rows], [to_hex(c) for c in members.get_facecolors()]) == 1


def test_wide_rows_keep_their_distances_in_the_plane_that_holds_them():
    wide = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(7, 2)))[0].T + 1e6
    model = gunjip.KMeans(3, random_state=0).fit(wide)
    drawn = plot.clusters(wide, model).collections[1].get_offsets()
    assert_allclose(cdist(drawn, drawn), model.transform(model.cluster_centers_), atol=1e-6)


def test_many_rows_are_thinned_but_keep_their_outliers():
    rows = np.vstack([np.random.default_rng(0).normal(size=(300_000, 2)), [[30, 0], [0, -25]]])
    drawn = points_of(plot.clusters(rows, np.zeros(len(rows), int)).collections[0])
    assert len(drawn) < 20_000
    assert {(30, 0), (0, -25)} <= drawn


@pytest.mark.parametrize("library", [pd, pl])
def test_users_text_stays_text(library):
    text = r"$\broken{ and $"
    table, names = library.DataFrame({text: X[:, 0], "b": X[:, 1]}), np.array([text, "_b", "c"])[y]
    tree = gunjip.linkage(X[:6])
    for ax in (
        plot.clusters(table, names),
        plot.silhouette_diagram(table, names),
        plot.dendrogram(tree, names=[text] * 6),
        plot.density_1d(gunjip.KernelDensity().fit(table[[text]]), table[text]),
        plot.decision_boundaries(gunjip.KMeans(2).fit(table), table, resolution=9),
        gunjip.compare({text: gunjip.KMeans(2)}, table).plot()[0, 0],
    ):
        ax.figure.canvas.draw()
        assert r"\$\broken{ and \$" in " ".join(t.get_text() for t in ax.findobj(pyplot.Text))


def test_regions_have_the_colour_of_their_rows():
    ax = plot.decision_boundaries(gunjip.DBSCAN(1.5).fit(X), X, resolution=80)
    image, members = ax.images[0], ax.collections[-1]
    left, right, bottom, top = image.get_extent()
    cells = np.rint((members.get_offsets() - [left, bottom]) / [right - left, top - bottom] * 79)
    shades = image.get_array()[cells[:, 1].astype(int), cells[:, 0].astype(int)]
    assert np.isclose(shades[:, :3], members.get_facecolors()[:, :3]).all(axis=1).mean() > 0.97
    assert image.get_array()[-1, -1, 3] == 0


@pytest.mark.parametrize("criterion", ["silhouette", "elbow", "bic", "aic"])
def test_a_choice_of_k_plots_its_table(criterion):
    result = gunjip.choose_k(X, range(1, 6), criterion=criterion, random_state=0)
    ax = result.plot()
    values = result.table[criterion.replace("elbow", "inertia")]
    assert_array_equal(ax.lines[criterion == "aic"].get_ydata(), values)
    assert points_of(ax.collections[0]) == {(result.best, values[result.best - 1])}


def test_k_distances_count_the_row_itself():
    expected = np.sort(np.sort(cdist(X, X))[:, 3])
    result = gunjip.choose_eps(X, 4)
    for ax in (plot.k_distance(X, 4, eps=result.best), result.plot()):
        assert_allclose(ax.lines[0].get_ydata(), expected)
        assert f"{len(result.model.core_sample_indices_) / 240:.1%}" in legend_of(ax)[-1]


def test_a_silhouette_diagram_spans_each_clusters_values():
    values, ax = gunjip.silhouette_samples(X, y), plot.silhouette_diagram(X, y)
    for cluster, band in enumerate(ax.collections[:3]):
        assert set(band.get_paths()[0].vertices[:, 0]) == {0, *values[y == cluster]}
    assert legend_of(ax) == [f"Mean {values.mean():.2f}"]


@pytest.mark.parametrize("leaves", [7, 300])
def test_a_dendrogram_is_laid_out_as_scipys(leaves):
    model = gunjip.AgglomerativeClustering(3).fit(X)
    expected = hierarchy.dendrogram(model.linkage_, leaves, "lastp", no_plot=True)
    ax = plot.dendrogram(model, max_leaves=leaves)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == expected["ivl"]
    bars = [(a[0], b[0], a[1]) for a, b in ax.collections[0].get_segments()[::3]]
    theirs = zip(expected["icoord"], expected["dcoord"], strict=True)
    assert_allclose(
        sorted(bars), sorted((x[0] / 10 - 0.5, x[3] / 10 - 0.5, h[1]) for x, h in theirs)
    )
    assert len({to_hex(color) for color in ax.collections[0].get_colors()}) == 4
    assert model.linkage_[-3, 2] < ax.lines[0].get_ydata()[0] < model.linkage_[-2, 2]


@pytest.mark.parametrize("rows", [X, np.round(X / 3), np.vstack([[[np.nan, 0]], X])])
def test_a_condensed_tree_numbers_the_selected_clusters(rows):
    model = gunjip.HDBSCAN(12).fit(rows)
    ax = plot.condensed_tree(model)
    assert sorted(int(text.get_text()) for text in ax.texts) == list(range(model.labels_.max() + 1))
    widths = [np.ptp(branch.get_paths()[0].vertices[:, 0]) for branch in ax.collections]
    sizes = model.condensed_tree_["child_size"]
    assert_allclose(sorted(widths), sorted([240, *sizes[sizes > 1]]))


@pytest.mark.parametrize("kind", KINDS)
def test_ellipses_lie_at_whole_mahalanobis_distances(kind):
    rows = three_ellipses()
    model = gunjip.GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows)
    circle = np.column_stack([np.cos(np.arange(6)), np.sin(np.arange(6))])
    patches = plot.mixture_ellipses(model, rows).patches
    assert len(patches) == 6
    for number, patch in enumerate(patches):
        outline = patch.get_patch_transform().transform(circle)
        inverse = np.linalg.inv(as_matrices(model)[number // 2])
        gaps = cdist(outline, model.means_[[number // 2]], "mahalanobis", VI=inverse)
        assert_allclose(gaps, 1 + number % 2)


def test_contours_hold_their_shares_of_the_rows():
    model = gunjip.GaussianMixture(3, random_state=0).fit(X)
    levels = plot.density_contours(model, X).collections[1].levels
    inside = (model.score_samples(X)[:, None] >= levels).mean(axis=0)
    assert_allclose(inside, [0.99, 0.95, 0.8, 0.5, 0.2], atol=0.01)


@pytest.mark.parametrize("model", [gunjip.KernelDensity(), gunjip.GaussianMixture(2)])
def test_the_parts_of_a_density_add_up_to_it(model):
    model.fit(X[:30, :1], sample_weight=1 + np.arange(30) % 3)
    *parts, whole = plot.density_1d(model, X[:30, 0]).lines
    assert_allclose(sum(part.get_ydata() for part in parts), whole.get_ydata(), rtol=2e-3)
    assert trapezoid(whole.get_ydata(), whole.get_xdata()) == pytest.approx(1, abs=0.03)


def test_a_density_of_many_rows_is_drawn_as_it_is():
    values = np.random.default_rng(0).lognormal(size=(30_000, 1)) + 1e6
    model = gunjip.KernelDensity().fit(values)
    steps, drawn = plot.density_1d(model, values).lines[0].get_data()
    assert_allclose(drawn, np.exp(model.score_samples(steps[:, None])), atol=2e-3 * drawn.max())


def test_a_large_condensed_tree_keeps_its_main_splits():
    rows = gunjip.make_blobs(9000, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)[0]
    model = gunjip.HDBSCAN(8).fit(rows)
    ax = plot.condensed_tree(model)
    assert len(ax.collections) <= 70 < (model.condensed_tree_["child_size"] > 1).sum()
    widths = [np.ptp(branch.get_paths()[0].vertices[:, 0]) for branch in ax.collections]
    assert set(np.sort(np.bincount(model.labels_ + 1))[-3:]) <= set(np.round(widths))


def test_bars_lie_on_their_side_of_the_threshold():
    scores = np.r_[-np.inf, -1e12, np.linspace(-1, 1, 201)]
    ax = plot.outlier_scores(scores, threshold=scores[12])
    assert [sum(bar.get_height() for bar in side) for side in ax.containers] == [12, 191]
    assert ax.get_xlim()[0] > -20
    detector = gunjip.LocalOutlierFactor()
    flagged = (detector.fit_predict(X) < 0).sum()
    assert f"Flagged: {flagged} " in legend_of(plot.outlier_scores(detector))[1]


@pytest.mark.parametrize(("topology", "neighbours"), [("rectangular", 4), ("hexagonal", 6)])
def test_units_tile_the_map(topology, neighbours):
    model = gunjip.SelfOrganizingMap(grid=(3, 5), topology=topology, random_state=0).fit(X)
    cells, dots = plot.u_matrix(model, X).collections
    assert_array_equal(cells.get_array(), model.u_matrix_.ravel())
    corners = [path.vertices[:-1] for path in cells.get_paths()]
    assert sum((cdist(corners[7], other) < 1e-9).sum() == 2 for other in corners) == neighbours
    assert len(dots.get_offsets()) == len(set(model.predict(X)))


@pytest.mark.parametrize("rows", [np.ones((30, 3)), X[:30, :1], np.ones((30, 2))])
@pytest.mark.parametrize("label", [-1, 0])
def test_degenerate_rows_still_draw(rows, label):
    plot.clusters(rows, [label] * 30).figure.canvas.draw()
    assert len(pyplot.gca().collections[0].get_offsets()) == 30


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: plot.clusters(X, y[:5]), "5 entries"),
        (lambda: plot.clusters([[0, np.nan]], [0]), "NaN at row 0, column 1"),
        (lambda: plot.decision_boundaries(gunjip.KMeans(), np.eye(3)), "2 columns"),
        (lambda: plot.dendrogram(gunjip.KMeans()), "no linkage_"),
        (lambda: plot.dendrogram(np.full((3, 4), 9.0)), "linkage"),
        (lambda: plot.elbow(gunjip.choose_k(X, [2], criterion="bic")), "criterion='elbow'"),
        (lambda: plot.outlier_scores(gunjip.IsolationForest()), "the rows X"),
    ],
)
def test_mistakes_are_named_before_a_figure_opens(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
    assert not pyplot.get_fignums()
