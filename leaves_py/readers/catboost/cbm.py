"""The .cbm format: "CBM1", a FlatBuffer with the model, then a FlatBuffer for each table of CTR counts.

Slot numbers follow the schemas in catboost/libs/model/flatbuffers.
"""

import struct
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.limits import MAX_OUTPUTS
from leaves_py.readers.catboost.ctrs import EMPTY_KEY, KINDS, MEANS, TOTALS
from leaves_py.readers.catboost.saved import (
    CatFeature,
    Combination,
    Counts,
    Ctr,
    FloatFeature,
    Links,
    Saved,
    unsupported,
)
from leaves_py.readers.parsing.fields import damaged
from leaves_py.runtime.extras import needs

with needs("catboost"):
    from flatbuffers import number_types
    from flatbuffers.table import Table

INT, BYTE = number_types.Int32Flags, number_types.Uint8Flags
FLOAT, DOUBLE = number_types.Float32Flags, number_types.Float64Flags
NAN_AS_TRUE = 2


class Buffer:
    """One FlatBuffer. Offsets can point at the same bytes again and again, so reading has an allowance."""

    def __init__(self, data: memoryview) -> None:
        self.data, self._allowance = data, 16 * len(data)

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise damaged("the model refers to more data than it holds")

    def root(self) -> "Record":
        return Record(self, struct.unpack_from("<I", self.data)[0])


class Record:
    """A FlatBuffers table, read by slot number."""

    def __init__(self, buffer: Buffer, position: int) -> None:
        buffer.spend(16)
        self._buffer, self._table = buffer, Table(buffer.data, position)

    def number(self, slot: int, kind: Any, default: float = 0) -> Any:
        return self._table.GetSlot(4 + 2 * slot, default, kind)

    def _vector(self, slot: int) -> tuple[int, int]:
        offset = self._table.Offset(4 + 2 * slot)
        return (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)

    def array(self, slot: int, dtype: str) -> Array:
        start, length = self._vector(slot)
        found = np.frombuffer(self._buffer.data, dtype, length, start)
        self._buffer.spend(found.nbytes)
        return found

    def text(self, slot: int) -> str:
        return self.array(slot, "u1").tobytes().decode(errors="replace")

    def record(self, slot: int) -> "Record":
        if not (offset := self._table.Offset(4 + 2 * slot)):
            raise damaged("a part of the model is missing")
        return Record(self._buffer, self._table.Indirect(self._table.Pos + offset))

    def records(self, slot: int) -> Iterator["Record"]:
        start, _ = self._vector(slot)
        for i, offset in enumerate(self.array(slot, "<u4").tolist()):
            yield Record(self._buffer, start + 4 * i + offset)


class Stream:
    def __init__(self, data: bytes) -> None:
        self.rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise damaged("the model is cut short")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def size(self) -> int:
        size = int.from_bytes(self.take(4), "little")
        return int.from_bytes(self.take(8), "little") if size == 0xFFFFFFFF else size

    def record(self) -> Record:
        return Buffer(self.take(self.size())).root()


def parse(data: bytes) -> Saved:
    try:
        return _parse(Stream(data))
    except ModelError:
        raise
    except (struct.error, ValueError, TypeError, IndexError):  # how the library and NumPy report bad offsets
        raise damaged("an offset in the model points outside it") from None


