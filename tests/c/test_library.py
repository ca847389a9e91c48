"""The C library on its own: its tests, and programs that use it in each of the documented ways."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from model.kinds import outputs
from numpy.testing import assert_array_equal, assert_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gunjip

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "c"
EXAMPLES, CONSUMER = ROOT / "docs/examples", ROOT / "tests/c/consumer"
KMEANS_SAYS = "inertia 16; (9, 9) joins the centre (11, 11)\n"
CC, STRICT = shlex.split(os.environ.get("CC", "cc")), ["-pedantic", "-Wall", "-Wextra", "-Werror"]

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a Unix compiler's options")


def run(*command, given=None):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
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


def test_only_the_public_functions_are_exported(prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/gunjip/*.h"))
    declared = set(re.findall(r"^GJ_API [^(]*?(gj_\w+)\(", headers, re.MULTILINE))
    if sys.platform != "linux":
        pytest.skip("reads ELF symbols")
    listed = run(
        "nm", "--dynamic", "--defined-only", "--format=just-symbols", prefix / "lib/libgunjip.so"
    )
    assert set(listed.split()) == declared
    listed = run(
        "nm", "--extern-only", "--defined-only", "--format=just-symbols", prefix / "lib/libgunjip.a"
    )
    assert {name[:3] for name in listed.split()} == {"gj_"}


@pytest.mark.parametrize(
    ("compiler", "language", "standard"), [(CC, "c", "c11"), (["c++"], "c++", "c++17")]
)
def test_each_header_compiles_alone(prefix, compiler, language, standard):
    headers = sorted(prefix.glob("include/gunjip/*.h"))
    run(*compiler, "-x", language, f"-std={standard}", *STRICT, "-fsyntax-only", *headers)
    whole = (prefix / "include/gunjip/gunjip.h").read_text()
    assert [header.name for header in headers if f'"{header.name}"' not in whole] == ["gunjip.h"]


def pkg_config(prefix, *options):
    return run(
        "pkg-config",
        f"--with-path={prefix}/lib/pkgconfig",
        "--cflags",
        "--libs",
        *options,
        "gunjip",
    ).split()


def built(source, folder, *flags):
    run(*CC, "-std=c11", *STRICT, EXAMPLES / source, "-o", folder / "example", *flags)
    return folder / "example"


def test_pkg_config_links_the_shared_library(prefix, tmp_path):
    program = built("kmeans.c", tmp_path, *pkg_config(prefix), f"-Wl,-rpath,{prefix}/lib")
    assert run(program) == KMEANS_SAYS


def test_pkg_config_links_the_static_library_and_python_loads_what_birch_saved(prefix, tmp_path):
    flags = [
        f"{prefix}/lib/libgunjip.a" if f == "-lgunjip" else f
        for f in pkg_config(prefix, "--static")
    ]
    said = run(built("birch_stream.c", tmp_path, *flags), tmp_path / "towns.gunjip")
    assert re.fullmatch(r"200000 rows became \d+ subclusters, and those 4 clusters\n", said)
    centers = gunjip.load(tmp_path / "towns.gunjip").cluster_centers_
    assert sorted(centers.round(1).tolist()) == [[0.5, 0.5], [0.5, 5.5], [5.5, 0.5], [5.5, 5.5]]


def test_the_wheels_library_scores_rows_with_a_detector_from_python(tmp_path):
    X = np.random.default_rng(0).normal(size=(500, 3)) * [1, 10, 100]
    model = make_pipeline(StandardScaler(), gunjip.IsolationForest(random_state=0)).fit(X)
    gunjip.save(model, tmp_path / "detector.gunjip")
    flags = [
        f"-I{gunjip.get_include()}",
        f"-L{gunjip.get_library_dir()}",
        "-lgunjip",
        "-lm",
        "-pthread",
    ]
    rows = np.vstack([X[:20], [[6, -60, 600]]])
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows.tolist())
    said = run(built("score_rows.c", tmp_path, *flags), tmp_path / "detector.gunjip", given=text)
    scores, verdicts = zip(*(line.split() for line in said.splitlines()), strict=True)
    assert list(map(float, scores)) == model.score_samples(rows).tolist()
    assert list(verdicts) == np.where(model.predict(rows) < 0, "outlier", "normal").tolist()
    assert verdicts[-1] == "outlier"


def test_cmake_finds_both_libraries_for_cpp(prefix, tmp_path):
    run("cmake", "-S", CONSUMER, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "shared") == run(tmp_path / "static") == f"{gunjip.__version__} 2\n"


def test_it_is_a_meson_subproject(tmp_path):
    shutil.copytree(CONSUMER, tmp_path, dirs_exist_ok=True)
    for name in ("include", "src/_core"):
        shutil.copytree(ROOT / name, tmp_path / "subprojects/gunjip" / name)
    for name in ("meson.build", "meson.options"):
        shutil.copy(ROOT / name, tmp_path / "subprojects/gunjip")
    quickly = [
        "-Dc_args=-DGJ_PLAIN_BUILD",
        "-Dgunjip:optimization=0",
        "--force-fallback-for=gunjip",
    ]
    run("meson", "setup", tmp_path / "build", tmp_path, *quickly)
    run("meson", "compile", "-C", tmp_path / "build")
    assert run(tmp_path / "build/consumer") == f"{gunjip.__version__} 2\n"


def test_python_loads_the_models_that_c_fitted(prefix, tmp_path):
    run(BUILD / "tests/c/test_model", tmp_path)
    X, kinds = np.fromfile(tmp_path / "rows").reshape(-1, 3), []
    for path in sorted(tmp_path.glob("*.gunjip")):
        model, native = gunjip.load(path), gunjip.NativeModel(path)
        kinds.append(type(model).__name__)
        assert_array_equal(model.predict(X), np.fromfile(path.with_suffix(".labels"), np.int64))
        if isinstance(model, gunjip.NativeModel):
            continue
        assert_equal(outputs(model, X), outputs(native, X, like=model))
        gunjip.save(model, path)
        assert_equal(outputs(gunjip.load(path), X), outputs(model, X))
    assert kinds == [
        "KMeans",
        "GaussianMixture",
        "BayesianGaussianMixture",
        "IsolationForest",
        "OneClassSVM",
        "OneClassSVM",
        "EllipticEnvelope",
        "NativeModel",
    ]
