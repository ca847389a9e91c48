import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__ as cpu_has

import gunjip


@pytest.fixture
def shown(capsys):
    def facts():
        gunjip.show_config()
        return dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())

    return facts


def test_versions_are_shown(shown):
    assert (shown()["gunjip"], shown()["NumPy"]) == (gunjip.__version__, np.__version__)


@pytest.mark.parametrize("cap", ["", "baseline", "avx2", "avx512"])
def test_the_best_kernels_that_numpy_finds_the_processor_to_have_are_used(shown, monkeypatch, cap):
    monkeypatch.setenv("GUNJIP_SIMD", cap)
    expected = "baseline (SSE2)" if cpu_has["SSE2"] else "baseline (NEON)"
    if cpu_has["AVX2"] and cpu_has["FMA3"] and cap != "baseline":
        expected = "avx512" if cpu_has["AVX512_SKX"] and cap != "avx2" else "avx2"
    assert shown()["instruction set"] == expected


def test_a_misspelt_instruction_set_is_reported(monkeypatch):
    monkeypatch.setenv("GUNJIP_SIMD", "avx3")
    with pytest.raises(ValueError, match="GUNJIP_SIMD"):
        gunjip.show_config()


def test_threads_follow_the_limits(shown, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = str(gunjip._core.available_threads())
    assert shown()["threads"] == cores
    with gunjip.threads(1):
        assert shown()["threads"] == "1"
    with gunjip.threads(1000):
        assert shown()["threads"] == cores
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert shown()["threads"] == "1"
