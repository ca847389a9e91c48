"""Answering Ctrl-C during a long call into NumPy or SciPy, neither of which looks for it."""

import atexit
import contextvars
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_BRIEF = 5e8  # steps of dense arithmetic, which take tens of milliseconds
_RUN_CELLS = 1 << 20
_PATIENCE = 0.025  # seconds; on Windows no signal ends a wait


def interruptible(function: Callable[..., Any], steps: float) -> Callable[..., Any]:
    """If it takes many `steps`, `function` runs on another thread, which Ctrl-C leaves to finish.

    So it must release the GIL, use no context of the core, and change nothing that is kept.
    """
    if steps < _BRIEF or threading.current_thread() is not threading.main_thread():
        return function

    def wait(*args: Any, **kwargs: Any) -> Any:
        outcome: dict[str, Any] = {}
        done = threading.Event()

        def work() -> None:
            try:
                outcome["result"] = function(*args, **kwargs)
            except BaseException as error:
                outcome["error"] = error
            done.set()

        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        try:
            while not done.wait(_PATIENCE):
                pass
        except BaseException:
            atexit.register(_outlast, done)
            raise
        if "error" in outcome:
            raise outcome.pop("error")
        return outcome.pop("result")

    return wait


def row_runs(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of a table's rows, each short enough for one step of NumPy and its temporaries."""
    step = max(_RUN_CELLS // max(width, 1), 1)
    return (slice(first, first + step) for first in range(0, n_rows, step))


def _outlast(done: threading.Event) -> None:
    """A BLAS frees its buffers on a normal exit. A program that Ctrl-C ended skips that."""
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        done.wait()
