"""The C operations of models that measure new rows against kept ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core, cluster, density, neighbors, outlier
from gunjip._base.inputs import Data
from gunjip.cluster._kernels import KERNELS
from gunjip.cluster._placement import MetricHierarchy, Placement
from gunjip.distance._categories import Coding
from gunjip.distance._space import Items, Space
from gunjip.neighbors._index import Searchable
from gunjip.saving._plan import OnlyInPython, Operation, Plan, plan_of, thresholded

# In the order of the core's `enum affinity`.
_AFFINITIES = ("metric", "polynomial", "sigmoid", "chi2", "cosine", "precomputed")


def _coding_steps(space: Space) -> list[Operation]:
    if space.name in ("levenshtein", "custom") or (space.name == "dtw" and space.n_cols > 1):
        raise OnlyInPython(f"its items under the metric {space.name} are not rows of numbers")
    if space.coding is None:
        return []
    if (space.coding.kinds != "numeric").any():
        raise OnlyInPython("it takes tables with categories")
    terms = {"subtract": space.coding.lows, "divide": space.coding.ranges}
    return [{"op": "scale", "widens": True, **terms}]


def _kept(space: Space, items: Items | None) -> Operation:
    rows = {} if items is None or space.name == "precomputed" else _core.item_fields(items.core)
    return _core.metric_fields(space.metric()) | rows


def _searched(space: Space, kept: Searchable, labels: NDArray[Any] | None = None) -> Operation:
    given = kept.source is None or space.name == "precomputed"
    count = kept.count if kept.source is None else kept.source.shape[0]
    if labels is None and count > 2**26 and given:
        raise OnlyInPython("it has too many precomputed columns")
    labels = np.arange(count) if labels is None else labels
    return _kept(space, None if given else space.read(kept.source)) | {
        "labels": labels.astype(np.int64, copy=False)
    }


def _check_labels(labels: NDArray[Any]) -> None:
    if labels.max() >= len(labels):
        raise ValueError("There are more clusters than rows.")


def _placed(space: Space, placement: Placement) -> Operation:
    _check_labels(placement.labels)
    if placement.method == "single":
        return {"op": "nearest", **_searched(space, placement.items, placement.labels)}
    items, order, groups, factors = placement.targets(space)
    columns = {"columns": order} if items is None else {}
    grouping = {"groups": groups, "factors": factors, "labels": np.arange(len(groups) - 1)}
    return {"op": "table", **_kept(space, items), **columns, **grouping}


@plan_of.register(MetricHierarchy)
@plan_of.register(cluster.Chameleon)
def _(model: Any) -> Plan:
    space = model._space
    return dict(steps=_coding_steps(space), predict=_placed(space, model._placement))


@plan_of.register
def _(model: cluster.DBSCAN) -> Plan:
    space, cores = model._space, model._cores
    steps = _coding_steps(space)
    if cores.source is not None and not len(model.core_sample_indices_):
        return dict(steps=steps, predict={"op": "noise"})
    rule = {"op": "radius", "radius": model._radius}
    return dict(steps=steps, predict=rule | _searched(space, cores, cores.labels))


@plan_of.register
def _(model: cluster.HDBSCAN) -> Plan:
    space, reach = model._space, model._reach
    rule = {
        "op": "hdbscan",
        "min_samples": int(reach["k"]),
        "alpha": reach["alpha"],
        "core_distances": reach["cores"],
        "reaches": reach["limits"],
        "weights": reach.get("weights"),
    }
    steps = _coding_steps(space)
    return dict(steps=steps, predict=rule | _searched(space, model._items, reach["labels"]))


def _as_sets(coding: Coding, pairs: NDArray[np.int64]) -> Operation:
    """What ROCK makes of a table whose categories are all numbers."""
    columns, codes = pairs >> 32, pairs & 0xFFFFFFFF
    values = [coding.levels[column][code] for column, code in zip(columns, codes, strict=True)]
    if (coding.kinds != "nominal").any() or not all(isinstance(v, (int, float)) for v in values):
        raise OnlyInPython("it takes tables with categories that are not numbers")
    order = np.lexsort((np.array(values, np.float64), columns))
    offsets = np.searchsorted(columns, np.arange(len(coding.kinds) + 1))
    return {
        "op": "sets",
        "levels": np.array(values, np.float64)[order],
        "offsets": offsets,
        "places": (np.arange(len(pairs)) + 1 + columns)[order],
        "spares": offsets[:-1] + np.arange(len(coding.kinds)),
    }


@plan_of.register
def _(model: cluster.ROCK) -> Plan:
    space, coding = model._space, model._coding
    steps = _coding_steps(space) if coding is None else [_as_sets(coding, model._pairs)]
    rule = {"op": "links", "theta": float(model._reach[0]), "radius": float(model._reach[1])}
    return dict(steps=steps, predict=rule | _searched(space, model._sample, model._members))


def _best_column(columns: NDArray[Any], *, greatest: bool) -> Operation:
    return {
        "op": "table",
        **_kept(Space("precomputed", {}), None),
        "columns": columns.astype(np.int64),
        "groups": np.arange(len(columns) + 1),
        "factors": np.full(len(columns), -1.0 if greatest else 1.0),
        "labels": np.arange(len(columns)),
        "affinity": _AFFINITIES.index("precomputed" if greatest else "metric"),
    }


@plan_of.register
def _(model: cluster.KMedoids) -> Plan:
    space = model._space
    steps = _coding_steps(space)
    if space.name == "precomputed":
        rule = _best_column(model.medoid_indices_, greatest=False)
        table = {name: rule[name] for name in ("op", "metric", "columns")}
        return dict(steps=steps, predict=rule, transform=table)
    kept = _searched(space, model._medoids)
    table = kept | {"op": "table", "labels": None}
    return dict(steps=steps, predict={"op": "nearest", **kept}, transform=table)


@plan_of.register
def _(model: cluster.AffinityPropagation) -> Plan:
    centers, exemplars = vars(model).get("cluster_centers_"), model.cluster_centers_indices_
    if not len(exemplars):
        return {"predict": {"op": "noise"}}
    if centers is None:
        return {"predict": _best_column(np.asarray(exemplars), greatest=True)}
    return {"predict": {"op": "centers", "centers": Data(centers).take(slice(None))}}


@plan_of.register
def _(model: cluster.SpectralClustering) -> Plan:
    rule, labels = model._rule, model.labels_
    _check_labels(labels)
    affinity, params = rule["affinity"], rule["params"]
    if rule.get("items") is not None:
        labels = model._searched_labels()
        return {"predict": {"op": "nearest", **_searched(rule["space"], rule["items"], labels)}}
    if "weights" in rule:
        raise OnlyInPython("it sums affinities under weights")
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    names, starts = np.unique(labels[order], return_index=True)
    sums = _best_column(order, greatest=True)
    sums |= {"groups": np.append(starts, len(order)), "labels": names.astype(np.int64)}
    if affinity not in KERNELS:
        return {"predict": sums}
    metric = "cosine" if affinity == "cosine" else "euclidean"
    space, (items,) = Space.learn(metric, {}, {"X": rule["rows"][order].astype(np.float64)}, None)
    terms = () if affinity == "linear" else ("gamma", "coef0", "degree")
    sums |= {term: float(params[term]) for term in terms if term in params}
    code = _AFFINITIES.index(affinity if affinity in _AFFINITIES else "polynomial")
    return {"predict": sums | _kept(space, items) | {"affinity": code, "columns": None}}


def _neighbors_of(model: Any) -> Operation:
    return _searched(model._space, model._items) | {"wide": not vars(model)["_narrow"]}


@plan_of.register
def _(model: neighbors.NearestNeighbors) -> Plan:
    steps = _coding_steps(model._space)
    return dict(steps=steps, neighbors={"op": "nearest", **_neighbors_of(model)})


@plan_of.register
def _(model: outlier.LocalOutlierFactor) -> Plan:
    steps, kept = _coding_steps(model._space), _neighbors_of(model)
    plan = dict(steps=steps, neighbors={"op": "nearest", **kept})
    if not model.novelty:
        return plan | {"limit": "set novelty=True to score new rows"}
    terms = {"k": model.n_neighbors_, "k_distances": model._k_distances, "spreads": model._spreads}
    return plan | thresholded(model, {"op": "lof", **kept, **terms, "weights": model._weights})


@plan_of.register
def _(model: density.KernelDensity) -> Plan:
    space, kept = model._space, model._items
    terms = {
        "op": "kernel_density",
        "weights": kept.weights,
        "kernel": _core.KERNELS.index(model._kernel),
        "bandwidth": float(model._width),
        "rtol": float(model.rtol),
        "atol": model._atol_in_space(),
        "constant": model._log_volume,
    }
    return dict(steps=_coding_steps(space), score=terms | _kept(space, space.read(kept.source)))
