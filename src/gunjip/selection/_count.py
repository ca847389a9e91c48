"""Choosing the number of clusters."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import Data
from gunjip._base.models import count_rows, fresh_copy, last_step, rows_seen_by_last_step
from gunjip.cluster._kmeans import KMeans
from gunjip.metrics._labels import read_labels
from gunjip.metrics._ranking import best_row, columns_of, elbow_of
from gunjip.metrics._validity import SAMPLE_RULES, means_of
from gunjip.mixture._gaussian import GaussianMixture
from gunjip.selection._judge import Judge, census, mean_silhouette, metric_of
from gunjip.selection._result import Selection

_RULES = {**SAMPLE_RULES, "criterion": rules.one_of("silhouette", "elbow", "bic", "aic")}


def _checked_counts(ks: Any, least: int) -> list[int]:
    counts: list[Any] = list(ks) if isinstance(ks, Iterable) else [None]
    if not all(map(rules.integer(1).accepts, counts)) or len(set(counts)) < least:
        raise rules.ParameterError(
            f"ks must be {least} or more different positive integers, such as range(2, 11), "
            f"not {ks!r:.100}."
        )
    return sorted(set(map(int, counts)))


def _with_count(model: Any, k: int, random_state: Any) -> Any:
    candidate = fresh_copy(model, random_state)
    step = last_step(candidate)
    params = step.get_params(deep=False)
    name = next((name for name in ("n_clusters", "n_components") if name in params), None)
    if name is None:
        raise TypeError(
            f"{type(step).__name__} has neither n_clusters nor n_components, so there is no k to "
            "choose; see choose_eps and compare."
        )
    step.set_params(**{name: k})
    return candidate


def _inertia(step: Any, rows: Any, labels: Any) -> float:
    if hasattr(step, "inertia_"):
        return float(step.inertia_)
    if metric_of(step)[0] not in ("euclidean", "sqeuclidean", "l2"):
        raise ValueError(
            f"{type(step).__name__} has no inertia_ under the metric {step.metric!r}; "
            'use criterion="silhouette".'
        )
    labelling = read_labels(labels)
    squares = means_of(Data(rows), labelling)[1]
    return float(squares[~labelling.noise()[labelling.codes]].sum())


def _best_so_far(table: dict[str, NDArray[Any]], criterion: str) -> int | None:
    if criterion == "silhouette":
        return best_row(table["silhouette"], table["coverage"])
    if criterion == "elbow":
        return elbow_of(table["k"], table["inertia"])
    return int(table[criterion].argmin())


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    model: Any = None,
    criterion: str = "silhouette",
    sample_size: int | None = 10_000,
    random_state: Any = None,
) -> Selection:
    """Fit a model for each number of clusters, and choose one.

    Parameters
    ----------
    X : anything that the model takes
    ks : iterable of int, optional
        By default 1 to 10, or 2 to 10 for the silhouette, which needs two clusters.
    model : estimator or pipeline, optional
        Any with `n_clusters` or `n_components`; it is copied, not changed. By default `KMeans`, or
        `GaussianMixture` for BIC and AIC. A pipeline is scored on what its last step sees.
    criterion : "silhouette", "elbow", "bic" or "aic", default="silhouette"
        The highest mean silhouette under the model's metric, the sharpest bend in the inertia, or
        the lowest information criterion of a mixture.
    sample_size : int or None, default=10_000
        The silhouette takes quadratic time, so it is measured on at most this many rows, the same
        for every k. The fits see all rows.
    random_state : int, RandomState, Generator or None, default=None
        For that sample, and for a model that has no seed of its own.

    Returns
    -------
    Selection
        With the `table`, the `best` k, its fitted `model` and `labels`, and `plot()`. Noise is left
        out of the scores, and the table's "coverage" is the share of the other rows.

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> gunjip.choose_k(X, range(2, 6), random_state=0).best
    3
    """
    rules.check("choose_k", _RULES, locals())
    by_likelihood = criterion in ("bic", "aic")
    if model is None:
        model = GaussianMixture() if by_likelihood else KMeans()
    if by_likelihood and not hasattr(last_step(model), "bic"):
        raise TypeError(f"criterion={criterion!r} needs a model with a likelihood, not {model!r}.")
    if ks is None:
        ks = range(1 + (criterion == "silhouette"), min(11, max(count_rows(X), 4)))
    counts = _checked_counts(ks, 3 if criterion == "elbow" else 1)
    seed, judge, entries = runtime.seed_from(random_state), None, []
    fits: dict[int, tuple[Any, Any]] = {}
    for k in counts:
        candidate = _with_count(model, k, random_state)
        labels, step = candidate.fit_predict(X), last_step(candidate)
        rows, entry = rows_seen_by_last_step(candidate, X), dict[str, Any](k=k)
        if by_likelihood:
            entry |= {"bic": step.bic(rows), "aic": step.aic(rows)}
        elif criterion == "elbow" or hasattr(step, "inertia_"):
            entry |= {"inertia": _inertia(step, rows, labels)}
        if criterion == "silhouette":
            if judge is None or rows is not X:
                judge = Judge("choose_k", rows, *metric_of(step), sample_size, seed)
            entry |= {"silhouette": judge.score(mean_silhouette, labels)}
        entries.append(entry | {"coverage": census(labels)["coverage"]})
        table = columns_of(entries)
        best = _best_so_far(table, criterion)
        fits[len(entries) - 1] = candidate, labels
        # A fit may be large, and only the elbow can go back to an earlier one.
        fits = {row: fit for row, fit in fits.items() if row == best or criterion == "elbow"}
    if best is None:
        raise ValueError(f"No k of {counts} gave the two clusters that a silhouette needs.")
    return Selection(table, counts[best], *fits[best], criterion)
