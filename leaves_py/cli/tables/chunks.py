"""Cuts a stream of text into runs of whole records. Polars would map or buffer a file whole."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from leaves_py.cli.tables._records import survey
from leaves_py.errors import InputError

MAX_RECORD_BYTES = 64 << 20


class Dialect(NamedTuple):
    separator: str = ","
    padded: bool = False  # whether a space follows each separator
    newline: bytes = b"\n"
    quoting: bool = True  # whether a line end between quotes is part of a field


class Chunk(NamedTuple):
    data: bytes
    line: int  # of its first byte, from 1
    last: bool
    n_separators: int  # outside quotes
    paired: bool  # whether every quote opens a field, closes one or is doubled within one


def chunks(data: bytes, read: Callable[[], bytes], dialect: Dialect, line: int = 1) -> Iterator[Chunk]:
    """`data`, then all that `read` gives."""
    rules = ord(dialect.separator), ord(dialect.newline), dialect.quoting, dialect.padded
    while True:
        more = read()
        cut, n_lines, n_separators, paired = survey(data, *rules, not more)
        if cut or not more:
            yield Chunk(data[:cut], line, not more, n_separators, paired)
        elif len(data) > MAX_RECORD_BYTES:
            raise InputError(
                f"the record on line {line:,} is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
                "look for a quote that is not closed"
            )
        if not more:
            return
        data, line = data[cut:] + more, line + n_lines
        while not cut and len(data) > 2 * len(more) and (further := read()):  # or the search is quadratic
            more += further
            data += further


def decoded(data: bytes, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise InputError(
            f"line {line:,} is not UTF-8 text; save the file as UTF-8, or give its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
