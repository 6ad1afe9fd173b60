"""Wraps one column of any library as a `Column`, without copying it."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.labels import Interval, Period
from leaves_py.inputs.containers import _fill
from leaves_py.inputs.containers._columns import (
    EXTENSION,
    Column,
    from_arrow_array,
    from_arrow_stream,
    from_numpy,
)
from leaves_py.inputs.values import EMPTY, as_label, instance_of

ROWS_PER_LOOK = 1024
PANDAS_TYPES = ("pandas.period", "pandas.interval")


class Converted:
    """A column of a rare type, which is converted one block at a time."""

    def __init__(self, values: Any, convert: Callable[[Any], Array]) -> None:
        self._values, self._convert, self.length = values, convert, len(values)

    def part(self, start: int, stop: int) -> Column | None:
        return from_numpy(self._convert(self._values[start:stop]))


AnyColumn: TypeAlias = Column | Converted


def _objects(values: Any) -> Array:
    """Any sequence as Python objects, which are then checked one by one."""
    for method in ("to_pylist", "to_list"):
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    return np.fromiter(values, object, len(values))


def _native(values: Array) -> Array:
    if isinstance(values, np.ma.MaskedArray) or values.dtype.kind not in "iufUST":
        return _objects(values)
    kinds = {"i": np.int64, "u": np.uint64, "f": np.float64}
    with np.errstate(over="ignore"):
        return values.astype(kinds.get(values.dtype.kind, object))


def of_numpy(values: Array) -> AnyColumn:
    if type(values) is np.ndarray:
        return from_numpy(values) or Converted(values, _native)
    mask = np.ma.getmaskarray(values) if instance_of(values, "numpy.ma", "MaskedArray") else None
    return from_numpy(np.asarray(values), mask) or Converted(values, _native)


def of_arrow(values: Any, metadata: dict[bytes, bytes] | None = None) -> AnyColumn:
    """Anything that has the Arrow PyCapsule interface.

    `metadata` is that of a table's field, where PyArrow keeps an extension type that it does not know.
    """
    if type(values).__module__ == "pyarrow.lib" and _lacks_a_buffer(values):
        values = values.cast("large_" + str(values.type).removesuffix("_view"))
    if metadata and EXTENSION in metadata:
        found: Column | dict[bytes, bytes] = metadata
    elif hasattr(values, "__arrow_c_stream__"):
        found = from_arrow_stream(values.__arrow_c_stream__())
    else:
        found = from_arrow_array(*values.__arrow_c_array__())
    if isinstance(found, Column):
        return found
    if not hasattr(values, "__getitem__"):
        raise InputError(f"a {type(values).__name__} holds neither numbers nor text. Pass a PyArrow array")
    return Converted(values, partial(_extended, found) if EXTENSION in found else _objects)


def _lacks_a_buffer(values: Any) -> bool:
    """Before version 25, PyArrow's cast of short texts to views leaves a hole, and its export crashes."""
    if not getattr(getattr(values, "type", None), "has_variadic_buffers", False):
        return False
    chunks = getattr(values, "chunks", [values])
    return any(buffer is None for chunk in chunks for buffer in chunk.buffers()[2:])


class _Opaque(NamedTuple):
    """A value of an unknown extension type, which no feature takes."""

    name: str

    def __repr__(self) -> str:
        return f"of the Arrow type {self.name!r}"


def _extended(metadata: dict[bytes, bytes], values: Any) -> Array:
    """What the values of an extension type mean, which is not what they are stored as."""
    name = metadata[EXTENSION].decode(errors="replace")
    settings = json.loads(metadata[b"ARROW:extension:metadata"]) if name in PANDAS_TYPES else {}

    def meaning(stored: Any) -> object:
        if name == "pandas.period":
            return Period(stored, settings["freq"])
        if name == "pandas.interval":
            ends: list[Any] = [as_label(stored[end]) for end in ("left", "right")]
            return Interval(ends[0], ends[1], settings["closed"])
        return bool(stored) if name == "arrow.bool8" else _Opaque(name)

    return _objects([None if stored is None else meaning(stored) for stored in _objects(values)])


def of_polars(values: Any) -> AnyColumn:
    if values.dtype.is_object():  # exported as bare pointers
        return Converted(values, _objects)
    return of_arrow(values)


def of_pandas(values: Any) -> AnyColumn:
    """The array behind a pandas column."""
    found: AnyColumn | None = None
    if isinstance(values, np.ndarray):
        return from_numpy(values) or Converted(values, _native)
    if instance_of(values, "pandas", "Categorical"):
        labels = of_pandas(values.categories.array)
        dictionary = labels if isinstance(labels, Column) else labels.part(0, labels.length)
        found = from_numpy(values.codes, None, dictionary)
    elif instance_of(values, "pandas.arrays", "ArrowExtensionArray"):
        found = of_arrow(values.__arrow_array__())
    elif instance_of(values, "pandas.arrays", "NumpyExtensionArray"):
        return of_numpy(np.asarray(values))
    elif hasattr(values, "_mask") and hasattr(values, "_data"):  # Int64, Float64, boolean and their kin
        found = from_numpy(values._data, values._mask)
    return found.with_nan_for_null() if isinstance(found, Column) else found or Converted(values, _objects)


def of_any(values: Any) -> AnyColumn | None:
    """None if the object is not a column."""
    if isinstance(values, np.ndarray):
        return of_numpy(values) if values.ndim == 1 else None
    if isinstance(values, list | tuple | range):
        return Converted(values, _objects)
    if instance_of(values, "pandas", "Series") or instance_of(values, "pandas", "Index"):
        return of_pandas(values.array)
    if instance_of(values, "pandas.api.extensions", "ExtensionArray"):
        return of_pandas(values)
    if instance_of(values, "polars", "Series"):
        return of_polars(values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return of_arrow(values)
    is_array = hasattr(values, "__array__") or instance_of(values, "array", "array")
    return of_any(np.asarray(values)) if is_array else None


def repeated(value: object, n_rows: int) -> AnyColumn:
    cell = np.empty(1, object)
    cell[0] = value
    return of_numpy(np.broadcast_to(cell, n_rows))


def type_character(dtype: object) -> bytes:
    """scikit-learn keeps NumPy's own numbers as they are, and makes float64 of all else."""
    return dtype.char.encode() if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else b"d"


def evidence(column: AnyColumn | None) -> int:
    """What a column holds: text, categories, numbers or only missing values."""
    if column is None:
        return EMPTY
    if isinstance(column, Column):
        return _fill.evidence(column)
    for start in range(0, column.length, ROWS_PER_LOOK):
        part = column.part(start, start + ROWS_PER_LOOK)
        if part is not None and (found := _fill.evidence(part)) != EMPTY:
            return found
    return EMPTY
