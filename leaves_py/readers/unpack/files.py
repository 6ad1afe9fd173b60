"""The bytes of a path, a buffer or a stream, within the limit on a model's size."""

import io
import os
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import xgboost
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from leaves_py.readers.parsing._memory import read_bytes
from leaves_py.readers.xgboost.binary import UBJSON_START

_CHUNK = 1 << 16
_STREAMED_FROM = 1 << 22


def file_of(source: object) -> File | None:
    """None for a directory or a live object."""
    budget = Budget(0)
    if isinstance(source, str) and ("\n" in source or source.startswith('{"')):
        raise ModelError("a string is taken as a path; to load a model's text, pass text.encode()")
    if isinstance(source, str | os.PathLike):
        return None if os.path.isdir(source) else File(read_path(source, budget), budget)
    if isinstance(source, bytes | bytearray | memoryview):
        budget.file_size = _checked(len(source))
        return File(bytes(source), budget)
    if hasattr(type(source), "read") or isinstance(getattr(source, "closed", None), bool):
        return File(_read_stream(source, b"", budget), budget)
    return None


def streamed(source: object) -> Ensemble | None:
    """The model at a path, if that is a large file in the one format that is read in pieces."""
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):
        return None
    if _checked(os.path.getsize(source)) < _STREAMED_FROM:
        return None
    with open(source, "rb") as file:
        return xgboost.read(file) if file.read(len(UBJSON_START)) == UBJSON_START else None


def read_path(path: str | os.PathLike[str], budget: Budget) -> bytes:
    with open(path, "rb") as file:
        return _read_stream(file, read_bytes(file, _checked(os.fstat(file.fileno()).st_size)), budget)


def _read_stream(file: Any, data: bytes, budget: Budget) -> bytes:
    """A pipe or a device gives no size, and may never end."""
    if not isinstance(file.read(0), bytes):
        raise ModelError("the file is open in text mode; open it with 'rb'")
    if chunk := file.read(_CHUNK):
        content = io.BytesIO()
        content.write(data)
        while chunk:
            content.write(chunk)
            _checked(content.tell())
            chunk = file.read(_CHUNK)
        data = content.getvalue()
    budget.file_size += len(data)
    return data


def _checked(size: int) -> int:
    if size > limits.MAX_FILE_BYTES:
        raise ModelError(f"the file is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")
    return size
