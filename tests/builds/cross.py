"""Compiles and links every extension for Windows and macOS, with Zig's Clang.

    python -m tests.builds.cross [win-64] [osx-arm64] [osx-64]

Each platform's Python comes from conda-forge, so micromamba must be installed. Nothing that is built is run.
"""

import shutil
import sys

from tests.builds.toolchain import BUILD, Toolchain, copy_package, install, modules, run

FOLDER = BUILD / "cross"
VERSION = "3.12"
# By conda's name for the platform: the machine, Zig's target and the tag of NumPy's wheel.
PLATFORMS = {
    "win-64": ("x86_64", "x86_64-windows-gnu", "win_amd64"),
    "osx-arm64": ("arm64", "aarch64-macos", "macosx_14_0_arm64"),
    "osx-64": ("x86_64", "x86_64-macos", "macosx_14_0_x86_64"),
}


def build(name, zig):
    machine, target, tag = PLATFORMS[name]
    python, package = FOLDER / name / "python", FOLDER / name / "package"
    if not python.exists():
        options = ["--quiet", "--yes", "--channel=conda-forge", f"--platform={name}", f"--prefix={python}"]
        run("micromamba", "create", *options, f"python={VERSION}")
    wheels = ["--only-binary=:all:", f"--python-version={VERSION}", f"--platform={tag}"]
    numpy = install(FOLDER / name / "libraries", "numpy", options=wheels) / "numpy/_core/include"
    compiler = [zig, "cc", f"--target={target}", f"-I{numpy}", "-fno-sanitize=undefined"]
    if name.startswith("win"):
        library = python / "libs" / f"python{VERSION.replace('.', '')}.lib"
        toolchain = Toolchain([*compiler, f"-I{python / 'include'}"], ".pyd", [library])
    else:
        headers = python / "include" / f"python{VERSION}"
        toolchain = Toolchain([*compiler, f"-I{headers}"], ".so", ["-undefined", "dynamic_lookup"])
    # `long` has 32 bits on Windows, so a call such as `labs` must not compile.
    toolchain.last_options += ["-Werror=absolute-value", "-Werror=incompatible-pointer-types"]
    # Zig builds its C library anew for each level that it sees, so only Clang is told not to optimise.
    toolchain.last_options += ["-O2", "-Xclang", "-O0"]
    copy_package(package, "*.so")
    toolchain.build(extensions := modules(machine), package)
    print(f"{name}: built {len(extensions)} extensions")


if __name__ == "__main__":
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba, then run the command again")
    for name in sys.argv[1:] or PLATFORMS:
        build(name, install(FOLDER / "zig", "ziglang") / "ziglang" / "zig")
