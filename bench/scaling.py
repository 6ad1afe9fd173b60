"""How time and memory scale: with threads, and at ten times the usual size."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench import answers, engine, peers, zoo
from bench.peers import Predict
from bench.report import PAGE, ROOT, Publish, duration, number, ratio, rows_label, table
from bench.timing import Race, batches

THREADED_ROWS = 200_000
TRAINER_ROWS = 4_000
SMALL_SIZES = (1, 16, 128, 1_000, 4_000)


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
        cells = [ratio(one / seconds) for seconds in two]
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


def _at_size(race: Race, entry: zoo.Entry, n_rows: int) -> tuple[float, float]:
    """Our seconds a row in a call of `n_rows`, and the trainer's on a sample of them."""
    model = engine.prepared(entry)
    rows = np.resize(entry.rows(), (n_rows, model.n_features))
    sample = rows[-TRAINER_ROWS:]
    scores = model.predict(rows, raw=True)
    np.testing.assert_array_equal(scores[-TRAINER_ROWS:], answers.raw_scores(entry, sample))
    rivals = {"leaves_py": (engine.predictor(model), [rows]), entry.trainer: (peers.trainer(entry), [sample])}
    ours, theirs = race(f"{entry.name}, {n_rows} rows", rivals, seconds=0.4).values()
    return ours / n_rows, theirs / TRAINER_ROWS


def test_ten_times_the_size(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    steps = [
        ("rows", 1_000_000, "lgb_default"),
        ("rows", 10_000_000, "lgb_default"),
        *(("trees", count, f"xgb_trees{count}") for count in (1_000, 10_000)),
        *(("features", count, f"xgb_features{count}") for count in (500, 5_000)),
    ]
    chosen = {entry.name: entry for entry in pick(*(name for _, _, name in steps))}
    lines = []
    usual: dict[str, float] = {}
    for unit, count, name in steps:
        if name not in chosen:
            continue
        n_rows = count if unit == "rows" else zoo.HELD_OUT
        ours, theirs = _at_size(race, chosen[name], n_rows)
        a_unit = ours * n_rows / count
        growth = ratio(a_unit / usual[unit]) if unit in usual else None
        usual[unit] = a_unit
        scratch = f"{number(_scratch_bytes(chosen[name], n_rows) / 1e6, 2)} MB"
        lines.append([f"{count:,} {unit}", f"`{name}`", duration(ours), duration(theirs), growth, scratch])
    header = ["Size", "Model", "Time a row", "The trainer's", "Growth in time a unit", "Scratch memory"]
    publish(PAGE, "scale", table(header, lines), credit=False)
