"""The `set_*_request` methods of scikit-learn's metadata routing."""

import inspect
from collections.abc import Callable
from typing import Any

ROUTED_METHODS = ("fit", "partial_fit", "predict", "transform", "score")


def metadata_names(method: Callable[..., Any]) -> list[str]:
    """The parameters of a method that are neither its data nor its targets."""
    return [
        parameter.name
        for parameter in inspect.signature(method).parameters.values()
        if parameter.name not in ("self", "X", "y")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


class RequestSetter:
    """Exists as an attribute only on estimators whose method takes metadata."""

    def __init__(self, method: str) -> None:
        self._method = method

    def __get__(self, estimator: Any, owner: type) -> Callable[..., Any]:
        method = self._method
        names = metadata_names(getattr(owner, method)) if hasattr(owner, method) else []
        if not names:
            raise AttributeError(f"{owner.__name__}.{method} takes no metadata")

        def set_request(**aliases: bool | str | None) -> Any:
            """Say whether, or under what name, a meta-estimator passes each argument on."""
            if unknown := sorted(set(aliases) - set(names)):
                raise TypeError(f"{owner.__name__}.{method} takes {names}, not {unknown}.")
            requests = estimator._requests
            estimator._requests = {**requests, method: {**requests.get(method, {}), **aliases}}
            return estimator

        return set_request
