import os
import signal
from pathlib import Path

import pytest

# Other libraries' idle threads would spin on the cores that the other test workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import support

from gunjip import _core

TESTS = Path(__file__).parent
SMOKE = (
    "test_docs.py::test_each_public_name_has_an_example_that_runs",
    "_base/test_config.py",
    "model/test_fixtures.py",
)


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="use the best kernels only, and start no other Python"
    )
    parser.addoption("--smoke", action="store_true", help="run a few tests of every public name")


def pytest_configure(config):
    # A shell's background job inherits a deaf ear, and the tests of Ctrl-C would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    support.quick = config.getoption("--quick")
    # pytest also loads this file to run another package's tests from the checkout.
    if config.inipath == TESTS.parent / "pyproject.toml" and support.HAS_ARRAY_API:
        # Set before SciPy loads, or scikit-learn skips its array API check.
        os.environ.setdefault("SCIPY_ARRAY_API", "1")


def pytest_ignore_collect(collection_path, config):
    """Other files import packages that a smoke test must do without."""
    if config.getoption("--smoke"):
        files = [TESTS / name.partition("::")[0] for name in SMOKE]
        return not any(file.is_relative_to(collection_path) for file in files)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--smoke"):
        items[:] = [item for item in items if any(name in item.nodeid for name in SMOKE)]
    for item in items:
        if item.path.is_relative_to(TESTS / "c"):
            item.add_marker(pytest.mark.xdist_group("one build folder"))
        if support.quick and item.path == TESTS / "on_dask/test_workers.py":
            item.add_marker(pytest.mark.skip("starts other processes"))


def best_simd():
    with _core.Context(1) as ctx:
        return ctx.simd()


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd(request, monkeypatch):
    """Runs a test on each instruction set that this processor has."""
    if support.quick and request.param != best_simd():
        pytest.skip("--quick tests the best kernels only")
    monkeypatch.setenv("GUNJIP_SIMD", request.param)
    if best_simd() != request.param:
        pytest.skip(f"this processor lacks {request.param}")
    return request.param
