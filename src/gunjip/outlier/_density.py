"""Outliers by low density."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules
from gunjip._base.errors import ConvergenceWarning
from gunjip._base.inputs import Data
from gunjip._base.models import unfitted
from gunjip.mixture import GaussianMixture
from gunjip.outlier._population import Population, Weights
from gunjip.outlier._wrapper import ModelDetector, having, rare_groups, weighted_fit

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)
_SAMPLE = 5000


def _selected(
    rows: NDArray[Any], weights: Weights, flags: NDArray[np.bool_]
) -> tuple[NDArray[Any], Weights]:
    return rows[flags], None if weights is None else weights[flags]


class DensityDetector(ModelDetector):
    """Flag the rows where a fitted density is low. The score is the log density.

    A clump of anomalies can win a mixture component of its own, and so look dense. The rows of such
    rare components are therefore left out, and the mixture is fitted again without them.

    Parameters
    ----------
    model : estimator whose `score_samples` is a log density, optional
        A copy of it is fitted: a mixture or a `KernelDensity`, say. The default is a
        `GaussianMixture` of up to 16 components, chosen by BIC.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of training rows to flag. "auto" flags scores far below the bulk of those of
        held-out rows.
    refit : int, default=0
        How many times to drop the flagged rows and fit again, so that outliers do not widen the
        density. True is once.
    rare_share : float in [0, 0.5], default=0.05
        The most rows that rare components may hold between them. To be rare, a component must also
        be under a quarter of the mean size. With 0, every component is normal.
    random_state : int, NumPy generator or None, default=None
        For the default model, and for choosing the held-out rows.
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
    >>> X, _ = gunjip.make_blobs(600, centers=[[0, 0], [20, 0]], random_state=0)
    >>> gunjip.DensityDetector(random_state=0).fit(X).predict([[0, 0], [10, 0], [20, 0]])
    array([ 1, -1,  1])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **ModelDetector._rules,
        "model": having("fit", "score_samples"),
        "refit": rules.BOOLEAN | rules.integer(0),
        "rare_share": rules.number(0, 0.5),
    }

    def __init__(
        self,
        model: Any = None,
        contamination: float | str = "auto",
        *,
        refit: int = 0,
        rare_share: float = 0.05,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.contamination = contamination
        self.refit = refit
        self.rare_share = rare_share
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _default_model(self, population: Population, seed: int) -> GaussianMixture:
        """Full covariances take some rows for each column, and are otherwise diagonal."""
        data, rows = population.data, population.drawn(_SAMPLE, seed)
        count = len(rows)
        kind = "full" if count >= 5 * data.n_cols else "diag"
        rows_each = 5 * data.n_cols if kind == "full" else 20
        tried: list[tuple[float, int]] = []
        for size in _SIZES:
            too_many = size * rows_each > count or size > data.n_rows
            if tried and (too_many or min(tried) not in tried[-2:]):
                break
            model = GaussianMixture(size, covariance_type=kind, random_state=seed % 2**63)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                tried.append((model.fit(rows).bic(rows), size))
        return model.set_params(n_components=min(tried)[1])

    def _without_rare_components(
        self, model: Any, rows: NDArray[Any], weights: Weights
    ) -> tuple[Any, NDArray[Any], Weights]:
        if not self.rare_share or not hasattr(model, "weights_") or len(model.weights_) == 1:
            return model, rows, weights
        labels = model.predict(rows)
        rare = rare_groups(labels, weights, len(model.weights_), self.rare_share)
        if not rare[labels].any():
            return model, rows, weights
        kept = _selected(rows, weights, ~rare[labels])
        starts = dict.fromkeys({"weights_init", "precisions_init"} & set(model.get_params()), None)
        starts |= {"means_init": model.means_[~rare]} if starts else {}
        smaller = unfitted(model).set_params(n_components=int((~rare).sum()), **starts)
        return weighted_fit(smaller, *kept), *kept

    def _fit_model(self, model: Any, rows: NDArray[Any], weights: Weights) -> dict[str, Any]:
        model = weighted_fit(model, rows, weights)
        model, kept, kept_weights = self._without_rare_components(model, rows, weights)
        for _ in range(self.refit):
            offset = self._offset(model.score_samples(rows), weights)
            normal = model.score_samples(kept) >= offset
            if normal.sum() >= self._fewest_rows(model):
                model = weighted_fit(unfitted(model), *_selected(kept, kept_weights, normal))
        return {"model_": model}

    def _scores(self, fitted: Mapping[str, Any], data: Data) -> NDArray[Any]:
        return np.asarray(fitted["model_"].score_samples(data.values))
