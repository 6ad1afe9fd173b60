"""Builds the Cython extensions. A source named ``_*kernels.pyx`` is built once per instruction set."""

import os
import re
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
INSTRUCTION_SETS = {
    "x86_64": {
        "avx2": ["-DLEAVES_AVX2", *AVX2],
        "avx512": ["-DLEAVES_AVX512", *AVX512, "-mprefer-vector-width=512"],
    },
    "arm64": {"neon": ["-DLEAVES_NEON"]},
}
SYNONYMS = {"amd64": "x86_64", "aarch64": "arm64"}
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def target_machines() -> list[str]:
    """One, or on macOS each of those that a universal binary holds."""
    flags = os.environ.get("ARCHFLAGS") or sysconfig.get_config_var("CFLAGS") or ""
    names = re.findall(r"-arch\s+(\S+)", flags) or [sysconfig.get_platform().rpartition("-")[2]]
    return sorted({SYNONYMS.get(name, name) for name in names})


def instruction_sets(machines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """In a universal binary the flags go to one half. The other half is portable, and never imported."""
    for machine in machines:
        prefix = [f"-Xarch_{machine}"] if len(machines) > 1 else []
        for name, flags in INSTRUCTION_SETS.get(machine, {}).items():
            yield name, [word for flag in flags for word in (*prefix, flag)]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[SIMD.as_posix(), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS + flags,
        depends=[header.as_posix() for header in SIMD.glob("*.h")],
    )


def extensions(machines: list[str]) -> Iterator[Extension]:
    for source in sorted(Path("leaves_py").rglob("*.pyx")):
        name = ".".join(source.with_suffix("").parts)
        yield extension(name, source, [])
        for suffix, flags in instruction_sets(machines) if source.stem.endswith("kernels") else ():
            twin = GENERATED / source.with_stem(f"{source.stem}_{suffix}")
            if not twin.exists():
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.write_text(f'include "{source.as_posix()}"\n')
            yield extension(f"{name}_{suffix}", twin, flags)


def translated(machines: list[str]) -> list[Extension]:
    """The extensions, with their sources turned into C."""
    return cythonize(list(extensions(machines)), build_dir=GENERATED, compiler_directives=DIRECTIVES)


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


if __name__ == "__main__":
    setup(
        ext_modules=translated(target_machines()),
        cmdclass={"build_ext": Build},
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
