"""What the protocols share: JSON in and out, a request's work, its answer, and its refusal."""

import math
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.inputs.values import as_label
from leaves_py.readers.parsing._json import BadJson, ListReader, parse
from leaves_py.runtime.threads import check_stop

PIECE_VALUES = 16 << 10
MAX_RESULT_VALUES = 1 << 24
MAX_MESSAGE = 4000  # characters
MAX_LOOSE_VALUES = 1 << 19  # in one row, or outside rows and tensors' data: each becomes a Python object

T = TypeVar("T")
Headers: TypeAlias = Mapping[bytes, bytes]
JSON = ((b"content-type", b"application/json"),)
encode = msgspec.json.Encoder().encode


class Reply(msgspec.Struct, gc=False):
    content: bytes
    headers: Sequence[tuple[bytes, bytes]] = JSON
    status: int = 200


class Job(msgspec.Struct, gc=False):
    """A request that has been read, and is yet to be scored."""

    n_rows: int
    seconds: float  # an estimate, for one thread
    unseen: Mapping[str | int, int] | None  # how many labels of each feature were not seen in training
    run: Callable[[int], Reply]  # takes the number of threads


class Refusal(Exception):
    """`cause` goes to the log, so it holds nothing from the request. The client gets the `message`."""

    def __init__(
        self, status: int, cause: str, message: str = "", headers: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(message or cause)
        self.status, self.cause = status, cause
        self.headers = [(name.encode(), str(value).encode()) for name, value in (headers or {}).items()]

    def reply(self) -> Reply:
        message = str(self)[:MAX_MESSAGE].encode(errors="backslashreplace").decode()
        return Reply(encode({"error": message}), (*JSON, *self.headers), self.status)


def invalid(why: object) -> Refusal:
    return Refusal(400, "the request is not valid", f"the request is not valid: {why}")


def too_large(cause: str) -> Refusal:
    return Refusal(413, cause, f"{cause}. Send fewer rows at a time")


def busy(cause: str, seconds: float) -> Refusal:
    wait = min(max(math.ceil(seconds), 1), 60)
    return Refusal(503, cause, f"{cause}. Try again in {wait} s", {"retry-after": wait})


def decode(text: bytes, lists: Mapping[str, ListReader], form: type[T]) -> T:
    """Parse and validate. Bare NaN and Infinity, which Python's clients write, are numbers."""
    try:
        return msgspec.convert(parse(text.removeprefix(BOM_UTF8), lists, MAX_LOOSE_VALUES), form)
    except BadJson as error:
        raise invalid(error.fault) from None
    except (msgspec.ValidationError, UnicodeError) as error:
        raise invalid(error) from None


def as_sent(label: object) -> str | int | float:
    """A date or an interval travels as its text."""
    return label if isinstance(label, str | int | float) else str(as_label(label))


def as_json(array: Array) -> Any:
    """Something that `encode` writes as the array's nested lists. Other threads run between its pieces."""
    if array.dtype.kind in "OmM":
        array = np.array(list(map(as_sent, array.flat)), object).reshape(array.shape)
    if array.size <= PIECE_VALUES:
        return array.tolist()
    pieces, step = [], math.ceil(PIECE_VALUES * len(array) / array.size)
    for start in range(0, len(array), step):
        check_stop()
        pieces.append(encode(array[start : start + step].tolist())[1:-1])
    return msgspec.Raw(b"[%b]" % b",".join(pieces))


def check_result_size(n_values: int) -> None:
    if n_values > MAX_RESULT_VALUES:
        raise too_large(f"the answer would hold {n_values:,} values; the limit is {MAX_RESULT_VALUES:,}")
