"""Cluster real penguins and a million generated rows."""

import time

import numpy as np

import gunjip


def timed_fit(model, X):
    started = time.perf_counter()
    model.fit(X)
    milliseconds = 1000 * (time.perf_counter() - started)
    print(f"  {model}: {milliseconds:.1f} ms, inertia {model.inertia_:,.0f}")
    return model


penguins = gunjip.load_penguins()
print(f"{len(penguins.data)} penguins, by four standardised measurements")
X = (penguins.data - penguins.data.mean(axis=0)) / penguins.data.std(axis=0)
labels = timed_fit(gunjip.KMeans(3, random_state=0), X).labels_
for cluster in range(3):
    counts = np.bincount(penguins.target[labels == cluster], minlength=3)
    species = zip(counts, penguins.target_names, strict=True)
    print(f"  cluster {cluster}:", ", ".join(f"{count} {name}" for count, name in species if count))

X, _, truth = gunjip.make_blobs(1_000_000, 16, centers=50, random_state=0, return_centers=True)
print("1,000,000 generated rows of 16 columns, in 50 blobs")
for estimator in (gunjip.KMeans, gunjip.MiniBatchKMeans):
    model = timed_fit(estimator(50, random_state=0), X)
    print(f"    {np.sum(model.transform(truth).min(axis=1) < 0.5)} of the 50 blobs have a centre")
