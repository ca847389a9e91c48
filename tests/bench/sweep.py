"""Time every estimator and function beside its peers, over all sizes, shapes and kinds of input.

With no words, rewrite docs/sweep.md; with words, print every cell of the jobs whose names hold one.
"""

import argparse
import contextlib
import multiprocessing
import os
import time
import warnings
from collections import defaultdict
from typing import NamedTuple
from unittest import mock

from case import HERE, ROOT, duration, geometric_mean, machine
from sweep_cells import CELLS, Cell, design, rows_of
from sweep_jobs import JOBS
from threadpoolctl import threadpool_limits

import gunjip

PATIENCE = 20
# What NumPy, OpenBLAS and gunjip would choose on a processor with nothing above AVX2.
AVX2 = {
    "GUNJIP_SIMD": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class Timing(NamedTuple):
    job: str
    step: str
    cell: Cell
    seconds: dict

    def over(self, *peers):
        times = [self.seconds[peer] for peer in peers or self.seconds if peer in self.seconds]
        times = times if peers else times[1:]
        return min(times) / self.seconds["gunjip"] if times else None

    def __str__(self):
        ratios = [self.over("scikit-learn"), self.over()]
        cells = [self.job, self.step, str(self.cell), duration(self.seconds["gunjip"])]
        return f"| {' | '.join(cells + [f'{r:.2f}x' if r else '' for r in ratios])} |"


def best_time(call):
    times, result = [], None
    while sum(times) < 0.02 or (len(times) < 3 and sum(times) < 0.2):
        del result
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def measure(index, entrant, cell):
    """Seconds for each step, and the judged answer. Runs in the entrant's own process."""
    warnings.simplefilter("ignore")
    job, (X, labels) = JOBS[index], rows_of(cell)
    call = job.entrants[entrant](X, labels, cell)
    with contextlib.ExitStack() as limits:
        if cell.threads == "one":
            limits.enter_context(gunjip.threads(1))
            limits.enter_context(threadpool_limits(1))
        seconds = {}
        seconds["fit" if job.name[0].isupper() else "call"], result = best_time(call)
        for rows, suffix in ((X, ""), (X[:1], ", one row")):
            for use in job.uses:
                if hasattr(result, use):
                    seconds[use + suffix] = best_time(lambda: getattr(result, use)(rows))[0]  # noqa: B023
            if hasattr(result, "n_jobs"):
                result.n_jobs = None
    return seconds, job.judge and job.judge(X, result)


class Workers(dict):
    """A process for each library and instruction set, so that none meets another's threads."""

    def __missing__(self, key):
        with mock.patch.dict(os.environ, AVX2 if key[1] == "avx2" else {}):
            return self.setdefault(key, multiprocessing.get_context("spawn").Pool(1))

    def run(self, index, entrant, cell):
        """None where a peer fails or takes too long; such a cell is not counted."""
        key = entrant, cell.simd
        try:
            return self[key].apply_async(measure, (index, entrant, cell)).get(PATIENCE)
        except Exception as error:
            print(f"{entrant} on {JOBS[index].name}, {cell}: {error!r:.150}", flush=True)
            if entrant == "gunjip":
                raise
            if isinstance(error, multiprocessing.TimeoutError):
                self.pop(key).terminate()
            return None


def sweep(workers, index, seed):
    job, found = JOBS[index], defaultdict(dict)
    for entrant in job.entrants:
        for cell in dict.fromkeys(design(job, seed)):
            # oneDAL cannot be held to AVX2 or, from outside, to one thread.
            if entrant == "sklearnex" and (cell.simd, cell.threads) != ("best", "all"):
                continue
            if outcome := workers.run(index, entrant, cell):
                found[cell][entrant] = outcome
    for cell, outcomes in found.items():
        (steps, answer), *peers = outcomes.values()
        if job.judge and peers:
            error = (answer - peers[0][1]) / (abs(peers[0][1]) or 1)
            if not (error if job.lower_is_fine else abs(error)) <= job.tolerance:
                print(f"Left out: {job.name}, {cell} gave {answer} against {peers[0][1]}")
                continue
        for step in steps:
            times = {who: its[step] for who, (its, _) in outcomes.items() if step in its}
            yield Timing(job.name, step, cell, times)


def summary(name, timings):
    cells = [name, str(len(timings))]
    for peers in (["scikit-learn"], []):
        ratios = [ratio for timing in timings if (ratio := timing.over(*peers))]
        cells += [f"{geometric_mean(ratios):.1f}x", f"{min(ratios):.1f}x"] if ratios else ["", ""]
    return f"| {' | '.join(cells)} |"


def page(timings, seed):
    raced = sorted((timing for timing in timings if timing.over()), key=Timing.over)
    groups = {job.name: [t for t in raced if t.job == job.name] for job in JOBS}
    parts = {
        "Everything": raced,
        "Fits and functions": [t for t in raced if t.step in ("fit", "call")],
        "One row": [t for t in raced if t.step.endswith("one row")],
        "One thread": [t for t in raced if t.cell.threads == "one"],
        "AVX2": [t for t in raced if t.cell.simd == "avx2"],
    }
    return (
        (HERE / "sweep.md.in")
        .read_text(encoding="utf-8")
        .format(
            machine=machine(),
            seed=seed,
            cells=CELLS,
            parts="\n".join(summary(*part) for part in parts.items() if part[1]),
            jobs="\n".join(summary(*group) for group in groups.items() if group[1]),
            slower=sum((t.over("scikit-learn") or 1) < 1 for t in raced),
            worst="\n".join(map(str, raced[:15])),
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other cells")
    options, workers, timings = parser.parse_args(), Workers(), []
    for index, job in enumerate(JOBS):
        if not options.words or any(word in job.name for word in options.words):
            for timing in sweep(workers, index, options.seed):
                print(timing, flush=True)
                timings.append(timing)
    if not options.words:
        (ROOT / "docs" / "sweep.md").write_text(page(timings, options.seed), encoding="utf-8")


if __name__ == "__main__":
    main()
