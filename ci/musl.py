"""The C tests on musl, the C library of Alpine Linux and of the musllinux wheels."""

from tools import BEST_KERNELS, NO_FAILURES, apt, build_c, plain, test_c

if __name__ == "__main__":
    apt("musl-tools")
    test_c(build_c("musl", *plain("1"), env={"CC": "musl-gcc"}), BEST_KERNELS, env=NO_FAILURES)
