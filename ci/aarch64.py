"""The C tests and the smoke tests on Linux AArch64, under qemu. Arguments go to pytest."""

import sys

from targets import DEPENDENCIES, SMOKE_TOOLS, Target, aarch64_gcc
from tools import NO_FAILURES, STRICT, apt, build_c, test_c

QEMU = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]

if __name__ == "__main__":
    apt("qemu-user")
    compiler = aarch64_gcc()
    library = build_c("aarch64", *STRICT, compiler.cross_file(QEMU))
    target = Target("aarch64", "python=3.11", "linux-aarch64")
    target.install(*DEPENDENCIES, *SMOKE_TOOLS)
    target.link_gunjip(library, *compiler.cc, linking=["-lm"])
    target.start_with(*QEMU)
    if "instruction set: baseline (NEON)" not in target.show_config():
        sys.exit("AArch64 should have the NEON kernels")
    target.pytest("--smoke", *sys.argv[1:])
    test_c(library, env=NO_FAILURES)
