"""Answering Ctrl-C during a long call into NumPy or SciPy, neither of which looks for it."""

import atexit
import contextvars
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")
_BRIEF = 5e8  # steps of dense arithmetic, which take tens of milliseconds
_RUN_CELLS = 1 << 20
_PATIENCE = 0.025  # seconds; on Windows no signal ends a wait


def interruptible(function: Callable[..., Any], steps: float) -> Callable[..., Any]:
    """If it takes many `steps`, `function` runs on another thread, which Ctrl-C leaves to finish.

    So it must release the GIL, use no context but its own, and change nothing that is kept.
    """
    if steps < _BRIEF or threading.current_thread() is not threading.main_thread():
        return function

    def wait(*args: Any, **kwargs: Any) -> Any:
        return on_threads(lambda _: function(*args, **kwargs), [None], 1)[0]

    return wait


def on_threads(function: Callable[[Any], _T], items: Sequence[Any], workers: int) -> list[_T]:
    """Maps on new threads while the caller waits. An error or Ctrl-C drops the items not begun.

    The caller blocks only in a queue written in C, since Ctrl-C can break Python's own conditions.
    """
    pending, results = deque(enumerate(items)), {}
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def work(done: threading.Event) -> None:
        failure = None
        try:
            while True:
                try:
                    place, item = pending.popleft()
                except IndexError:
                    break
                results[place] = function(item)
        except BaseException as error:
            failure = error
        done.set()
        outcomes.put(failure)

    running = []
    try:
        for done in (threading.Event() for _ in range(workers)):
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(work, done), daemon=True).start()
            running.append(done)
        while workers:
            with suppress(Empty):
                if (failure := outcomes.get(timeout=_PATIENCE)) is not None:
                    raise failure
                workers -= 1
    except BaseException:
        pending.clear()
        for done in running:
            if not done.is_set():
                atexit.register(_outlast, done)
        raise
    return [results[place] for place in range(len(items))]


def row_runs(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of a table's rows, each short enough for one step of NumPy and its temporaries."""
    step = max(_RUN_CELLS // max(width, 1), 1)
    return (slice(first, first + step) for first in range(0, n_rows, step))


def column_ends(rows: Any) -> tuple[Any, Any]:
    """Each column's least and greatest value, of an array or a sparse matrix."""
    ends = interruptible(lambda: (rows.min(axis=0), rows.max(axis=0)), 100 * rows.size)
    return tuple(ends())


def _outlast(done: threading.Event) -> None:
    """A BLAS frees its buffers on a normal exit. A program that Ctrl-C ended skips that."""
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        done.wait()
