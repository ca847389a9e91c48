"""Train a digit classifier from 50 labels, and then ask for 50 more. Needs scikit-learn.

The argument is the number of train and test splits to average over.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import gunjip


def trained(X, y):
    return LogisticRegression(max_iter=5000).fit(X, y)


def accuracies(seed):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=seed)
    clusters = gunjip.KMeans(50, random_state=seed).fit_predict(X)
    typical = gunjip.representatives(X, clusters)
    asked = np.arange(50)  # the split has shuffled the rows
    while len(asked) < 100:
        unsure = gunjip.query_samples(trained(X[asked], y[asked]), X, 10, asked=asked)
        asked = np.append(asked, unsure)
    chosen = {
        "50 random labels": (np.arange(50), y[:50]),
        "50 representatives": (typical, y[typical]),
        "spread to their clusters": gunjip.propagate_labels(X, clusters, y[typical]),
        "to the closest 20%": gunjip.propagate_labels(X, clusters, y[typical], closest=0.2),
        "100 random labels": (np.arange(100), y[:100]),
        "50 random, 50 by margin": (asked, y[asked]),
    }
    return {
        name: trained(X[rows], classes).score(X_test, y_test)
        for name, (rows, classes) in chosen.items()
    }


splits = [accuracies(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 1)]
for name in splits[0]:
    print(f"{name:26}{np.mean([split[name] for split in splits]):.1%}")
