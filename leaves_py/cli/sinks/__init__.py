"""Writes the results. Each format's module imports its library, so only the one in use is imported."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Protocol

from leaves_py.cli.tables.batches import Column
from leaves_py.errors import InputError
from leaves_py.runtime.extras import needs

SUFFIXES = {
    **dict.fromkeys(("", ".csv", ".txt"), "csv"),
    ".tsv": "tsv",
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
}


class Sink(Protocol):
    def encode(self, columns: dict[str, Column], first: bool) -> Any:
        """One batch, ready to be written. Runs on any thread."""

    def write(self, parts: Iterator[Any], file: IO[bytes]) -> None: ...


def sink_for(out: Path | None, form: str | None, verbatim: bool, notes: list[str]) -> Sink:
    name = "" if out is None else out.name.lower()
    gzipped, suffix = name.endswith(".gz"), Path(name.removesuffix(".gz")).suffix
    if (form := form or SUFFIXES.get(suffix)) is None:
        raise InputError(
            f"cannot write a {suffix} file; use .csv, .tsv, .parquet or .jsonl, or give --format"
        )
    if form == "parquet" and gzipped:
        raise InputError("Parquet compresses itself; leave out .gz")
    with needs("cli"):
        if form == "parquet":
            from leaves_py.cli.sinks.parquet import ParquetSink

            return ParquetSink()
        from leaves_py.cli.sinks.text import TextSink

        return TextSink(form, gzipped, verbatim, notes)
