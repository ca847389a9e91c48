"""What the scripts here share: running programs, installing tools and building the C library."""

import os
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
import venv
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
BUILD_TOOLS = ["ninja", *PROJECT["build-system"]["requires"]]
WARNINGS = "-Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes"
STRICT = ["--werror", f"-Dc_args={WARNINGS}"]
# Chooses C tests by name. The name is only a cap, so they run on any x86-64 processor.
BEST_KERNELS = "*avx512"
# Spares the C tests from failing each allocation in turn, which they do on one thread.
NO_FAILURES = {"GJ_TEST_NO_FAILURES": "1"}

Word = str | Path
Variables = dict[str, str]


def run(*command: Word, env: Variables | None = None, cwd: Path = ROOT, quiet: bool = False) -> str:
    """Exits if the command fails. A quiet one returns its output, and shows it only on failure."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE if quiet else None,
        stderr=subprocess.STDOUT if quiet else None,
        errors="replace",
    )
    if done.returncode:
        print(done.stdout or "", flush=True)
        sys.exit(f"Status {done.returncode} from {shlex.join(map(str, command))}")
    return done.stdout or ""


def announce(step: str) -> None:
    print(f"[{time.strftime('%X')}] {step}", flush=True)


class Environment:
    """A virtual environment, made on first use."""

    def __init__(self, folder: Path) -> None:
        self.scripts = folder / ("Scripts" if os.name == "nt" else "bin")
        if not self.scripts.exists():
            venv.create(folder, with_pip=True)

    def run(
        self,
        program: str,
        *arguments: Word,
        env: Variables | None = None,
        cwd: Path = ROOT,
        quiet: bool = False,
    ) -> str:
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", "")])
        # Packages are installed uncompiled, so without this each new process compiles them again.
        env = {"PATH": path, "PYTHONDONTWRITEBYTECODE": ""} | (env or {})
        return run(self.scripts / program, *arguments, env=env, cwd=cwd, quiet=quiet)

    def pip(self, *arguments: Word) -> None:
        self.run("python", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)

    def install(self, *requirements: Word) -> None:
        # Python compiles the few modules that it imports sooner than pip compiles them all.
        self.pip("install", "--no-compile", *requirements)


@cache
def python_tools(*requirements: str) -> Environment:
    environment = Environment(BUILD / "tools")
    environment.install(*BUILD_TOOLS, *requirements)
    return environment


def apt(*packages: str) -> None:
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode == 0:
        return
    announce(f"Installing {' '.join(packages)}")
    apt_get = [*(["sudo"] if os.geteuid() else []), "apt-get", "-y", "-oDPkg::Lock::Timeout=300"]
    run(*apt_get, "update", quiet=True)
    run(*apt_get, "install", "--no-install-recommends", *packages, quiet=True)


def conda(folder: Path, package: str, platform: str = "linux-64") -> Path:
    """Installs a package of conda-forge into `folder`, unless that has been done."""
    if not any(folder.glob("conda-meta/*.json")):
        if not shutil.which("micromamba"):
            sys.exit(f"Put micromamba on PATH: {package} comes from conda-forge.")
        source = ["--override-channels", "--channel=conda-forge", f"--platform={platform}"]
        places = [f"--root-prefix={BUILD / 'conda'}", f"--prefix={folder}"]
        run("micromamba", "create", "--yes", "--no-pyc", *source, *places, package, quiet=True)
    return folder


def plain(optimization: str, flags: str = "") -> list[str]:
    """Meson options for a strict build that compiles quickly; see GJ_INLINE in base/common.h."""
    flags = f"{WARNINGS} -DGJ_PLAIN_BUILD {flags}"
    return ["--werror", f"-Dc_args={flags}", f"-Doptimization={optimization}"]


def build_c(name: str, *options: Word, env: Variables | None = None) -> Path:
    """Builds the library and its tests in a folder that is kept, so only changes compile again."""
    announce(f"Compiling the C library and its tests: {name}")
    folder = BUILD / name
    setup = ["setup", "--reconfigure", folder, ROOT, "-Dpython=false", "-Dtests=true"]
    # Meson's probes of zig leave a file where they run.
    python_tools().run("meson", *setup, *options, env=env, cwd=BUILD, quiet=True)
    python_tools().run("ninja", "--quiet", "-k0", "-C", folder, env=env, quiet=True)
    return folder


def test_c(folder: Path, *selection: str, env: Variables | None = None) -> None:
    announce(f"Running the C tests: {folder.name}")
    options = ["--no-rebuild", "--print-errorlogs", "-C", folder]
    report = python_tools().run("meson", "test", *options, *selection, env=env, quiet=True)
    # Meson skips, and succeeds, where it has no way to start the programs.
    if " SKIP " in report:
        sys.exit(report)
    print(f"{report.count(' OK ')} passed, 0 failed", flush=True)
