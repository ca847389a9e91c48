"""Fitting and scoring anyone's models, pipelines included, without scikit-learn."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import is_sparse
from gunjip.distance._space import Items, Space
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.metrics._validity import read_items, silhouettes_of, some_items

Score = Callable[[Space, Items, Labelling], float]
SAMPLING_RULES = {"sample_size": rules.NONE | rules.integer(3), "random_state": rules.RANDOM_STATE}


def fresh_copy(model: Any, random_state: Any = None) -> Any:
    """A model with the same parameters, and with `random_state` if it has no seed of its own."""
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise TypeError(f"A model must be an estimator object, such as KMeans(3), not {model!r}.")
    twin = type(model)(**copy.deepcopy(model.get_params(deep=False)))
    if getattr(last_step(twin), "random_state", 0) is None:
        last_step(twin).set_params(random_state=random_state)
    return twin


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: NDArray[Any]) -> Any:
    """In the form that a model was given, since it may pick columns by name."""
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    if is_sparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if hasattr(X, "iloc") or hasattr(X, "num_rows") else X[rows]


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def rows_seen_by_last_step(model: Any, X: Any) -> Any:
    if not hasattr(model, "steps"):
        return X
    rows = model[:-1].transform(X) if len(model.steps) > 1 else X
    return rows_seen_by_last_step(model.steps[-1][1], rows)


def metric_of(model: Any) -> tuple[Any, dict[str, Any]]:
    """A clusterer's metric and its parameters. Hamming's stands in for ROCK's own."""
    step = last_step(model)
    if str(getattr(step, "affinity", "")).startswith("precomputed"):
        raise ValueError("Scores need rows or distances, but the model takes affinities.")
    metric, params = getattr(step, "metric", "euclidean"), getattr(step, "metric_params", None)
    if metric == "categorical":
        return "hamming", {}
    power = {"p": getattr(step, "p", None)} if metric in ("minkowski", "p") else {}
    return metric, power | dict(params or {})


class Judge:
    """Scores labellings of one data set, all on the same sample of its rows and without noise."""

    def __init__(
        self, owner: str, X: Any, metric: Any, params: Mapping[str, Any], sample: "Sample"
    ) -> None:
        self.space, self.items = read_items(owner, X, metric, params)
        self._rows = sample.rows(self.items.count)

    def score(self, score: Score, labels: Any) -> float:
        """NaN where there are not two clusters to compare."""
        everything = read_labels(labels, n_rows=self.items.count)
        codes = everything.without(everything.noise()).codes
        rows = self._rows[codes[self._rows] >= 0]
        labelling = read_labels(codes[rows])
        if not 2 <= len(labelling.levels) < len(rows):
            return np.nan
        whole = len(rows) == self.items.count
        items = self.items if whole else some_items(self.space, self.items, rows)
        return score(self.space, items, labelling)


class Sample:
    def __init__(self, size: int | None, random_state: Any) -> None:
        self._size, self._seed = size, runtime.seed_from(random_state)

    def rows(self, count: int) -> NDArray[np.int64]:
        if self._size is None or count <= self._size:
            return np.arange(count)
        return np.sort(np.random.default_rng(self._seed).choice(count, self._size, replace=False))


def mean_silhouette(space: Space, items: Items, labelling: Labelling) -> float:
    return float(silhouettes_of(space, items, labelling).mean())


def census(labels: Any) -> dict[str, Any]:
    labelling = read_labels(labels)
    sizes = labelling.sizes()[~labelling.noise()]
    return {"n_clusters": len(sizes), "coverage": sizes.sum() / len(labelling.codes)}


def best_row(scores: Any, coverages: Any) -> int | None:
    """A model may not win by calling the hard rows noise, so a score above 0 counts only for the
    rows that it covers. None if no model has a score."""
    merits = np.minimum(scores, np.multiply(scores, coverages))
    return None if np.isnan(merits).all() else int(np.nanargmax(merits))
