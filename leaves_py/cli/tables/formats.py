"""Opens each file in turn, and finds its format from its content."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from leaves_py.cli.messages import naming
from leaves_py.cli.tables.batches import Parse
from leaves_py.cli.tables.files import Partitions, RowFile
from leaves_py.cli.tables.request import Request
from leaves_py.errors import InputError
from leaves_py.runtime.extras import needs

CHUNK_BYTES = 4 << 20
LINE_BYTES = 1 << 16  # a chunk is lengthened by at most this, to end where a line does
BATCH_VALUES = 2 << 20  # bounds a batch's results, which SHAP values make far wider than its rows
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or an archive",
    rb"PAR1": "gzipped Parquet",
    rb"ARROW1": "an Arrow file",
    rb"Obj\x01": "an Avro file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x28\xb5\x2f\xfd|BZh\d|\xfd7zXZ": "compressed, and not with gzip",
    rb"\s*\[\s*[\[{]": "one JSON array",
}


class Job(NamedTuple):
    parse: Parse
    file: Path | None  # to be named in an error, if there are several
    done: float | None  # the share of all the files that is read with it, if that is known


def jobs(files: Sequence[RowFile], request: Request, result_width: int = 1) -> Generator[Job, None, None]:
    """At least one, so that an empty table has columns. `result_width` is the number of results a row."""
    # Spark leaves a file of no bytes for a part without rows.
    empty = {path for path, _ in files if path and path.is_file() and not path.stat().st_size}
    if filled := [file for file in files if file.path not in empty]:
        request.notes += [f"{min(empty)} is empty, and was skipped ({len(empty):,} in all)"] if empty else []
    for number, file in enumerate(filled or files):
        name = file.path if len(files) > 1 else None
        with naming(name):
            for parse, done in _read(file, request, result_width):
                yield Job(parse, name, None if done is None else (number + done) / len(filled))


def _read(rows: RowFile, request: Request, result_width: int) -> Iterator[tuple[Parse, float | None]]:
    if rows.path is None and sys.stdin.isatty():
        raise InputError("give a file of rows, or pipe them in")
    with ExitStack() as stack:
        file = sys.stdin.buffer if rows.path is None else stack.enter_context(rows.path.open("rb"))
        start = file.read(4)
        size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        if size:
            file.seek(-len(start), os.SEEK_CUR)
        stream: IO[bytes] = file if size else io.BufferedReader(_Rejoined(start, file))
        if start == b"PAR1":
            with needs("cli"):
                from leaves_py.cli.tables import parquet

            if not size:  # Parquet is read from its end
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, file)
            source = rows.path if size and rows.path else file
            yield from parquet.batches(source, rows.partitions, request, BATCH_VALUES, result_width)
            return
        if start.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)  # type: ignore[assignment]
        share = min(1.0, request.model.n_features / result_width)
        for parse in _text(stream, rows.partitions, request, max(1 << 16, int(CHUNK_BYTES * share))):
            yield parse, file.tell() / size if size else None


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were taken to recognise it put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        # One system call at a time, so that a signal is handled before the next one blocks.
        return self._start.readinto(buffer) or int(self._rest.readinto1(buffer))  # type: ignore[attr-defined]


def _text(stream: IO[bytes], partitions: Partitions, request: Request, size: int) -> Iterator[Parse]:
    text = None if request.encoding == "utf-8" else io.TextIOWrapper(stream, request.encoding, newline="")

    def read() -> bytes:
        try:
            return _read_lines(stream, size) if text is None else text.read(size).encode()
        except UnicodeError as error:
            raise InputError(f"the table is not {request.encoding} text: {error}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the table's gzip data is damaged: {error}") from None

    data = read().removeprefix(codecs.BOM_UTF8)
    for pattern, form in _OTHER_FORMATS.items():
        if re.match(pattern, data):
            raise InputError(f"the table is {form}; save it as CSV, Parquet or JSON Lines")
    with needs("cli"):
        if re.match(rb"\s*\{", data):
            from leaves_py.cli.tables.json_lines import batches
        else:
            from leaves_py.cli.tables.delimited import batches
    yield from batches(data, read, partitions, request)


def _read_lines(stream: IO[bytes], size: int) -> bytes:
    """At least `size` bytes. In a plain file they end with a line, so that a chunk need not be copied."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(LINE_BYTES))
        stream.seek(start)
    return stream.read(size)
