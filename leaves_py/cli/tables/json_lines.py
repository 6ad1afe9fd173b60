"""Reads JSON Lines. A key that a line lacks is missing, as Spark and many loggers write it."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from leaves_py.cli.tables.batches import Batch, Column, JsonValues, Parse
from leaves_py.cli.tables.cells import text_batch
from leaves_py.cli.tables.chunks import Chunk, chunks, decoded
from leaves_py.cli.tables.request import Partitions, Request, fold
from leaves_py.errors import InputError

_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*+")\s*:\s*')
_DECODER = json.JSONDecoder()


class _Line(NamedTuple):
    number: int
    text: str
    row: dict[str, Any]


def batches(
    data: bytes, read: Callable[[], bytes], partitions: Partitions, request: Request
) -> Iterator[Parse]:
    pieces = chunks(data, read)
    first = next(pieces)
    rows = [line.row for line in _lines(first)]
    fullest = max(rows, key=len)  # which shows the order of the keys
    keys = list(dict.fromkeys(chain(fullest, *rows)))
    layout = request.layout(keys, partitions)
    wanted = {position: keys[position] for position in layout.positions if position < len(keys)}
    spellings = set(map(fold, wanted.values()))
    order = [keys[n] for n in layout.features.values()] if request.model.feature_names is None else []

    def check(line: _Line) -> None:
        for key in line.row.keys() - wanted.values():
            if request.keep_all or order or fold(key) in spellings:
                raise InputError(
                    f"line {line.number:,} has the key {key!r}, which earlier lines lack or spell otherwise"
                )
        own = [key for key in line.row if key in order]
        if own != [key for key in order if key in line.row] or (order and len(fullest) < len(keys)):
            raise InputError(
                f"the model takes keys by position, and line {line.number:,} leaves their order in doubt; "
                "--feature-names matches them by name"
            )

    def parse(chunk: Chunk) -> Batch:
        lines = list(_lines(chunk))
        for line in sorted({tuple(line.row): line for line in reversed(lines)}.values()):
            check(line)

        def place(row: int) -> str:
            return f"line {lines[row].number:,}"

        values = {position: [line.row.get(key) for line in lines] for position, key in wanted.items()}
        try:
            columns = {
                n: _series(values[n]) for n in {*layout.features.values(), *layout.offsets} & set(values)
            }
            kept = _kept(lines, {n: (wanted[n], values[n]) for n in layout.kept.values() if n in values})
        except UnicodeEncodeError as error:
            raise InputError(f"the text {error.object[:60]!r} holds half of a surrogate pair") from None
        for position, text in enumerate(partitions.values(), len(keys)):
            columns[position] = pl.repeat(text, len(lines), dtype=pl.String, eager=True)
        batch = text_batch(columns, layout._replace(kept={}), place, request)
        return batch._replace(kept={name: (columns | kept)[n] for name, n in layout.kept.items()})

    return (partial(parse, chunk) for chunk in chain([first], pieces))


def _lines(chunk: Chunk) -> Iterator[_Line]:
    for number, text in enumerate(decoded(chunk.data, chunk.line).split("\n"), chunk.line):
        if not text or text.isspace():
            continue
        try:
            row = json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"line {number:,} is not JSON ({cause}); each line must be one object") from None
        if not isinstance(row, dict):
            raise InputError(f"line {number:,} is not a JSON object; each line must be one")
        yield _Line(number, text, row)


def _typed(values: list[Any], kinds: dict[type, pl.DataType]) -> pl.Series | None:
    """The values as they are, if they are all of one of these kinds."""
    found = set(map(type, values)) - {type(None)}
    if len(found) > 1 or not found <= kinds.keys():
        return None
    try:
        return pl.Series(values, dtype=kinds[found.pop()] if found else pl.Null)
    except (TypeError, OverflowError):  # an integer beyond 64 bits
        return None


_EXACT = {str: pl.String(), int: pl.Int64(), bool: pl.Boolean()}


def _series(values: list[Any]) -> pl.Series:
    """Typed if the values agree, and otherwise their text."""
    if (typed := _typed(values, _EXACT | {float: pl.Float64()})) is not None:
        return typed
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pl.Series(texts, dtype=pl.String)


def _kept(lines: list[_Line], columns: dict[int, tuple[str, list[Any]]]) -> dict[int, Column]:
    kept: dict[int, Column] = {}
    rows: list[dict[str, str]] = []
    for position, (key, values) in columns.items():
        if (typed := _typed(values, _EXACT)) is not None:
            kept[position] = typed
            continue
        rows = rows or [dict(_as_written(line.text)) for line in lines]
        written = [row.get(key, "null") for row in rows]
        cells = [
            value if value is None or isinstance(value, str) else text
            for value, text in zip(values, written, strict=True)
        ]
        kept[position] = JsonValues(values, pl.Series(written), pl.Series(cells, dtype=pl.String))
    return kept


def _as_written(text: str) -> Iterator[tuple[str, str]]:
    """The keys of an object, each with the text of its value. Parsing would round a long number."""
    end = 0
    while key := _KEY.match(text, end):
        end = _DECODER.raw_decode(text, key.end())[1]
        yield json.loads(key[1]), text[key.end() : end]
