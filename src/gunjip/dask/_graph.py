"""Running a function on every part of a collection, on whichever scheduler Dask has chosen."""

import functools
import math
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler, is_dask_collection
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import key_split
from distributed import Client
from distributed.system import MEMORY_LIMIT

from gunjip._base import runtime

T = TypeVar("T")
_FAN_IN = 16


def on_one_thread(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Dask already runs a task on each core."""
    with runtime.threads(1):
        return function(*arguments, **keywords)


def _aligned(value: Any) -> Any:
    """Arrays come off the network at any address, and the core reads only aligned ones."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy()
    if isinstance(value, functools.partial):
        return functools.partial(value.func, *map(_aligned, value.args), **value.keywords)
    if isinstance(value, dict):
        return {key: _aligned(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_aligned, value))
    return value


def _call(function: Callable[..., Any], *inputs: Any) -> Any:
    return on_one_thread(*_aligned((function, *inputs)))


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """`inputs` are references or other tasks, which then run as part of this one."""
    return Task(None, _call, function, *inputs)


def check_collection(X: Any) -> None:
    if not (is_dask_collection(X) and getattr(type(X), "ndim", None) and X.ndim):
        raise TypeError(f"X must be a Dask array or data frame, not {type(X).__name__}.")
    if not hasattr(type(X), "to_delayed"):
        raise TypeError(
            f"A {type(X).__module__}.{type(X).__name__} cannot be read by parts. Pass the Dask "
            "array that it wraps, and leave Dask's array.query-planning off."
        )


def whole_rows(X: Any) -> Any:
    """The collection with no row split between parts. Rows of unknown width are measured."""
    if not isinstance(X, da.Array):
        return X
    if math.isnan(sum(X.shape[1:])):
        X = X.copy().compute_chunk_sizes()
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def sized_array(values: Any) -> Any:
    """A collection as an array whose chunks are known.

    A frame's `to_dask_array` counts the partitions before the optimiser has fused small files.
    """
    if isinstance(values, da.Array):
        return values.copy().compute_chunk_sizes() if math.isnan(values.size) else values
    parts = values.to_delayed()
    rest = (len(values.columns),) if values.ndim == 2 else ()
    lengths = dask.compute(*map(dask.delayed(len), parts))
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(np.asarray)(part), (length, *rest), float)
            for part, length in zip(parts, lengths, strict=True)
        ]
    )


def may_reorder(X: Any) -> bool:
    """Whether a frame shuffles on disk or between workers. Both gather a partition's rows behind a
    barrier task, in the order of their arrival."""
    if isinstance(X, da.Array):
        return False
    keys = X.to_delayed()[0].dask
    return any(key_split(key) in ("barrier", "shuffle-barrier") for key in keys)


def _fold(merge: Callable[[T, T], T], *parts: T) -> T:
    return functools.reduce(merge, parts)


def _resources(dask_scheduler: Any) -> list[tuple[int, float]]:
    return [(w.nthreads, w.memory_limit or MEMORY_LIMIT) for w in dask_scheduler.workers.values()]


class Graph:
    """The tasks behind some collections, made once, since a fit runs them at every iteration."""

    def __init__(self, X: Any) -> None:
        self._get = get_scheduler(collections=[X])
        owner = getattr(self._get, "__self__", None)
        self._client = owner if isinstance(owner, Client) else None
        self.tasks: dict[Any, Any] = {}

    def add(self, collection: Any) -> list[Any]:
        """References to a collection's parts."""
        parts = whole_rows(collection).to_delayed()
        parts = list(getattr(parts, "flat", parts))
        self.tasks |= dict(parts[0].dask)
        return [TaskRef(part.key) for part in parts]

    def threads_and_memory(self) -> list[tuple[int, float]]:
        """Of each worker, or of this machine."""
        found = self._client.run_on_scheduler(_resources) if self._client else []
        return found or [(CPU_COUNT, MEMORY_LIMIT)]

    def run(self, tasks: Sequence[Any]) -> list[Any]:
        layer = _layer(tasks)
        return list(self._get(self.tasks | layer, list(layer)))

    def delayed(self, tasks: Sequence[Any]) -> list[Any]:
        layer = _layer(tasks)
        name = next(iter(layer))[0]
        graph = HighLevelGraph.from_collections(name, self.tasks | layer)
        return [Delayed(key, graph, layer=name) for key in layer]

    def reduce(self, tasks: Sequence[Any], merge: Callable[[T, T], T]) -> T:
        """Merges neighbours in a fixed tree, so the result does not depend on the workers."""
        graph, layer = dict(self.tasks), _layer(tasks)
        while len(keys := list(layer)) > _FAN_IN:
            graph |= layer
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            layer = _layer(
                [task(functools.partial(_fold, merge), *map(TaskRef, group)) for group in groups]
            )
        parts: tuple[T, ...] = _aligned(tuple(self._get(graph | layer, keys)))
        return _fold(merge, *parts)

    def keep(self, tasks: Sequence[Any]) -> list[Any]:
        """Holds these results in the place of the whole graph, and returns references to them. The
        scheduler still knows how to make them again, should a worker be lost."""
        layer = _layer(tasks)
        options = {"sync": False} if self._client else {}
        held = self._get(self.tasks | layer, list(layer), **options)
        nodes = held if self._client else map(DataNode, layer, held)
        self.tasks = dict(zip(layer, nodes, strict=True))
        return list(map(TaskRef, layer))


def _layer(tasks: Sequence[Any]) -> dict[Any, Any]:
    name = f"gunjip-{uuid.uuid4().hex}"
    return {(name, i): Task((name, i), each.func, *each.args) for i, each in enumerate(tasks)}
