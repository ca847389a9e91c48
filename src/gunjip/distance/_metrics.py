"""The names of the metrics, and the parameters that each takes."""

import math
from collections.abc import Mapping
from typing import Any

from gunjip._base import rules

ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "simple_matching": "matching",
    "edit": "levenshtein",
}
BINARY = ("jaccard", "dice", "matching", "rogerstanimoto", "sokalsneath", "yule")
SPARSE = ("euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", *BINARY)
# Those that a KD-tree serves.
BOXED = (*SPARSE[:5], "minkowski", "seuclidean", "correlation", "mahalanobis", "haversine")

_WEIGHTS = {"w": rules.NONE | rules.ARRAY}
_PARAMETERS: dict[str, dict[str, rules.Rule]] = {
    **{name: {} for name in (*SPARSE, "correlation", "haversine", "canberra", "braycurtis")},
    **dict.fromkeys(("sqeuclidean", "manhattan", "chebyshev", "hamming"), _WEIGHTS),
    "euclidean": {**_WEIGHTS, "squared": rules.BOOLEAN},
    "minkowski": {**_WEIGHTS, "p": rules.NONE | rules.POWER},
    "seuclidean": {"V": rules.ARRAY},
    "mahalanobis": {"VI": rules.ARRAY, "V": rules.ARRAY},
    "gower": {**_WEIGHTS, "kinds": rules.MAPPING},
    "levenshtein": {},
    "dtw": {"band": rules.NONE | rules.integer(0)},
    "precomputed": {},
}
METRIC = rules.one_of(*_PARAMETERS, *ALIASES) | rules.CALLABLE


def resolve(metric: Any, params: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The plainest name for the metric, "custom" for a callable, and the parameters left to it."""
    left = dict(params)
    if callable(metric):
        return "custom", left
    name = ALIASES.get(metric, metric)
    known = _PARAMETERS[name]
    if left:
        if name != "minkowski":
            # scikit-learn's estimators pass these on whatever the metric.
            left = {
                key: v for key, v in left.items() if key != "p" and (key, v is None) != ("w", True)
            }
        if unknown := sorted(set(left) - set(known)):
            raise rules.ParameterError(
                f"The metric {metric!r} takes {sorted(known) or 'no parameters'}, not {unknown}."
            )
        rules.check(f"the metric {metric!r}", {key: known[key] for key in left}, left)
    if name == "minkowski":
        p = left.pop("p", None) or 2
        name = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p, name)
        left |= {"p": float(p)} if name == "minkowski" else {}
    return "sqeuclidean" if left.pop("squared", False) else name, left
