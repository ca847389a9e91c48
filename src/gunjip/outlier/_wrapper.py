"""What the detectors that are built on another model share."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime, sklearn_bridge
from gunjip._base.inputs import Data
from gunjip._base.models import unfitted
from gunjip._base.roles import Detector
from gunjip._base.weights import checked_weights
from gunjip.outlier._population import Population, Weights
from gunjip.outlier._scores import CONTAMINATION, narrowed, share_of

_MOST_HELD_OUT = 8000


def having(*methods: str) -> rules.Rule:
    return rules.NONE | rules.Rule(
        f"an estimator with {' and '.join(methods)}",
        lambda model: not isinstance(model, type) and all(hasattr(model, m) for m in methods),
    )


def _weight_arguments(model: Any) -> list[str]:
    """The names under which `fit` takes weights. A pipeline has one for each step."""
    if hasattr(model, "steps"):
        steps = [(name, step) for name, step in model.steps if step not in (None, "passthrough")]
        return [f"{name}__{inner}" for name, step in steps for inner in _weight_arguments(step)]
    parameters = inspect.signature(model.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        raise TypeError(f"sample_weight cannot be used, since the fit of {model!r} takes none.")
    return ["sample_weight"]


def weighted_fit(model: Any, rows: NDArray[Any], weights: Weights) -> Any:
    names = [] if weights is None else _weight_arguments(model)
    # A pipeline that routes metadata refuses those names, and a copy of a step requests nothing.
    routes = names and sklearn_bridge.setting("enable_metadata_routing", False)
    with (
        sys.modules["sklearn"].config_context(enable_metadata_routing=False)
        if routes
        else nullcontext()
    ):
        return model.fit(rows, **dict.fromkeys(names, weights))


def rare_groups(
    labels: NDArray[Any], weights: Weights, count: int, rare_share: float
) -> NDArray[np.bool_]:
    """The smallest groups, while they hold at most `rare_share` of the rows between them and each
    is under a quarter of the mean size."""
    sizes = np.bincount(np.maximum(labels, -1) + 1, weights, count + 1)[1:]
    order, rare = np.argsort(sizes, kind="stable"), np.zeros(count, bool)
    rare[order] = sizes[order].cumsum() <= rare_share * sizes.sum()
    return np.asarray(rare & (sizes < sizes.mean() / 4))


class ModelDetector(Detector):
    """A subclass gives `_default_model`, `_fit_model` and `_scores`."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "contamination": CONTAMINATION,
        "random_state": rules.RANDOM_STATE,
        "n_jobs": rules.N_JOBS,
    }

    model: Any
    contamination: float | str
    random_state: Any
    n_jobs: int | None
    model_: Any

    def _default_model(self, population: Population, seed: int) -> Any:
        raise NotImplementedError

    def _fit_model(self, model: Any, rows: NDArray[Any], weights: Weights) -> dict[str, Any]:
        """The fitted attributes, `model_` among them."""
        return {"model_": weighted_fit(model, rows, weights)}

    def _scores(self, fitted: Mapping[str, Any], data: Data) -> NDArray[Any]:
        raise NotImplementedError

    def _fewest_rows(self, model: Any) -> int:
        counts = (getattr(model, name, 2) for name in ("n_components", "n_clusters"))
        return max([2, *(int(count) for count in counts if isinstance(count, (int, np.integer)))])

    def _offset(self, scores: NDArray[Any], weights: Weights = None) -> float:
        with self._context() as ctx:
            offset = _core.score_offset(
                ctx, scores.astype(np.float64), weights, share_of(self.contamination)
            )
        # However many rows have no density at all, they are outliers.
        return offset if offset > -np.inf else float(scores.min(initial=0, where=scores > -np.inf))

    def _held_out_scores(
        self, template: Any, population: Population, seed: int
    ) -> NDArray[Any] | None:
        """A model flatters the rows that it was fitted on, so new rows would be flagged too often.

        Each part of a sample is scored by a model of the rest. None if the rows are too few.
        """
        count = min(population.size, _MOST_HELD_OUT)
        folds = 2 if count >= max(1000, 8 * self._fewest_rows(template)) else 5
        if count < folds or count - -(-count // folds) < self._fewest_rows(template):
            return None
        rows = population.drawn(count, seed)
        parts = []
        for fold in range(folds):
            held = np.arange(count) % folds == fold
            fitted = self._fit_model(unfitted(template), rows[~held], None)
            parts.append(self._scores(fitted, Data(rows[held])))
        return np.concatenate(parts)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit a copy of the model to the rows of `X`, and choose the threshold.

        A weight of 2 repeats a row. The model's own `fit` must then take `sample_weight`.
        """
        with self._fit_input(X) as given, self._threads():
            with self._context() as ctx:
                if not getattr(self.model, "_marginalizes", False):
                    given.check_values(ctx)
            data, weights = given, checked_weights(sample_weight, given.n_rows)
            if weights is not None and not weights.all():
                data, weights = Data(given.take(weights > 0)), weights[weights > 0]
            population, seed = Population(data, weights), runtime.seed_from(self.random_state)
            template = self._default_model(population, seed) if self.model is None else self.model
            fitted = self._fit_model(unfitted(template), data.array(), weights)
            automatic = isinstance(self.contamination, str)
            scores = self._held_out_scores(template, population, seed) if automatic else None
            if scores is None:
                offset = self._offset(self._scores(fitted, data), weights)
            else:
                sample = Data(population.spaced(_MOST_HELD_OUT))
                offset = min(self._offset(scores), self._offset(self._scores(fitted, sample)))
            if automatic:
                offset = min(offset, self._highest_offset(population))
        return self._set_fitted(given, **fitted, offset_=offset)

    def _highest_offset(self, population: Population) -> float:
        """Keeps scores that differ only by rounding from being flagged."""
        return np.inf

    def _threads(self) -> Any:
        return runtime.inherited_threads(self.n_jobs)

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Higher for more normal rows; the class says what is measured."""
        with self._new_input(X) as data, self._threads():
            return narrowed(self._scores(vars(self), data), data.dtype)
