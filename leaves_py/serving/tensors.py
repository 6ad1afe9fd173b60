"""The Open Inference Protocol's tensors, as JSON or in Triton's binary extension, to and from arrays."""

import math
import struct
from typing import Annotated, Any

import msgspec
import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.readers.parsing._json import BadJson
from leaves_py.serving._data import read_data
from leaves_py.serving.wire import as_json, as_sent, invalid

DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
MAX_SIZE = 1 << 30
_DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
_LENGTH = struct.Struct("<I")

Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_SIZE)]


class _Parameters(msgspec.Struct, gc=False):
    binary_data_size: Size | None = None


class Tensor(msgspec.Struct, gc=False):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: _Parameters | None = None
    data: Any = None  # a list comes as the bytes that `Unread` left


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
                values = _from_json(tensor.data, dtype)
            elif (offset := offset + size) <= len(binary):
                values = _from_binary(binary[offset - size : offset], dtype)
            else:
                raise InputError("the body ends before its binary data does")
            arrays[tensor.name] = _shaped(values, tensor.shape)
        except ValueError as error:
            raise invalid(f"input {tensor.name!r}: {error}") from None
    if offset != len(binary):
        raise invalid(f"the body has {len(binary) - offset:,} bytes that belong to no input")
    for tensor in tensors if binary else ():
        if tensor.parameters and tensor.parameters.binary_data_size and tensor.data not in (None, b"[]"):
            raise invalid(f"input {tensor.name!r} has both 'data' and a 'binary_data_size'")
    return arrays


def _shaped(values: Array, shape: list[int]) -> Array:
    if values.ndim > 1 and list(values.shape) != shape:
        raise InputError(f"its data is nested as {list(values.shape)}, which is not its shape {shape}")
    if values.size != math.prod(shape):
        raise InputError(f"it has {values.size:,} values, which do not fit the shape {shape}")
    return values.reshape(shape)


def read_margin(field: object) -> Array | None:
    """A `base_margin` that is a field of the request: a list for the rows, or a number for a single one."""
    if field is None:
        return None
    try:
        if isinstance(field, bytes):
            return _from_json(field, DTYPES["FP64"])
        if type(field) in (int, float):
            return np.array(field, np.float64)
        raise InputError("it must be a list of numbers")
    except InputError as error:
        raise invalid(f"base_margin: {error}") from None


def _from_json(data: object, dtype: np.dtype[Any]) -> Array:
    if not isinstance(data, bytes):
        raise InputError("it needs a list as 'data', or a 'binary_data_size'")
    try:
        return read_data(data, dtype)
    except BadJson as error:
        raise InputError(f"in its data, {error.fault}") from None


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
        texts = (str(as_sent(label)).encode() for label in array.flat)
        binary.append(b"".join([_LENGTH.pack(len(text)) + text for text in texts]))
    else:
        binary.append(array.tobytes())
    tensor["parameters"] = {"binary_data_size": len(binary[-1])}
    return tensor
