"""Reads JSON Lines. A key that a line lacks is missing, as Spark and many loggers write it."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from leaves_py.cli.batches import Batch, Job, Reading, fold
from leaves_py.cli.cells import readers
from leaves_py.cli.chunks import Chunk, chunks, decoded
from leaves_py.errors import InputError


def jobs(data: bytes, read: Callable[[], bytes], reading: Reading) -> Iterator[Job]:
    pieces = chunks(data, read)
    first = next(pieces)
    keys = list(dict.fromkeys(key for _, row in _objects(first) for key in row))
    layout, cells = reading.layout(keys), readers(reading)
    wanted = {keys[position] for position in (*layout.features, *layout.kept)}
    spellings = set(map(fold, wanted))

    def parse(chunk: Chunk) -> Batch:
        def place(row: int) -> str:
            return f"line {next(islice(_objects(chunk), row, None))[0]:,}"

        rows = [row for _, row in _objects(chunk)]
        for key in set().union(*rows) - wanted:
            if reading.keep_all or fold(key) in spellings:
                where = place(next(number for number, row in enumerate(rows) if key in row))
                raise InputError(f"{where} has the key {key!r}, which earlier lines lack or spell otherwise")
        columns = {key: _series(key, [row.get(key) for row in rows]) for key in wanted}
        features = [
            reader.read(columns[keys[n]], place) for n, reader in zip(layout.features, cells, strict=True)
        ]
        return Batch(pl.DataFrame(features), [columns[keys[n]] for n in layout.kept], place)

    return (partial(parse, chunk) for chunk in chain([first], pieces))


def _objects(chunk: Chunk) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(decoded(chunk.data, chunk.line).split("\n"), chunk.line):
        if not line or line.isspace():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"line {number:,} is not JSON ({cause}); each line must be one object") from None
        if not isinstance(row, dict):
            raise InputError(f"line {number:,} is not a JSON object; each line must be one")
        yield number, row


def _series(name: str, values: list[Any]) -> pl.Series:
    """Typed if the values agree, and otherwise their text."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return pl.Series(name, values, pl.Float64 if float in kinds else None)
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            pass
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pl.Series(name, texts, pl.String)
