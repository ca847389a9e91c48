"""What a bug report or a benchmark should say of this installation."""

import platform
import sys

import numpy as np

from gunjip import _core
from gunjip._base import runtime


def instruction_set() -> str:
    """The kernels that a call would use now."""
    with _core.Context(1) as ctx:
        # Any call into the core refuses a misspelt GUNJIP_SIMD, which would otherwise go unseen.
        _core.Matrix(np.zeros((1, 1))).check(ctx)
        name = str(ctx.simd())
    if name != "baseline":
        return name
    is_arm = platform.machine().lower() in ("aarch64", "arm64")
    return "baseline (NEON)" if is_arm else "baseline (SSE2)"


def show_config() -> None:
    """Print the version, and the instruction set and number of threads that a call would use.

    The environment variable `GUNJIP_SIMD` caps the instruction set. The threads are those of
    `n_jobs=None`, under the process's affinity, a container's quota, `OMP_NUM_THREADS` and any
    enclosing `gunjip.threads`.

    Examples
    --------
    >>> with gunjip.threads(1):
    ...     gunjip.show_config()  # doctest: +ELLIPSIS
    gunjip: ...
    instruction set: ...
    threads: 1
    platform: ...
    Python: ...
    NumPy: ...
    SciPy: ...
    """
    from importlib.metadata import version

    facts = {
        "gunjip": _core.version(),
        "instruction set": instruction_set(),
        "threads": runtime.thread_count(-1),
        "platform": platform.platform(),
        "Python": sys.version,
        "NumPy": np.__version__,
        "SciPy": version("scipy"),
    }
    print("\n".join(f"{name}: {value}" for name, value in facts.items()))
