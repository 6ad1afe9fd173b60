"""``leaves-py predict``: batches are parsed, scored and encoded on a few threads, and written in order."""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from pathlib import Path
from typing import Any, NamedTuple

from leaves_py.cli.messages import naming
from leaves_py.cli.sinks import Sink
from leaves_py.cli.tables import formats
from leaves_py.cli.tables.batches import Batch, Column
from leaves_py.cli.tables.files import RowFile
from leaves_py.cli.tables.formats import Job
from leaves_py.cli.tables.request import Request
from leaves_py.errors import InputError, brief_list
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import Output, as_margin, compute, rows_called, template
from leaves_py.runtime.atomic import replacing, spooling
from leaves_py.runtime.threads import Stop

MAX_BATCHES = 4  # being scored at once; they share any further threads


class _Scored(NamedTuple):
    part: Any  # as the sink encoded it
    n_rows: int
    done: float | None


def run(
    files: Sequence[RowFile],
    request: Request,
    outputs: Sequence[Output],
    sink: Sink,
    out: Path | None,
    threads: int,
) -> None:
    names = {output: _column_names(request.model, output) for output in outputs}
    busy: set[int] = set()
    planned = threading.Event()  # the first batch lays the model out, which the others would do again

    def score(number: int, job: Job) -> _Scored:
        try:
            busy.add(number)
            with naming(job.file):
                batch = job.parse()
                if number:
                    planned.wait()
                share = max(1, threads // len(busy)) if number else threads
                columns = _results(request.model, batch, names, share)
                return _Scored(sink.encode(columns, first=not number), len(batch.features), job.done)
        finally:
            busy.remove(number)
            if not number:
                planned.set()

    with (
        spooling(sys.stdout.buffer) if out is None else replacing(out) as file,
        closing(formats.jobs(files, request, sum(map(len, names.values())))) as jobs,
        closing(_in_order(score, jobs, min(threads, MAX_BATCHES))) as scored,
        closing(_with_progress(scored)) as parts,
    ):
        sink.write(parts, file)


def _column_names(model: Model, output: Output) -> list[str]:
    shape = template(model, output).shape[1:]
    stems = [str(output)]
    if output == "shap":
        features = model.feature_names or map(str, range(model.n_features))
        stems, shape = [*(f"shap_{feature}" for feature in features), "base_value"], shape[1:]
    if not shape:
        return stems
    width = math.prod(shape)
    ends = [str(label) for label in model.classes or ()]
    if not len(set(ends)) == len(ends) == width or output == "class":  # several targets may share labels
        ends = [str(number) for number in range(width)]
    return [f"{stem}_{end}" for stem in stems for end in ends]


def _results(model: Model, batch: Batch, names: dict[Output, list[str]], threads: int) -> dict[str, Column]:
    columns, margin = dict(batch.kept), as_margin(model, batch.offsets)
    for output, titles in names.items():
        if twice := [title for title in titles if title in columns]:
            raise InputError(
                f"the result would have two columns called {brief_list(twice)}; choose others to --keep"
            )
        with rows_called(batch.place):
            result = compute(model, batch.features, output, threads, base_margin=margin)
        for title, values in zip(titles, result.reshape(len(result), len(titles)).T, strict=True):
            columns[title] = values if values.dtype.kind in "fiu" else _labels(model, values)
    return columns


def _labels(model: Model, values: Array) -> Column:
    from leaves_py.polars import as_series

    return as_series(model, values)


def _in_order(
    score: Callable[[int, Job], _Scored], jobs: Iterator[Job], n_threads: int
) -> Generator[_Scored, None, None]:
    if n_threads == 1:
        yield from (score(number, job) for number, job in enumerate(jobs))
        return
    with Stop() as stop:
        context = copy_context()
    pool = ThreadPoolExecutor(n_threads)
    pending: deque[Future[_Scored]] = deque()
    try:
        for number, job in enumerate(jobs):
            pending.append(pool.submit(context.copy().run, score, number, job))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _with_progress(scored: Iterator[_Scored]) -> Generator[Any, None, None]:
    if not sys.stderr.isatty():
        yield from (batch.part for batch in scored)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        n_rows, task = 0, progress.add_task("Scoring", total=None)
        for batch in scored:
            n_rows += batch.n_rows
            total = None if batch.done is None else 1
            progress.update(task, total=total, completed=batch.done, description=f"{n_rows:,} rows")
            yield batch.part
