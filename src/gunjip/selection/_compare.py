"""Comparing clusterers on one data set."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from gunjip._base import rules, runtime
from gunjip._base.models import count_rows, fresh_copy, last_step, rows_seen_by_last_step
from gunjip.distance._metrics import METRIC
from gunjip.distance._space import Items, Space
from gunjip.metrics._agreement import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    contingency_matrix,
)
from gunjip.metrics._labels import Labelling, read_labels
from gunjip.metrics._ranking import best_row, columns_of
from gunjip.metrics._validity import SAMPLE_RULES, WITHOUT_COLUMNS, dbcv_of
from gunjip.selection._judge import Judge, census, mean_silhouette, metric_of
from gunjip.selection._result import Selection

_RULES = {
    **SAMPLE_RULES,
    "criterion": rules.one_of("auto", "silhouette", "dbcv", "ari", "ami"),
    "metric": rules.NONE | METRIC,
}
_AGREEMENTS = {"ari": adjusted_rand_score, "ami": adjusted_mutual_info_score}


def _named(models: Any) -> dict[str, Any]:
    """By class where that tells them apart, or else by their parameters too."""
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    steps = [last_step(model) for model in models]
    kinds = [type(step).__name__ for step in steps]
    names = [
        kind if kinds.count(kind) == 1 else " ".join(repr(step).split())
        for kind, step in zip(kinds, steps, strict=True)
    ]
    return {
        name if names.count(name) == 1 else f"{place + 1}. {name}": model
        for place, (name, model) in enumerate(zip(names, models, strict=True))
    }


def _shared_metric(models: Any) -> tuple[Any, dict[str, Any]]:
    metrics = [metric_of(model) for model in models]
    return metrics[0] if len(set(map(repr, metrics))) == 1 else ("euclidean", {})


def _dbcv(space: Space, items: Items, labelling: Labelling) -> float:
    exists = space.name not in WITHOUT_COLUMNS and np.count_nonzero(labelling.sizes() > 1) > 1
    return dbcv_of(space, items, labelling) if exists else np.nan


def _fitting_criterion(table: Mapping[str, Any], labellings: list[Any]) -> str:
    """The silhouette halves a curved cluster, and DBCV merges clusters that touch."""
    finds_gaps = (table["dbcv"] > 0.1) & (table["coverage"] >= 2 / 3)
    roundest = best_row(table["silhouette"], table["coverage"])
    densest = best_row(np.where(finds_gaps, table["dbcv"], np.nan), table["coverage"])
    if roundest is None or densest is None or table["dbcv"][roundest] >= 0:
        return "silhouette"
    kept = labellings[densest] >= 0
    # Round clusters that only merge or complete the dense ones cut through none of them.
    overlaps = contingency_matrix(
        labellings[densest][kept], labellings[roundest][kept], sparse=True
    )
    return "dbcv" if overlaps.max(axis=1).sum() < 0.9 * kept.sum() else "silhouette"


def compare(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    criterion: str = "auto",
    metric: Any = None,
    sample_size: int | None = 10_000,
    random_state: Any = None,
) -> Selection:
    """Fit several clusterers, score them side by side, and choose one.

    Noise is left out of every score, and "coverage" is the share of the other rows. The best model
    has the highest score times coverage, so none wins by discarding the hard rows.

    Parameters
    ----------
    models : list of estimators or pipelines, or a dict that names them
        Any with `fit_predict`. They are copied, not changed. A pipeline is scored on what its last
        step sees.
    X : anything that the models take
    y : array, list or series of shape (n_samples,), optional
        True classes, which add the adjusted Rand index and adjusted mutual information.
    criterion : "auto", "silhouette", "dbcv", "ari" or "ami", default="auto"
        "auto" is "ari" if there is `y`. Otherwise it is "silhouette", unless that choice has a
        DBCV below 0 and splits the clusters of a model that finds gaps (a DBCV above 0.1, on two
        thirds of the rows or more); then it is "dbcv".
    metric : str or callable, optional
        For the scores. By default the one that all the models share, or else "euclidean".
    sample_size : int or None, default=10_000
        The silhouette and DBCV take quadratic time, so they are measured on at most this many rows,
        the same for every model. The fits see all rows.
    random_state : int, RandomState, Generator or None, default=None
        For that sample, and for models that have no seed of their own.

    Returns
    -------
    Selection
        With the `table`, the `best` model's name, that fitted `model`, its `labels`, and `plot()`.

    Examples
    --------
    >>> X, _ = gunjip.make_moons(500, noise=0.05, random_state=0)
    >>> gunjip.compare([gunjip.KMeans(2), gunjip.DBSCAN(0.2)], X).best
    'DBSCAN'
    """
    rules.check("compare", _RULES, locals())
    if not isinstance(models, (Mapping, list, tuple)) or not models:
        raise TypeError(f"models must be a list or a dict of estimators, not {models!r:.100}.")
    if criterion in _AGREEMENTS and y is None:
        raise ValueError(f"criterion={criterion!r} needs the true classes, y.")
    named = {name: fresh_copy(model, random_state) for name, model in _named(models).items()}
    truth = None if y is None else read_labels(y, "y", count_rows(X)).codes
    fits, times = [], []
    for model in named.values():
        started = time.perf_counter()
        fits.append((model, np.asarray(model.fit_predict(X))))
        times.append(time.perf_counter() - started)
    measure = _shared_metric(named.values()) if metric is None else (metric, {})
    seed, entries, panels = runtime.seed_from(random_state), [], []
    for name, (model, labels), seconds in zip(named, fits, times, strict=True):
        rows = rows_seen_by_last_step(model, X)
        judge = Judge("compare", rows, *measure, sample_size, seed)
        entry = {"model": name, **census(labels)}
        entry["silhouette"] = judge.score(mean_silhouette, labels)
        entry["dbcv"] = judge.score(_dbcv, labels)
        if truth is not None:
            kept = labels >= 0
            for key, score in _AGREEMENTS.items():
                entry[key] = score(truth[kept], labels[kept]) if kept.any() else np.nan
        entries.append(entry | {"seconds": seconds})
        panels.append((rows, labels))
    table = columns_of(entries)
    if criterion == "auto":
        criterion = (
            _fitting_criterion(table, [labels for _, labels in fits]) if y is None else "ari"
        )
    best = best_row(table[criterion], table["coverage"])
    if best is None:
        found = dict(zip(named, table["n_clusters"].tolist(), strict=True))
        raise ValueError(f"No model has a score by {criterion!r}; their clusters number {found}.")
    return Selection(table, list(named)[best], *fits[best], criterion, {"panels": panels})
