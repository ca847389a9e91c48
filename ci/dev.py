"""Build gunjip in a virtual environment of its own, .venv, and run something on it.

    demo     cluster real data and a million generated rows
    test     run the tests; further arguments go to pytest
    lint     check formats and types, and compile the C code with warnings as errors
    format   rewrite the Python and C sources in the project's format
    install  run the demo outside the checkout, from a built wheel and from a git URL
    bench    time gunjip beside its peers; further arguments choose cases by title

Needs only Python 3.11 or later and GCC or Clang.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "docs" / "examples" / "demo.py"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


class Environment:
    def __init__(self, folder: Path) -> None:
        self.scripts = folder / ("Scripts" if os.name == "nt" else "bin")
        if not self.scripts.exists():
            venv.create(folder, with_pip=True)

    def run(self, program: str, *arguments: str | Path, cwd: Path = ROOT) -> None:
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", "")])
        command = [self.scripts / program, *arguments]
        if status := subprocess.call(command, cwd=cwd, env=os.environ | {"PATH": path}):
            sys.exit(f"{program} failed with status {status}")

    def pip(self, *arguments: str | Path) -> None:
        self.run("python", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def with_tools(*more: str) -> Environment:
    environment = Environment(ROOT / ".venv")
    build = PROJECT["build-system"]["requires"]
    environment.pip("install", "ninja", *build, *PROJECT["project"]["dependencies"], *more)
    return environment


def with_gunjip(extra: str | None = None) -> Environment:
    """Installs the real wheel. The build folder is kept, so only changed files compile again."""
    print("Building gunjip in .venv ...", flush=True)
    environment = with_tools(*PROJECT["project"]["optional-dependencies"].get(extra, []))
    kept = f"--config-settings=build-dir={ROOT / 'build' / 'python'}"
    environment.pip("install", "--no-build-isolation", "--no-deps", kept, ROOT)
    return environment


def sources(*patterns: str) -> list[Path]:
    folders = [ROOT / name for name in ("include", "src", "tests", "docs")]
    return sorted(path for folder in folders for p in patterns for path in folder.rglob(p))


def demo() -> None:
    with_gunjip().run("python", DEMO)


def test(*arguments: str) -> None:
    with_gunjip("test").run("pytest", *arguments)


def lint() -> None:
    environment = with_tools(*PROJECT["dependency-groups"]["lint"])
    environment.run("ruff", "check")
    environment.run("ruff", "format", "--check")
    environment.run("mypy")
    environment.run("cython-lint", *sources("*.pyx", "*.pxi"))
    environment.run("clang-format", "--dry-run", "--Werror", *sources("*.[ch]"))
    strict = ["--werror", "-Dc_args=-Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes"]
    options = ["-Dpython=false", "-Dtests=true", *strict]
    environment.run("meson", "setup", "--reconfigure", "build/strict", *options)
    environment.run("meson", "compile", "-C", "build/strict", "--ninja-args=--quiet")


def reformat() -> None:
    environment = with_tools(*PROJECT["dependency-groups"]["lint"])
    environment.run("clang-format", "-i", *sources("*.[ch]"))
    environment.run("ruff", "format")
    environment.run("ruff", "check", "--fix")


def install() -> None:
    """The git URL gives the last commit, not the working tree."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = Environment(folder / "venv")
        environment.pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        for source in (next(folder.glob("*-abi3-*.whl")), f"git+{ROOT.as_uri()}"):
            print(f"Installing {source}", flush=True)
            environment.pip("install", source)
            environment.run("python", "-I", DEMO, cwd=folder)
            environment.pip("uninstall", "--yes", "gunjip")


def bench(*words: str) -> None:
    with_gunjip("bench").run("python", "tests/bench/run.py", *words)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (demo, test, lint, install, bench)}
    commands["format"] = reformat
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
