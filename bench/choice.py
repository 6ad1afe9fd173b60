"""How well the dispatcher chooses: its choice beside each forced kernel, over many call sizes."""

import numpy as np

from bench import answers, engine, zoo
from bench.report import PAGE, Publish, ratio, rows_label, table
from bench.results import SET_NAMES
from bench.timing import Race, batches
from leaves_py.engine import dispatch
from leaves_py.runtime import cpu

MODELS = ("xgb_default", "lgb_categorical", "xgb_wide150", "xgb_depth12", "xgb_loans")
SIZES = (1, 4, 16, 32, 64, 128, 256, 1_000)
CLOSE = 1.2


def test_choice(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    lines = []
    for name in cpu.SUPPORTED:
        cells = []
        for entry in pick(*MODELS):
            rows = entry.rows()
            raw = answers.raw_scores(entry, rows[: max(SIZES)])
            models = {each: engine.prepared(entry, name, each) for each in (None, *dispatch.kernels_of(name))}
            for size in SIZES:
                for model in models.values():
                    np.testing.assert_array_equal(model.predict(rows[:size], raw=True), raw[:size])
                calls = batches(rows, size)
                rivals = {
                    each or "choice": (engine.predictor(model), calls) for each, model in models.items()
                }
                seconds = race(f"{entry.name}, {name}, {size} rows", rivals, seconds=0.03)
                chosen, best = seconds.pop("choice"), min(seconds, key=seconds.__getitem__)
                cells.append(
                    (chosen / seconds[best], f"`{entry.name}`, {rows_label(size)}; the {best} is best")
                )
        close, (worst, where) = sum(regret <= CLOSE for regret, _ in cells), max(cells)
        lines.append([SET_NAMES[name], f"{close} of {len(cells)}", ratio(worst), where])
    header = ["Instructions", f"Cells within {CLOSE - 1:.0%} of the best kernel", "Worst", "Where"]
    publish(PAGE, "dispatch", table(header, lines))
