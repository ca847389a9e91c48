"""The platform checks that are quick enough for every change.

They are the C tests under the sanitizers, compiles for Windows and AArch64, a short run of the
fuzzer, and actionlint.
"""

from fuzz import fuzz
from sanitizers import check_memory, check_threads
from targets import aarch64_gcc, mingw_gcc
from tools import BEST_KERNELS, BUILD, announce, build_c, conda, plain, run

if __name__ == "__main__":
    check_memory(BEST_KERNELS)
    check_threads()
    for name, compiler in {"mingw": mingw_gcc(), "aarch64-plain": aarch64_gcc()}.items():
        build_c(name, *plain("0"), compiler.cross_file())
    fuzz()
    announce("Checking the workflow")
    run(conda(BUILD / "actionlint", "actionlint=1.7.12") / "bin/actionlint")
