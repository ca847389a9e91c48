"""Compile and link the library, its tests and the extension for both kinds of Mac. Nothing runs."""

from targets import Target, zig_clang
from tools import build_c, plain

if __name__ == "__main__":
    for cpu, platform in {"aarch64": "osx-arm64", "x86_64": "osx-64"}.items():
        compiler = zig_clang("darwin", f"{cpu}-macos.11.0")
        library = build_c(f"macos-{cpu}", *plain("1"), compiler.cross_file())
        target = Target(f"macos-{cpu}", "python=3.11", platform)
        target.link_gunjip(library, *compiler.cc, linking=["-undefined", "dynamic_lookup"])
