"""The methods that all clusterers, all outlier detectors and all transformers share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, sklearn_bridge, tables
from gunjip._base.estimator import Estimator


class Clusterer(Estimator):
    _kind: ClassVar[str | None] = "clusterer"

    labels_: NDArray[Any]

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, *args: Any, **fit_params: Any) -> NDArray[Any]:
        """Fit, with any further arguments of `fit`, and return the label of each row of `X`."""
        return self.fit(X, y, *args, **fit_params).labels_


class Detector(Estimator):
    """A subclass gives `score_samples`, higher for more normal rows, and stores `offset_`."""

    _kind: ClassVar[str | None] = "outlier_detector"

    offset_: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def score_samples(self, X: Any) -> NDArray[Any]:
        raise NotImplementedError

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Each row's score less the threshold `offset_`, so negative for an outlier."""
        margins: NDArray[Any] = self.score_samples(X) - self.offset_
        return margins

    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 for each normal row and -1 for each outlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(
        self, X: Any, y: Any = None, *args: Any, **fit_params: Any
    ) -> NDArray[np.int64]:
        """Fit, with any further arguments of `fit`, and label the rows of `X` as `predict` does."""
        return self.fit(X, y, *args, **fit_params).predict(X)


class Transformer(Estimator):
    """A subclass gives `_transform` and `_n_outputs`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def _transform(self, X: Any) -> NDArray[Any]:
        raise NotImplementedError

    def _n_outputs(self) -> int:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """Map each row of `X` to the columns that the class describes."""
        values = self._transform(X)
        library = self._output or sklearn_bridge.setting("transform_output", "default")
        if library == "default":
            return values
        return tables.to_frame(values, self.get_feature_names_out(), library, X)

    def fit_transform(self, X: Any, y: Any = None, *args: Any, **fit_params: Any) -> Any:
        """Fit, with any further arguments of `fit`, and transform `X`."""
        return self.fit(X, y, *args, **fit_params).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` return an array ("default"), or a "pandas" or "polars" table."""
        allowed = rules.one_of("default", "pandas", "polars") | rules.NONE
        rules.check("set_output", {"transform": allowed}, {"transform": transform})
        if transform is not None:
            self._output = transform
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of `transform`'s columns; `input_features`, if given, must match the fit."""
        self._check_fitted()
        if input_features is not None:
            given = list(input_features)
            if given != list(vars(self).get("feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to the {self.n_features_in_} "
                    f"columns of the fit, not {len(given)}."
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self._n_outputs())], dtype=object)
