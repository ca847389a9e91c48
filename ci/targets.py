"""Cross compilers, and Pythons of other versions and platforms with gunjip installed in them."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import BUILD, PROJECT, ROOT, Variables, Word, announce, apt, conda, python_tools, run

TARGETS = BUILD / "targets"
DEPENDENCIES = PROJECT["project"]["dependencies"]
TEST_TOOLS = PROJECT["project"]["optional-dependencies"]["test"]
SMOKE_TOOLS = PROJECT["dependency-groups"]["smoke"]
# From conda's names for platforms to uv's.
WHEEL_PLATFORMS = {
    "linux-64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "win-64": "x86_64-pc-windows-msvc",
}


@dataclass
class Compiler:
    cc: list[str]
    ar: list[str]
    system: str
    cpu: str

    def cross_file(self, launcher: Sequence[str] = ()) -> str:
        """The option that tells Meson of this compiler, and of what starts its programs."""
        path = BUILD / "cross" / f"{Path(self.cc[0]).name}-{self.system}-{self.cpu}.ini"
        text = f"[binaries]\nc = {self.cc}\nar = {self.ar}\n"
        text += f"exe_wrapper = {list(launcher)}\n" if launcher else ""
        text += f"[host_machine]\nsystem = '{self.system}'\nendian = 'little'\n"
        text += f"cpu_family = '{self.cpu}'\ncpu = '{self.cpu}'\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return f"--cross-file={path}"


def aarch64_gcc() -> Compiler:
    apt("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")
    return Compiler(["aarch64-linux-gnu-gcc"], ["aarch64-linux-gnu-ar"], "linux", "aarch64")


def mingw_gcc() -> Compiler:
    apt("gcc-mingw-w64-x86-64-win32")
    return Compiler(["x86_64-w64-mingw32-gcc"], ["x86_64-w64-mingw32-ar"], "windows", "x86_64")


def zig_clang(system: str, target: str) -> Compiler:
    """Clang, with the C library's headers and stubs for `target`."""
    program = str(python_tools("ziglang==0.17.1").scripts / "python-zig")
    zig = script(BUILD / "cross" / "zig", [program], {"ZIG_GLOBAL_CACHE_DIR": str(BUILD / "zig")})
    cpu = target.partition("-")[0]
    return Compiler([str(zig), "cc", "-target", target], [str(zig), "ar"], system, cpu)


def script(path: Path, command: Sequence[Word], env: Variables, form: str = "exec {}") -> Path:
    """Writes a program that passes its arguments on to `command`."""
    words = ["env", *(f"{name}={value}" for name, value in env.items()), *map(str, command)]
    line = form.format(shlex.join(words) + ' "$@"')
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\nset -o pipefail\n{line}\n", encoding="utf-8")
    path.chmod(0o755)
    return path


class Target:
    """A Python from conda-forge. The script build/targets/NAME/python starts it."""

    def __init__(self, name: str, package: str, platform: str = "linux-64") -> None:
        self.name, self.platform = name, platform
        self.prefix = conda(TARGETS / name / "prefix", package, platform)
        self.python = TARGETS / name / "python"
        self.headers = next(self.prefix.glob("include/**/Python.h")).parent
        if platform == "win-64":
            self.executable, self.site = self.prefix / "python.exe", self.prefix / "Lib"
        else:
            self.executable, self.site = self.prefix / "bin/python", self.prefix / "lib"
            self.site /= self.headers.name
        self.site /= "site-packages"

    def start_with(self, *launcher: Word, form: str = "exec {}", **env: str) -> None:
        script(self.python, [*launcher, self.executable], {"PYTHONPATH": ""} | env, form)

    def install(self, *requirements: Word) -> None:
        if self.platform == "linux-64":
            place = [f"--python={self.executable}"]
        else:
            version = next(self.prefix.glob("conda-meta/python-3.*")).name.split("-")[1]
            place = [f"--target={self.site}", f"--python-version={version}"]
        platform = f"--python-platform={WHEEL_PLATFORMS[self.platform]}"
        uv = ["uv", f"--cache-dir={BUILD / 'uv'}", "pip", "install", "--only-binary=:all:"]
        python_tools("uv").run(*uv, *place, platform, *requirements, quiet=True)

    def install_wheel(self, wheel: Path, *more: str) -> None:
        self.install("--reinstall-package=gunjip", wheel, *more)

    def link_gunjip(self, library: Path, *compiler: Word, linking: Sequence[Word] = ()) -> Path:
        """Installs the package around the static library in a build folder. Meson cannot: it
        learns how to link an extension by running the Python that will import it."""
        announce(f"Linking the extension: {self.name}")
        package, source = self.site / "gunjip", library / "_core.c"
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(ROOT / "src/gunjip", package)
        python_tools().run("cython", "src/_core/bindings/_core.pyx", "-o", source)
        extension = package / ("_core.pyd" if self.platform == "win-64" else "_core.abi3.so")
        options = ["-shared", "-fPIC", "-std=c11", "-O0", "-DPy_LIMITED_API=0x030b0000"]
        includes = ["-Iinclude", "-Isrc/_core", f"-I{self.headers}"]
        archive = library / "src/_core/libgunjip.a"
        shutil.copytree(ROOT / "include", package / "include")
        (package / "lib").mkdir()
        shutil.copy(archive, package / "lib")
        run(*compiler, *options, *includes, source, archive, *linking, "-o", extension)
        return extension

    def show_config(self) -> str:
        shown = run(self.python, "-c", "import gunjip; gunjip.show_config()", quiet=True)
        print(shown, flush=True)
        return shown

    def pytest(self, *arguments: str) -> None:
        announce(f"Running pytest {shlex.join(arguments)}: {self.name}")
        options = ["-q", "-p", "no:cacheprovider", "--ignore=tests/c"]
        run(self.python, "-m", "pytest", *options, *arguments)
