"""The classes of scikit-learn that a model file can hold, and what C does in their place."""

import importlib
from typing import Any

import numpy as np

_HOMES = {
    "Pipeline": "sklearn.pipeline",
    "PCA": "sklearn.decomposition",
    **dict.fromkeys(
        ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"], "sklearn.preprocessing"
    ),
}


def class_named(name: str) -> Any:
    return getattr(importlib.import_module(_HOMES[name]), name)


def name_of(model: Any) -> str | None:
    """None for any other class, subclasses included."""
    cls = type(model)
    known = cls.__name__ in _HOMES and cls.__module__.startswith("sklearn.")
    return cls.__name__ if known else None


def rebuilt(name: str, attributes: dict[str, Any]) -> Any:
    """A parameter that scikit-learn has added since takes its default."""
    if name == "Pipeline":
        return class_named(name)(attributes["steps"], verbose=attributes["verbose"])
    model = class_named(name)()
    vars(model).update(attributes)
    return model


def transform_of(model: Any) -> dict[str, Any]:
    name, clips = name_of(model), getattr(model, "clip", False)
    if name == "PCA":
        deviations = np.sqrt(model.explained_variance_.astype(np.float64))
        least = np.finfo(model.explained_variance_.dtype).eps
        return {
            "op": "subspace",
            "origin": model.mean_.astype(np.float64),
            "basis": model.components_.T,
            "scales": 1 / np.maximum(deviations, least) if model.whiten else None,
        }
    if name == "StandardScaler":
        terms = {"subtract": model.mean_ if model.with_mean else None, "divide": model.scale_}
    elif name == "RobustScaler":
        terms = {"subtract": model.center_, "divide": model.scale_}
    elif name == "MaxAbsScaler":
        terms = {"divide": model.scale_} | ({"at_least": -1, "at_most": 1} if clips else {})
    else:
        terms = {"multiply": model.scale_, "add": model.min_}
        terms |= (
            dict(zip(("at_least", "at_most"), model.feature_range, strict=True)) if clips else {}
        )
    cols = len(next((t for t in terms.values() if t is not None), ()))
    return {"op": "scale", "rounds": name == "StandardScaler"} | {
        term: np.full(cols, values, np.float64)
        for term, values in terms.items()
        if values is not None
    }
