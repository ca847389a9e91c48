"""Build gunjip in a virtual environment of its own, .venv, and run something on it.

    demo     cluster real data and a million generated rows
    test     run the tests; further arguments go to pytest
    lint     check formats and types, and compile the C code with warnings as errors
    format   rewrite the Python and C sources in the project's format
    install  run the demo outside the checkout, from a built wheel and from a git URL
    bench    time gunjip beside its peers; further arguments choose cases by title
    sweep    the same over all sizes, shapes and kinds of input; arguments choose jobs by name

Needs only Python 3.11 or later and GCC or Clang.
"""

import sys
import tempfile
from pathlib import Path

from tools import BUILD, BUILD_TOOLS, PROJECT, ROOT, STRICT, Environment, plain

DEMO = ROOT / "docs" / "examples" / "demo.py"
# The folder is kept, so only changed files compile again.
KEPT_BUILD = [
    "--no-build-isolation",
    "--no-deps",
    f"--config-settings=build-dir={BUILD / 'python'}",
]


def with_tools(*more: str) -> Environment:
    environment = Environment(ROOT / ".venv")
    environment.install(*BUILD_TOOLS, *PROJECT["project"]["dependencies"], *more)
    return environment


def with_gunjip(extra: str | None = None) -> Environment:
    """Installs the real wheel."""
    print("Building gunjip in .venv ...", flush=True)
    environment = with_tools(*PROJECT["project"]["optional-dependencies"].get(extra, []))
    environment.install(*KEPT_BUILD, ROOT)
    return environment


def sources(*patterns: str) -> list[Path]:
    folders = [ROOT / name for name in ("include", "src", "tests", "docs", "ci")]
    return sorted(path for folder in folders for p in patterns for path in folder.rglob(p))


def demo() -> None:
    with_gunjip().run("python", DEMO)


def test(*arguments: str) -> None:
    with_gunjip("test").run("pytest", "--numprocesses=auto", *arguments)


def lint() -> None:
    environment = with_tools(*PROJECT["dependency-groups"]["lint"])
    environment.run("ruff", "check")
    environment.run("ruff", "format", "--check")
    environment.run("mypy")
    environment.run("cython-lint", *sources("*.pyx", "*.pxi"))
    environment.run("clang-format", "--dry-run", "--Werror", *sources("*.[ch]"))
    # tests/c builds in the same folder, which keeps these options.
    options = ["-Dpython=false", "-Dtests=true", *STRICT]
    environment.run("meson", "setup", "--reconfigure", BUILD / "c", *options, quiet=True)
    environment.run("meson", "compile", "-C", BUILD / "c", "--ninja-args=--quiet")


def reformat() -> None:
    environment = with_tools(*PROJECT["dependency-groups"]["lint"])
    environment.run("clang-format", "-i", *sources("*.[ch]"))
    environment.run("ruff", "format")
    environment.run("ruff", "check", "--fix")


def install() -> None:
    """The git URL gives the last commit, not the working tree, and is built as a plain build."""
    quickly = [f"--config-settings=setup-args={option}" for option in plain("0")[1:]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with_tools().pip("wheel", *KEPT_BUILD, "--wheel-dir", folder, ROOT)
        environment = Environment(folder / "venv")
        for source in ([next(folder.glob("*-abi3-*.whl"))], [f"git+{ROOT.as_uri()}", *quickly]):
            print(f"Installing {source[0]}", flush=True)
            environment.install(*source)
            environment.run("python", "-I", DEMO, cwd=folder)
            environment.pip("uninstall", "--yes", "gunjip")


def bench(*words: str) -> None:
    with_gunjip("bench").run("python", "tests/bench/run.py", *words)


def sweep(*arguments: str) -> None:
    with_gunjip("bench").run("python", "tests/bench/sweep.py", *arguments)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (demo, test, lint, install, bench, sweep)}
    commands["format"] = reformat
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
