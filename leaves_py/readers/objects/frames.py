"""Turns the records of pandas 0.25 and later into plain values, without pandas or Arrow.

An Index, a Categorical or any other array of pandas becomes a NumPy array with one dimension. A Series
becomes a record of its ``index``, ``values`` and ``name``, and a DataFrame one of its ``index``,
``columns`` and a list of such ``series``. What is not known here stays a record, which a reader refuses.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.readers.objects.ndarrays import from_bytes, with_nulls
from leaves_py.readers.objects.records import Global, Record

if TYPE_CHECKING:
    from leaves_py.readers.objects.parts import Part

SERIES, FRAME = "Series", "DataFrame"

_ANY = "biufmMOSU"
_UNITS = {7: "s", 8: "ms", 9: "us", 10: "ns"}  # by NumPy's number
_ARROW_NUMBERS = {"float": "f4", "double": "f8"} | {
    f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_ARROW_OFFSETS = {"string": "<i4", "large_string": "<i8"}


def rebuild(part: "Part") -> Any:
    name = part.short_name
    if name == "__pyx_unpickle_NDArrayBacked" and isinstance(kind := part.argument(0).value, Global):
        name = kind.name.rpartition(".")[2]
    return _REBUILDERS[name](part) if name in _REBUILDERS else part.value


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _index(part: "Part") -> Any:
    given = part.argument(1)
    if stop := given.get("stop"):
        start, end, step = (found.integer() for found in (given.field("start"), stop, given.field("step")))
        part.budget.spend(8 * abs((end - start) // (step or 1)))
        return np.arange(start, end, step or 1)
    if given.get("left"):
        return _intervals(given)
    if given.get("tz"):
        return part.value
    return found.value if (found := given.get("data")) else part.value


def _intervals(given: "Part") -> Array:
    ends = given.field("left", "_left").labels(), given.field("right", "_right").labels()
    closed = (given.get("_dtype") or given).field("closed", "_closed").text()
    return _objects([Record("pandas.Interval", (*pair, closed)) for pair in zip(*ends, strict=False)])


def _backed(part: "Part") -> tuple["Part | None", "Part"]:
    """The dtype and the NumPy array behind an array of pandas."""
    if isinstance(part.value.state, tuple):
        dtype, values, *_ = part.child(part.value.state, "state").several(2, 3)
        return (values, dtype) if isinstance(dtype.value, np.ndarray) else (dtype, values)
    return part.get("_dtype"), part.field("_ndarray", "_codes", "_data")


def _categorical(part: "Part") -> Array:
    dtype, found = _backed(part)
    labels = (dtype or part).field("categories", "_categories").array(_ANY, 1)
    codes = found.array("i", 1)
    if codes.max(initial=-1) >= len(labels):
        raise part.damaged("has a code without a category")
    part.budget.spend(len(codes) * labels.itemsize)
    return with_nulls(labels[codes.clip(0)], codes < 0) if len(labels) else np.full(len(codes), None)


def _times(part: "Part") -> Any:
    dtype, values = _backed(part)
    return part.value if dtype and dtype.get("tz") else values.value


def _periods(part: "Part") -> Array:
    dtype, values = _backed(part)
    frequency = dtype and dtype.value
    return _objects([Record("pandas.Period", (None, frequency, n)) for n in values.array("i", 1).tolist()])


def _timestamp(part: "Part") -> Any:
    match part.value.args:
        case (int(count), _, None, *unit) if abs(count) < 1 << 63:
            return np.datetime64(count, _unit(unit))
    return part.value


def _unit(given: list[Any]) -> Any:
    return _UNITS.get(given[0], "ns") if given and isinstance(given[0], int) else "ns"


def _masked(part: "Part") -> Array:
    values, null = part.field("_data").array("biuf", 1), part.field("_mask").array("b", 1)
    if len(values) != len(null):
        raise part.damaged("has a mask of another length")
    return with_nulls(values, null)


def _arrow(part: "Part") -> Any:
    kind, length, _, offset, buffers, *_ = part.argument(0).several(6, 7)
    if kind.short_name != "type_for_alias":
        return part.value
    alias, first, end = kind.argument(0).text(), offset.count(), offset.count() + length.count()
    part.budget.spend(64 * end)
    valid, *data = (
        None if found.value is None else found.argument(0).bytes() for found in buffers.several(1, 3)
    )

    def numbers(buffer: memoryview | None, code: str, count: int) -> Array:
        dtype = np.dtype(code)
        return from_bytes((buffer or memoryview(b""))[: count * dtype.itemsize], dtype, (count,))

    def bits(buffer: memoryview | None) -> Array:
        return np.unpackbits(numbers(buffer, "u1", (end + 7) // 8), bitorder="little")[first:end].astype(bool)

    if alias in _ARROW_OFFSETS and len(data) == 2:
        starts, text = numbers(data[0], _ARROW_OFFSETS[alias], end + 1)[first:], data[1] or memoryview(b"")
        if starts[0] < 0 or (starts[1:] < starts[:-1]).any():
            raise part.damaged("has text out of order")
        values = _objects([part.decoded(text[a:b]) for a, b in pairwise(starts.tolist())])
    elif data and alias in _ARROW_NUMBERS:
        values = numbers(data[0], _ARROW_NUMBERS[alias], end)[first:]
    elif data and alias == "bool":
        values = bits(data[0])
    else:
        return part.value
    return values if valid is None else with_nulls(values, ~bits(valid))


def _blocks(part: "Part", n_axes: int) -> tuple[list["Part"], list[tuple["Part", "Part"]]]:
    """The axes of a Series or a DataFrame, and the values and column numbers of each of its blocks."""
    manager = part.field("_mgr", "_data")
    if not isinstance(manager.value, Record):
        raise manager.damaged("holds no blocks")
    if manager.value.state is None:
        blocks = [(block.argument(0), block.argument(1)) for block in manager.argument(0).items()]
        return manager.argument(1).several(n_axes), blocks
    layout = manager.child(manager.value.state, "state").several(4)[3].field("0.14.1")
    blocks = [(block.field("values"), block.field("mgr_locs")) for block in layout.field("blocks").items()]
    return layout.field("axes").several(n_axes), blocks


def _series(part: "Part") -> Record:
    (index,), blocks = _blocks(part, 1)
    if len(blocks) != 1:
        raise part.damaged("does not have one block of values")
    name = part.get("_name", "name")
    return Record(
        SERIES, state={"index": index.value, "values": blocks[0][0].value, "name": name and name.value}
    )


def _frame(part: "Part") -> Record:
    (columns, index), blocks = _blocks(part, 2)
    names = [name.value for name in columns.items()]
    series: list[Record | None] = [None] * len(names)
    for values, where in blocks:
        rows = (
            values.value
            if isinstance(values.value, np.ndarray) and values.value.ndim == 2
            else [values.value]
        )
        try:
            numbers = (
                range(len(names))[where.value] if isinstance(where.value, slice) else where.array("i", 1)
            )
            for number, row in zip(numbers, rows, strict=True):
                part.budget.spend(64)
                series[number] = Record(
                    SERIES, state={"index": index.value, "values": row, "name": names[number]}
                )
        except (TypeError, ValueError, IndexError):
            raise part.damaged("has blocks that do not fit its columns") from None
    return Record(FRAME, state={"index": index.value, "columns": columns.value, "series": series})


_REBUILDERS: dict[str, Callable[["Part"], Any]] = {
    **dict.fromkeys(("_new_Index", "_new_DatetimeIndex", "_new_IntervalIndex"), _index),
    **dict.fromkeys(("IntegerArray", "FloatingArray", "BooleanArray"), _masked),
    **dict.fromkeys(("DatetimeArray", "TimedeltaArray"), _times),
    **dict.fromkeys(
        ("StringArray", "PandasArray", "NumpyExtensionArray"), lambda part: _backed(part)[1].value
    ),
    **dict.fromkeys(
        ("ArrowStringArray", "ArrowStringArrayNumpySemantics", "ArrowExtensionArray"),
        lambda part: part.field("_pa_array", "_data").value,
    ),
    **dict.fromkeys(("_nat_unpickle", "__nat_unpickle"), lambda _: None),
    "_restore_array": _arrow,
    "_unpickle_timestamp": _timestamp,
    "Categorical": _categorical,
    "IntervalArray": _intervals,
    "PeriodArray": _periods,
    "Series": _series,
    "DataFrame": _frame,
}
