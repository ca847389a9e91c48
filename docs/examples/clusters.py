"""Choose a model for each of two data sets, and plot the results side by side."""

import matplotlib.pyplot as plt

import gunjip
import gunjip.plot

blobs, _ = gunjip.make_blobs(1500, centers=[[0, 0], [7, 1], [2, 7], [9, 8]], random_state=0)
moons, _ = gunjip.make_moons(1500, noise=0.09, random_state=0)
figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 3.2), width_ratios=(5, 9), layout="compressed"
)
gunjip.plot.clusters(blobs, gunjip.choose_k(blobs, random_state=0), ax=left)
gunjip.plot.clusters(moons, gunjip.HDBSCAN(25).fit(moons), ax=right)
figure.savefig("clusters.png")
