"""JSON in and out. Long texts are handled in pieces, so that no step keeps the GIL from the event loop."""

import math
import re
from typing import Any, NamedTuple, TypeVar

import msgspec
from starlette.exceptions import HTTPException

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

PIECE_BYTES = 128 << 10
PIECE_VALUES = 16 << 10
MAX_RESULT_VALUES = 1 << 24

T = TypeVar("T")
encode = msgspec.json.Encoder().encode

_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN', re.DOTALL)


class Reply(NamedTuple):
    content: bytes
    n_rows: int
    media_type: str = "application/json"
    headers: dict[str, str] | None = None


def decode(decoder: "msgspec.json.Decoder[T]", text: bytes) -> T:
    """Parse and validate. A bare NaN, which Python's clients write for a missing value, is read as null."""
    try:
        try:
            return decoder.decode(text)
        except msgspec.DecodeError:
            if b"NaN" not in text:
                raise
        return decoder.decode(_STRING_OR_NAN.sub(lambda it: b"null" if it[0] == b"NaN" else it[0], text))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the request is not valid: {error}") from None


def as_json(array: Array) -> Any:
    """Something that `encode` writes as the array's nested lists."""
    if array.size <= PIECE_VALUES:
        return array.tolist()
    step = math.ceil(PIECE_VALUES * len(array) / array.size)
    pieces = (encode(array[start : start + step].tolist())[1:-1] for start in range(0, len(array), step))
    return msgspec.Raw(b"[%b]" % b",".join(pieces))


def check_result_size(n_values: int) -> None:
    if n_values > MAX_RESULT_VALUES:
        message = f"the answer would hold {n_values:,} values; the limit is {MAX_RESULT_VALUES:,}"
        raise HTTPException(413, f"{message}. Send fewer rows at a time")
