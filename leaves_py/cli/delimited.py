"""Reads CSV and its kin.

Polars parses a chunk whose every line is a full row. It would score a blank line and fill a short one with
nulls, so any other chunk goes to the standard library's reader, which knows each record's fields and line.
"""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from leaves_py.cli.batches import Batch, Job, Reading
from leaves_py.cli.cells import readers
from leaves_py.cli.chunks import MAX_RECORD_BYTES, Chunk, chunks, count, decoded
from leaves_py.cli.header import SEARCHED_ROWS, Header, find_header
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

TOTALS = ("total", "totals", "grand total", "sum")


def jobs(data: bytes, read: Callable[[], bytes], reading: Reading) -> Iterator[Job]:
    while b"\n" not in data and b"\r" not in data[:-1] and len(data) <= MAX_RECORD_BYTES and (more := read()):
        data += more
    newline = b"\r" if b"\r" in data and b"\n" not in data else b"\n"
    top = list(islice(io.BytesIO(data), 2 * SEARCHED_ROWS)) if newline == b"\n" else data.splitlines(True)
    if len(top) > 1 and not top[-1].endswith(newline):  # it may stop within a character
        top.pop()
    head = b"".join(top)
    header = find_header(head, reading)
    data = data[sum(map(len, head.splitlines(True)[: header.n_lines])) :]
    table = _Table(header, newline, reading)
    for chunk in chunks(data, read, line=header.n_lines + 1, newline=newline, quoted=True):
        yield partial(table.parse, chunk)


class _Table:
    def __init__(self, header: Header, newline: bytes, reading: Reading) -> None:
        self._header, self._newline, self._reading = header, newline, reading
        self._layout, self._width = header.layout, len(header.columns)
        self._cells = readers(reading)
        self._as_text = pl.Schema({str(position): pl.String for position in range(self._width)})
        typed = self._as_text.copy()
        for position, cells in zip(self._layout.features, self._cells, strict=True):
            if position not in self._layout.kept:
                typed[str(position)] = cells.dtype
        self._schemas = (
            [] if header.padded else [self._as_text] if reading.decimal_comma else [typed, self._as_text]
        )
        self._only_features = sum(map(bool, header.columns)) <= len(self._cells)

    def parse(self, chunk: Chunk) -> Batch:
        frame = self._parse_regular(chunk.data)
        if frame is None:
            frame = pl.DataFrame([cells for _, cells in self._records(chunk)], self._as_text, orient="row")
            frame = frame.select(pl.all().replace("", None))
            if b'""' in chunk.data and any(cells.knows("") for cells in self._cells):
                raise InputError(
                    "the empty text is one of the model's labels, and only a file without blank lines or "
                    "stray quotes tells it from a missing value; tidy the file, or use Parquet"
                )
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
        features = [
            cells.read(columns[n], place) for n, cells in zip(self._layout.features, self._cells, strict=True)
        ]
        kept = [columns[n].alias(self._header.columns[n].strip()) for n in self._layout.kept]
        return Batch(pl.DataFrame(features), kept, place)

    def _parse_regular(self, data: bytes) -> pl.DataFrame | None:
        for schema in self._schemas:
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    data,
                    has_header=False,
                    separator=self._header.separator,
                    eol_char=self._newline.decode(),
                    schema=schema,
                )
                self._schemas = self._schemas if schema is self._schemas[0] else [schema]  # it stays untidy
                full = not frame[:, -1].has_nulls() or self._n_separators(data) == len(frame) * (
                    self._width - 1
                )
                return frame if full else None
        return None

    def _n_separators(self, data: bytes) -> int:
        separator = self._header.separator.encode()
        if b'"' not in data:
            return count(data, separator)
        letters = np.frombuffer(data, np.uint8)
        quoted = np.logical_xor.accumulate(letters == ord('"'))
        return int(np.count_nonzero((letters == ord(separator)) & ~quoted))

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
                        f"line {line:,} has {len(cells)} fields and the table has {self._width} columns; "
                        f"it may be cut short, be a note, or hold a {header.separator!r} unquoted"
                    )
                line = chunk.line + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line:,} has a misplaced or unclosed quote: {error}") from None

    def _rows_to_score(self, frame: pl.DataFrame, last: bool, place: Callable[[int], str]) -> Array:
        """A row of bare separators is a spreadsheet's leftover, unless it can be a row of missing values."""
        blank = (
            pl.col(name).is_null() | (pl.col(name) == "" if kind == pl.String else False)
            for name, kind in frame.schema.items()
        )
        empty = frame.select(pl.all_horizontal(blank)).to_series().to_numpy()
        choice = self._reading.empty_rows or (None if self._only_features else "skip")
        if choice is None and last and empty[-1]:
            raise InputError(
                f"{place(len(frame) - 1)}, the last, holds no values; pass --empty-rows skip to leave such "
                "rows out, or --empty-rows score if every feature is missing in them"
            )
        return np.flatnonzero(~empty) if choice == "skip" else np.arange(len(frame))

    def _refuse_totals(self, columns: list[pl.Series], place: Callable[[int], str]) -> None:
        row = len(columns[0]) - 1
        first = columns[0][row]
        if (
            isinstance(first, str)
            and first.strip(" :").lower() in TOTALS
            and (columns[0] == first).sum() == 1
        ):
            features = self._layout.features
            if 0 not in features or not self._cells[features.index(0)].knows(first):
                raise InputError(
                    f"{place(row)} starts with {first!r}, so it looks like a row of totals; remove it"
                )
