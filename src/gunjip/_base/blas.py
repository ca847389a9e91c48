"""Keeping the threads of NumPy's and SciPy's BLAS asleep during small steps.

Once woken they spin for about 0.1 s, on cores that the core's next pass needs.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The limit is the process's, so the first caller to come sets it and the last to leave lifts it.
_lock = threading.Lock()
_limit = ExitStack()
_callers = 0


@functools.cache
def _libraries(with_scipy: bool) -> Any:
    """Finds those that are loaded, and SciPy may bring its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread(wanted: bool = True) -> Iterator[None]:
    global _callers
    if not wanted:
        yield
        return
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries("scipy.linalg" in sys.modules).limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
