"""scikit-learn's estimator conventions, without scikit-learn."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import routing, rules, runtime, sklearn_bridge, state
from gunjip._base.errors import NotFittedError, warn
from gunjip._base.inputs import Columns, Data


@functools.cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


class Estimator:
    """The base of every estimator.

    A subclass's constructor only stores its parameters, and `_rules` declares their limits. Its
    `fit` starts with `_fit_input` and ends with `_set_fitted`, and changes nothing in between, so a
    fit that fails leaves the previous model whole.
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {}
    _kind: ClassVar[str | None] = None
    _takes_sparse: ClassVar[bool] = False
    # Settings that are not parameters, yet survive `clone`. Both are replaced, never edited.
    _requests: Mapping[str, Mapping[str, Any]] = {}
    _output: str | None = None

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    set_fit_request = routing.RequestSetter("fit")
    set_partial_fit_request = routing.RequestSetter("partial_fit")
    set_score_request = routing.RequestSetter("score")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, rules.plain(value) if name in self._rules else value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters; with `deep`, also `name__inner` for nested estimators."""
        params = {name: getattr(self, name) for name in sorted(_defaults(type(self).__init__))}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, nested ones as `name__inner`. The next `fit` checks the values."""
        known = _defaults(type(self).__init__)
        for key in params:
            if key.partition("__")[0] not in known:
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}, "
                    f"which has {', '.join(known)}."
                )
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def get_metadata_routing(self) -> Any:
        """Which extra arguments a scikit-learn meta-estimator should pass to each method."""
        requests = {
            method: dict.fromkeys(routing.metadata_names(getattr(self, method)))
            | dict(self._requests.get(method, {}))
            for method in routing.ROUTED_METHODS
            if hasattr(self, method)
        }
        return sklearn_bridge.metadata_request(self, requests)

    def _check_params(self) -> None:
        rules.check(type(self).__name__, self._rules, vars(self))

    def _read(self, X: Any) -> Data:
        data = Data(X, n_jobs=getattr(self, "n_jobs", None))
        if data.is_sparse and not self._takes_sparse:
            raise TypeError(f"{type(self).__name__} does not take sparse input; use X.toarray().")
        return data

    def _fit_input(self, X: Any) -> Data:
        self._check_params()
        return self._read(X)

    def _new_input(self, X: Any) -> Data:
        """Rows for a fitted model, which must have the columns of its fit."""
        self._check_fitted()
        data = self._read(X)
        self._check_columns(data.n_cols, data.names)
        return data

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            message = f"This {type(self).__name__} is not fitted yet; call fit first."
            raise sklearn_bridge.twin(NotFittedError)(message)

    def _check_columns(self, count: int, names: NDArray[np.object_] | None) -> None:
        owner, expected = type(self).__name__, vars(self).get("feature_names_in_")
        if expected is not None and names is not None and list(names) != list(expected):
            unseen, missing = sorted({*names} - {*expected}), sorted({*expected} - {*names})
            detail = (
                f"unseen {unseen[:5]}, missing {missing[:5]}"
                if unseen or missing
                else "they are in another order; select X[list(model.feature_names_in_)]"
            )
            raise ValueError(f"The feature names of X differ from those of the fit: {detail}.")
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {owner} is expecting {self.n_features_in_} features "
                "as input."
            )
        if expected is not None and names is None:
            warn(
                f"X does not have valid feature names, though {owner} was fitted with them; "
                "its columns are taken to be in the same order.",
                UserWarning,
            )

    def _context(self, *, fitting: bool = False) -> _core.Context:
        shows_bar = fitting and getattr(self, "verbose", False)
        title = type(self).__name__ if shows_bar else None
        return runtime.context(getattr(self, "n_jobs", None), title)

    def _set_fitted(self, data: Columns | None, **fitted: Any) -> Self:
        """Store a fit in one step. None removes an attribute; without `data`, the columns stay."""
        if data is not None:
            fitted |= {
                "n_features_in_": data.n_cols,
                "feature_names_in_": data.names,
                "_draws": None,
            }
        removed = [name for name, value in fitted.items() if value is None]
        attributes = vars(self) | fitted
        for name in removed:
            del attributes[name]
        self.__dict__ = attributes
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        transforms = hasattr(self, "transform")
        return sklearn_bridge.tags(self._kind, transforms=transforms, **self._input_tags())

    def _input_tags(self) -> dict[str, bool]:
        return {"sparse": self._takes_sparse}

    def __sklearn_clone__(self) -> Self:
        params = self.get_params(deep=False)
        twin = type(self)(**{name: sklearn_bridge.clone(value) for name, value in params.items()})
        for setting in {"_requests", "_output"} & set(vars(self)):
            setattr(twin, setting, copy.deepcopy(getattr(self, setting)))
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if state.is_exported(type(self)):
            return state.blank, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> state.State:
        return state.pack(type(self).__name__, self.get_params(deep=False), vars(self))

    def __setstate__(self, saved: state.State) -> None:
        self._restore(state.unpack(saved))

    def _restore(self, attributes: dict[str, Any]) -> None:
        # A parameter added since the model was saved takes its default.
        vars(self).update(_defaults(type(self).__init__) | attributes)

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        with np.printoptions(threshold=8, edgeitems=2):
            shown = [
                f"{name}={' '.join(repr(value).split())}"
                for name, value in self.get_params(deep=False).items()
                if repr(value) != repr(defaults[name])
            ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str | None:
        return sklearn_bridge.html(self)
