"""Writes CSV, TSV and JSON Lines."""

import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import polars as pl

from leaves_py.cli.tables.batches import Column, JsonValues
from leaves_py.errors import InputError

GZIP_LEVEL = 1  # digits pack only a tenth tighter at the default, in five times as long
_FORMULA = r"(?s)^(?:[\t\r]|\s*[=+\-@].)"
_ESCAPED = "a ' was put before text that a spreadsheet would run as a formula; --verbatim leaves it as it is"


@dataclass(frozen=True)
class TextSink:
    form: str
    gzipped: bool
    verbatim: bool
    notes: list[str]

    def encode(self, columns: dict[str, Column], first: bool) -> bytes:
        data = _json_lines(columns) if self.form == "jsonl" else self._delimited(columns, first)
        return gzip.compress(data, GZIP_LEVEL, mtime=0) if self.gzipped else data  # members can be joined

    def write(self, parts: Iterator[bytes], file: IO[bytes]) -> None:
        for part in parts:
            file.write(part)

    def _delimited(self, columns: dict[str, Column], first: bool) -> bytes:
        frame = _frame(columns)
        for name, dtype in frame.schema.items():
            if dtype.is_nested() or dtype == pl.Duration:
                raise InputError(f"CSV cannot hold the column {name!r}; write .parquet or .jsonl instead")
        if not self.verbatim:
            names = self._escape(pl.Series(frame.columns)).to_list() if first else frame.columns
            texts = (pl.String, pl.Categorical, pl.Enum)
            frame = pl.DataFrame(
                (self._escape(column.cast(pl.String)) if column.dtype in texts else column).alias(name)
                for name, column in zip(names, frame, strict=True)
            )
        separator = "\t" if self.form == "tsv" else ","
        frame.write_csv(text := io.BytesIO(), include_header=first, separator=separator)
        return text.getvalue()

    def _escape(self, texts: pl.Series) -> pl.Series:
        """With a ' before each text that a spreadsheet would run as a formula."""
        risky = texts.str.contains(_FORMULA).fill_null(False)
        if risky.any():
            risky &= texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).is_null()
        if not risky.any():
            return texts
        if _ESCAPED not in self.notes:
            self.notes.append(_ESCAPED)
        return ("'" + texts).zip_with(risky, texts)


def _frame(columns: dict[str, Column]) -> pl.DataFrame:
    series = []
    for name, column in columns.items():
        series.append(pl.Series(name, column.cells if isinstance(column, JsonValues) else column))
        if _holds_bytes(series[-1].dtype):
            raise InputError(f"text cannot hold the bytes in the column {name!r}; write .parquet instead")
    return pl.DataFrame(series)


def _holds_bytes(dtype: object) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_holds_bytes(field.dtype) for field in dtype.fields)
    return _holds_bytes(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Binary


def _json_lines(columns: dict[str, Column]) -> bytes:
    frame = _frame(columns)
    if not any(isinstance(column, JsonValues) for column in columns.values()):
        frame.write_ndjson(text := io.BytesIO())
        return text.getvalue()
    members = []
    for name, column in columns.items():
        if isinstance(column, JsonValues):
            members.append(json.dumps(name, ensure_ascii=False) + ":" + column.written)
        else:
            one = frame[name].to_frame().to_struct().struct.json_encode()
            members.append(one.str.strip_prefix("{").str.strip_suffix("}"))
    return "".join("{" + ",".join(row) + "}\n" for row in zip(*members, strict=True)).encode()
