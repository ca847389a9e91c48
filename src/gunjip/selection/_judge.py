"""Scoring the labels of several models alike."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gunjip._base import runtime
from gunjip._base.models import last_step
from gunjip.distance._space import Items, Space
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.metrics._validity import read_items, silhouettes_of, some_items

Score = Callable[[Space, Items, Labelling], float]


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
        self,
        owner: str,
        X: Any,
        metric: Any,
        params: Mapping[str, Any],
        sample_size: int | None,
        seed: int,
    ) -> None:
        self.space, self.items = read_items(owner, X, metric, params)
        self._rows = runtime.some_rows(self.items.count, sample_size, seed)

    def score(self, score: Score, labels: Any) -> float:
        """NaN where there are not two clusters to compare."""
        everything = read_labels(labels, n_rows=self.items.count)
        codes = everything.without_noise().codes
        rows = self._rows[codes[self._rows] >= 0]
        labelling = read_labels(codes[rows])
        if not 2 <= len(labelling.levels) < len(rows):
            return np.nan
        whole = len(rows) == self.items.count
        items = self.items if whole else some_items(self.space, self.items, rows)
        return score(self.space, items, labelling)


def mean_silhouette(space: Space, items: Items, labelling: Labelling) -> float:
    return float(silhouettes_of(space, items, labelling).mean())


def census(labels: Any) -> dict[str, Any]:
    labelling = read_labels(labels)
    sizes = labelling.sizes()[~labelling.noise()]
    return {"n_clusters": len(sizes), "coverage": sizes.sum() / len(labelling.codes)}
