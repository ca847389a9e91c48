"""Awkward inputs and small tools that many tests use."""

import json
import subprocess
import sys
import textwrap
from importlib.metadata import version

import numpy as np
import pytest

import gunjip

# Of scikit-learn's checks, the one of the array API refuses to run on an older SciPy.
HAS_ARRAY_API = np.lib.NumpyVersion(version("scipy")) >= "1.14.0"
quick = False  # set by the option --quick
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process tools")


def blobs(rng, n, d, k=8, spread=6.0):
    return rng.normal(size=(n, d)) + spread * rng.normal(size=(k, d))[rng.integers(k, size=n)]


def sparse_rows(rng, shape, density):
    """A CSR array of uniform values. SciPy's own maker of these differs between its versions."""
    from scipy.sparse import csr_array

    return csr_array(rng.random(shape) * (rng.random(shape) < density))


SHAPES = {
    "blobs": blobs,
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "ties": lambda rng, n, d: rng.integers(0, max(3, int(900 ** (1 / d))), (n, d)).astype(float),
    "duplicates": lambda rng, n, d: blobs(rng, n // 6 + 1, d)[rng.integers(n // 6 + 1, size=n)],
    "offset": lambda rng, n, d: blobs(rng, n, d) + 1e4,
    "two_scales": lambda rng, n, d: blobs(rng, n, d) + 1e5 * (rng.random((n, 1)) < 0.4),
    "heavy_tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3 % 1e12,
    "low_rank": lambda rng, n, d: (
        blobs(rng, n, 6, spread=1.0) @ rng.normal(size=(6, d)) + 0.3 * rng.normal(size=(n, d))
    ),
}


KINDS = ["full", "tied", "diag", "spherical"]


def three_ellipses():
    long = gunjip.make_blobs(1000, centers=((4, -4), (0, 0)), random_state=42)[0]
    round_ = gunjip.make_blobs(250, centers=1, random_state=42)[0]
    return np.vstack([long @ [[0.374, 0.95], [0.732, 0.598]], round_ + np.array([6, -8])])


def as_matrices(model):
    """A mixture's covariances, of any type, as one matrix for each component."""
    (k, cols), held = model.means_.shape, model.covariances_
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(held, (k, cols, cols))
    return held.reshape(k, -1, 1) * np.eye(cols)


def squared_distances(X, Y):
    """By the definition, in double."""
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    return np.stack([((X - y) ** 2).sum(axis=1) for y in Y], axis=1)


def reference_distances(X, Y):
    """Squared, and summed in the core's order, so that ties are the core's too."""
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    whole = X.shape[1] // 8 * 8

    def added(columns, total):
        for j in columns:
            total = total + (X[:, j, None] - Y[:, j]) ** 2
        return total

    a, b, c, d, e, f, g, h = (added(range(part, whole, 8), 0.0) for part in range(8))
    return added(range(whole, X.shape[1]), ((a + b) + (c + d)) + ((e + f) + (g + h)))


def partition(labels):
    """Labels renumbered by first appearance; negative labels stay."""
    seen = {}
    return [label if label < 0 else seen.setdefault(label, len(seen)) for label in labels.tolist()]


_PRELUDE = """
import json, os, sys
import numpy as np
import gunjip

def memory_mb(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024

def extra_peak_mb(work):
    with open("/proc/self/clear_refs", "w") as marks:
        marks.write("5")
    before = memory_mb("VmRSS")
    work()
    return memory_mb("VmHWM") - before

def allow_mb(mb):
    import resource
    cap = int((memory_mb("VmData") + mb) * 2**20)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
"""


def in_child(code, env=None):
    """Run `code` in a new interpreter, and return its variable `out`."""
    if quick:
        pytest.skip("starts another process")
    source = _PRELUDE + textwrap.dedent(code) + "\nprint(json.dumps(out))"
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120, env=env
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
