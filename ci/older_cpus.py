"""The Linux wheel chooses the right kernels on older x86-64 processors, and runs there, under qemu.

Arguments go to pytest.
"""

import sys

from linux_wheel import abi3_wheel
from targets import SMOKE_TOOLS, Target
from tools import apt

# qemu stops a program at any instruction that its processor lacks.
TESTED = {"Haswell": "avx2", "Nehalem": "baseline (SSE2)"}
# These have AVX, but not all else that the AVX2 kernels use.
NEAR_MISSES = ["SandyBridge", "Opteron_G5", "Haswell,-fma", "Haswell,-xsave"]

if __name__ == "__main__":
    apt("qemu-user")
    target = Target("older-cpu", "python=3.11")
    target.install_wheel(abi3_wheel(), *SMOKE_TOOLS)
    for cpu, kernels in (dict.fromkeys(NEAR_MISSES, "baseline (SSE2)") | TESTED).items():
        print(f"Processor: {cpu}")
        # Asking for more than the processor has must change nothing. OpenBLAS must choose freely.
        qemu = ["qemu-x86_64", "-U", "OPENBLAS_CORETYPE", "-cpu", f"{cpu},check=off"]
        # qemu 7.2 crashes in NumPy's AVX2 sort.
        target.start_with(*qemu, GUNJIP_SIMD="avx512", NPY_DISABLE_CPU_FEATURES="X86_V3")
        if f"instruction set: {kernels}\n" not in target.show_config():
            sys.exit(f"{cpu} should have the kernels for {kernels}")
        if cpu in TESTED:
            target.pytest("--smoke", *sys.argv[1:])
