"""What calls other than a plain fit promise about memory and Ctrl-C."""

import os
import re
import signal
import threading
import time

import numpy as np
import pytest
from support import in_child, linux_only

import gunjip
from gunjip._base import waiting

pytestmark = linux_only

# Each call, the bytes that it needs, and a word of its advice. X has 16,000 rows of 2 columns.
N2 = 16_000**2
TOO_LARGE = {
    "AgglomerativeClustering(linkage='average').fit(X)": (4 * N2, "Ward"),
    "DivisiveClustering().fit(X)": (8 * N2, "Ward"),
    "AffinityPropagation().fit(X)": (36 * N2, "HDBSCAN"),
    "SpectralClustering().fit(X)": (16 * N2, "nearest_neighbors"),
    "SpectralClustering(affinity='poly').fit(X[:6000])": (16 * 6000**2, "nearest_neighbors"),
    "SpectralClustering(affinity='precomputed').fit(square)": (16 * 6000**2, "sparse"),
    "SpectralClustering(affinity='nearest_neighbors', n_neighbors=1000).fit(X)": (16e8, "lower"),
    "SpectralClustering(796, affinity='nearest_neighbors').fit(X)": (768e6, "KMeans"),
    "LocalOutlierFactor(4000).fit(X)": (4 * N2, "IsolationForest"),
    "NearestNeighbors(n_neighbors=4000).fit(X).kneighbors()": (4 * N2, "some rows"),
    "Chameleon(n_neighbors=4000).fit(X)": (12 * N2, "lower"),
    "GaussianMixture().fit(X.T)": (80 * N2, "diag"),
    "MinCovDet().fit(X.T)": (32 * N2, "PCA"),
    "KMeans(4000, init=X[:4000]).fit(X[:4000]).transform(X)": (2 * N2, "some rows"),
    "linkage(X, 'ward', optimal_ordering=True)": (20 * N2, "optimal_ordering=False"),
    "pairwise_distances(X)": (8 * N2, "NearestNeighbors"),
    "pairwise_distances(X.T, metric='mahalanobis')": (56 * N2, "seuclidean"),
    "contingency_matrix(np.arange(16_000), np.arange(16_000))": (8 * N2, "sparse"),
}


def test_work_beyond_a_memory_cap_is_refused_with_its_size_and_an_alternative():
    messages = in_child(f"""
        import scipy.sparse.csgraph, scipy.sparse.linalg
        X, square, out = np.random.default_rng(0).random((16_000, 2)), np.zeros((6000, 6000)), {{}}
        allow_mb(400)
        for call in {list(TOO_LARGE)}:
            try:
                eval("gunjip." + call)
            except MemoryError as error:
                out[call] = str(error)
    """)
    for call, (size, advice) in TOO_LARGE.items():
        assert re.search(f"needs {size:.0f} bytes.*; .*{advice}", messages[call]), call


def ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def uniform(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


# From rows to a function that would take a minute or more on them.
LONG_CALLS = {
    "kneighbors": lambda X: gunjip.NearestNeighbors(metric="canberra").fit(X).kneighbors,
    "density": lambda X: gunjip.KernelDensity().fit(X).score_samples,
    "pairwise_distances": lambda _: (
        lambda X: gunjip.pairwise_distances(X.reshape(2000, -1), metric="dtw")
    ),
    "silhouette": lambda _: (
        lambda X: gunjip.silhouette_score(X, np.arange(len(X)) % 3, metric="canberra")
    ),
    "linkage": lambda _: lambda X: gunjip.linkage(X, metric="canberra"),
    "estimate_bandwidth": lambda _: gunjip.estimate_bandwidth,
    "choose_k": lambda _: lambda X: gunjip.choose_k(X, range(200, 400)),
    "choose_eps": lambda _: lambda X: gunjip.choose_eps(X, metric="canberra"),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name):
    X = uniform(200_000, 12)
    call, started = LONG_CALLS[name](X), time.process_time()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, ctrl_c).start()
        call(X)
    assert time.process_time() - started < 5 * os.cpu_count()


@pytest.mark.parametrize(
    ("routine", "call"),
    [
        ("eigh", lambda: gunjip.PCA().fit(uniform(50, 5))),
        ("svd", lambda: gunjip.PCA().fit(uniform(5, 50))),
        ("eigh", lambda: gunjip.pairwise_distances(uniform(50, 5), metric="mahalanobis")),
        ("eigh", lambda: gunjip.SpectralClustering(2).fit(uniform(50, 5))),
        ("cholesky", lambda: gunjip.SpectralClustering(2, gamma=500).fit(uniform(300, 2))),
    ],
)
def test_ctrl_c_does_not_wait_for_a_factoring(routine, call, monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def endless(*args, **kwargs):
        """As deaf to signals as LAPACK is."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        ctrl_c()
        released.wait(10)
        finished.set()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    monkeypatch.setattr(np.linalg, routine, endless)
    monkeypatch.setattr(waiting, "_BRIEF", 0)
    with pytest.raises(KeyboardInterrupt):
        call()
    assert not finished.is_set()
    released.set()


def test_work_on_another_thread_gives_its_result_or_its_error():
    solve = waiting.interruptible(np.linalg.solve, np.inf)
    assert solve([[2.0]], [3.0]) == 1.5
    with pytest.raises(np.linalg.LinAlgError):
        solve([[0.0]], [3.0])
