"""Cuts a stream of text into runs of whole records. Polars would map or buffer a file whole."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from leaves_py.errors import InputError

MAX_RECORD_BYTES = 64 << 20


class Chunk(NamedTuple):
    data: bytes
    line: int  # of its first byte, from 1
    last: bool


def count(data: bytes, byte: bytes, stop: int | None = None) -> int:
    """Like `bytes.count`, at vector speed and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8)[:stop] == ord(byte)))


def chunks(
    data: bytes, read: Callable[[], bytes], *, line: int = 1, newline: bytes = b"\n", quoted: bool = False
) -> Iterator[Chunk]:
    """`data`, then all that `read` gives. With `quoted`, a line end between quotes does not end a record."""
    while more := read():
        if cut := _last_record_end(data, newline, quoted):
            records = data[:cut]
            yield Chunk(records, line, last=False)
            line += count(records, newline)
        elif len(data) > MAX_RECORD_BYTES:
            raise InputError(
                f"the record on line {line:,} is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
                "look for a quote that is not closed"
            )
        data = data[cut:] + more
    yield Chunk(data, line, last=True)


def _last_record_end(data: bytes, newline: bytes, quoted: bool) -> int:
    cut = data.rfind(newline) + 1
    inside = quoted and b'"' in data and count(data, b'"', cut) % 2
    while inside:
        earlier = data.rfind(newline, 0, data.rfind(b'"', 0, cut)) + 1
        inside, cut = data.count(b'"', earlier, cut) % 2 == 0, earlier
    return cut


def not_text(line: int, encoding: str) -> InputError:
    return InputError(
        f"line {line:,} is not {encoding} text; save the file as UTF-8, or give its encoding, "
        "such as --encoding cp1252 or --encoding utf-16"
    )


def decoded(data: bytes, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_text(line + data.count(b"\n", 0, error.start), "UTF-8") from None
