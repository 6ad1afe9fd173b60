"""Writes batches of results, so that a failed run leaves nothing behind."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from leaves_py.errors import InputError
from leaves_py.runtime.atomic import replacing

SUFFIXES = {
    **dict.fromkeys(("", ".csv", ".txt"), "csv"),
    ".tsv": "tsv",
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
}
_FORMULA = r"(?s)^(?:[\t\r]|\s*[=+\-@].)"


def format_of(out: Path | None) -> str:
    suffix = "" if out is None else out.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"cannot write a {suffix} file; use .csv, .tsv, .parquet or .jsonl, or give --format"
        )
    return SUFFIXES[suffix]


@contextmanager
def destination(out: Path | None) -> Iterator[IO[bytes]]:
    """A file whose content reaches `out`, or standard output, only if the block succeeds."""
    if out is not None and str(out) != "-":
        with replacing(out) as file:
            yield file
        return
    with tempfile.SpooledTemporaryFile(8 << 20) as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def write(frames: Iterator[pl.DataFrame], file: IO[bytes], form: str, verbatim: bool) -> None:
    if form == "parquet":
        _write_parquet(frames, file)
        return
    for number, frame in enumerate(frames):
        if form == "jsonl":
            frame.write_ndjson(file)
            continue
        for name, dtype in frame.schema.items():
            if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
                raise InputError(f"CSV cannot hold the column {name!r}; write .parquet or .jsonl instead")
        frame = frame if verbatim else _as_text(frame)
        frame.write_csv(file, include_header=not number, separator="\t" if form == "tsv" else ",")


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """With a ' before each text that a spreadsheet would run as a formula."""
    columns = frame.get_columns()
    names = _escape(pl.Series(frame.columns))
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [_escape(column.cast(pl.String)) if column.dtype in texts else column for column in columns]
    return pl.DataFrame([column.alias(name) for name, column in zip(names, columns, strict=True)])


def _escape(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(_FORMULA).fill_null(False)
    if not risky.any():
        return texts
    number = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).is_not_null()
    return ("'" + texts).zip_with(risky & ~number, texts)


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(frames)
    schema = first.cast({pl.Null: pl.String}).schema
    failures: list[BaseException] = []  # Polars would rewrap them

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            for frame in chain([first], frames):
                yield (
                    frame
                    if frame.schema == schema
                    else pl.DataFrame([_fit(c, schema[c.name]) for c in frame])
                )
        except BaseException as failure:
            failures.append(failure)

    register_io_source(source, schema=schema).sink_parquet(file, compression="snappy")
    if failures:
        raise failures[0]


def _fit(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column of JSON Lines, whose type shows batch by batch, in the type that the file began with."""
    fitted = column.cast(dtype, strict=False)
    if dtype != pl.String and column.dtype != pl.Null and not fitted.cast(column.dtype).equals(column):
        raise InputError(
            f"the column {column.name!r} changes from {dtype} to {column.dtype}; write .jsonl or .csv"
        )
    return fitted
