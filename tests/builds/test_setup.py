"""What a build holds, whatever the compiler's flags, and what runs when it holds less."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig

import pytest

import leaves_py
from tests.builds.toolchain import ROOT

PART_BYTES = {"portable": 16, "neon": 16, "avx2": 32, "avx512": 64}


@pytest.fixture
def setup(monkeypatch):
    monkeypatch.chdir(ROOT)
    return runpy.run_path("setup.py")


def test_each_half_of_a_universal_binary_gets_only_its_own_flags(setup, monkeypatch):
    monkeypatch.setenv("ARCHFLAGS", "-arch x86_64 -arch arm64")
    sets = dict(setup["instruction_sets"](setup["target_machines"]()))
    halves = {name: set(flags[::2]) for name, flags in sets.items()}
    assert halves == {"neon": {"-Xarch_arm64"}, "avx2": {"-Xarch_x86_64"}, "avx512": {"-Xarch_x86_64"}}


def test_flags_for_this_processor_leave_the_vector_widths_alone(setup):
    compiler = [*sysconfig.get_config_var("CC").split(), "-march=native", "-fsyntax-only", "-xc", "-"]
    for name, flags in [("portable", []), *setup["instruction_sets"](setup["target_machines"]())]:
        for header, width in (("lanes.h", "part"), ("shap_lanes.h", "vec")):
            source = f'#include "{header}"\n_Static_assert(sizeof({width}) == {PART_BYTES[name]}, "{name}");'
            options = [*flags, f"-I{setup['SIMD']}", "-DREAL_BYTES=4"]
            subprocess.run([*compiler, *options], input=source, text=True, check=True)


def test_a_build_without_vector_kernels_scores_with_the_portable_ones(tmp_path):
    left_out = shutil.ignore_patterns("*kernels_*", "__pycache__")
    shutil.copytree(ROOT / "leaves_py", tmp_path / "leaves_py", ignore=left_out)
    model = leaves_py.load(path := ROOT / "models/churn.json")
    row = [1.0] * model.n_features
    # Without `site`, which would let an editable install supply the missing modules.
    source = f"import leaves_py as l; print(l.kernel(), l.load({str(path)!r}).predict({row}))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    output = subprocess.check_output([sys.executable, "-S", "-c", source], cwd=tmp_path, env=environment)
    assert output.decode().split() == ["portable", str(model.predict(row))]
