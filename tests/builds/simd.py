"""Tests the kernels of instruction sets that this machine may lack.

    python -m tests.builds.simd [--only avx512|avx2|neon] [options for pytest]

The x86 sets are compiled against SIMDe, which spells their operations in plain C. NEON runs under qemu-user.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from leaves_py.runtime import cpu
from tests.builds import arm
from tests.builds.toolchain import BUILD, ROOT, Toolchain, copy_package, modules

# They need no trainer, and start no process.
TESTS = [
    ROOT / "tests/engine",
    f"--ignore={ROOT}/tests/engine/test_threads.py",
    ROOT / "tests/explaining/test_shap_exact.py",
    ROOT / "tests/readers/test_golden.py",
]
PYTEST = """
import sys, pytest
from leaves_py.runtime import cpu
cpu.active = sys.argv[1]
cpu.SUPPORTED = (cpu.active,)
print("Testing", cpu.compiled("leaves_py.engine._kernels").__file__)
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


def through_simde(name):
    folder, suffix = BUILD / "simde", sysconfig.get_config_var("EXT_SUFFIX")
    copy_package(folder, "*_avx*.so")
    twins = [module for module in modules("x86_64") if module.name.endswith(name)]
    for module in twins:
        module.extra_compile_args = [flag for flag in module.extra_compile_args if not flag.startswith("-m")]
        module.depends.append(Path(__file__).parent / "simde/immintrin.h")
    headers = [f"-I{Path(__file__).parent / 'simde'}", f"-I{sysconfig.get_path('include')}"]
    Toolchain(["cc", "-DLEAVES_EMULATED", *headers], suffix, ["-O1", "-lm"]).build(twins, folder)
    return [sys.executable], folder, os.environ


def under_qemu(_):
    return [*arm.QEMU, arm.PYTHON], arm.PACKAGE, arm.prepare()


def main():
    ways = {"avx512": through_simde, "avx2": through_simde, "neon": under_qemu}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--only", choices=ways)
    options, for_pytest = parser.parse_known_args()
    names = [name for name in ways if name == "avx512" or name not in cpu.SUPPORTED]
    runs = {}
    for name in [options.only] if options.only else names:
        python, folder, environment = ways[name](name)
        command = [*python, "-c", PYTEST, name, *TESTS, *for_pytest]
        runs[name] = subprocess.Popen(command, cwd=folder, env=environment)
    if failed := [name for name, process in runs.items() if process.wait()]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
