"""Handling anyone's models, pipelines included, and the rows that they take."""

import copy
from typing import Any

from numpy.typing import NDArray

from gunjip._base.inputs import is_sparse


def unfitted(model: Any) -> Any:
    """A copy of an estimator, or of a list of them, with its parameters and nothing else."""
    if type(model) in (list, tuple):
        return type(model)(unfitted(part) for part in model)
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    return type(model)(**{k: unfitted(v) for k, v in model.get_params(deep=False).items()})


def fresh_copy(model: Any, random_state: Any = None) -> Any:
    """A model with the same parameters, and with `random_state` if it has no seed of its own."""
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise TypeError(f"A model must be an estimator object, such as KMeans(3), not {model!r}.")
    twin = type(model)(**copy.deepcopy(model.get_params(deep=False)))
    if getattr(last_step(twin), "random_state", 0) is None:
        last_step(twin).set_params(random_state=random_state)
    return twin


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def rows_seen_by_last_step(model: Any, X: Any) -> Any:
    if not hasattr(model, "steps"):
        return X
    rows = model[:-1].transform(X) if len(model.steps) > 1 else X
    return rows_seen_by_last_step(model.steps[-1][1], rows)


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: NDArray[Any]) -> Any:
    """In the form that a model was given, since it may pick columns by name."""
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    if is_sparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if hasattr(X, "iloc") or hasattr(X, "num_rows") else X[rows]
