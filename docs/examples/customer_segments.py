"""From a raw table, with text and gaps, to described segments. Needs pandas."""

import gunjip

# In place of pandas.read_csv("customers.csv"), or polars.read_csv.
table = gunjip.load_penguins(as_frame=True, dropna=False).frame.drop(columns=["species", "year"])
X = gunjip.TableEncoder().fit_transform(table)
segments = gunjip.choose_k(X, range(3, 8), random_state=0)
print(gunjip.profile_clusters(table, segments.labels, top=3))
