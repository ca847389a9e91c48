"""Estimators from files that C wrote. They lack the attributes that only tell of the fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gunjip import _core, cluster, mixture, outlier
from gunjip.mixture import _shapes
from gunjip.outlier._forest import Trees
from gunjip.saving._operations import COVARIANCE_TYPES


class _Fields:
    """Copies of a file's arrays, of which one without dimensions is a number."""

    def __init__(self, file: _core.Model) -> None:
        self.file, self.cols = file, file.info()["cols"]

    def __call__(self, name: str, otherwise: Any = None) -> Any:
        found = self.file.array(name)
        return otherwise if found is None else found.copy() if found.ndim else found.item()


def _kmeans(field: _Fields) -> tuple[Any, dict[str, Any]]:
    centers, metric = field("predict/centers"), "cosine" if field("predict/cosine") else "euclidean"
    fitted = {"cluster_centers_": centers, "_fitted_metric": metric}
    return cluster.KMeans(len(centers), metric=metric), fitted


def _mixture(field: _Fields) -> tuple[Any, dict[str, Any]]:
    kind, weights = COVARIANCE_TYPES[field("score/covariance_type", 0)], field("score/weights")
    shape = _shapes.all_shape(kind, len(weights), field.cols)
    arrays = {
        "weights": weights,
        "means": field("score/means").reshape(-1, field.cols),
        "factors": field("score/factors").reshape(shape),
        "covariances": field("state/covariances_").reshape(shape),
    }
    model: Any = mixture.GaussianMixture(len(weights), covariance_type=kind)
    fitted = model._attributes(arrays, None, np.dtype(np.float64))
    counts, rests = field("score/concentrations"), field("score/remainders")
    if counts is None:
        return model, fitted
    prior = "dirichlet_distribution" if rests is None else "dirichlet_process"
    model = mixture.BayesianGaussianMixture(
        n_components=len(weights), covariance_type=kind, weight_concentration_prior_type=prior
    )
    degrees = field("score/degrees_of_freedom")
    return model, fitted | {
        "weight_concentration_": counts if rests is None else (counts, rests),
        "mean_precision_": field("score/mean_precisions"),
        "degrees_of_freedom_": float(degrees[0]) if kind == "tied" else degrees,
    }


def _forest(field: _Fields) -> tuple[Any, dict[str, Any]]:
    names = ("roots", "tests", "thresholds", "lefts", "counts")
    trees = Trees(field.cols, {name: field(f"score/{name}") for name in names}, None)
    fitted = {"_trees": trees, "max_samples_": int(trees.nodes["counts"][0])}
    return outlier.IsolationForest(n_estimators=len(trees)), fitted


def _svm(field: _Fields) -> tuple[Any, dict[str, Any]]:
    kind, coefficients = _core.SVM_KERNELS[field("score/kernel", 0)], field("score/coefficients")
    kernel = {name: field(f"score/{name}", 0) for name in ("gamma", "coef0", "degree")}
    vectors = field("score/vectors", np.empty((0, 0)))
    if field.file.array("score/vectors/values") is not None:
        from scipy.sparse import csr_array

        parts = tuple(field(f"score/vectors/{name}") for name in ("values", "indices", "indptr"))
        vectors = csr_array(parts, (len(coefficients), field.cols))
    return outlier.OneClassSVM(kernel=kind, **kernel), {
        "support_": field("score/support"),
        "support_vectors_": vectors,
        "dual_coef_": coefficients[None],
        "offset_": np.array([field("predict/offset")]),
        "_kernel": {"kind": kind, **kernel},
        "_coefficients": coefficients,
    }


def _envelope(field: _Fields) -> tuple[Any, dict[str, Any]]:
    return outlier.EllipticEnvelope(), {
        "location_": field("score/origin"),
        "covariance_": field("state/covariance_").reshape(field.cols, field.cols),
        "_origin": field("score/origin"),
        "_factor": field("score/basis"),
        "_wide_factor": field("score/wide_basis"),
        "_cutoff": field("score/cutoff"),
    }


_BUILDERS: dict[str, Callable[[_Fields], tuple[Any, dict[str, Any]]]] = {
    "KMeans": _kmeans,
    "GaussianMixture": _mixture,
    "BayesianGaussianMixture": _mixture,
    "IsolationForest": _forest,
    "OneClassSVM": _svm,
    "EllipticEnvelope": _envelope,
}


def estimator_of(file: _core.Model) -> Any:
    """None unless one of the core's gj_model_of_ functions made the file."""
    field = _Fields(file)
    if not field("model/exported"):
        return None
    model, fitted = _BUILDERS[file.info()["kind"]](field)
    fitted = {"n_features_in_": field.cols, "offset_": field("predict/offset")} | fitted
    return model._set_fitted(None, **fitted)
