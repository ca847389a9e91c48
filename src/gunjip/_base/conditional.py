"""Methods that exist only under some parameters, since meta-estimators ask with `hasattr`."""

from collections.abc import Callable
from typing import Any


class _Conditional:
    def __init__(self, method: Callable[..., Any], exists: Callable[[Any], bool], why: str) -> None:
        self._method, self._exists, self._why = method, exists, why

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None and not self._exists(model):
            name = self._method.__name__
            reason = f"{name} is not available {self._why}."
            message = f"This {owner.__name__!r} has no attribute {name!r}: {reason}"
            raise AttributeError(message) from AttributeError(reason)
        return self._method.__get__(model, owner)


def available_if(exists: Callable[[Any], bool], why: str) -> Callable[[Callable[..., Any]], Any]:
    """`why` completes "... is not available"."""
    return lambda method: _Conditional(method, exists, why)
