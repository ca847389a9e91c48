"""A model file, run as a C program would run it."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.inputs import Data


def read(path: Any) -> _core.Model:
    """A foreign file is refused by its first bytes, before the rest is read."""
    with open(os.fspath(path), "rb", buffering=0) as file, runtime.context(None) as ctx:
        _core.check_header(ctx, file.read(_core.HEADER_BYTES), os.fstat(file.fileno()).st_size)
        file.seek(0)
        return _core.Model(ctx, file.readall())


class NativeModel:
    """Run a model file through the C library alone.

    It shows what a C program will get, and runs a saved pipeline without scikit-learn. Rows are
    taken by the order of their columns, and results are float64 or int64. A method that the model
    lacks raises `ValueError`.

    Parameters
    ----------
    path : str or path

    Attributes
    ----------
    kind : str
        The name of the class that was saved.
    n_features_in_ : int

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gunjip.save(gunjip.KMeans(1).fit([[0.0], [2.0]]), f"{folder}/mean.gunjip")
    ...     gunjip.NativeModel(f"{folder}/mean.gunjip").transform([[5.0]])
    array([[4.]])
    """

    def __init__(self, path: Any) -> None:
        self._hold(path if isinstance(path, _core.Model) else read(path))

    def _hold(self, model: _core.Model) -> None:
        self._model = model
        self.kind: str = model.info()["kind"]
        self.n_features_in_: int = model.info()["cols"]

    def __getstate__(self) -> bytes:
        return bytes(self._model)

    def __setstate__(self, file: bytes) -> None:
        with runtime.context(None) as ctx:
            self._hold(_core.Model(ctx, file))

    def __repr__(self) -> str:
        return f"<NativeModel of {self.kind}>"

    def _run(self, method: str, X: Any, k: int = 1) -> Any:
        with Data(X) as data, runtime.context(None) as ctx:
            return self._model.run(ctx, method, data.matrix(), k)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """What `gj_model_predict` gives."""
        return np.asarray(self._run("predict", X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """What `gj_model_score` gives."""
        return np.asarray(self._run("score_samples", X))

    def transform(self, X: Any) -> NDArray[np.float64]:
        """What `gj_model_transform` gives."""
        return np.asarray(self._run("transform", X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """What `gj_model_probabilities` gives."""
        return np.asarray(self._run("predict_proba", X))

    def kneighbors(self, X: Any, n_neighbors: int = 5) -> Any:
        """The distances and the indices that `gj_model_neighbors` gives."""
        rules.check("kneighbors", {"n_neighbors": rules.integer(1)}, locals())
        return self._run("kneighbors", X, n_neighbors)
