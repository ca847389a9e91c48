"""Find similar images by searching only the nearest clusters. The digits are scikit-learn's."""

import numpy as np
from sklearn.datasets import load_digits

import gunjip

images, digits = load_digits(return_X_y=True)
library, queries = images[100:], images[:100]
index = gunjip.ClusterIndex(40, metric="cosine", random_state=0).fit(library)

_, exact = index.search(queries, k=10, n_probe=40)
for n_probe in (1, 2, 4):
    _, found = index.search(queries, k=10, n_probe=n_probe)
    recall = np.mean([np.isin(some, every) for some, every in zip(found, exact, strict=True)])
    print(f"{n_probe} of 40 clusters find {recall:.0%} of the 10 most similar")
print(f"Most like a {digits[0]}:", digits[100:][found[0]])
