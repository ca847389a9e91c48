"""Saving and loading."""

import contextlib
import os
import shutil
import warnings
from pathlib import Path
from typing import Any

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.estimator import Estimator
from gunjip.saving import _fitted_in_c, _foreign, _values
from gunjip.saving._native_model import NativeModel, read
from gunjip.saving._operations import arrays_for_c


def _last_step(model: Any) -> Estimator:
    last = model.steps[-1][1] if _foreign.name_of(model) == "Pipeline" else model
    if not isinstance(last, Estimator):
        raise TypeError(
            f"A model file holds a gunjip estimator, or a Pipeline that ends in one, not "
            f"{type(last).__module__}.{type(last).__name__}."
        )
    return last


def _write_atomically(file: _core.Model, path: Path) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as out:
            # A model can hold the rows of its fit, so it stays as private as the file it replaces.
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            out.write(file)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save(model: Any, path: Any) -> None:
    """Write a fitted model to one file, which `load` and the C library both read.

    The file holds data only, and is written beside `path` and then renamed, so a save that fails
    leaves an old file whole. Models that search their training rows, such as `KernelDensity`, have
    those rows in the file.

    Parameters
    ----------
    model : estimator or Pipeline
        Any of gunjip's. A scikit-learn `Pipeline` may also hold `StandardScaler`, `MinMaxScaler`,
        `MaxAbsScaler`, `RobustScaler` and `PCA` before its last step.
    path : str or path

    Raises
    ------
    TypeError
        If the model holds what cannot be stored, such as a function. The message names it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gunjip.save(gunjip.KMeans(1).fit([[0.0], [2.0]]), f"{folder}/mean.gunjip")
    ...     gunjip.load(f"{folder}/mean.gunjip").cluster_centers_
    array([[1.]])
    """
    if isinstance(model, NativeModel):
        file = model._model
    else:
        _last_step(model)._check_fitted()
        with runtime.context(None) as ctx:
            file = _core.Model(ctx, _values.arrays_of(model) | arrays_for_c(model))
    _write_atomically(file, Path(os.fsdecode(path)).resolve())


def load(path: Any) -> Any:
    """Read a model that `save` or the C library wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is truncated, altered, foreign, or from a newer version.

    Examples
    --------
    >>> gunjip.load(gunjip.__file__)
    Traceback (most recent call last):
    ValueError: this is not a gunjip model file
    """
    file = read(path)
    try:
        model = _values.model_in(file)
        model = _fitted_in_c.estimator_of(file) if model is None else model
        if model is None:
            return NativeModel(file)
        _last_step(model)._check_fitted()
        # What Python will use gets the checks that C's arrays have had.
        with runtime.context(None) as ctx, warnings.catch_warnings(action="ignore"):
            padding = file.array("model/padding")
            _core.Model(
                ctx, arrays_for_c(model) | ({} if padding is None else {"padding": padding})
            )
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        lead = "the model is malformed: "
        raise ValueError(lead + str(error).removeprefix(lead)) from error
    return model
