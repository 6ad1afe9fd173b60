"""``leaves-py bench``: are the answers the trainer's, and how much sooner do they come?"""

import itertools
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from rich.console import Console
from rich.table import Column, Table

from leaves_py import loading
from leaves_py.cli.messages import printable
from leaves_py.cli.tables import formats
from leaves_py.cli.tables.files import find_files
from leaves_py.cli.tables.request import Request
from leaves_py.cli.trainers import Trainer, Unavailable, first_line, load_trainer
from leaves_py.errors import InputError, LeavesError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.model import Model
from leaves_py.model.outputs import rows_called
from leaves_py.runtime.cpu import kernel

SIZES = (1, 16, 128, 1_000, 10_000)
MAX_VALUES = 1 << 24  # in the matrix that is timed


def run(
    model: Model, path: Path, table: str | None, threads: int, seconds: float, trust_pickle: bool
) -> None:
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    data = path.read_bytes()
    ensemble = loading.read(data)
    most = max(1, min(SIZES[-1], MAX_VALUES // model.n_features))
    rows = _drawn_rows(ensemble, most) if table is None else _read_rows(model, ensemble, table, most)
    origin = "drawn round the model's thresholds" if table is None else f"of {table}"
    console.print(
        printable(f"{path}: {model.n_trees:,} trees from {model.trainer}, {len(rows):,} rows {origin}")
    )
    ours = partial(model.predict, threads=threads)
    engines: dict[str, Callable[[Array], Any]] = {f"leaves-py ({kernel()})": ours}
    try:
        trainer = load_trainer(ensemble, data, threads, trust_pickle)
        console.print(_compare(model, trainer, rows))
        engines[trainer.name] = trainer.predict
        ours.keywords["iterations"] = trainer.iterations
    except Unavailable as reason:
        console.print(printable(f"Not compared with the trainer: {reason}"))
    with console.status("Timing"):
        speeds = _speeds(engines, np.resize(rows, (most, model.n_features)), seconds)
    speeds.caption = f"Median time a call, {threads} thread{'s' * (threads > 1)}"
    console.print(speeds, soft_wrap=False)


def _read_rows(model: Model, ensemble: Ensemble, table: str, most: int) -> Array:
    """The table's first rows as a matrix, which is the input that every trainer scores fastest."""
    matrices: list[Array] = []
    with closing(formats.jobs(find_files([table]), Request(model=model))) as jobs:
        for job in jobs:
            batch = job.parse()
            frame = pl.DataFrame(batch.features[:most])
            with rows_called(batch.place):
                model.predict(frame, raw=True)
            matrices.append(_matrix(model, ensemble, frame))
            if sum(map(len, matrices)) >= most:
                break
    if not any(map(len, matrices)):
        raise InputError(f"{table} has no rows")
    return np.ascontiguousarray(np.concatenate(matrices)[:most])


def _matrix(model: Model, ensemble: Ensemble, frame: pl.DataFrame) -> Array:
    if ensemble.schema.labels_by_position and ensemble.schema.categories:
        return np.array(frame.with_columns(pl.col(pl.Float64).fill_null(np.nan)).rows(), object)
    columns, categories = [], model.categories
    for key, column in zip(model.feature_names or itertools.count(), frame, strict=False):
        if key in categories:
            codes = {label: code for code, label in enumerate(categories[key])}
            column = pl.Series([codes.get(label) for label in column], dtype=pl.Float64)
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            raise InputError(f"the file does not say which labels {column.name!r} has; pass --categories")
        columns.append(column.cast(pl.Float64).to_numpy())
    return np.stack(columns, axis=1).astype(ensemble.forest.reading.precision)


def _drawn_rows(ensemble: Ensemble, n_rows: int) -> Array:
    """Each value lies on or just below a boundary of its feature, so that rows take every kind of path."""
    trees, schema, random = ensemble.forest.trees, ensemble.schema, np.random.default_rng(0)
    thresholds = trees.threshold.copy()
    thresholds[trees.set_split] = np.nan
    features = np.concatenate(
        [trees.feature, np.repeat(trees.feature[trees.set_split], np.diff(trees.set_starts))]
    )
    bounds = np.concatenate([thresholds, trees.set_bounds])
    usable = np.flatnonzero(np.abs(bounds) < np.finfo(np.float32).max)
    order = usable[np.argsort(features[usable])]
    starts = np.searchsorted(features[order], np.arange(schema.n_features + 1))
    picks = starts[:-1] + (random.random((n_rows, schema.n_features)) * np.diff(starts)).astype(np.int64)
    rows: Array = np.append(bounds[order], 0)[picks].astype(ensemble.forest.reading.precision)
    rows = np.where(random.random(rows.shape) < 0.5, np.nextafter(rows, -np.inf, dtype=rows.dtype), rows)
    categorical = list(schema.categories)
    codes = np.floor(rows[:, categorical]).clip(0, 1 << 20) * (np.diff(starts)[categorical] > 0)
    if schema.labels_by_position and categorical:
        rows = rows.astype(object)
        for feature, column in zip(categorical, codes.astype(int).T, strict=True):
            labels = schema.categories[feature]
            rows[:, feature] = (
                column.astype(str) if isinstance(labels, str) else random.choice(labels, n_rows)
            )
    else:
        rows[:, categorical] = codes
    return rows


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
    if np.allclose(ours, theirs, rtol=1e-12, atol=1e-12, equal_nan=True):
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
