"""The `.leaves` file: an `Ensemble`, with its arrays as they lie in memory.

A fixed preamble, a JSON header of the kinds in `header.py`, then the arrays, which are used in place.
docs/leaves-format.md gives the layout.
"""

import json
import math
import os
import struct
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.header import KINDS, kind_named
from leaves_py.forest.migration import from_version_1
from leaves_py.runtime.atomic import replacing

MAGIC = b"\x89LEAVES\n"
VERSION = 2
ALIGNMENT = 64

_STAMP = struct.Struct("<8sII")  # magic, version, CRC-32 of everything after the stamp
_SIZES = struct.Struct("<QQ")  # bytes in the header, bytes in the file
_HEADER_START = _STAMP.size + _SIZES.size
_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in (
        *("bool", "float32", "float64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
_SCALARS = (str, int, float, bool, NoneType)


def dumps(ensemble: Ensemble) -> bytes:
    return b"".join(_pieces(ensemble))


def save(ensemble: Ensemble, path: str | os.PathLike[str]) -> None:
    pieces = _pieces(ensemble)
    with replacing(path) as file:
        file.writelines(pieces)


def read(data: bytes) -> Ensemble:
    """The ensemble in a `.leaves` file. Its arrays are views of `data`."""
    data = bytes(data)  # a mutable buffer could change after it has been checked
    if not data.startswith(MAGIC) or len(data) < _HEADER_START:
        raise ModelError("the .leaves file is cut short or damaged in its first bytes; copy or save it again")
    _, version, checksum = _STAMP.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise ModelError(
            f"the .leaves file has format version {version}, and this release reads up to {VERSION}; "
            "upgrade leaves-py, or convert the trainer's file again"
        )
    header_size, file_size = _SIZES.unpack_from(data, _STAMP.size)
    if file_size != len(data):
        raise ModelError(
            f"the .leaves file has {len(data):,} bytes, not {file_size:,}; copy or save it again"
        )
    if zlib.crc32(memoryview(data)[_STAMP.size :]) != checksum:
        raise ModelError("the .leaves file is damaged: its checksum does not match; copy or save it again")
    header_end = _HEADER_START + header_size
    try:
        header = json.loads(data[_HEADER_START:header_end].decode())
    except (ValueError, RecursionError) as error:
        raise ModelError(f"the header of the .leaves file is not JSON: {error}") from None
    try:
        header = from_version_1(header) if version == 1 else header
        ensemble: Ensemble = _Decoder(memoryview(data)[header_end:]).decode(Ensemble, header, "model")
    except RecursionError:
        raise _misfit("the model", "is nested too deeply") from None
    return ensemble


def _pieces(ensemble: Ensemble) -> list[bytes | memoryview]:
    arrays: list[bytes | memoryview] = []
    size = 0

    def describe(value: Any) -> Any:
        """The JSON form of anything that is not JSON already."""
        nonlocal size
        if isinstance(value, np.ndarray):
            padding = bytes(-size % ALIGNMENT)
            arrays.extend((padding, np.ravel(value).view(np.uint8).data))
            size += len(padding) + value.nbytes
            return {"dtype": value.dtype.name, "shape": value.shape, "offset": size - value.nbytes}
        if is_dataclass(value):
            members = {name: getattr(value, name) for name in kind_named(type(value).__name__)[1]}
            pairs = {name: list(v.items()) for name, v in members.items() if isinstance(v, Mapping)}
            return {"is": type(value).__name__, **members, **pairs}
        return value.item()  # a NumPy scalar

    header = json.dumps(ensemble, default=describe, separators=(",", ":")).encode()
    header += b" " * (-(_HEADER_START + len(header)) % ALIGNMENT)
    pieces = [_SIZES.pack(len(header), _HEADER_START + len(header) + size), header, *arrays]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return [_STAMP.pack(MAGIC, VERSION, checksum), *pieces]


@cache
def _options(hint: Any) -> dict[Any, tuple[Any, tuple[Any, ...]]]:
    """The types that an annotation allows, each with its origin and arguments."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return {option: (get_origin(option), get_args(option)) for option in options}


def _misfit(where: str, why: str) -> ModelError:
    return ModelError(f"the .leaves file is damaged: {where} {why}")


class _Decoder:
    """Turns the header's values into the types that the fields declare, and refuses any other."""

    def __init__(self, body: memoryview) -> None:
        self._body = body
        self._used = 0  # arrays do not overlap, so the work of checking them is bounded by the file's size

    def decode(self, hint: Any, value: Any, where: str) -> Any:
        options = _options(hint)
        if type(value) in options:
            return value
        for option, (origin, arguments) in options.items():
            if origin is Literal and value in arguments:
                return arguments[arguments.index(value)]
            if option is float and type(value) is int and abs(value) <= 2**53:
                return float(value)
            if origin is tuple and type(value) is list:
                return self._tuple(arguments, value, where)
            if origin is Mapping and type(value) is list:
                return dict(self._tuple(arguments, pair, where) for pair in value)
            if option == Array and type(value) is dict:
                return self._array(value, where)
            if is_dataclass(option) and type(value) is dict:
                name = str(value.get("is", getattr(option, "__name__", "")))  # version 1 names no kinds
                if name in KINDS and option in kind_named(name)[0].__mro__:
                    return self._object(name, {k: v for k, v in value.items() if k != "is"}, where)
        raise _misfit(where, "holds a value of the wrong kind")

    def _tuple(self, hints: tuple[Any, ...], items: Any, where: str) -> tuple[Any, ...]:
        if hints[-1] is Ellipsis:
            if set(map(type, items)) <= set(_options(hints[0])).intersection(_SCALARS):
                return tuple(items)
            hints = hints[:1] * len(items)
        if type(items) is not list or len(items) != len(hints):
            raise _misfit(where, f"must hold {len(hints)} values")
        return tuple(self.decode(hint, item, where) for hint, item in zip(hints, items, strict=True))

    def _object(self, kind_name: str, members: dict[str, Any], where: str) -> Any:
        kind, hints = kind_named(kind_name)
        for name in members.keys() - hints.keys():
            raise _misfit(where, f"has the unknown field {name!r}")
        for field in fields(kind):
            if field.init and field.name not in members and field.default is field.default_factory is MISSING:
                raise _misfit(where, f"lacks the field {field.name!r}")
        return kind(**{name: self.decode(hints[name], v, f"{where}.{name}") for name, v in members.items()})

    def _array(self, entry: dict[str, Any], where: str) -> Array:
        name, shape, offset = str(entry.get("dtype")), entry.get("shape", ()), entry.get("offset", "")
        whole = type(shape) is list and set(map(type, (offset, *shape))) == {int}
        if not whole or name not in _DTYPES or not 1 <= len(shape) <= 3 or min(shape) < 0:
            raise _misfit(where, "is not an array of a known type and shape")
        end = offset + math.prod(shape) * _DTYPES[name].itemsize
        too_long = math.prod(max(side, 1) for side in shape) > 1 << 40  # NumPy refuses these even if empty
        if too_long or offset % ALIGNMENT or not self._used <= offset <= end <= len(self._body):
            raise _misfit(where, "does not lie in its own part of the file")
        self._used = end
        array = np.frombuffer(self._body[offset:end], _DTYPES[name]).reshape(shape)
        if name == "bool" and array.view(np.uint8).max(initial=0) > 1:
            raise _misfit(where, "holds something other than 0 and 1")
        return array
