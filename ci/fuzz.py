"""Fuzz the model loader, and prediction after it, with libFuzzer under ASan and UBSan.

With no argument this is a short run from a fixed seed. With one, it runs for that many seconds and
keeps what it finds in build/fuzz/corpus.
"""

import shutil
import sys
import tarfile
from pathlib import Path

from tools import BUILD, ROOT, announce, apt, plain, python_tools, run

FOLDER = BUILD / "fuzz"
CHECKS = "address,undefined,float-cast-overflow"


def fuzz(seconds: str | None = None) -> None:
    apt("clang-14", "libclang-rt-14-dev")
    announce("Compiling the fuzzer")
    flags = f"-g1 -fsanitize=fuzzer-no-link,{CHECKS} -fno-sanitize-recover=all"
    setup = ["-Dpython=false", "-Ddefault_library=static", *plain("1", flags)]
    tools = python_tools()
    tools.run("meson", "setup", "--reconfigure", FOLDER, *setup, env={"CC": "clang-14"}, quiet=True)
    tools.run("ninja", "--quiet", "-C", FOLDER, quiet=True)
    sources = ["-Iinclude", "-Isrc/_core", "tests/c/fuzz_model.c", FOLDER / "src/_core/libgunjip.a"]
    run("clang-14", "-g1", f"-fsanitize=fuzzer,{CHECKS}", *sources, "-o", FOLDER / "fuzz_model")

    corpus = FOLDER / ("corpus" if seconds else "seeds")
    shutil.rmtree(FOLDER / "seeds", ignore_errors=True)
    corpus.mkdir(exist_ok=True)
    for path in ROOT.glob("tests/model/format_*.tar.gz"):
        with tarfile.open(path) as archive:
            for file in archive:
                if file.name.endswith(".gunjip"):
                    (corpus / Path(file.name).name).write_bytes(archive.extractfile(file).read())
    announce("Fuzzing")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=20000"]
    options = [*length, "-timeout=60", "-max_len=16384", f"-artifact_prefix={FOLDER}/"]
    print(run(FOLDER / "fuzz_model", *options, corpus, quiet=True).splitlines()[-1], flush=True)


if __name__ == "__main__":
    fuzz(*sys.argv[1:])
