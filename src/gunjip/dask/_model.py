"""What the estimators for Dask collections share."""

import functools
from collections.abc import Callable
from typing import Any, SupportsIndex

from dask import is_dask_collection

from gunjip._base import state
from gunjip._base.estimator import Estimator
from gunjip.dask._apply import ROW_METHODS, apply
from gunjip.dask._blocks import Blocks


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("gunjip.")


def _lazy_on_collections(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        return apply(self, method.__name__, X) if is_dask_collection(X) else method(self, X)

    return dispatch


class OnBlocks(Estimator):
    """Comes before the local estimator among a class's bases. Given rows that are not a Dask
    collection, every method is the local one."""

    def __init_subclass__(cls) -> None:
        if not (_is_ours(cls) and any(map(state.is_exported, cls.__bases__))):
            return
        for name in ROW_METHODS:
            if hasattr(cls, name):
                setattr(cls, name, _lazy_on_collections(getattr(cls, name)))

    def _blocks(self, X: Any, *, is_new: bool = False) -> Blocks:
        """The checked rows of a fit or, if `is_new`, for a fitted model."""
        self._check_params()
        if is_new:
            self._check_fitted()
        blocks = Blocks(X, allows_nan=self._input_tags().get("allow_nan", False))
        if blocks.is_sparse and not self._takes_sparse:
            raise TypeError(f"{type(self).__name__} does not take sparse blocks.")
        if is_new:
            self._check_columns(blocks.n_cols, blocks.names)
        return blocks

    def to_local(self) -> Any:
        """The same model as an instance of the local class, which needs no Dask. It lacks whatever
        is a Dask collection here, such as lazy `labels_`. A fitted model pickles as this."""
        local = next(base for base in type(self).__mro__ if state.is_exported(base))()
        vars(local).update({k: v for k, v in vars(self).items() if not is_dask_collection(v)})
        return local

    def __getstate__(self) -> state.State:
        fitted = self.__sklearn_is_fitted__()
        return Estimator.__getstate__(self.to_local() if fitted else self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.__sklearn_is_fitted__() and _is_ours(type(self)):
            return self.to_local().__reduce_ex__(protocol)
        return super().__reduce_ex__(protocol)
