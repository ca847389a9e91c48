"""Distances to k-means centres as features, with k tuned by scikit-learn's GridSearchCV."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import gunjip

X, X_test, y, y_test = train_test_split(
    *gunjip.make_moons(1000, noise=0.15, random_state=0), random_state=0
)
print(f"A straight line: {LogisticRegression().fit(X, y).score(X_test, y_test):.1%}")

pipeline = make_pipeline(gunjip.KMeans(random_state=0), LogisticRegression())
search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 5, 10, 30]}, cv=3).fit(X, y)
print(f"With {search.best_params_}: {search.score(X_test, y_test):.1%}")
