"""Rebuilds NumPy arrays and bytes from their records, checking every type, shape and length.

NumPy's own `__setstate__` methods trust their arguments, so none of them is used.
"""

import math
import re
import sys
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.readers.objects.records import Record

_MAX_DIMENSIONS = 32
_MAX_FIELDS = 64
_MAX_DTYPE_DEPTH = 2  # a table, an array in one of its fields, and that array's items
_TYPE_CODE = re.compile(r"[biufcmMSUVO][0-9]{1,8}")
_HOLDS_OBJECTS = 1  # among a dtype's flags

_CORE = ("numpy.core", "numpy._core")
# dill passes the same state as an argument.
_RECONSTRUCT = {f"{core}.multiarray._reconstruct" for core in _CORE} | {"dill._dill._create_array"}
_SCALAR = {f"{core}.multiarray.scalar" for core in _CORE}
_FROM_BUFFER = {f"{core}.numeric._frombuffer" for core in _CORE}
_JOBLIB = {f"{home}joblib.numpy_pickle.NumpyArrayWrapper" for home in ("", "sklearn.externals.")}
_MASKED = "numpy.ma.core._mareconstruct"
BYTES = {"builtins.bytes", "builtins.bytearray", "_codecs.encode"}


def is_joblib_array(record: Record) -> bool:
    return record.name in _JOBLIB


def joblib_size(record: Record) -> tuple[int | None, bool]:
    """The bytes of a joblib array (None if it is a nested pickle), and whether padding precedes them."""
    match record.state:
        case {"dtype": Record(state=(_, _, _, _, _, int(size), _, int(flags), *_)) as dtype, "shape": shape}:
            if flags & _HOLDS_OBJECTS:
                return None, False
            padded = record.state.get("numpy_array_alignment_bytes") is not None
            return math.prod(_shape(shape)) * (size if size >= 0 else _dtype(dtype).itemsize), padded
        case {"dtype": Record(state=None)}:  # strings of variable width
            return None, False
    raise _damaged("has no type or shape")


def rebuild(record: Record) -> Any:
    """The array, scalar or dtype that a record stands for. Any other record is returned as it is."""
    if is_joblib_array(record):
        match record.contents, record.state:
            case Record() as inner, _ if not is_joblib_array(inner):
                return rebuild(inner)
            case memoryview() as data, {"dtype": dtype, "shape": shape, "order": order}:
                return _array(data, dtype, shape, fortran=order == "F")
    elif record.name in _RECONSTRUCT:
        match record.args, record.state:
            case (_, (_, shape, dtype, fortran, data)) | ((_, _, (_, shape, dtype, fortran, data), _), None):
                return _array(data, dtype, shape, fortran=bool(fortran))
    elif record.name in _FROM_BUFFER:
        match record.args:
            case (data, dtype, shape, "C" | "F" as order) | (data, dtype, shape, "C" | "F" as order, None):
                return _array(data, dtype, shape, fortran=order == "F")
    elif record.name in _SCALAR:
        match record.args:
            case (Record(args=("U0" | "S0", *_)), *_):
                return ""
            case (dtype, data):
                return _array(data, dtype, (), fortran=False)[()]
    elif record.name == _MASKED:
        match record.state:
            case (_, shape, dtype, fortran, data, mask, *_):
                values = _array(data, dtype, shape, fortran=bool(fortran))
                if (flags := as_bytes(mask)) is not None and len(flags) == values.size:
                    hidden = np.frombuffer(flags, np.uint8).reshape(
                        values.shape, order="F" if fortran else "C"
                    )
                    return with_nulls(values, hidden != 0)
    elif record.name == "numpy.dtype":
        return _dtype(record)
    else:
        return record
    raise _damaged("is not laid out as NumPy writes it")


def with_nulls(values: Array, null: Array) -> Array:
    """The values, as objects with None where `null`, if it is anywhere."""
    if not null.any():
        return values
    scalars = np.fromiter(values.flat, object, values.size).reshape(values.shape)
    scalars[null] = None
    return scalars