def _parse(stream: Stream) -> Saved:
    if bytes(stream.take(4)) != b"CBM1":
        raise damaged("the model does not begin with 'CBM1'")
    root = stream.record()
    if (version := root.text(0)) != "FlabuffersModel_v1":
        raise ModelError(f"the .cbm format version {version[:40]!r} is unknown, or the file is damaged")
    trees = root.record(1)
    for slot, kind in ((12, "text"), (18, "embedding")):
        if names := [feature.text(2) for feature in trees.records(slot)]:
            raise unsupported(kind, names)
    if len(trees.array(13, "<u4")):
        raise unsupported("estimated", [])

    n_outputs, values = trees.number(0, INT), trees.array(8, "<f8")
    if not 1 <= n_outputs <= MAX_OUTPUTS or len(values) % n_outputs:
        raise damaged(f"{len(values)} leaf values do not make leaves of {n_outputs} outputs")
    splits, sizes = trees.array(1, "<i4"), trees.array(2, "<i4")
    starts = starts_of(sizes)
    if (
        (sizes < 0).any()
        or starts[-1] != len(splits)
        or not np.array_equal(starts[:-1], trees.array(3, "<i4"))
    ):
        raise damaged("the sizes of the trees do not match their splits")
    links = _links(trees, starts, n_outputs)
    bias = trees.array(16, "<f8")
    if not len(bias) and (old_bias := trees.number(15, DOUBLE)):
        bias = np.full(n_outputs, old_bias)
    return Saved(
        floats=[_float_feature(feature) for feature in trees.records(5)],
        cats=[CatFeature(f.number(0, INT, -1), f.number(1, INT, -1), f.text(2)) for f in trees.records(4)],
        one_hots=[(feature.number(0, INT, -1), feature.array(1, "<i4")) for feature in trees.records(6)],
        ctrs=[_ctr(feature) for feature in trees.records(7)],
        counts=_tables(stream) if len(root.array(3, "<u4")) else {},
        starts=starts if links is None else 2 * starts,
        splits=splits if links is None else np.repeat(splits, 2),
        links=links,
        values=values.reshape(-1, n_outputs),
        weights=trees.array(9, "<f8"),
        scale=trees.number(14, DOUBLE, 1.0),
        bias=bias,
        info={pair.text(0): pair.text(1) for pair in root.records(2)},
    )


def _links(trees: Record, starts: Array, n_outputs: int) -> Links | None:
    """A step that ends the walk on one side only is a split and a leaf, so each step becomes two nodes."""
    steps, offsets = trees.array(10, "<2u2").astype(np.int64), trees.array(11, "<u4")
    if not len(steps) and not len(offsets):
        return None
    if not len(steps) == len(offsets) == starts[-1]:
        raise damaged("the nodes of the trees do not match their splits")
    own = (np.arange(len(steps)) - np.repeat(starts[:-1], np.diff(starts)))[:, None]
    children = np.full((len(steps), 2, 2), -1, np.int32)
    children[:, 0] = np.where(steps > 0, 2 * (own + steps), 2 * own + 1)
    children[~steps.any(axis=1), 0] = -1
    leaf = np.where(offsets % n_outputs, -1, offsets.astype(np.int64) // n_outputs)
    return Links(children[..., 0].flatten(), children[..., 1].flatten(), np.repeat(leaf, 2))


def _float_feature(feature: Record) -> FloatFeature:
    nan_is_above = bool(feature.number(0, BYTE)) and feature.number(5, BYTE) == NAN_AS_TRUE
    number, column = feature.number(1, INT, -1), feature.number(2, INT, -1)
    return FloatFeature(number, column, feature.text(4), feature.array(3, "<f4"), nan_is_above)


def _table_key(base: Record) -> tuple[Combination, str, int]:
    """The combination, the kind of statistic, and the number of the way in which targets were binned."""
    parts = base.record(0)
    lists = (parts.array(slot, dtype).tolist() for slot, dtype in enumerate(("<i4", "<i4,<f4", "<i4,<i4")))
    return Combination(*map(tuple, lists)), KINDS[base.number(1, BYTE)], base.number(2, INT)


def _ctr(feature: Record) -> Ctr:
    ctr = feature.record(0)
    key = _table_key(ctr.record(0))
    return Ctr(
        table=key,
        combination=key[0],
        kind=key[1],
        target_border=ctr.number(1, INT),
        prior_numerator=ctr.number(2, FLOAT),
        prior_denominator=ctr.number(3, FLOAT, 1.0),
        shift=ctr.number(4, FLOAT),
        scale=ctr.number(5, FLOAT, 1.0),
        borders=feature.array(1, "<f4"),
    )


def _tables(stream: Stream) -> dict[Hashable, Counts]:
    found: dict[Hashable, Counts] = {}
    for _ in range(stream.size()):
        table = stream.record()
        key = _table_key(table.record(0))
        slots, blob = table.array(1, "u1").view([("key", "<u8"), ("row", "<u4")]), table.array(2, "u1")
        slots = slots[slots["key"] != EMPTY_KEY]
        if key[1] in MEANS:
            rows = np.column_stack([blob.view("<f4")[::2], blob.view("<i4")[1::2]])
        else:
            rows = blob.view("<i4").reshape(-1, 1 if key[1] in TOTALS else table.number(4, INT))
        if len(slots) > len(rows):
            raise damaged("a table of category counts has more keys than rows")
        found[key] = Counts(slots["key"], rows[slots["row"]], table.number(3, INT))
    return found
