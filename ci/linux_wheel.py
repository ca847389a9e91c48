"""Build and audit the manylinux wheels in build/wheels, and test them. Arguments go to pytest.

The abi3 wheel is built from the working tree, and the free-threaded one from an sdist of the last
commit.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from targets import DEPENDENCIES, SMOKE_TOOLS, TEST_TOOLS, Target
from tools import BUILD, BUILD_TOOLS, PROJECT, Word, announce, apt, conda, python_tools, run

WHEELS = BUILD / "wheels"
MOST_BYTES = 5_000_000
FLOORS = [line for line in DEPENDENCIES if re.fullmatch(r"(numpy|scipy)>=[\d.]+", line)]
# pyarrow does not declare that its later releases need NumPy 2.
OLDEST = [*(floor.replace(">=", "~=") + ".0" for floor in FLOORS), "pyarrow<22"]


def build(target: Target, *options: Word) -> Path:
    """Links against glibc 2.28, as the manylinux image does, and returns the audited wheel."""
    announce(f"Building a wheel: {target.name}")
    apt("ccache")
    sysroot = conda(BUILD / "sysroot", "sysroot_linux-64=2.28") / "x86_64-conda-linux-gnu/sysroot"
    env = {
        "CC": f"ccache gcc --sysroot={sysroot} -B{sysroot}/usr/lib64",
        "CCACHE_DIR": str(BUILD / "ccache"),
        "PATH": os.pathsep.join([str(target.prefix / "bin"), os.environ["PATH"]]),
    }
    target.install("build", "patchelf", *BUILD_TOOLS)
    auditors = python_tools("auditwheel", "patchelf", "abi3audit")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["-m", "build", "--no-isolation", f"--outdir={folder}", *options]
        run(target.python, *command, env=env, quiet=True)
        repair = ["repair", "--only-plat", "--plat=manylinux_2_28_x86_64", "-w", folder / "audited"]
        auditors.run("auditwheel", *repair, *folder.glob("*.whl"), quiet=True)
        (audited,) = folder.glob("audited/*.whl")
        WHEELS.mkdir(exist_ok=True)
        wheel = Path(shutil.copy(audited, WHEELS))
    size = wheel.stat().st_size
    print(f"{wheel}: {size:,} bytes", flush=True)
    if size > MOST_BYTES:
        sys.exit(f"The wheel is over {MOST_BYTES:,} bytes")
    return wheel


def native(name: str, package: str) -> Target:
    target = Target(name, package)
    target.start_with()
    return target


def abi3_wheel() -> Path:
    # The tag names the Python that builds it, so that must be the oldest.
    builder = native("python3.11", "python=3.11")
    wheel = build(builder, "--wheel", "-Cbuild-dir=build/manylinux")
    python_tools("abi3audit").run("abi3audit", "--strict", "--summary", wheel)
    return wheel


def free_threaded() -> None:
    target = native("python3.14t", "python-freethreading=3.14")
    no_abi3 = "-Csetup-args=-Dpython.allow_limited_api=false"
    # As deep in the unpacked sdist as the abi3 build is here, so that ccache knows the core.
    wheel = build(target, no_abi3, "-Cbuild-dir=build/free-threaded")
    target.install_wheel(wheel, *SMOKE_TOOLS)
    run(target.python, "-c", "import sys, gunjip; assert not sys._is_gil_enabled()")
    target.pytest("--smoke")


def check_release_settings() -> None:
    """cibuildwheel needs containers and other systems to do more than read its settings."""
    tools = python_tools(*PROJECT["dependency-groups"]["release"])
    for system in ("linux", "macos", "windows"):
        chosen = tools.run(
            "cibuildwheel", "--print-build-identifiers", "--platform", system, quiet=True
        )
        print(f"cibuildwheel on {system}:", *chosen.split())


def main(*arguments: str) -> None:
    wheel = abi3_wheel()
    free_threaded()
    check_release_settings()
    for version, choice in {"3.11": OLDEST, "3.13": ["--upgrade"], "3.12": ["--upgrade"]}.items():
        target = native(f"python{version}", f"python={version}")
        target.install_wheel(wheel, *TEST_TOOLS, *choice)
        target.show_config()
        target.pytest("--numprocesses=auto", *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
