"""``leaves-py bench``: are the answers the trainer's, and how much sooner do they come?"""

import itertools
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from leaves_py.cli.messages import printable
from leaves_py.cli.options import LoadOptions
from leaves_py.cli.samples import sample_rows
from leaves_py.cli.tables.request import Request
from leaves_py.cli.trainers import Trainer, Unavailable, first_line, load_trainer
from leaves_py.errors import LeavesError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.runtime.cpu import kernel

SIZES = (1, 16, 128, 1_000, 10_000)
MAX_VALUES = 1 << 24  # in the matrix that is timed


def run(
    options: LoadOptions, path: Path, table: str | None, threads: int, seconds: float, trust_pickle: bool
) -> None:
    model = options.load(path)
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    most = max(1, min(SIZES[-1], MAX_VALUES // model.n_features))
    rows = sample_rows(Request(model=model, allow_near_labels=options.unseen == "missing"), table, most)
    drawn = "drawn round the model's thresholds" if model._ensemble.is_bare else "made up"
    origin = drawn if table is None else f"of {table}"
    console.print(
        printable(f"{path}: {model.n_trees:,} trees from {model.trainer}, {len(rows):,} rows {origin}")
    )
    ours = partial(model.predict, threads=threads)
    engines: dict[str, Callable[[Array], Any]] = {f"leaves-py ({kernel()})": ours}
    try:
        if options.preprocess or options.dummies or options.target or not path.is_file():
            raise Unavailable("it is given one file, and the model is more than that, or a part of it")
        trainer = load_trainer(model._ensemble, path.read_bytes(), threads, trust_pickle)
        console.print(_compare(model, trainer, rows))
        engines[trainer.name] = trainer.predict
        ours.keywords["iterations"] = trainer.iterations
    except Unavailable as reason:
        console.print(printable(f"Not compared with the trainer: {reason}"))
    with console.status("Timing"):
        speeds = _speeds(engines, rows.take(np.arange(most) % len(rows), axis=0), seconds)
    speeds.caption = f"Median time a call, {threads} thread{'s' * (threads > 1)}"
    console.print(speeds, soft_wrap=False)


def _compare(model: Model, trainer: Trainer, rows: Array) -> str:
    raw = trainer.raw is not None
    try:
        theirs = np.asarray((trainer.raw or trainer.predict)(rows))
    except Exception as error:
        raise Unavailable(f"{trainer.name} cannot score the rows ({first_line(error)})") from None
    ours = np.asarray(model.predict(rows, raw=raw, iterations=trainer.iterations))
    if theirs.size == 2 * ours.size:  # scikit-learn gives both classes
        theirs = theirs[:, 1]
    theirs, what = theirs.reshape(ours.shape), "Raw scores" if raw else "Predictions"
    if np.array_equal(ours, theirs, equal_nan=True):
        return f"{what} equal those of {trainer.name} bit for bit."
    gap = np.nanmax(np.abs(ours - theirs))
    rounding = 1e-12 if model._ensemble.is_bare else 1e-6  # a member may transform its score in float32
    if np.allclose(ours, theirs, rtol=rounding, atol=rounding, equal_nan=True):
        return f"{what} are within {gap:.1e} of those of {trainer.name}."
    n_rows = (ours != theirs).reshape(len(rows), -1).any(axis=1).sum()
    raise LeavesError(
        f"{what.lower()} differ from those of {trainer.name} on {n_rows:,} rows, by up to {gap:.3g}"
    )


def _speeds(engines: dict[str, Callable[[Array], Any]], rows: Array, seconds: float) -> Table:
    last = "Faster by" if len(engines) > 1 else "Rows a second"
    table = Table(*(Column(title, justify="right") for title in ("Rows a call", *engines, last)))
    for size in (size for size in SIZES if size <= len(rows)):
        calls = [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]
        times = [_median_time(predict, calls, seconds) for predict in engines.values()]
        figure = f"{times[1] / times[0]:,.1f}x" if len(times) > 1 else f"{size / times[0]:,.0f}"
        table.add_row(f"{size:,}", *map(_duration, times), figure)
    return table


def _median_time(predict: Callable[[Array], Any], calls: list[Array], seconds: float) -> float:
    """Calls take different rows in turn, as they do in service."""
    predict(calls[0])
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    for rows in itertools.cycle(calls):
        start = time.perf_counter()
        predict(rows)
        times.append(time.perf_counter() - start)
        if start + times[-1] >= deadline:
            break
    return statistics.median(times)


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:,.1f} us"
