"""Builds the package with a compiler and a Python other than this machine's own."""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from setuptools.modified import newer_group

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def modules(*machines):
    """The extensions that setup.py would build for these machines, as C."""
    os.chdir(ROOT)
    return runpy.run_path("setup.py")["translated"](list(machines))


def install(folder, *requirements, options=()):
    """Puts packages in a folder of their own, unless it holds just these."""
    stamp, request = folder / "request.txt", repr((requirements, options))
    if not stamp.exists() or stamp.read_text() != request:
        shutil.rmtree(folder, ignore_errors=True)
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *options, *requirements)
        stamp.write_text(request)
    return folder


def copy_package(folder, *ignored):
    """Replaces the Python files in `folder`, and keeps the extensions that were built there."""
    for stale in (folder / "leaves_py").rglob("*.py"):
        stale.unlink()
    patterns = shutil.ignore_patterns("__pycache__", *ignored)
    shutil.copytree(ROOT / "leaves_py", folder / "leaves_py", ignore=patterns, dirs_exist_ok=True)


@dataclass
class Toolchain:
    compiler: list  # with the options that find Python's headers
    suffix: str = ".so"
    last_options: list = field(default_factory=list)

    def build(self, extensions, folder):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda module: self._build(module, folder), extensions))

    def _build(self, module, folder):
        product = folder / (module.name.replace(".", "/") + self.suffix)
        if newer_group(module.sources + module.depends, product):
            product.parent.mkdir(parents=True, exist_ok=True)
            options = [f"-I{path}" for path in module.include_dirs] + module.extra_compile_args
            options += [f"-D{name}={value}" for name, value in module.define_macros]
            if not module.name.rpartition(".")[2].count("kernels"):
                options.append("-O0")  # several times quicker to compile
            options += ["-DNDEBUG", "-fwrapv", "-fPIC", "-shared", "-Werror=implicit-function-declaration"]
            run(*self.compiler, *options, *module.sources, *self.last_options, "-o", product)
