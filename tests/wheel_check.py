"""Checks an installed wheel, with no trainer: ``python tests/wheel_check.py WHEEL``."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np

import leaves_py
from leaves_py.cli import main
from leaves_py.runtime import cpu

wheel = Path(sys.argv[1])
assert wheel.stat().st_size < 4_000_000, "the wheel must stay under 4 MB"
vendored = [name for name in zipfile.ZipFile(wheel).namelist() if ".libs/" in name or ".dylibs/" in name]
assert not vendored, f"the wheel needs libraries beyond the platform's own: {vendored}"

for kernel in cpu.SUPPORTED:
    cpu.active = kernel
    for path in Path("tests/fixtures/leaves").glob("*.leaves"):
        if "ctrs" not in path.name:  # which needs the catboost extra
            answers = json.loads(path.with_suffix(".json").read_text())
            model = leaves_py.load(path)
            for copies in (1, 100):
                rows = {name: column * copies for name, column in answers["rows"].items()}
                np.testing.assert_array_equal(model.predict(rows, raw=True), answers["raw"] * copies)

sys.exit(main(["predict", "models/churn.json", "models/customers.csv"]))
