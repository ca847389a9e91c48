"""Active learning: which rows to ask a person about next (Settles, 2009)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.inputs import Data, cells_of, is_sparse
from gunjip._base.models import count_rows, fresh_copy, last_step, rows_seen_by_last_step, take_rows
from gunjip.metrics._labels import read_labels

Doubles = NDArray[np.float64]
_RULES = {
    "n": rules.integer(1),
    "strategy": rules.one_of(
        "least_confidence", "margin", "entropy", "committee", "model_change", "error_reduction"
    ),
    "n_candidates": rules.NONE | rules.integer(1),
}


def _probabilities(model: Any, X: Any) -> Doubles:
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"This strategy needs one classifier with predict_proba, not a {type(model).__name__}."
        )
    probabilities = np.asarray(model.predict_proba(X), np.float64)
    if probabilities.ndim != 2 or not np.isfinite(probabilities).all():
        raise ValueError("predict_proba must give one finite number for each row and class.")
    return probabilities


def _entropies(shares: Doubles) -> Doubles:
    logs = np.log(shares, np.zeros_like(shares), where=shares > 0)
    return np.asarray(-np.einsum("ij,ij->i", shares, logs))


def _margins(probabilities: Doubles) -> Doubles:
    ranked = np.sort(probabilities, axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -2:-1].sum(axis=1))


def _vote_entropies(committee: Any, X: Any) -> Doubles:
    if not isinstance(committee, (list, tuple)) or len(committee) < 2:
        raise TypeError('The strategy "committee" needs a list of 2 or more fitted classifiers.')
    votes = read_labels(np.concatenate([member.predict(X) for member in committee]), "predict")
    by_member = votes.codes.reshape(len(committee), -1)
    counts = np.zeros((by_member.shape[1], len(votes.levels)))
    for codes in by_member:
        counts[np.arange(len(codes)), codes] += 1
    # Sorted, so that equal splits of the vote tie exactly.
    return _entropies(np.sort(counts, axis=1) / len(committee))


def _gradient_lengths(model: Any, X: Any) -> Doubles:
    """Under log loss, class y gives a linear model the gradient (p - e_y) x'."""
    probabilities, linear = _probabilities(model, X), last_step(model)
    if not hasattr(linear, "coef_"):
        raise TypeError(
            'The strategy "model_change" needs a linear classifier, such as a logistic regression, '
            f"not a {type(linear).__name__}."
        )
    rows = Data(rows_seen_by_last_step(model, X)).values.astype(np.float64, copy=False)
    if is_sparse(rows):
        squares = np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    else:
        squares = np.einsum("ij,ij->i", rows, rows)
    others = (probabilities**2).sum(axis=1, keepdims=True) - probabilities**2
    errors = np.sqrt(others + (1 - probabilities) ** 2)
    lengths = np.sqrt(squares + getattr(linear, "fit_intercept", True))
    return np.asarray(np.einsum("ij,ij->i", probabilities, errors) * lengths)


def _expected_losses(
    model: Any, X: Any, asked: NDArray[Any], answers: Any, pool: NDArray[Any], count: int | None
) -> Doubles:
    """Roy and McCallum (2001). Rows that are not candidates get infinity."""
    if answers is None or (answers := cells_of(answers, "answers")[0]).shape != asked.shape:
        raise ValueError(
            f'The strategy "error_reduction" needs answers: a class for each of the {len(asked)} '
            "rows in asked."
        )
    unlabelled = take_rows(X, pool)
    probabilities, losses = _probabilities(model, unlabelled), np.full(len(pool), np.inf)
    for place in np.argsort(_margins(probabilities), kind="stable")[:count]:
        rows, losses[place] = take_rows(X, np.append(asked, pool[place])), 0
        for answer, chance in zip(model.classes_, probabilities[place], strict=True):
            if chance > 0:
                refitted = fresh_copy(model).fit(rows, np.append(answers, answer))
                losses[place] += chance * _entropies(_probabilities(refitted, unlabelled)).mean()
    return losses


def _asked_rows(asked: Any, n_rows: int) -> NDArray[np.intp]:
    rows = np.asarray(sorted(asked) if isinstance(asked, (set, frozenset)) else asked)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.size and (
        rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows
    ):
        raise ValueError(
            f"asked must be row numbers from 0 to {n_rows - 1}, or a mask of the rows."
        )
    return rows.astype(np.intp)


def query_samples(
    model: Any,
    X: Any,
    n: int = 1,
    *,
    strategy: str = "margin",
    asked: Any = (),
    answers: Any = None,
    n_candidates: int | None = 25,
) -> NDArray[np.int64]:
    """The rows whose labels would teach a classifier most.

    Parameters
    ----------
    model : fitted classifier or pipeline with `predict_proba`
        For "committee", a list of fitted classifiers, which need only `predict`.
    X : anything that the classifier takes
        All rows, labelled or not.
    n : int, default=1
        How many to ask for. Fewer come back when fewer are left.
    strategy : str, default="margin"
        "least_confidence": the likeliest class is least likely.
        "margin": the two likeliest classes are closest.
        "entropy": the probabilities are most even.
        "committee": the members' votes are most even.
        "model_change": the expected gradient of a linear model is longest.
        "error_reduction": refitting leaves the least expected entropy over the rows not yet asked.
    asked : row numbers or a mask, optional
        Rows never to return.
    answers : array, optional
        The classes of `asked`, in its order. "error_reduction" refits on them.
    n_candidates : int or None, default=25
        "error_reduction" refits once for each class and row, so it tries only the rows of least
        margin: this many, and at least `n`. None tries all.

    Returns
    -------
    ndarray of shape (n,)
        Row numbers of `X`, the most useful first. A tie goes to the first row.

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [8.0], [9.0], [10.0]]
    >>> model = gunjip.GaussianMixture(2, random_state=0).fit(X)
    >>> gunjip.query_samples(model, [[0.0], [5.0], [4.9], [9.0]], asked=[1])
    array([2])
    """
    rules.check("query_samples", _RULES, locals())
    n_rows = count_rows(X)
    skipped = _asked_rows(asked, n_rows)
    is_open = np.ones(n_rows, bool)
    is_open[skipped] = False
    pool = np.flatnonzero(is_open).astype(np.int64, copy=False)
    if not len(pool):
        return pool
    if strategy == "error_reduction":
        count = n_candidates and max(n_candidates, n)
        costs = _expected_losses(model, X, skipped, answers, pool, count)
    elif strategy == "committee":
        costs = -_vote_entropies(model, X)[pool]
    elif strategy == "model_change":
        costs = -_gradient_lengths(model, X)[pool]
    elif strategy == "entropy":
        costs = -_entropies(_probabilities(model, X))[pool]
    elif strategy == "margin":
        costs = _margins(_probabilities(model, X))[pool]
    else:
        costs = _probabilities(model, X).max(axis=1)[pool]
    last = min(n, len(pool)) - 1
    best = np.flatnonzero(costs <= np.partition(costs, last)[last])
    return pool[best[np.argsort(costs[best], kind="stable")[:n]]]
