"""Cuts a stream of text into runs of whole records. Polars would map or buffer a file whole."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from leaves_py.errors import InputError

MAX_RECORD_BYTES = 64 << 20


class Dialect(NamedTuple):
    separator: str
    padded: bool = False  # whether a space follows each separator
    newline: bytes = b"\n"


class Chunk(NamedTuple):
    data: bytes
    line: int  # of its first byte, from 1
    last: bool
    paired: bool  # whether every quote opens a field, closes one or is doubled within one


def count(data: bytes, byte: bytes) -> int:
    """Like `bytes.count`, at vector speed and without the GIL."""
    letters, step = np.frombuffer(data, np.uint8), 1 << 19  # what is compared at once stays in the cache
    pieces = (letters[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(piece == ord(byte))) for piece in pieces)


def chunks(
    data: bytes, read: Callable[[], bytes], dialect: Dialect | None = None, line: int = 1
) -> Iterator[Chunk]:
    """`data`, then all that `read` gives. With a `dialect`, a quoted line end does not end a record."""
    newline = b"\n" if dialect is None else dialect.newline
    while more := read():
        cut, paired = _last_record_end(data, dialect)
        if cut:
            yield Chunk(records := data[:cut], line, False, paired)
            line += count(records, newline)
        elif len(data) > MAX_RECORD_BYTES:
            raise InputError(
                f"the record on line {line:,} is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
                "look for a quote that is not closed"
            )
        data = data[cut:] + more
        while not cut and len(data) > 2 * len(more) and (further := read()):  # or the search is quadratic
            more += further
            data += further
    cut, paired = _last_record_end(data, dialect)
    yield Chunk(data, line, True, paired and data.count(b'"', cut) % 2 == 0)


def _last_record_end(data: bytes, dialect: Dialect | None) -> tuple[int, bool]:
    """Where it is, and whether the quotes are paired."""
    if dialect is None or b'"' not in data:
        return data.rfind(b"\n" if dialect is None else dialect.newline) + 1, True
    letters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    bounds = np.zeros(256, bool)
    bounds[list(f'{dialect.separator}"\r\n'.encode())] = True
    outside = letters.take(np.concatenate([quotes[0::2] - 1, quotes[1::2] + 1]), mode="clip")
    if not bounds[outside].all():
        return _whole_records(data, dialect), False
    cut = data.rfind(dialect.newline) + 1
    while (n_before := int(quotes.searchsorted(cut))) % 2:
        cut = data.rfind(dialect.newline, 0, int(quotes[n_before - 1])) + 1
    return cut, True


def _whole_records(data: bytes, dialect: Dialect) -> int:
    """Their length, by the rule of the `csv` module: a quote is a letter, unless it begins a field."""
    separator, newline = re.escape(dialect.separator.encode()), dialect.newline
    field = b" *+" * dialect.padded + rb'(?:"(?:[^"]++|"")*+"|(?!"))[^%b%b]*+' % (separator, newline)
    record = rb'[^"%b]*+%b|%b(?:%b%b)*+%b' % (newline, newline, field, separator, field, newline)
    end, match = 0, re.compile(record).match
    while found := match(data, end):
        end = found.end()
    return end


def decoded(data: bytes, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise InputError(
            f"line {line:,} is not UTF-8 text; save the file as UTF-8, or give its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
