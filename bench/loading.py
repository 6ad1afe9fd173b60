"""Loading and the first prediction beside the trainers: time, peak memory, and the cost of the import."""

import json
import re
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from bench import zoo
from bench.report import PAGE, ROOT, Publish, duration, number, ratio, table
from bench.timing import Race

# A model of the zoo, the format, and how many times its trees are repeated to reach the size.
FILES = [
    ("xgb_default", "json", 1),
    ("xgb_depth8", "json", 1),
    ("xgb_28x500", "json", 9),
    ("xgb_default", "ubj", 1),
    ("xgb_categorical", "ubj", 1),
    ("xgb_depth8", "ubj", 1),
    ("xgb_trees10000", "ubj", 1),
    ("xgb_depth12", "ubj", 11),
    ("lgb_default", "txt", 1),
    ("lgb_41x1200", "txt", 1),
    ("lgb_categorical", "txt", 20),
    ("lgb_137x500", "txt", 9),
]
# The same source is timed here and in a fresh process. The trainers use every core, as they do by default.
FIRST_SCORE = {
    "leaves_py": "leaves_py.load(path).predict(rows, raw=True)",
    "xgboost": "xgboost.Booster(model_file=path).inplace_predict(rows, predict_type='margin')",
    "lightgbm": "lightgbm.Booster(model_file=path).predict(rows, raw_score=True)",
}
FRESH = """
import json, re, sys, time, numpy, {library}
def status(key):
    return 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
path, rows = sys.argv[1], numpy.array(json.load(sys.stdin), numpy.float32)
before, start = status("VmRSS"), time.perf_counter()
{first_score}
print(time.perf_counter() - start, status("VmHWM") - before)
"""


def repeated_xgboost(path: Path, times: int) -> bytearray:
    document = json.loads(path.read_bytes())
    model = document["learner"]["gradient_booster"]["model"]
    model["trees"] = [{**tree, "id": i} for i, tree in enumerate(model["trees"] * times)]
    model["tree_info"] *= times
    model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))
    model["iteration_indptr"] = list(range(0, len(model["trees"]) + 1, model["iteration_indptr"][1]))
    return bytearray(json.dumps(document, separators=(",", ":")).encode())


def repeated_lightgbm(path: Path, times: int) -> str:
    body, marker, trailer = path.read_text().partition("end of trees")
    header, *trees = re.split(r"(?m)^Tree=\d+", body)
    blocks = [f"Tree={i}{tree}" for i, tree in enumerate(trees * times)]
    sizes = " ".join(str(len(block)) for block in blocks)
    return "".join([re.sub(r"tree_sizes=.*", f"tree_sizes={sizes}", header), *blocks, marker, trailer])


def model_file(entry: zoo.Entry, suffix: str, times: int) -> Path:
    path = entry.folder / f"loading-{times}.{suffix}"
    if not path.exists():
        if suffix == "txt":
            content = repeated_lightgbm(entry.path, times).encode()
        else:
            content = xgboost.Booster(model_file=repeated_xgboost(entry.path, times)).save_raw(suffix)
        draft = path.with_suffix(".part")
        draft.write_bytes(content)
        draft.rename(path)
    return path


def python(source: str, *arguments: str, stdin: str = "") -> list[float]:
    command = [sys.executable, "-c", source, *arguments]
    done = subprocess.run(command, input=stdin, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def first_score(library: str, path: Path, rows: Any) -> Any:
    return eval(FIRST_SCORE[library], {library: __import__(library), "path": path, "rows": rows})


def test_load_and_first_score(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    entries, lines = {entry.name: entry for entry in pick(*(name for name, _, _ in FILES))}, []
    for name, suffix, times in (file for file in FILES if file[0] in entries):
        path, rows = model_file(entries[name], suffix, times), entries[name].rows()[:100]
        libraries, size = ("leaves_py", entries[name].trainer.lower()), path.stat().st_size
        rivals = {library: partial(first_score, library, path, rows) for library in libraries}
        np.testing.assert_array_equal(*(rival() for rival in rivals.values()))
        ours, theirs = race(f"{name}.{suffix}", rivals, seconds=0.1).values()
        (our_cold, our_peak), (their_cold, their_peak) = (
            python(
                FRESH.format(library=library, first_score=FIRST_SCORE[library]),
                str(path),
                stdin=json.dumps(rows.tolist()),
            )
            for library in libraries
        )
        label = f"`{name}`" + (f" x {times}" if times > 1 else "")
        timings = [duration(ours), duration(theirs), ratio(theirs / ours), ratio(their_cold / our_cold)]
        peaks = [f"{peak / size:.1f}x" if size > 10e6 else None for peak in (our_peak, their_peak)]
        lines.append([label, suffix, number(size / 1e6, 2), *timings, *peaks])
    header = ["Model", "Format", "MB", "leaves_py", "Trainer", "Speed-up", "In a new process"]
    publish(PAGE, "loading", table([*header, "Peak / file", "Trainer's peak"], lines))


def test_import(publish: Publish) -> None:
    source = "import time, numpy; t = time.perf_counter(); import leaves_py; print(time.perf_counter() - t)"
    seconds = statistics.median(python(source)[0] for _ in range(9))
    publish(PAGE, "import", f"`import leaves_py` adds {duration(seconds)} to NumPy's import (median of 9).")
