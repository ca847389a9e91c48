"""The C tests under ASan, UBSan and TSan, and the Python tests under ASan and UBSan.

Arguments go to pytest.
"""

import sys
from pathlib import Path

from targets import DEPENDENCIES, TEST_TOOLS, Target
from tools import BEST_KERNELS, NO_FAILURES, build_c, plain, run, test_c

GCC = {"CC": "gcc"}
# GCC leaves casts of floats out of "undefined", and their results differ between processors.
MEMORY_CHECKS = "address,undefined,float-cast-overflow"
# A request that is too large must fail as it does without ASan.
ASAN_OPTIONS = "allocator_may_return_null=1"
UBSAN_OPTIONS = "halt_on_error=1:print_stacktrace=1"


def sanitized(name: str, checks: str) -> Path:
    # These three checks of UBSan's cost much, and ASan sees what comes of such pointers.
    options = plain("1", "-g1 -fno-sanitize=null,object-size,pointer-overflow")
    return build_c(name, *options, f"-Db_sanitize={checks}", env=GCC)


def check_memory(*selection: str) -> Path:
    library = sanitized("asan", MEMORY_CHECKS)
    test_c(library, *selection, env={"ASAN_OPTIONS": ASAN_OPTIONS, "UBSAN_OPTIONS": UBSAN_OPTIONS})
    return library


def check_threads() -> None:
    options = {"TSAN_OPTIONS": "halt_on_error=1:allocator_may_return_null=1"} | NO_FAILURES
    test_c(sanitized("tsan", "thread"), BEST_KERNELS, env=options)


def check_python(library: Path, *arguments: str) -> None:
    target = Target("asan", "python=3.11")
    target.install(*DEPENDENCIES, *TEST_TOOLS)
    target.link_gunjip(library, "gcc", f"-fsanitize={MEMORY_CHECKS}", "-g")
    # ASan must load first, and must find the C++ runtime to follow other packages' exceptions.
    runtimes = [run("gcc", "-print-file-name=libasan.so", quiet=True).strip(), "libstdc++.so.6"]
    target.start_with(
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS=f"{ASAN_OPTIONS}:detect_leaks=0:malloc_context_size=2",
        UBSAN_OPTIONS=UBSAN_OPTIONS,
    )
    # A report goes to the file descriptor, whose capture would die with the process.
    target.pytest("--capture=sys", "--numprocesses=auto", "--quick", *arguments)


if __name__ == "__main__":
    checked = check_memory()
    check_threads()
    check_python(checked, *sys.argv[1:])
