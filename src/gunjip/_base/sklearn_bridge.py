"""Every use of scikit-learn. None of it runs unless the program has imported scikit-learn."""

import functools
import sys
from typing import Any, TypeVar, cast

_E = TypeVar("_E", bound=Exception)


def twin(ours: type[_E]) -> type[_E]:
    """A class that handlers and filters for `ours`, or for its scikit-learn namesake, match."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else cast(type[_E], _subclass_of_both(cast(type, ours), theirs))


@functools.cache
def _subclass_of_both(ours: type, theirs: type) -> type:
    members = {
        "__module__": ours.__module__,
        "__reduce__": lambda self: (_rebuild, (ours, self.args)),
    }
    return type(ours.__name__, (ours, theirs), members)


def _rebuild(ours: type[Exception], args: tuple[Any, ...]) -> Exception:
    return twin(ours)(*args)


def setting(name: str, default: Any) -> Any:
    """One of scikit-learn's global settings."""
    sklearn = sys.modules.get("sklearn")
    return default if sklearn is None else sklearn.get_config()[name]


def tags(kind: str | None, *, transforms: bool, **inputs: bool) -> Any:
    from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

    return Tags(
        estimator_type=kind,
        target_tags=TargetTags(required=False),
        transformer_tags=TransformerTags(["float64", "float32"]) if transforms else None,
        input_tags=InputTags(**inputs),
    )


def metadata_request(owner: Any, requests: dict[str, dict[str, Any]]) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(owner).__name__)
    for method, aliases in requests.items():
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
    return request


def clone(value: Any) -> Any:
    from sklearn.base import clone

    return clone(value, safe=False)


def html(estimator: Any) -> str | None:
    if setting("display", "text") != "diagram":
        return None
    from sklearn.utils import estimator_html_repr

    return str(estimator_html_repr(estimator))
