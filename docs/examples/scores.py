"""Judge two clusterings of two moons, with the true labels and without them."""

import gunjip

X, moon = gunjip.make_moons(1000, noise=0.05, random_state=0)
for model in (gunjip.KMeans(2, random_state=0), gunjip.DBSCAN(0.2)):
    labels = model.fit_predict(X)
    print(model)
    print(f"  adjusted Rand index {gunjip.adjusted_rand_score(moon, labels):.2f}")
    print(f"  matched accuracy    {gunjip.matched_accuracy(moon, labels):.2f}")
    print(f"  silhouette          {gunjip.silhouette_score(X, labels):.2f}")
    print(f"  DBCV                {gunjip.dbcv_score(X, labels):.2f}")
