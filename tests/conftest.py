import os

import pytest

# Set before SciPy loads, or scikit-learn skips its array API check.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

from gunjip import _core


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd(request, monkeypatch):
    """Runs a test on each instruction set that this processor has."""
    monkeypatch.setenv("GUNJIP_SIMD", request.param)
    with _core.Context(1) as ctx:
        if ctx.simd() != request.param:
            pytest.skip(f"this processor lacks {request.param}")
    return request.param
