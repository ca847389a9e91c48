"""Choose the number of clusters, DBSCAN's radius and an algorithm, and plot the evidence."""

import gunjip

blobs, _ = gunjip.make_blobs(1000, centers=[[0, 0], [7, 1], [2, 7], [9, 8]], random_state=0)
moons, _ = gunjip.make_moons(1000, noise=0.06, random_state=0)

by_count = gunjip.choose_k(blobs, range(2, 9), random_state=0)
by_radius = gunjip.choose_eps(moons, min_samples=5)
models = [gunjip.KMeans(2), gunjip.GaussianMixture(2), by_radius.model]
by_model = gunjip.compare(models, moons, random_state=0)
print(by_count, by_radius, by_model, sep="\n\n")

by_count.plot().figure.savefig("choose_k.png")
by_radius.plot().figure.savefig("choose_eps.png")
by_model.plot()[0, 0].figure.savefig("compare.png")
