"""Instructions a row on Arm, with the NEON kernels and the portable ones, counted under qemu-user."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import leaves_py
from bench import answers, zoo
from bench.report import PAGE, Publish, number, ratio, rows_label, table
from tests.builds import arm
from tests.builds.toolchain import run

MODELS = ("xgb_default", "lgb_default", "xgb_depth8", "xgb_multiclass", "lgb_categorical", "lgb_wide50")
SIZES = (1, 16, 1_000)
N_ROWS = 2_000
# Runs on Arm. The plugin prints its count at each `getppid`.
GUEST = """
import os, sys, numpy, leaves_py
from leaves_py.runtime import cpu
folder, *sizes = sys.argv[1:]
rows, raw = numpy.load(f"{folder}/rows.npy"), numpy.load(f"{folder}/raw.npy")
for name in ("portable", "neon"):
    cpu.active = name
    model = leaves_py.load(f"{folder}/model.leaves")
    model.prepare()
    for size in map(int, sizes):
        calls = [rows[start : start + size] for start in range(0, len(rows), size)]
        model.predict(calls[0], raw=True, threads=1)
        os.getppid()
        scores = [model.predict(call, raw=True, threads=1) for call in calls]
        os.getppid()
        assert numpy.array_equal(numpy.concatenate(scores), raw), (name, size)
"""


def _plugin(folder: Path) -> Path:
    major = int(
        re.findall(r"version (\d+)", subprocess.check_output([arm.QEMU[0], "-version"], text=True))[0]
    )
    source, product = Path(__file__).with_name("count_instructions.c"), folder / "count.so"
    run("cc", "-O2", "-shared", "-fPIC", f"-DAPI_VERSION={1 if major < 9 else 2}", source, "-o", product)
    return product


def test_instructions(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    environment = arm.prepare() | {"OPENBLAS_NUM_THREADS": "1"}
    python = [*arm.QEMU, "-plugin", _plugin(tmp_path), arm.PYTHON]

    def line(entry: zoo.Entry) -> list[str]:
        (folder := tmp_path / entry.name).mkdir()
        rows = entry.rows()[:N_ROWS]
        np.save(folder / "rows.npy", rows)
        np.save(folder / "raw.npy", answers.raw_scores(entry, rows))
        leaves_py.load(entry.path).save(folder / "model.leaves")
        command = [*python, "-c", GUEST, folder, *map(str, SIZES)]
        counts = np.array(subprocess.check_output(command, cwd=folder, env=environment).split(), int)
        portable, neon = np.diff(counts.reshape(2, len(SIZES), 2))[..., 0] / N_ROWS
        cells = (f"{number(a)} / {number(b)} ({ratio(b / a)})" for a, b in zip(neon, portable, strict=True))
        return [f"`{entry.name}`", *cells]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lines = list(pool.map(line, pick(*MODELS)))
    publish(PAGE, "neon", table(["Model", *map(rows_label, SIZES)], lines), credit=False)
