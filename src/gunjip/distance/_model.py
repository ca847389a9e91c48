"""The base of estimators that need only distances."""

from collections.abc import Mapping
from typing import Any, ClassVar

from gunjip._base import rules
from gunjip._base.errors import warn
from gunjip._base.estimator import Estimator
from gunjip.distance._metrics import BOXED, METRIC
from gunjip.distance._space import Items, Space, check_square

METRIC_RULES = {
    "metric": METRIC,
    "metric_params": rules.NONE | rules.MAPPING,
    "n_jobs": rules.N_JOBS,
}
# What scikit-learn's neighbour methods add.
SEARCH_RULES = {
    **METRIC_RULES,
    "algorithm": rules.one_of("auto", "kd_tree", "ball_tree", "brute"),
    "leaf_size": rules.integer(1),
}


class MetricModel(Estimator):
    """Its `fit` starts with `_fit_items`, and stores the space as `_space`."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = METRIC_RULES
    _takes_sparse = True

    metric: Any
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    _space: Space

    def _metric_params(self) -> dict[str, Any]:
        params, p = dict(self.metric_params or {}), getattr(self, "p", None)
        if "p" in params and p not in (None, params["p"]) and not callable(self.metric):
            warn(
                f"metric_params has p={params['p']}, which takes the place of p={p}.", SyntaxWarning
            )
        return {"p": p} | params if self.metric in ("minkowski", "p") else params

    def _fit_items(self, X: Any) -> tuple[Space, Items]:
        self._check_params()
        space, (items,) = Space.learn(self.metric, self._metric_params(), {"X": X}, self.n_jobs)
        check_square(space, items)
        algorithm = getattr(self, "algorithm", None)
        if (algorithm == "kd_tree" and space.name not in BOXED) or (
            algorithm == "ball_tree" and space.name == "precomputed"
        ):
            raise ValueError(
                f"algorithm={algorithm!r} cannot serve the metric {self.metric!r}; use 'auto'."
            )
        return space, items

    def _new_items(self, X: Any) -> Items:
        self._check_fitted()
        parsed = self._space.parse(X, "X", self.n_jobs)
        self._check_columns(parsed.n_cols, parsed.names)
        return self._space.prepare(parsed)

    def _input_tags(self) -> dict[str, bool]:
        given = self.metric == "precomputed"
        return {
            "sparse": self._takes_sparse,
            "pairwise": given,
            "positive_only": given,
            "allow_nan": self.metric == "gower",
        }
