"""Outliers by reconstruction error."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.inputs import Data, cells_of
from gunjip._base.waiting import row_runs
from gunjip.outlier._pca import PCA
from gunjip.outlier._population import Population
from gunjip.outlier._scores import narrowed
from gunjip.outlier._wrapper import ModelDetector, having


def _errors(model: Any, data: Data) -> NDArray[np.float64]:
    rows = data.array()
    rebuilt = cells_of(model.inverse_transform(model.transform(rows)), "The reconstruction")[0]
    errors = np.empty(rows.shape)
    for run in row_runs(*rows.shape):
        errors[run] = np.subtract(rows[run], rebuilt[run], dtype=np.float64) ** 2
    return errors


class ReconstructionDetector(ModelDetector):
    """Flag the rows that a model cannot compress and rebuild.

    It finds rows that break the relations between columns, even where each value is ordinary. Scale
    the columns first. The score is minus the squared error, summed over the features.

    Parameters
    ----------
    model : transformer with `inverse_transform`, optional
        A copy of it is fitted. The default is a PCA that keeps 90% of the variance, but at most
        half as many components as there are columns or rows.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags scores far below the bulk of those of
        held-out rows.
    random_state : int, NumPy generator or None, default=None
        For choosing the held-out rows.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    model_ : estimator
    offset_ : float
        Scores below it are outliers.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, _ = gunjip.make_blobs(500, centers=[[0, 0, 0]], random_state=0)
    >>> model = gunjip.ReconstructionDetector().fit(X[:, :1] + X / 20)
    >>> model.predict([[2, 2, 2], [0, 1, 0]]), model.feature_errors([[0, 1, 0]]).argmax(axis=1)
    (array([ 1, -1]), array([1]))
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **ModelDetector._rules,
        "model": having("transform", "inverse_transform"),
    }

    def __init__(
        self,
        model: Any = None,
        contamination: float | str = "auto",
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.contamination = contamination
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _default_model(self, population: Population, seed: int) -> PCA:
        sample = population.spaced(max(4 * population.data.n_cols, 4000))
        most = int(np.clip(min(sample.shape) // 2, 1, population.data.n_rows))
        return PCA(min(PCA(0.9).fit(sample)._n_outputs(), most))

    def _scores(self, fitted: Mapping[str, Any], data: Data) -> NDArray[Any]:
        model = fitted["model_"]
        if type(model) is not PCA:
            return -np.asarray(_errors(model, data).sum(axis=1))
        return model._distances(data, np.zeros(model._n_outputs()), -1)

    def _highest_offset(self, population: Population) -> float:
        rows = population.spaced(256).astype(np.float64)
        size = 1e4 * rows.var(axis=0).sum() + 16 * (rows**2).sum(axis=1).mean()
        return -float(size) * float(np.finfo(population.data.dtype).eps) ** 2

    def feature_errors(self, X: Any) -> NDArray[Any]:
        """The squared error of each cell. A row's errors add up to minus its score."""
        with self._new_input(X) as data, self._threads():
            return narrowed(_errors(self.model_, data), data.dtype)
