"""Builds the Cython extensions. A source named ``_*kernels.pyx`` is built once per instruction set."""

import os
import platform
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

# C that is generated under one NumPy may not compile under another.
GENERATED = Path("build", f"cython-numpy-{numpy.__version__}")
SIMD = Path("leaves_py", "simd")
# Contraction into FMA would change the last bit of a sum. No code here reads floating-point flags.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-strict-aliasing", "-Wno-psabi"]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vbmi"]
# The macro, not the compiler's flags, decides a build's vector width. Without one, a build is portable.
X86_TARGETS = {
    "avx2": ["-DLEAVES_AVX2", *AVX2],
    "avx512": ["-DLEAVES_AVX512", *AVX512, "-mprefer-vector-width=512"],
}
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def builds_for_x86() -> bool:
    machine = sysconfig.get_platform() if sys.platform == "win32" else platform.machine()
    return (os.environ.get("ARCHFLAGS") or machine).lower().endswith(("x86_64", "amd64"))


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[SIMD.as_posix(), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS + flags,
        depends=[header.as_posix() for header in SIMD.glob("*.h")],
    )


def extensions() -> Iterator[Extension]:
    for source in sorted(Path("leaves_py").rglob("*.pyx")):
        name = ".".join(source.with_suffix("").parts)
        yield extension(name, source, [])
        if source.stem.endswith("kernels") and builds_for_x86():
            for target, flags in X86_TARGETS.items():
                twin = GENERATED / source.with_stem(f"{source.stem}_{target}")
                if not twin.exists():
                    twin.parent.mkdir(parents=True, exist_ok=True)
                    twin.write_text(f'include "{source.as_posix()}"\n')
                yield extension(f"{name}_{target}", twin, flags)


class Build(build_ext):
    def run(self) -> None:
        """In place, keeps the modules that are up to date, such as those that `pip install -e` left."""
        if self.inplace and not (self.editable_mode or self.force):
            self.extensions = [module for module in self.extensions if self.is_stale(module)]
        super().run()

    def is_stale(self, module: Extension) -> bool:
        return newer_group(module.sources + module.depends, self.get_ext_fullpath(module.name))

    def build_extensions(self) -> None:
        """On Windows, compiles with clang-cl: MSVC has no vector extensions."""
        if self.compiler.compiler_type == "msvc":
            self.compiler.initialize()
            self.compiler.cc = "clang-cl"
            self.compiler.compile_options.remove("/GL")
            for module in self.extensions:
                module.extra_compile_args = [f"/clang:{flag}" for flag in module.extra_compile_args]
        super().build_extensions()


setup(
    ext_modules=cythonize(list(extensions()), build_dir=GENERATED, compiler_directives=DIRECTIVES),
    cmdclass={"build_ext": Build},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
