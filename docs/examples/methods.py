"""Compare seven clusterers on four shapes of data, and draw them side by side."""

import matplotlib.pyplot as plt
import numpy as np

import gunjip
import gunjip.plot

ROWS = 600
rng = np.random.default_rng(0)


def stretched():
    X, y = gunjip.make_blobs(ROWS, centers=[[-5, 0], [0, 0], [5, 0]], random_state=0)
    return np.column_stack([X[:, 0] + 3 * X[:, 1], 4.5 * X[:, 1]]), y


def rings():
    ring, angle = np.arange(ROWS) % 3 > 0, rng.uniform(0, 2 * np.pi, ROWS)
    radius = 1 + 1.5 * ring + rng.normal(0, 0.13, ROWS)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), ring


def moons_in_noise():
    X, y = gunjip.make_moons(ROWS, noise=0.06, random_state=0)
    noise = rng.uniform([-1.3, -1.55], [2.3, 2.05], (ROWS // 8, 2))
    return np.vstack([X, noise]), np.append(y, np.full(len(noise), -1))


def compare_on(X, y):
    k = int(y.max()) + 1
    models = {
        "KMeans": gunjip.KMeans(k),
        "Agglomerative (Ward)": gunjip.AgglomerativeClustering(k),
        "MeanShift": gunjip.MeanShift(),
        "GaussianMixture": gunjip.GaussianMixture(k, n_init=10, init_params="k-means++"),
        "SpectralClustering": gunjip.SpectralClustering(k),
        "Chameleon": gunjip.Chameleon(k),
        "HDBSCAN": gunjip.HDBSCAN(30, min_samples=10),
    }
    return gunjip.compare(models, X, y, random_state=0)


data = {
    "Touching": gunjip.make_blobs(ROWS, centers=[[0, 0], [4.5, 0], [2, 4]], random_state=0),
    "Stretched": stretched(),
    "Rings": rings(),
    "With noise": moons_in_noise(),
}
results = {name: compare_on(X, y) for name, (X, y) in data.items()}

margins = {"left": 0.025, "right": 0.995, "bottom": 0.035, "top": 0.96, "wspace": 0.05}
figure, axes = plt.subplots(len(data), 7, figsize=(11.5, 7.4), gridspec_kw=margins)
gunjip.plot.comparison(results, axes=axes)

# For a page: one row of titles, equal frames, and only the score that `compare` chooses by.
for row, result in zip(axes, results.values(), strict=True):
    table = result.table
    for ax, name, merit in zip(row, table["model"], table["ari"] * table["coverage"], strict=True):
        ax.set_title(name if ax in axes[0] else "", fontsize="medium")
        ax.set(xlabel=f"{merit:z.2f}", box_aspect=1, adjustable="datalim")
        ax.spines[:].set(color="lightgrey", linewidth=0.8)
figure.savefig("methods.png")
