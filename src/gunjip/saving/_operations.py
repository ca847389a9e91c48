"""From a fitted model to the arrays that C runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core, cluster, density, outlier, workflows
from gunjip._base.inputs import Data, dense_floats
from gunjip.cluster._centroids import CentroidModel
from gunjip.cluster._resonance import Resonance
from gunjip.mixture._base import Mixture
from gunjip.saving import _foreign, _spaces  # noqa: F401
from gunjip.saving._plan import OnlyInPython, Operation, Plan, plan_of, thresholded

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


def _centers(centers: Any, metric: str = "euclidean", **more: Any) -> Operation:
    stored = dense_floats(centers, "cluster_centers_")
    return {"op": "centers", "centers": stored, "cosine": metric == "cosine", **more}


@plan_of.register
def _centroid_plan(model: CentroidModel) -> Plan:
    return dict.fromkeys(("predict", "transform"), _centers(model._centers(), model._fitted_metric))


@plan_of.register
def _(model: cluster.BisectingKMeans) -> Plan:
    tree = {"op": "bisection", "centers": model._node_centers, "children": model._children}
    return _centroid_plan(model) | {"predict": tree}


@plan_of.register
def _(model: workflows.ClusterIndex) -> Plan:
    plan = _centroid_plan(model)
    filed = {"rows": model._filed.rows, "labels": model.labels_, "n_probe": model._default_probes()}
    return plan | {"neighbors": plan["predict"] | filed | {"op": "cluster_index"}}


@plan_of.register
def _(model: cluster.Birch) -> Plan:
    centers, outliers = model.subcluster_centers_, model.outlier_centers_
    labels = np.append(model.subcluster_labels_, np.full(len(outliers), -1)).astype(np.int64)
    both = np.vstack([centers, outliers]) if len(outliers) else centers
    return {"predict": _centers(both, labels=labels), "transform": _centers(centers)}


@plan_of.register
def _(model: cluster.CURE) -> Plan:
    labels = model.representative_labels_.astype(np.int64)
    return {"predict": _centers(model.representatives_, labels=labels)}


@plan_of.register
def _(model: cluster.MeanShift) -> Plan:
    radius = None if model.cluster_all else float(model.bandwidth_)
    return {"predict": _centers(model.cluster_centers_, radius=radius)}


@plan_of.register
def _(model: Resonance) -> Plan:
    numbers = {name: float(model._settings[name]) for name in ("vigilance", "alpha")}
    return {
        "predict": model._settings | numbers | {"op": "resonance", "templates": model._templates}
    }


@plan_of.register
def _(model: Mixture) -> Plan:
    arrays = model._model()[1]
    if arrays["factors"].dtype == np.float32:
        arrays["narrow_factors"] = arrays.pop("factors")
    kind = {
        "covariance_type": COVARIANCE_TYPES.index(model._type),
        "marginalize": model._marginalizes,
    }
    operation = {"op": "mixture", **kind, **arrays}
    methods = dict.fromkeys(("predict", "score", "probabilities"), operation)
    return {"cols": vars(model).get("n_features_in_", arrays["means"].shape[1]), **methods}


@plan_of.register
def _(model: density.HistogramDensity) -> Plan:
    return {"score": {"op": "histogram", **model._grid()}}


@plan_of.register
def _(model: workflows.TableEncoder) -> Plan:
    if any(len(levels) for levels in model.categories_) or (model.kinds_ != "numeric").any():
        raise OnlyInPython("it takes tables with categories or dates")
    means, scales = model.means_.astype(np.float64), model.scales_.astype(np.float64)
    terms = {"fill": means, "subtract": means, "divide": scales}
    return {"transform": {"op": "scale", "narrows": True, **terms}}


@plan_of.register
def _(model: outlier.IsolationForest) -> Plan:
    if model._trees.cols != model.n_features_in_:
        raise ValueError("The trees have other columns than the forest.")
    return thresholded(model, {"op": "forest", **model._trees.nodes})


@plan_of.register
def _(model: outlier.OneClassSVM) -> Plan:
    kernel = dict(model._kernel)
    terms = {"op": "svm", "kernel": _core.SVM_KERNELS.index(kernel.pop("kind")), **kernel}
    terms |= {"coefficients": model._coefficients, "support": model.support_}
    if model._kernel["kind"] != "precomputed":
        vectors = Data(model.support_vectors_)
        rows = _core.item_fields(_core.Items(vectors.n_rows, vectors.matrix()))
        terms |= {name.replace("rows", "vectors"): values for name, values in rows.items()}
    return thresholded(model, terms)


def _subspace(origin: NDArray[Any], basis: NDArray[Any], scales: Any, **more: Any) -> Operation:
    return {"op": "subspace", "origin": origin, "basis": basis, "scales": scales, **more}


@plan_of.register
def _(model: outlier.MinCovDet) -> Plan:
    exact_fit = {"wide_basis": model._wide_factor, "cutoff": model._cutoff}
    score = _subspace(model._origin, model._factor, np.full(len(model._origin), -1.0), **exact_fit)
    return thresholded(model, score) if hasattr(model, "predict") else {"score": score}


@plan_of.register
def _(model: outlier.PCA) -> Plan:
    axes, (scales, residual_scale, constant) = (model._origin, model._basis()), model._density()
    return {
        "transform": _subspace(*axes, model._scales()),
        "score": _subspace(*axes, scales, residual_scale=residual_scale, constant=constant),
    }


@plan_of.register
def _(model: outlier.ReconstructionDetector) -> Plan:
    inner = model.model_
    if type(inner) is not outlier.PCA:
        raise OnlyInPython(f"it rebuilds rows with a {type(inner).__name__}, and not gunjip's PCA")
    scales = np.zeros(inner._n_outputs())
    return thresholded(model, _subspace(inner._origin, inner._basis(), scales, residual_scale=-1.0))


@plan_of.register
def _(model: outlier.DensityDetector) -> Plan:
    inner = _whole_plan(model.model_)
    if "score" not in inner:
        raise OnlyInPython(f"C cannot score with its {type(model.model_).__name__}")
    return {"steps": inner["steps"], **thresholded(model, inner["score"])}


@plan_of.register
def _(model: outlier.CentroidDetector) -> Plan:
    return thresholded(model, _centers(vars(model)["centers_"], vars(model)["_metric"]))


def _whole_plan(model: Any) -> Plan:
    """With "cols" and "steps", for scikit-learn's classes too."""
    name = _foreign.name_of(model)
    if name != "Pipeline":
        plan = {"transform": _foreign.transform_of(model)} if name else plan_of(model)
        return {"cols": getattr(model, "n_features_in_", 0), "steps": []} | plan
    plans = [_whole_plan(step) for _, step in model.steps if step not in (None, "passthrough")]
    if not all("transform" in plan for plan in plans[:-1]):
        raise OnlyInPython("one of its steps transforms no rows")
    steps = [step for plan in plans[:-1] for step in (*plan["steps"], plan["transform"])]
    return plans[-1] | {"cols": plans[0]["cols"], "steps": steps + plans[-1]["steps"]}


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, str):
        return np.frombuffer(value.encode("ascii", "replace") + b"\0", np.uint8)
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    return np.asarray(value, np.float64 if isinstance(value, float) else np.int64)


def arrays_for_c(model: Any) -> dict[str, NDArray[Any]]:
    try:
        plan = _whole_plan(model)
    except OnlyInPython as reason:
        plan = {"cols": 0, "steps": [], "limit": str(reason)}
    steps = plan.pop("steps")
    about = {"kind": type(model).__name__, "steps": len(steps), "cols": plan.pop("cols")}
    folders = {"model": about | {"limit": plan.pop("limit", None)}, **plan}
    folders |= {f"steps/{i}": step for i, step in enumerate(steps)}
    return {
        f"{folder}/{name}": _as_array(value)
        for folder, fields in folders.items()
        for name, value in fields.items()
        if value is not None
    }
