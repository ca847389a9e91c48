"""The C tests and the Python tests on Windows x86-64, under Wine. Arguments go to pytest.

Like the released wheel, this build is by Clang and uses the Universal C Runtime.
"""

import sys
from pathlib import Path

from targets import DEPENDENCIES, TEST_TOOLS, Target, zig_clang
from tools import BUILD, STRICT, apt, build_c, run, test_c

WINE = {"WINEPREFIX": str(BUILD / "wine"), "WINEDEBUG": "-all"}


def main(*arguments: str) -> None:
    run("wine", "winecfg", "-v", "win10", env=WINE)
    compiler = zig_clang("windows", "x86_64-windows-gnu")
    library = build_c("windows", *STRICT, compiler.cross_file(["wine"]), env=WINE)
    test_c(library, env=WINE)

    # Later versions ask for a system service that Wine 8 lacks.
    target = Target("windows", "python=3.11", "win-64")
    target.install(*DEPENDENCIES, *TEST_TOOLS)
    target.link_gunjip(library, *compiler.cc, linking=[target.prefix / "libs/python3.lib"])
    # Polars, like all Rust, draws random numbers from a library that Wine 8 lacks.
    shim = target.prefix / "bcryptprimitives.dll"
    run(*compiler.cc, "-shared", "-O1", "ci/bcryptprimitives.c", "-ladvapi32", "-o", shim)
    # NumPy needs functions that Wine's own C runtime lacks, and Python dies on a Unix file handle.
    target.start_with("wine", form=": | {} 2>&1 | cat", WINEDLLOVERRIDES="ucrtbase=n,b", **WINE)
    target.show_config()
    target.pytest("--numprocesses=auto", "--quick", *arguments)


if __name__ == "__main__":
    apt("wine", "wine64")
    # Left to itself, the server stops between programs, and one that starts just then fails.
    Path(WINE["WINEPREFIX"]).mkdir(parents=True, exist_ok=True)
    run("wineserver", "--persistent", env=WINE)
    try:
        main(*sys.argv[1:])
    finally:
        run("wineserver", "--kill", env=WINE)
