"""The C library on its own: its tests, and the examples against what it installs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "c"
EXAMPLES = {"kmeans": "inertia 16; (9, 9) joins the centre (11, 11)\n"}

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a Unix compiler's options")


def run(*command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    options = ["-Dpython=false", "-Dtests=true", f"--prefix={folder}", "--libdir=lib"]
    run("meson", "setup", "--reconfigure", BUILD, ROOT, *options)
    run("meson", "install", "-C", BUILD)
    return folder


def test_c_tests_pass(prefix):
    run("meson", "test", "-C", BUILD, "--print-errorlogs")


@pytest.mark.parametrize(
    "source", sorted(ROOT.glob("docs/examples/*.c")), ids=lambda path: path.stem
)
def test_example_builds_against_the_public_headers_alone(prefix, source, tmp_path):
    compiler = shlex.split(os.environ.get("CC", "cc"))
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lgunjip"]
    run(*compiler, *strict, source, "-o", tmp_path / "example", *linking)
    assert run(tmp_path / "example") == EXAMPLES[source.stem]
