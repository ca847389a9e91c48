"""Threads, progress bars and seeds for one call into the core."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, waiting

_A = TypeVar("_A")
_B = TypeVar("_B")
SAMPLING_RULES = {"n_samples": rules.integer(1), "random_state": rules.RANDOM_STATE}
_MOST_THREADS = 1024
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Let each call inside the block use at most `n` threads.

    The limit belongs to the calling thread or task. Results do not depend on it.

    Examples
    --------
    >>> with gunjip.threads(1):
    ...     gunjip.KMeans(1).fit([[0.0], [2.0]]).cluster_centers_
    array([[1.]])
    """
    rules.check("threads", {"n": rules.integer(1)}, {"n": n})
    token = _thread_limit.set(n)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """Zero leaves the count to the core, which looks it up only if it has work to share."""
    limit = _thread_limit.get()
    if n_jobs is None and limit is None:
        return 0
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(_core.available_threads() + 1 + (n_jobs or -1), 1)
    return min(n_jobs, limit or _MOST_THREADS, _MOST_THREADS)


def inherited_threads(n_jobs: int | None) -> AbstractContextManager[None]:
    """Holds the estimators that another one calls to its `n_jobs`."""
    return nullcontext() if n_jobs is None else threads(thread_count(n_jobs))


def mapped(function: Callable[[_A], _B], items: Iterable[_A], n_jobs: int | None) -> list[_B]:
    """On several threads, for work that releases the GIL and uses no context but its own.

    Ctrl-C does not wait for the items in hand.
    """
    items = list(items)
    workers = len(items) > 1 and min(thread_count(n_jobs) or _core.available_threads(), len(items))
    if workers < 2:
        return [function(item) for item in items]
    return waiting.on_threads(function, items, workers)


class ProgressBar:
    """One tqdm bar, which starts again at each stage of a fit."""

    def __init__(self, title: str) -> None:
        from tqdm.auto import tqdm

        self._title = title
        self._stage = ""
        self._bar = tqdm(desc=title)

    def report(self, stage: str, done: int, total: int) -> None:
        stage = stage or "working"
        if stage != self._stage or done < self._bar.n or total != self._bar.total:
            self._stage = stage
            self._bar.set_description(f"{self._title} {stage}", refresh=False)
            self._bar.reset(total)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if not self._bar.total:
            self.report("", 1, 1)
        self._bar.close()


def context(n_jobs: int | None, title: str | None = None) -> _core.Context:
    """Shows a progress bar if given its title."""
    return _core.Context(thread_count(n_jobs), None if title is None else ProgressBar(title))


def seed_from(random_state: Any) -> int:
    """None draws on NumPy's global generator, so `np.random.seed` makes a script repeatable."""
    if random_state is None:
        random_state = np.random
    return (
        int.from_bytes(random_state.bytes(8))
        if hasattr(random_state, "bytes")
        else int(random_state)
    )


def shuffled_rows(n_rows: int, most: int, seed: int) -> NDArray[np.int64]:
    """Up to `most` distinct row numbers, in random order."""
    return np.random.default_rng(seed).choice(n_rows, min(n_rows, most), replace=False)


def some_rows(n_rows: int, most: int | None, seed: int) -> NDArray[np.int64]:
    """All the row numbers, or `most` distinct ones at random, in rising order."""
    if most is None or n_rows <= most:
        return np.arange(n_rows)
    return np.sort(shuffled_rows(n_rows, most, seed))


def sampling_generator(model: Any, random_state: Any) -> "np.random.Generator":
    """From `random_state` if given, or else the next of the streams that the model's own fixes."""
    if random_state is not None:
        return np.random.default_rng(seed_from(random_state))
    model._draws = getattr(model, "_draws", 0) + 1
    return np.random.default_rng([seed_from(getattr(model, "random_state", None)), model._draws])


def numpy_generator(random_state: Any) -> Any:
    """What scikit-learn would draw from, for the code that hands a generator to users."""
    if random_state is None:
        return np.random.mtrand._rand
    if hasattr(random_state, "bytes"):
        return random_state
    words = [int(random_state) & 0xFFFFFFFF, int(random_state) >> 32]
    return np.random.RandomState(words if words[1] else words[0])
