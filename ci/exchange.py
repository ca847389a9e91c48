"""Each platform saves a model of every kind, and each loads them all and must predict alike.

It uses the Pythons that linux_wheel.py, older_cpus.py, windows.py and aarch64.py leave behind.
"""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from targets import TARGETS
from tools import ROOT, announce, run

PLATFORMS = ["aarch64", "windows", "older-cpu", "python3.11", "python3.13", "python3.14t"]
# Relative, so that it means the same under Wine.
FOLDER = "build/exchange"


def on_each_platform(action: str) -> None:
    def act(name: str) -> None:
        said = run(TARGETS / name / "python", "tests/exchange.py", action, FOLDER, name, quiet=True)
        announce(f"{name}: {said.strip()}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(act, PLATFORMS))


if __name__ == "__main__":
    if missing := [name for name in PLATFORMS if not (TARGETS / name / "python").exists()]:
        sys.exit(f"Not built: {', '.join(missing)}\n\n{__doc__}")
    shutil.rmtree(ROOT / FOLDER, ignore_errors=True)
    on_each_platform("save")
    on_each_platform("check")
