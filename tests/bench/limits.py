"""How near one core's limits the main kernels come, and what a second thread gains on large fits.

Run alone, it prints these two tables of docs/performance.md. The first is for x86-64.
"""

import os
import subprocess
import tempfile
import timeit
import warnings
from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
from case import HERE, blobs, duration, towns

import gunjip
from gunjip import _core

FLAGS = {
    "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
    "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
}


@contextmanager
def quietly():
    """These fits are cut short on purpose."""
    with warnings.catch_warnings(action="ignore"):
        yield


def best(call, runs=5):
    return min(timeit.repeat(call, number=1, repeat=runs))


def peak(simd):
    with tempfile.TemporaryDirectory() as folder:
        build = ["cc", "-O3", "-ffp-contract=fast", *FLAGS[simd], HERE / "peak.c", "-o", "peak"]
        subprocess.run(build, cwd=folder, check=True)
        return float(subprocess.check_output([f"{folder}/peak"]))


def uniform(n, d, dtype=np.float64):
    return np.random.default_rng(0).random((n, d), dtype)


def kernels():
    """A title, a whole public call, and the float32 multiply-adds that it cannot do without, of
    which one in float64 counts as two. None stands for a call that must only read its rows."""
    narrow, wide, long = uniform(20_000, 256, np.float32), uniform(20_000, 64), uniform(400_000, 64)
    once = {"max_iter": 1, "random_state": 0}
    nearest = gunjip.KMeans(512, init="random", **once).fit(narrow[:2000]).predict
    yield "Nearest of 512 centres, 256 columns", partial(nearest, narrow), narrow.size * 512
    rows = uniform(2000, 256)
    table = partial(gunjip.pairwise_distances, rows[:1000], rows[1000:])
    yield "Euclidean table, 256 columns", table, 2 * 1000**2 * 256
    pca = gunjip.PCA(64).fit(narrow)
    yield "PCA's projection, 256 columns to 64", partial(pca.transform, narrow), narrow.size * 64
    many = np.tile(narrow, (5, 1))
    yield "PCA's fit, 256 columns", partial(gunjip.PCA(2).fit, many), many.size * 257 / 2
    full = gunjip.GaussianMixture(16, init_params="random", **once).fit(wide)
    yield (
        "16 full Gaussians' densities, 64 columns",
        partial(full.predict, wide),
        wide.size * 16 * 65,
    )
    steps = gunjip.GaussianMixture(16, init_params="random", tol=0, max_iter=5, random_state=0)
    yield "EM with them", partial(steps.fit, wide), wide.size * 16 * 65 * 11
    diagonal = gunjip.GaussianMixture(64, covariance_type="diag", **once).fit(wide)
    yield "64 diagonal Gaussians' densities", partial(diagonal.predict, wide), wide.size * 64 * 4
    svm = gunjip.OneClassSVM(nu=0.5).fit(wide[:1000])
    terms = 2 * len(wide) * len(svm.support_) * (64 + 16)  # an exponential takes 16
    yield "RBF kernel sums, 64 columns", partial(svm.score_samples, wide), terms
    pair = gunjip.KMeans(2, **once).fit(wide).predict
    yield "Nearest of 2 centres, 205 MB of rows", partial(pair, long), None
    yield "Their projection on 2 axes", partial(gunjip.PCA(2).fit(wide).transform, long), None


@quietly()
def shares_of_limits():
    rows, memory = {}, uniform(400_000, 64)
    for simd in FLAGS:
        with mock.patch.dict(os.environ, GUNJIP_SIMD=simd), gunjip.threads(1):
            with _core.Context(1) as ctx:
                if ctx.simd() != simd:
                    continue
            rate = peak(simd)
            for title, call, terms in kernels():
                least = terms / rate if terms else best(memory.max)
                row = rows.setdefault(
                    (title, "FMA" if terms else "Memory"), dict.fromkeys(FLAGS, "")
                )
                row[simd] = f"{least / best(call):.0%}"
    return "\n".join(f"| {' | '.join([*key, *row.values()])} |" for key, row in rows.items())


def large_fits():
    seeded = {"random_state": 0}
    yield gunjip.KMeans(100, max_iter=30, **seeded), blobs(1_000_000, 16, 60, 3)
    yield gunjip.GaussianMixture(16, **seeded), blobs(1_000_000, 10, 16, 4)
    yield gunjip.PCA(10), blobs(1_000_000, 64, 30)
    yield gunjip.IsolationForest(contamination=0.1, **seeded), blobs(1_000_000, 10, 30)
    yield gunjip.OneClassSVM(nu=0.1), blobs(40_000, 10, 30, 2)
    yield gunjip.MinCovDet(**seeded), blobs(300_000, 10, 1)
    yield gunjip.LocalOutlierFactor(), towns(500_000)
    yield gunjip.DBSCAN(0.02, min_samples=10), towns(2_000_000)
    yield gunjip.HDBSCAN(50, 10), towns(500_000)
    yield gunjip.AgglomerativeClustering(), towns(300_000)
    yield gunjip.MeanShift(bin_seeding=True), blobs(500_000, 3, 30, 2)
    yield gunjip.AffinityPropagation(**seeded), blobs(2500, 6, 30, 2)
    yield gunjip.KMedoids(30, **seeded), blobs(15_000, 10, 30, 2)
    yield gunjip.HistogramDensity(), blobs(2_000_000, 2, 30, 2)
    graph = {"affinity": "nearest_neighbors"}
    yield gunjip.SpectralClustering(8, **graph, **seeded), blobs(30_000, 10, 8, 4)
    yield gunjip.MiniBatchKMeans(100, **seeded), blobs(2_000_000, 16, 30, 2)
    yield gunjip.Birch(), blobs(1_000_000, 8, 30, 2)
    yield gunjip.Chameleon(10), blobs(30_000, 8, 30, 2)


@quietly()
def gains_of_threads():
    rows = []
    for model, X in large_fits():
        one, two = (best(partial(model.set_params(n_jobs=n).fit, X), 3) for n in (1, 2))
        size = f"{len(X):,} x {X.shape[1]}"
        rows.append(f"| {type(model).__name__} | {size} | {duration(one)} | {one / two:.2f}x |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(shares_of_limits(), gains_of_threads(), sep="\n\n")
