"""Run every platform's script, and list the outcomes. Arguments go to pytest."""

import subprocess
import sys
import time

from tools import ROOT

SCRIPTS = [
    "linux_wheel",
    "older_cpus",
    "musl",
    "windows",
    "aarch64",
    "macos",
    "sanitizers",
    "exchange",
]

if __name__ == "__main__":
    outcomes = []
    for name in SCRIPTS:
        started = time.monotonic()
        status = subprocess.call([sys.executable, ROOT / "ci" / f"{name}.py", *sys.argv[1:]])
        outcomes.append((name, status, time.monotonic() - started))
    for name, status, seconds in outcomes:
        print(f"{name:<12} {'FAILED' if status else 'passed'} in {seconds:.0f} s")
    sys.exit(any(status for _, status, _ in outcomes))
