"""The inputs of the sweep: a seeded design over every axis, and the data for each cell of it."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

CELLS = 12
AXES = {
    "rows": (100, 10_000, 1_000_000),
    "cols": (1, 2, 8, 32, 128, 768),
    "clusters": (4, 100),
    "dtype": ("float64", "float32"),
    "data": ("clustered", "uniform", "sorted", "duplicates"),
    "form": ("array", "array", "frame", "sparse"),
    "metric": ("euclidean", "euclidean", "euclidean", "manhattan", "cosine", "chebyshev"),
    "threads": ("all", "all", "one"),
    "simd": ("best", "best", "avx2"),
}


class Cell(NamedTuple):
    rows: int
    cols: int
    clusters: int
    dtype: str
    data: str
    form: str
    metric: str
    threads: str
    simd: str
    seed: int

    def __str__(self):
        unusual = [value for axis, value in zip(AXES, self, strict=False) if value != AXES[axis][0]]
        words = [f"{word} thread" if word == "one" else word for word in unusual]
        shape = f"{self.rows:,} x {self.cols}, k={self.clusters}"
        return ", ".join([shape, *(word for word in words if isinstance(word, str))])


def design(job, seed):
    """Every level of every axis, shuffled against the others, and cut to what the job can take."""
    rng = np.random.default_rng([seed, zlib.crc32(job.name.encode())])
    columns = [
        [levels[i % len(levels)] for i in rng.permutation(CELLS)] for levels in AXES.values()
    ]
    for values in zip(*columns, strict=True):
        cell = Cell(*values, seed)
        cols = min(cell.cols, job.most_cols)
        most = job.most_rows * (8 / max(cols, 8)) ** job.falloff
        if cell.clusters > 4:
            most *= job.crowding
        rows = max(min(cell.rows, int(float(f"{most:.0e}"))), 100, job.rows_per_col * cols)
        form = "array" if cell.form == "sparse" and not (job.sparse and cols >= 32) else cell.form
        usable = cell.metric in job.metrics and cols > 1 and form != "sparse"
        yield cell._replace(
            rows=rows,
            cols=cols,
            clusters=min(cell.clusters, rows // 10),
            form=form,
            metric=cell.metric if usable else "euclidean",
        )


def rows_of(cell):
    """The input, and the cluster that each row was drawn from."""
    rng = np.random.default_rng([cell.seed, cell.rows, cell.cols])
    labels = np.arange(cell.rows) % cell.clusters
    rng.shuffle(labels)
    if cell.data == "uniform":
        X = rng.random((cell.rows, cell.cols))
    else:
        X = rng.standard_normal((cell.rows, cell.cols))
        X += rng.uniform(-10, 10, (cell.clusters, cell.cols))[labels]
    if cell.form == "sparse":
        X *= rng.random(X.shape) < 0.1
    if cell.data in ("sorted", "duplicates"):
        distinct = max(cell.rows // 10, 4 * cell.clusters)
        order = X[:, 0].argsort() if cell.data == "sorted" else rng.integers(distinct, size=len(X))
        X, labels = X[order], labels[order]
    X = X.astype(cell.dtype)
    if cell.form == "frame":
        return pd.DataFrame(X, columns=[f"x{j}" for j in range(cell.cols)]), labels
    return sparse.csr_array(X) if cell.form == "sparse" else X, labels
