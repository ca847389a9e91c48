"""Time gunjip beside its peers. With no arguments, rewrite docs/performance.md; with words, only
print the cases whose titles hold one of them. Linux only, for the memory figures."""

import importlib
import multiprocessing
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import limits
import numpy as np
from case import HERE, ROOT, duration, geometric_mean, machine

import gunjip

FAMILIES = sorted(path.stem for path in HERE.glob("cases_*.py"))
CASES = [case for name in FAMILIES for case in importlib.import_module(name).CASES]


def resident_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(index, entrant, X):
    """Seconds, extra peak memory and the judged result. Runs in a process of its own."""
    warnings.simplefilter("ignore")
    call = CASES[index].entrants[entrant](X)
    Path("/proc/self/clear_refs").write_text("5")
    before, times, peak = resident_mb("VmRSS"), [], None
    while len(times) < 2 or sum(times) < 1.5:
        result, started = None, time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        peak = resident_mb("VmHWM") - before if peak is None else peak
    return min(times), peak, CASES[index].judge(X, result)


def race(index):
    """A table row, and the ratios to scikit-learn and to the fastest peer."""
    case, found = CASES[index], {}
    X = case.data()
    for entrant in case.entrants:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found[entrant] = process.submit(measure, index, entrant, X).result()
    seconds, mb, answer = found.pop("gunjip")
    expected = next(iter(found.values()))[2]
    error = (answer - expected) / abs(expected)
    if not (error if case.lower_is_fine else abs(error)) <= case.tolerance:
        sys.exit(f"{case.title}: gunjip's answer is {answer}, and the reference is {expected}")
    fastest = min(found, key=lambda entrant: found[entrant][0])
    ratio = found[fastest][0] / seconds
    sklearn_ratio = found["scikit-learn"][0] / seconds if "scikit-learn" in found else None
    shape = " x ".join(
        f"{size:,}" for size in getattr(X, "shape", [len(X) if isinstance(X, list) else 0])
    )
    cells = [
        case.title,
        shape + (" float32" if getattr(X, "dtype", None) == np.float32 else ""),
        duration(seconds),
        f"{sklearn_ratio:.1f}x" if sklearn_ratio else "",
        f"{ratio:.1f}x {fastest}",
        f"{mb:.0f} / {found[fastest][1]:.0f}",
    ]
    return f"| {' | '.join(cells)} |", sklearn_ratio, ratio


def import_seconds(module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def interrupt_delay():
    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    X, delays = np.random.default_rng(0).random((400_000, 64)), []
    for wait in np.linspace(0.02, 2, 12):
        timer = threading.Timer(wait, signal.raise_signal, [signal.SIGINT])
        due = time.perf_counter() + wait
        timer.start()
        try:
            gunjip.KMeans(1000, n_init=100).fit(X)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - due)
    return max(delays)


def one_row_from_c():
    build = ROOT / "build" / "c"
    for command in (
        ["setup", "--reconfigure", "-Dpython=false", "-Dtests=true", build, ROOT],
        ["compile", "-C", build],
    ):
        subprocess.run(["meson", *command], check=True, capture_output=True)
    return [
        float(word) / 1e6 for word in subprocess.check_output([build / "tests/c/one_row"]).split()
    ]


def main(words):
    outcomes = []
    for index, case in enumerate(CASES):
        if not words or any(word in case.title for word in words):
            outcomes.append(race(index))
            print(outcomes[-1][0], flush=True)
    if words:
        return
    rows, sklearn_ratios, ratios = zip(*outcomes, strict=True)
    peers = [
        "scikit-learn",
        "scikit-learn-intelex",
        "faiss-cpu",
        "superkmeans",
        "scipy",
        "rapidfuzz",
        "quitefastmst",
        "dbscan",
        "fastcluster",
        "fast-hdbscan",
        "betulars",
        "coniferest",
        "kmedoids",
        "minisom",
    ]
    page = (
        (HERE / "performance.md.in")
        .read_text(encoding="utf-8")
        .format(
            machine=machine(),
            peers=", ".join(f"{name} {version(name)}" for name in peers),
            rows="\n".join(rows),
            over_sklearn=geometric_mean(sklearn_ratios),
            over_fastest=geometric_mean(ratios),
            our_import=duration(import_seconds("gunjip")),
            their_import=duration(import_seconds("sklearn.cluster")),
            interrupt=duration(interrupt_delay()),
            limits=limits.shares_of_limits(),
            threads=limits.gains_of_threads(),
            one_row=[duration(seconds) for seconds in one_row_from_c()],
        )
    )
    (ROOT / "docs" / "performance.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
