"""The figures of docs/scaling.md, on two local workers of one thread each.

python tests/bench/scaling.py kmeans | dask-ml | mixture | others
python tests/bench/scaling.py large FOLDER    # writes 6 GB of Zarr there, unless it exists
"""

import os
import resource
import sys
import time
import warnings
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import gunjip
import gunjip.dask

# Starting a cluster sets OMP_NUM_THREADS=1 in this process, which a local fit would obey.
BOTH_CORES = {"n_jobs": 2}


def rows(n, cols, k, dtype=np.float64, blocks=8, spread=1.0):
    """Blobs, which overlap unless `spread` is large, so that no fit ends early."""

    def block(block_id=None):
        centers = spread * np.random.default_rng(0).normal(size=(k, cols)).astype(dtype)
        rng = np.random.default_rng([1, block_id[0]])
        noise = rng.standard_normal((n // blocks, cols), dtype)
        return noise + centers[rng.integers(k, size=len(noise))]

    return da.map_blocks(
        block, chunks=((n // blocks,) * blocks, cols), meta=np.empty((0, 0), dtype)
    )


def held(X):
    wait(X := X.persist())
    return X


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def per_iteration(make, X, extra, repeats=2):
    """From fits of two lengths, in milliseconds."""
    times, counts = [], []
    for max_iter in (1, 1 + extra):
        model = make(max_iter=max_iter, tol=0)
        times.append(min(seconds(lambda model=model: model.fit(X)) for _ in range(repeats)))
        counts.append(model.n_iter_)
    return f"{1e3 * (times[1] - times[0]) / (counts[1] - counts[0]):.0f} ms"


def kmeans(KMeans, extra):
    for n, cols, k, dtype in [(4_000_000, 16, 10, "f8"), (1_000_000, 64, 256, "f4")]:
        X = held(rows(n, cols, k, np.dtype(dtype)))
        make = partial(KMeans, k, init=X[:k].compute())
        print(X.shape, dtype, f"k={k}:", per_iteration(make, X, extra), flush=True)


def mixture():
    for n, cols, k, kind in [(2_000_000, 16, 16, "full"), (2_000_000, 32, 32, "diag")]:
        X = held(rows(n, cols, k))
        params = {"covariance_type": kind, "means_init": X[:k].compute(), **BOTH_CORES}
        ours = per_iteration(partial(gunjip.dask.GaussianMixture, k, **params), X, 10, 3)
        local = per_iteration(partial(gunjip.GaussianMixture, k, **params), X.compute(), 10, 3)
        print(X.shape, kind, f"k={k}: {ours}, local {local}", flush=True)


def others():
    wide, flat = held(rows(2_000_000, 16, 20, spread=4)), held(rows(4_000_000, 2, 20, spread=30))
    for name, params, X in [
        ("KMeans", {"n_clusters": 20, "random_state": 0}, wide),
        ("GaussianMixture", {"n_components": 20, "random_state": 0}, wide),
        ("Birch", {"n_clusters": 20, "compute_labels": False}, wide),
        ("DBSCAN", {"eps": 0.02}, flat),
    ]:
        ours = seconds(partial(getattr(gunjip.dask, name)(**params).fit, X))
        local = seconds(partial(getattr(gunjip, name)(**params, **BOTH_CORES).fit, X.compute()))
        print(name, X.shape, f"{ours:.2f} s, local {local:.2f} s", flush=True)


def large(client, folder, *names):
    if not os.path.exists(folder):
        rows(48_000_000, 32, 20, np.float32, 96, spread=3).to_zarr(folder, compressors=None)
    X, workers = da.from_zarr(folder), client.run(os.getpid)
    for name in names or ("KMeans", "GaussianMixture"):
        model = getattr(gunjip.dask, name)(20, random_state=0)
        taken = seconds(partial(model.fit, X))
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        found = model.inertia_ / len(X) if name == "KMeans" else model.lower_bound_
        print(f"{name} on {X.nbytes / 1e9:.2f} GB: {taken:.0f} s, {model.n_iter_} iterations,")
        print(f"  {found:.3f} a row, peak {max(peaks.values()) / 1024:.0f} MB a worker", flush=True)
    assert client.run(os.getpid) == workers, "a worker was restarted"


def main(job, *arguments):
    warnings.simplefilter("ignore", gunjip.ConvergenceWarning)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB" if job == "large" else "4GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        if job == "dask-ml":
            from dask_ml.cluster import KMeans

            kmeans(KMeans, 3)
        elif job == "kmeans":
            kmeans(gunjip.dask.KMeans, 10)
        elif job == "large":
            large(client, *arguments)
        else:
            {"mixture": mixture, "others": others}[job]()


if __name__ == "__main__":
    main(*sys.argv[1:])
