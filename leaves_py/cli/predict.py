"""``leaves-py predict``: batches are parsed and scored on a few threads, and written in order."""

import math
import signal
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from leaves_py.cli import sinks
from leaves_py.cli.batches import Job, Reading, listed
from leaves_py.cli.sources import Source, open_table
from leaves_py.errors import InputError
from leaves_py.model import Model
from leaves_py.model.outputs import Output, compute, rows_called, template
from leaves_py.polars import as_series
from leaves_py.runtime.threads import available_cpus

MAX_BATCHES = 4  # in hand at once; each uses further threads of its own


def run(
    rows: str, reading: Reading, outputs: Sequence[Output], out: Path | None, form: str | None, verbatim: bool
) -> None:
    model, form = reading.model, form or sinks.format_of(out)
    names = {output: _column_names(model, output) for output in outputs}

    def score(job: Job) -> pl.DataFrame:
        batch = job()
        columns = list(batch.kept)
        for output in outputs:
            with rows_called(batch.place):
                result = compute(model, batch.features, output)
            values = result.reshape(len(result), len(names[output])).T
            columns += [
                as_series(model, row).alias(name) for name, row in zip(names[output], values, strict=True)
            ]
        if twice := [name for name, count in Counter(column.name for column in columns).items() if count > 1]:
            raise InputError(
                f"the result would have two columns called {listed(twice)}; choose others to --keep"
            )
        return pl.DataFrame(columns)

    with (
        _unwinding_on_sigterm(),
        open_table(rows, reading, sum(map(len, names.values()))) as source,
        sinks.destination(out) as file,
        closing(_in_order(score, source.jobs)) as frames,
        closing(_with_progress(frames, source)) as shown,
    ):
        sinks.write(shown, file, form, verbatim)


def _column_names(model: Model, output: Output) -> list[str]:
    shape = template(model, output).shape[1:]
    stems = [str(output)]
    if output == "shap":
        features = model.feature_names or map(str, range(model.n_features))
        stems, shape = [*(f"shap_{feature}" for feature in features), "base_value"], shape[1:]
    if not shape:
        return stems
    width = math.prod(shape)
    ends = model.classes if model.classes is not None and len(model.classes) == width else range(width)
    return [f"{stem}_{end}" for stem in stems for end in ends]


def _in_order(
    score: Callable[[Job], pl.DataFrame], jobs: Iterator[Job]
) -> Generator[pl.DataFrame, None, None]:
    n_threads = min(available_cpus(), MAX_BATCHES)
    pool = ThreadPoolExecutor(n_threads)
    pending: deque[Future[pl.DataFrame]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(score, job))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _with_progress(frames: Iterator[pl.DataFrame], source: Source) -> Generator[pl.DataFrame, None, None]:
    if not sys.stderr.isatty():
        yield from frames
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        n_rows, task = 0, progress.add_task("Scoring", total=None if source.done(0) is None else 1)
        for frame in frames:
            n_rows += len(frame)
            progress.update(task, completed=source.done(n_rows), description=f"{n_rows:,} rows")
            yield frame


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """So that the draft of the output is removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
