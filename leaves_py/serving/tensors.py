"""The Open Inference Protocol's tensors, as JSON or in Triton's binary extension, to and from arrays."""

import math
import struct
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.serving.wire import PIECE_BYTES, as_json, decode

DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
_DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
_LENGTH = struct.Struct("<I")
_NUMBERS: dict[str, "msgspec.json.Decoder[Any]"] = {
    "b": msgspec.json.Decoder(list[bool]),
    "i": msgspec.json.Decoder(list[int]),
    "u": msgspec.json.Decoder(list[int]),
    "f": msgspec.json.Decoder(list[float | None]),
}
_TEXTS = msgspec.json.Decoder(list[str | list[str | None] | None])

Size = Annotated[int, msgspec.Meta(ge=0, le=1 << 30)]


class _Parameters(msgspec.Struct, gc=False):
    binary_data_size: Size | None = None


class Tensor(msgspec.Struct, gc=False):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: _Parameters | None = None
    data: msgspec.Raw = msgspec.Raw()


def read_tensors(tensors: list[Tensor], binary: memoryview) -> dict[str, Array]:
    """The tensors by name. Those that give a `binary_data_size` lie in `binary`, in order."""
    arrays: dict[str, Array] = {}
    offset = 0
    for tensor in tensors:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        try:
            if tensor.name in arrays:
                raise InputError("it is given twice")
            if (dtype := DTYPES.get(tensor.datatype)) is None:
                raise InputError(f"the datatype {tensor.datatype!r} is not one of {', '.join(DTYPES)}")
            if size is None:
                values = _from_json(bytes(tensor.data), dtype)
            elif (offset := offset + size) <= len(binary):
                values = _from_binary(binary[offset - size : offset], dtype)
            else:
                raise InputError("the body ends before its binary data does")
            if len(values) != math.prod(tensor.shape):
                raise InputError(f"it has {len(values):,} values, which do not fit the shape {tensor.shape}")
        except (ValueError, OverflowError) as error:
            raise InputError(f"input {tensor.name!r}: {error}") from None
        arrays[tensor.name] = values.reshape(tensor.shape)
    if offset != len(binary):
        raise InputError(f"the body has {len(binary) - offset:,} bytes that belong to no input")
    return arrays


def _from_json(text: bytes, dtype: np.dtype[Any]) -> Array:
    if not text.startswith(b"["):
        raise InputError("it needs a list as 'data', or a 'binary_data_size'")
    if dtype.hasobject:
        rows = (row if isinstance(row, list) else (row,) for row in decode(_TEXTS, text))
        return np.array([value for row in rows for value in row], dtype)
    pieces = [_numbers(piece, dtype) for piece in _number_lists(text)]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _numbers(text: bytes, dtype: np.dtype[Any]) -> Array:
    with np.errstate(over="ignore"):
        return np.array(decode(_NUMBERS[dtype.kind], text), dtype)


def _number_lists(text: bytes) -> Iterator[bytes]:
    """Short, flat JSON lists with the numbers of a long and perhaps nested one."""
    start = 0
    while start < len(text):
        stop = text.find(b",", start + PIECE_BYTES)
        stop = len(text) if stop < 0 else stop
        yield b"[%b]" % text[start:stop].translate(None, b"[]")
        start = stop + 1


def _from_binary(data: memoryview, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b":
        return np.frombuffer(data, np.uint8).astype(dtype)
    if not dtype.hasobject:
        return np.require(np.frombuffer(data, dtype), requirements="A")
    texts, start = [], 0
    while start + _LENGTH.size <= len(data):
        first = start + _LENGTH.size
        start = first + _LENGTH.unpack_from(data, start)[0]
        texts.append(str(data[first:start], "utf-8"))
    if start != len(data):
        raise InputError("its strings do not end where its binary data does")
    return np.array(texts, dtype)


def describe(name: str, array: Array) -> dict[str, Any]:
    return {"name": name, "datatype": _DATATYPES.get(array.dtype, "BYTES"), "shape": list(array.shape)}


def write_tensor(name: str, array: Array, binary: list[bytes] | None) -> dict[str, Any]:
    """The tensor's JSON object. With `binary`, its data is appended there instead."""
    tensor = describe(name, array)
    if binary is None:
        tensor["data"] = as_json(array.ravel())
        return tensor
    if tensor["datatype"] == "BYTES":
        texts = (str(label).encode() for label in array.flat)
        binary.append(b"".join([_LENGTH.pack(len(text)) + text for text in texts]))
    else:
        binary.append(array.tobytes())
    tensor["parameters"] = {"binary_data_size": len(binary[-1])}
    return tensor
