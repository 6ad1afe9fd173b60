"""Reads CSV and its kin.

Polars parses a chunk whose every line is a full row. It would score a blank line, fill a short one with
nulls and join lines at a bare quote, so any other chunk goes to the standard library's reader, which knows
each record's fields and line.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from leaves_py.cli.tables.batches import Batch, Parse, Place
from leaves_py.cli.tables.cells import text_batch
from leaves_py.cli.tables.chunks import MAX_RECORD_BYTES, Chunk, Dialect, chunks, decoded
from leaves_py.cli.tables.files import Partitions
from leaves_py.cli.tables.header import SEARCHED_ROWS, Header, find_header
from leaves_py.cli.tables.request import Request
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

TOTALS = ("total", "totals", "grand total", "sum")


def batches(
    data: bytes, read: Callable[[], bytes], partitions: Partitions, request: Request
) -> Iterator[Parse]:
    while b"\n" not in data and b"\r" not in data[:-1] and len(data) <= MAX_RECORD_BYTES and (more := read()):
        data += more
    newline = b"\r" if b"\n" not in data and b"\r" in data else b"\n"
    most = request.skip_lines + 2 * SEARCHED_ROWS
    top = list(islice(io.BytesIO(data), most)) if newline == b"\n" else data.splitlines(True)[:most]
    if len(top) > 1 and not top[-1].endswith(newline) and not top[-1].isascii():
        top.pop()  # it may stop within a character
    header = find_header(b"".join(top[request.skip_lines :]), partitions, request)
    n_lines = request.skip_lines + header.n_lines
    lines = b"".join(top).splitlines(True)[:n_lines]
    quotes_all = any(line.count(b'"') >= 2 * len(header.columns) for line in lines[-1:])
    data = data[sum(map(len, lines)) :]
    dialect = Dialect(header.separator, header.padded, newline)
    parser = _Parser(header, dialect, partitions, request, None if quotes_all else data)
    for chunk in chunks(data, read, dialect, n_lines + 1):
        yield partial(parser.parse, chunk)


class _Parser:
    def __init__(
        self, header: Header, dialect: Dialect, partitions: Partitions, request: Request, start: bytes | None
    ) -> None:
        """`start` is the first of the rows, or None if the file quotes all text."""
        self._header, self._newline, self._request = header, dialect.newline, request
        self._layout, self._width, self._partitions = header.layout, len(header.columns), partitions
        self._cells = {n: request.cells[feature] for feature, n in self._layout.features.items()}
        self._as_text = pl.Schema({str(position): pl.String for position in range(self._width)})
        typed = self._as_text.copy()
        for position in self._cells.keys() - self._layout.kept.values():
            if position < self._width:
                typed[str(position)] = self._cells[position].dtype
        self._schemas = (
            [] if header.padded else [self._as_text] if request.decimal_comma else [typed, self._as_text]
        )
        self._only_features = all(n in self._cells for n, name in enumerate(header.columns) if name)
        # Polars and Spark write the empty text as "" and a missing value as nothing. pandas writes both
        # alike: as "" if it quotes all text, or if the line would be blank.
        bound = b"[^%b\r\n]" % re.escape(header.separator.encode())
        self._quoted_empty = re.compile(b'""(?<!%b"")(?!%b)' % (bound, bound))
        self._may_quote_empty = (
            start is not None and self._width > 1 and any(c.knows("") for c in self._cells.values())
        )
        self._quotes_empty = self._may_quote_empty and bool(self._quoted_empty.search(start or b""))

    def parse(self, chunk: Chunk) -> Batch:
        frame = self._parse_regular(chunk)
        quotes_empty = frame is not None and self._may_quote_empty
        quotes_empty = quotes_empty and (self._quotes_empty or bool(self._quoted_empty.search(chunk.data)))
        if frame is None:
            frame = pl.DataFrame([cells for _, cells in self._records(chunk)], self._as_text, orient="row")
            frame = frame.select(pl.all().replace("", None))
        rows = np.arange(len(frame))

        def place(row: int) -> str:
            return f"line {next(islice(self._records(chunk), int(rows[row]), None))[0]:,}"

        if len(frame) and all(
            column.has_nulls() or (column.dtype == pl.String and "" in column) for column in frame
        ):
            rows = self._rows_to_score(frame, chunk.last, place)
            frame = frame[rows]
        columns = frame.get_columns()
        if chunk.last and len(frame):
            self._refuse_totals(columns, place)
        columns += [partition.column(len(frame)) for partition in self._partitions.values()]
        return text_batch(dict(enumerate(columns)), self._layout, place, self._request, quotes_empty)

    def _parse_regular(self, chunk: Chunk) -> pl.DataFrame | None:
        for schema in self._schemas if chunk.paired else []:
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    chunk.data,
                    has_header=False,
                    separator=self._header.separator,
                    eol_char=self._newline.decode(),
                    schema=schema,
                )
                self._schemas = self._schemas if schema is self._schemas[0] else [schema]  # it stays untidy
                return frame if chunk.n_separators == len(frame) * (self._width - 1) else None
        return None

    def _records(self, chunk: Chunk) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and its cells."""
        lines = io.StringIO(decoded(chunk.data, chunk.line), newline="")
        header = self._header
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
        line = chunk.line
        try:
            for cells in reader:
                if len(cells) == self._width or (self._width == 1 and not cells):
                    yield line, cells or [""]
                elif len(cells) > 1 or "".join(cells).strip():
                    raise InputError(
                        f"line {line:,} has {len(cells)} field{'s' * (len(cells) > 1)} and the table has "
                        f"{self._width} columns; it may be cut short, be a note, or hold a "
                        f"{header.separator!r} unquoted"
                    )
                line = chunk.line + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line:,} has a misplaced or unclosed quote: {error}") from None

    def _rows_to_score(self, frame: pl.DataFrame, last: bool, place: Place) -> Array:
        """A row of bare separators is a spreadsheet's leftover, unless it can be a row of missing values."""
        blank = (
            pl.col(name).is_null() | (pl.col(name) == "" if kind == pl.String else False)
            for name, kind in frame.schema.items()
        )
        empty = frame.select(pl.all_horizontal(blank)).to_series().to_numpy()
        choice = self._request.empty_rows or (None if self._only_features else "skip")
        if choice is None and last and empty[-1]:
            raise InputError(
                f"{place(len(frame) - 1)}, the last, holds no values; pass --empty-rows skip to leave such "
                "rows out, or --empty-rows score if every feature is missing in them"
            )
        return np.flatnonzero(~empty) if choice == "skip" else np.arange(len(frame))

    def _refuse_totals(self, columns: list[pl.Series], place: Place) -> None:
        row = len(columns[0]) - 1
        first = columns[0][row]
        if (
            isinstance(first, str)
            and first.strip(" :").lower() in TOTALS
            and (columns[0] == first).sum() == 1
            and not (0 in self._cells and self._cells[0].knows(first))
        ):
            raise InputError(
                f"{place(row)} starts with {first!r}, so it looks like a row of totals; remove it"
            )
