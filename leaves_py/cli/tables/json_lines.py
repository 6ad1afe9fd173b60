"""Reads JSON Lines. A key that a line lacks is missing, as Spark and many loggers write it.

Arrow parses a regular chunk. Any other goes to the standard library's reader, line by line.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import polars as pl
import pyarrow as pa
import pyarrow.json as arrow_json

from leaves_py.cli.tables.batches import Batch, Column, JsonValues, Parse
from leaves_py.cli.tables.cells import text_batch
from leaves_py.cli.tables.chunks import Chunk, Dialect, chunks, decoded
from leaves_py.cli.tables.files import Partitions
from leaves_py.cli.tables.request import Request, fold
from leaves_py.errors import InputError

SAMPLED_LINES = 1000  # give the schema that regular chunks have
_ARROW_TYPES = {
    frozenset(): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.string(),
}
_EXACT = {str: pl.String(), int: pl.Int64(), bool: pl.Boolean()}
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*+")\s*:\s*')
_DECODER = json.JSONDecoder()

# A chunk's number of rows, and by position the columns that are scored and those that are copied.
_Parsed: TypeAlias = tuple[int, dict[int, pl.Series], dict[int, Column]]


class _Line(NamedTuple):
    number: int
    text: str
    row: dict[str, Any]


def batches(
    data: bytes, read: Callable[[], bytes], partitions: Partitions, request: Request
) -> Iterator[Parse]:
    pieces = chunks(data, read, Dialect(quoting=False))
    first = next(pieces)
    parser = _Parser(first, partitions, request)
    return (partial(parser.parse, chunk) for chunk in chain([first], pieces))


class _Parser:
    def __init__(self, first: Chunk, partitions: Partitions, request: Request) -> None:
        self._request, self._by_position = request, request.model.feature_names is None
        rows = [line.row for line in islice(_lines(first), SAMPLED_LINES)]
        self._schema = None if self._by_position else _flat_schema(rows)
        if self._read_regular(first) is None:  # a later line may have another key
            rows = [line.row for line in _lines(first)]
        fullest = max(rows, key=len)  # which shows the order of the keys
        keys = list(dict.fromkeys(chain(fullest, *rows)))
        self._layout = layout = request.layout(keys, partitions)
        self._folders = dict(enumerate(partitions.values(), len(keys)))
        self._keys = {position: keys[position] for position in layout.positions - self._folders.keys()}
        self._spellings = set(map(fold, self._keys.values()))
        self._order = [keys[n] for n in layout.features.values()] if self._by_position else []
        self._order_shown = len(fullest) == len(keys)
        # A float that is copied must keep its text.
        kinds = {field.name: field.type for field in self._schema or ()}
        copied = {kinds.get(self._keys.get(position)) for position in layout.kept.values()}
        if pa.float64() in copied or kinds.keys() != set(keys) or len(set(map(fold, keys))) < len(keys):
            self._schema = None

    def parse(self, chunk: Chunk) -> Batch:
        def place(row: int) -> str:
            return f"line {next(islice(_lines(chunk), row, None)).number:,}"

        layout = self._layout
        n_rows, columns, kept = self._parse_regular(chunk) or self._parse_lines(chunk)
        for position, folder in self._folders.items():
            columns[position], kept[position] = folder.column(n_rows), folder.column(n_rows, typed=True)
        batch = text_batch(columns, layout._replace(kept={}), place, self._request)
        return batch._replace(kept={name: kept[position] for name, position in layout.kept.items()})

    def _read_regular(self, chunk: Chunk) -> pa.Table | None:
        """If each line is one object that fits the schema. Polars would cast what does not, in silence."""
        data = chunk.data.rstrip()
        n_lines = data.count(b"\n") + 1
        if not self._schema or n_lines * len(self._schema) > len(data) or data.count(b"\n{") + 1 < n_lines:
            return None
        with suppress(pa.ArrowException):
            table = arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                arrow_json.ParseOptions(self._schema, unexpected_field_behavior="error"),
            )
            table.validate(full=True)
            return table if len(table) == n_lines and data.startswith(b"{") else None
        return None

    def _parse_regular(self, chunk: Chunk) -> _Parsed | None:
        if (table := self._read_regular(chunk)) is None:
            return None
        columns = {position: pl.Series(table[key]) for position, key in self._keys.items()}
        if any(column.dtype == pl.Float64 and (column.abs() >= 2**53).any() for column in columns.values()):
            return None  # an integer label may have been rounded
        return len(table), columns, dict(columns)

    def _parse_lines(self, chunk: Chunk) -> _Parsed:
        lines, layout = list(_lines(chunk)), self._layout
        for line in sorted({tuple(line.row): line for line in reversed(lines)}.values()):
            self._check(line)
        values = {position: [line.row.get(key) for line in lines] for position, key in self._keys.items()}
        read = {*layout.features.values(), *layout.offsets}
        try:
            columns = {n: _series(values[n]) for n in values if n in read}
            kept = _kept(lines, {n: (self._keys[n], values[n]) for n in layout.kept.values() if n in values})
        except UnicodeEncodeError as error:
            raise InputError(f"the text {error.object[:60]!r} holds half of a surrogate pair") from None
        return len(lines), columns, kept

    def _check(self, line: _Line) -> None:
        for key in line.row.keys() - self._keys.values():
            if self._request.keep_all or self._by_position or fold(key) in self._spellings:
                raise InputError(
                    f"line {line.number:,} has the key {key!r}, which earlier lines lack or spell otherwise"
                )
        own = [key for key in line.row if key in self._order]
        expected = [key for key in self._order if key in line.row]
        if self._by_position and (own != expected or not self._order_shown):
            raise InputError(
                f"the model takes keys by position, and line {line.number:,} leaves their order in doubt; "
                "--feature-names matches them by name"
            )


def _flat_schema(rows: list[dict[str, Any]]) -> pa.Schema | None:
    """None unless each key holds only numbers, only text or only booleans."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for key, kind in dict.fromkeys((key, type(value)) for row in rows for key, value in row.items()):
        kinds[key] |= {kind} - {NoneType}
    with suppress(KeyError, UnicodeEncodeError):
        return pa.schema([(key, _ARROW_TYPES[frozenset(found)]) for key, found in kinds.items()])
    return None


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
    found = set(map(type, values)) - {NoneType}
    if len(found) > 1 or not found <= kinds.keys():
        return None
    try:
        return pl.Series(values, dtype=kinds[found.pop()] if found else pl.Null)
    except (TypeError, OverflowError):  # an integer beyond 64 bits
        return None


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
