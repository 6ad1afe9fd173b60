"""Opens a table, whose format is found from its content."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, NamedTuple

import polars as pl

from leaves_py.cli import delimited, json_lines
from leaves_py.cli.batches import Batch, Job, Reading
from leaves_py.errors import InputError

CHUNK_BYTES = 4 << 20
BATCH_VALUES = 4 << 20  # bounds a batch's results, which SHAP values make far wider than its rows
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or an archive",
    rb"ARROW1": "an Arrow file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x28\xb5\x2f\xfd|BZh\d|\xfd7zXZ": "compressed, and not with gzip",
    rb"\s*\[\s*[\[{]": "one JSON array",
}


class Source(NamedTuple):
    jobs: Iterator[Job]  # at least one, so that an empty table has columns
    done: Callable[[int], float | None]  # the share that is read, given the rows so far, if it is known


@contextmanager
def open_table(path: str, reading: Reading, result_width: int = 1) -> Iterator[Source]:
    """`path` may be "-" for standard input. `result_width` is the number of results for each row."""
    if path == "-" and sys.stdin.isatty():
        raise InputError("give a file of rows, or pipe them in")
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        start = file.read(4096)
        stream: IO[bytes] = io.BufferedReader(_Rejoined(start, file))
        if start.startswith(b"PAR1"):
            if not file.seekable():  # Parquet is read from its end
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, file)
            file.seek(0)
            yield _parquet(file, reading, max(1, BATCH_VALUES // result_width))
            return
        if start.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)  # type: ignore[assignment]
        size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        share = min(1.0, reading.model.n_features / result_width)
        jobs = _text(stream, reading, max(1 << 16, int(CHUNK_BYTES * share)))
        yield Source(jobs, lambda _: file.tell() / size if size else None)


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were taken to recognise it put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        # One system call at a time, so that a signal is handled before the next one blocks.
        return self._start.readinto(buffer) or int(self._rest.readinto1(buffer))  # type: ignore[attr-defined]


def _text(stream: IO[bytes], reading: Reading, size: int) -> Iterator[Job]:
    text = None if reading.encoding == "utf-8" else io.TextIOWrapper(stream, reading.encoding, newline="")

    def read() -> bytes:
        try:
            return stream.read(size) if text is None else text.read(size).encode()
        except UnicodeError as error:
            raise InputError(f"the table is not {reading.encoding} text: {error}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the table's gzip data is damaged: {error}") from None

    data = read().removeprefix(codecs.BOM_UTF8)
    for pattern, form in _OTHER_FORMATS.items():
        if re.match(pattern, data):
            raise InputError(f"the table is {form}; save it as CSV, Parquet or JSON Lines")
    return (json_lines.jobs if re.match(rb"\s*\{", data) else delimited.jobs)(data, read, reading)


def _parquet(file: IO[bytes], reading: Reading, most_rows: int) -> Source:
    table = pl.scan_parquet(file)
    with _parquet_errors():
        columns = table.collect_schema().names()
        n_rows = table.select(pl.len()).collect().item()
    layout = reading.layout([name for name in columns if not name.startswith("__index_level_")])
    table = table.select(pl.nth(sorted({*layout.features, *layout.kept})))

    def batch(frame: pl.DataFrame, first: int) -> Batch:
        features = [
            frame[columns[n]].alias(name) for n, name in zip(layout.features, reading.names, strict=True)
        ]
        kept = [frame[columns[n]] for n in layout.kept]
        return Batch(pl.DataFrame(features), kept, lambda row: f"row {first + row:,}")

    def jobs() -> Iterator[Job]:
        first = 1
        with _parquet_errors():
            for frame in table.collect_batches() if n_rows else [table.collect()]:
                for start in range(0, max(len(frame), 1), most_rows):
                    yield partial(batch, frame.slice(start, most_rows), first + start)
                first += len(frame)

    return Source(jobs(), lambda rows: rows / max(n_rows, 1))


@contextmanager
def _parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"the Parquet file cannot be read: {error}") from None