def as_bytes(value: object) -> memoryview | None:
    """The contents of bytes or a bytearray. Protocols below 3 spell them as Latin-1 text."""
    for _ in range(2):  # a bytearray of encoded text
        if isinstance(value, Record) and value.name in BYTES:
            value = value.args[0] if value.args else ""
    if isinstance(value, str):
        try:
            return memoryview(value.encode("latin-1"))
        except UnicodeEncodeError:
            return None
    return value if isinstance(value, memoryview) else None


def _array(data: object, described: object, declared: object, *, fortran: bool) -> Array:
    dtype, shape = _dtype(described), _shape(declared)
    size = math.prod(shape)
    if dtype.kind == "O":
        if not isinstance(data, list) or len(data) != size:
            raise _damaged(f"does not hold the {size:,} objects that it declares")
        return np.fromiter(data, object, size).reshape(shape)
    return from_bytes(as_bytes(data), dtype, shape, fortran=fortran)


def from_bytes(
    contents: memoryview | None, dtype: np.dtype[Any], declared: object, *, fortran: bool = False
) -> Array:
    size = math.prod(shape := _shape(declared))
    fits = dtype.itemsize and not (dtype.shape or dtype.hasobject)
    if contents is None or not fits or len(contents) != size * dtype.itemsize:
        raise _damaged(f"does not hold the {size:,} items that it declares")
    if dtype.kind == "U" and np.frombuffer(contents, f"{dtype.str[0]}u4").max(initial=0) > sys.maxunicode:
        raise _damaged("holds text that is not Unicode")
    return np.frombuffer(contents, dtype).reshape(shape, order="F" if fortran else "C")


def _shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, tuple) or len(shape) > _MAX_DIMENSIONS:
        raise _damaged("has no valid shape")
    if not all(type(n) is int and n >= 0 for n in shape) or math.prod(n or 1 for n in shape) >> 32:
        raise _damaged("has an impossible shape")
    return shape


def _dtype(record: object, depth: int = 0) -> np.dtype[Any]:
    if not isinstance(record, Record) or record.name != "numpy.dtype" or depth > _MAX_DTYPE_DEPTH:
        raise _damaged("has an unsupported type")
    if record.dtype is None:
        try:
            record.dtype = _build_dtype(record, depth)
        except ModelError:
            raise
        except (TypeError, ValueError, OverflowError):
            raise _damaged("has an impossible type") from None
    if depth and (record.dtype.hasobject or record.dtype.names):
        raise _damaged("has objects or tables in its fields")
    return record.dtype


def _build_dtype(record: Record, depth: int) -> np.dtype[Any]:
    match record.args, record.state:
        case (str(code), *_), (_, "<" | ">" | "|" | "=" as order, inner, names, fields, size, *_):
            if not _TYPE_CODE.fullmatch(code):
                raise ValueError(code)
        case _:
            raise ValueError(record.name)
    match inner, names, fields:
        case None, None, None if code[0] in "mM":
            match record.state[-1]:
                case (_, (unit, int(step), *_)) if (
                    (letters := as_bytes(unit)) and len(letters) < 8 and step > 0
                ):
                    name = bytes(letters).decode()
                    spelled: str = order + code + ("" if name == "generic" else f"[{step}{name}]")
                    return np.dtype(spelled)
        case None, None, None:
            return np.dtype(object if code[0] == "O" else order + code)
        case (items, shape), None, None:
            return np.dtype((_dtype(items, depth + 1), _shape(shape)))
        case None, tuple(), dict() if len(names) <= _MAX_FIELDS and type(size) is int:
            places: list[Any] = [fields.get(name) if isinstance(name, str) else None for name in names]
            if all(isinstance(at, tuple) and len(at) > 1 and type(at[1]) is int for at in places):
                formats, offsets = [_dtype(at[0], depth + 1) for at in places], [at[1] for at in places]
                return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    raise ValueError(code)


def _damaged(fault: str) -> ModelError:
    return ModelError(f"an array in the pickle {fault}: the file is damaged")
