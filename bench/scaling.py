"""How time and memory scale: with threads, and at ten times the usual size."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench import answers, engine, zoo
from bench.peers import Predict
from bench.report import PAGE, ROOT, Publish, against, duration, number, ratio, rows_label, table
from bench.timing import Race, batches

THREADED_ROWS = 200_000
SMALL_SIZES = (1, 16, 128, 1_000, 4_000)
LEAST_FROM_TWO_THREADS = 1.8
MOST_GROWTH = 1.5


def test_threads(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    gains, defaults = [], []
    for entry in pick("xgb_default", "lgb_default", "xgb_depth12", "lgb_categorical", "lgb_137x500"):
        model, held_out = engine.prepared(entry), entry.rows()
        predict = engine.predictor(model)
        rows = np.resize(held_out, (THREADED_ROWS, model.n_features))
        np.testing.assert_array_equal(model.predict(rows, threads=2), predict(rows))
        with ThreadPoolExecutor(2) as pool:
            rivals = {
                "one thread": partial(predict, rows),
                "threads=2": partial(model.predict, rows, threads=2),
                "two Python threads": partial(_share, pool, predict, batches(rows, THREADED_ROWS // 2)),
            }
            one, *two = race(entry.name, rivals, seconds=0.4).values()
        cells = [against(one / seconds, least=LEAST_FROM_TWO_THREADS, quiet=True) for seconds in two]
        gains.append([f"`{entry.name}`", duration(one), *cells])

        defaults.append([f"`{entry.name}`"])
        for size in SMALL_SIZES:
            calls = batches(held_out, size)
            pair = {"one thread": (predict, calls), "default": (engine.predictor(model, None), calls)}
            seconds = race(f"{entry.name}, {size} rows", pair, seconds=0.08)
            defaults[-1].append(ratio(seconds["one thread"] / seconds["default"]))
    publish(PAGE, "threads", table(["Model", "One thread", "`threads=2`", "Two Python threads"], gains))
    publish(PAGE, "default-threads", table(["Model", *map(rows_label, SMALL_SIZES)], defaults), credit=False)


def _share(pool: ThreadPoolExecutor, predict: Predict, halves: list[object]) -> None:
    list(pool.map(predict, halves))


def _scratch_bytes(entry: zoo.Entry, n_rows: int) -> int:
    command = [
        sys.executable,
        "-m",
        "bench.scratch",
        *map(str, (entry.path, entry.folder / "rows.npy", n_rows)),
    ]
    return int(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def test_ten_times_the_size(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    steps = {
        "rows": [("lgb_default", 1_000_000), ("lgb_default", 10_000_000)],
        "trees": [("xgb_trees1000", zoo.HELD_OUT), ("xgb_trees10000", zoo.HELD_OUT)],
        "features": [("xgb_features500", zoo.HELD_OUT), ("xgb_features5000", zoo.HELD_OUT)],
    }
    chosen = {entry.name: entry for entry in pick(*(name for pair in steps.values() for name, _ in pair))}
    lines = []
    for unit, pair in steps.items():
        usual = 0.0
        for entry, n_rows in ((chosen[name], n_rows) for name, n_rows in pair if name in chosen):
            model = engine.prepared(entry)
            rows = np.resize(entry.rows(), (n_rows, model.n_features))
            scores = model.predict(rows, raw=True)
            np.testing.assert_array_equal(scores[-500:], answers.raw_scores(entry, rows[-500:]))
            call = partial(model.predict, rows, threads=1)
            seconds = race(f"{entry.name}, {n_rows} rows", {"leaves_py": call}, seconds=0.5)["leaves_py"]
            count = {"rows": n_rows, "trees": model.n_trees, "features": model.n_features}[unit]
            growth = against(seconds / count / usual, most=MOST_GROWTH, quiet=True) if usual else None
            usual = seconds / count
            scratch = f"{number(_scratch_bytes(entry, n_rows) / 1e6, 2)} MB"
            lines.append(
                [f"{count:,} {unit}", f"`{entry.name}`", duration(seconds / n_rows), growth, scratch]
            )
    header = ["Size", "Model", "Time a row", "Growth in time a unit", "Scratch memory"]
    publish(PAGE, "scale", table(header, lines), credit=False)
