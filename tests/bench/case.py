"""What a benchmark case is, the data that cases share, and how figures are shown."""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

import gunjip
from gunjip import _core

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


@dataclass
class Case:
    """`entrants` map a library to `prepare(X)`, which returns the call to time. `judge(X, result)`
    reduces a result to one number, which must be within `tolerance` of the first peer's, or with
    `lower_is_fine` anywhere below it."""

    title: str
    data: Callable
    entrants: dict
    judge: Callable
    tolerance: float
    lower_is_fine: bool = False


def drop_ins(home, prepare, *others):
    """Entrants for the libraries that share scikit-learn's interface; `prepare(module, X)`."""
    modules = {"gunjip": "gunjip", "scikit-learn": f"sklearn.{home}"}
    modules |= {name: f"sklearnex.{home}" if name == "sklearnex" else name for name in others}
    return {
        name: lambda X, module=module: prepare(importlib.import_module(module), X)
        for name, module in modules.items()
    }


def total(X, values):
    return float(np.sum(values, dtype=float))


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log([ratio for ratio in ratios if ratio]))))


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    with _core.Context(1) as ctx:
        return f"{_core.available_threads()} cores of an {processor} ({ctx.simd()} kernels)"


def photo():
    from sklearn.datasets import load_sample_image

    return load_sample_image("flower.jpg").reshape(-1, 3).astype(np.float32)


def patches(n):
    """16 by 16 colour patches of scikit-learn's two photos: 768 correlated columns."""
    from sklearn.datasets import load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    parts = [
        extract_patches_2d(image, (16, 16), max_patches=n // 2, random_state=0)
        for image in load_sample_images().images
    ]
    rows = np.concatenate(parts).reshape(n, -1).astype(np.float32) / 255
    return np.random.default_rng(0).permutation(rows)


def blobs(n, d, k, spread=1.0, dtype=np.float64):
    return gunjip.make_blobs(n, d, centers=k, cluster_std=spread, random_state=0)[0].astype(dtype)


def towns(n):
    """Points of the plane in clumps of very different sizes and spreads."""
    rng = np.random.default_rng(0)
    town = rng.zipf(1.15, n) % 2000
    spreads = rng.lognormal(-1, 1, (2000, 1))
    return rng.uniform(0, 100, (2000, 2))[town] + spreads[town] * rng.normal(size=(n, 2))


def documents(n, vocabulary=50_000, topics=20):
    """TF-IDF of 60 Zipf-distributed words a row, a third of them from the row's topic."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    topical = 997 * rng.integers(topics, size=(n, 1)) * (rng.random((n, 60)) < 1 / 3)
    words = ((rng.zipf(1.2, (n, 60)) + topical) % vocabulary).astype(np.int32)
    cells = (np.arange(n, dtype=np.int32).repeat(60), words.ravel())
    counts = sparse.csr_array((np.ones(words.size), cells), shape=(n, vocabulary))
    return TfidfTransformer().fit_transform(counts)
