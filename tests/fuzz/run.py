"""Builds the package with AddressSanitizer in build/fuzz, then fuzzes each reader. Linux only.

    python -m tests.fuzz.run [--seconds N] [TARGET ...]

With clang, coverage of the compiled code guides the search too; with GCC, only that of the Python code.
An input that fails is kept as build/fuzz/TARGET-crash-*, and `leaves_py.load` on it shows the fault.
"""

import argparse
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import atheris

from tests.fuzz.targets import SEEDS

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build" / "fuzz"
# Also for GCC, whose own sanitizer library would take the coverage and leave the fuzzer with no seeds.
RUNTIME = Path(atheris.path(), "asan_with_fuzzer.so")
# The runtime looks for a custom mutator only as it is loaded.
MUTATOR = find_spec("atheris.custom_mutator").origin


def build(compiler):
    """Returns the folder of the package."""
    sanitizers = "address,fuzzer-no-link" if "clang" in compiler else "address"
    base = FOLDER / Path(compiler).name
    flags = {
        "CC": f"{compiler} -w -fsanitize={sanitizers}",
        "LDSHARED": f"{compiler} -shared",
    }
    command = [
        sys.executable,
        "setup.py",
        "-q",
        "build",
        f"--build-base={base}",
        f"--build-lib={base / 'lib'}",
    ]
    subprocess.run(command, cwd=ROOT, env=os.environ | flags, check=True)
    return base / "lib"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(SEEDS)}")
    parser.add_argument("--seconds", type=int, default=300, help="for each target")
    parser.add_argument("--compiler", default="clang" if shutil.which("clang") else "gcc")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(SEEDS):
        parser.error(f"no target {', '.join(sorted(unknown))}; there are: {', '.join(SEEDS)}")

    package = build(options.compiler)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(package), str(ROOT)]),
        "PYTHONMALLOC": "malloc",  # so that the sanitizer sees small objects too
        "LD_PRELOAD": f"{RUNTIME} {MUTATOR}",
        # The symbolizer is no Python, so it could not start with the mutator loaded.
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32:symbolize=0",
    }
    failed = []
    for target in options.targets or SEEDS:
        log = FOLDER / f"{target}.log"
        command = [sys.executable, "-m", "tests.fuzz.driver", target, str(FOLDER / "corpus" / target)]
        command += [f"-max_total_time={options.seconds}", f"-artifact_prefix={FOLDER / target}-"]
        command += ["-timeout=60", "-malloc_limit_mb=1024", "-rss_limit_mb=2048"]
        with log.open("w") as output:
            done = subprocess.run(command, cwd=FOLDER, env=environment, stdout=output, stderr=output)
        text = log.read_text(errors="replace")
        passed = done.returncode == 0 and " cov: " in text and "Custom-" in text
        print(f"{target}: " + (text.splitlines()[-1] if passed else f"FAILED; see {log}"), flush=True)
        failed += [target] * (not passed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
