"""Arrays in the forms that the kernels read: the structs of layout.pxd, and tables of bytes."""

from typing import Any, NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.forest.arrays import Array

DTYPES = _plans.struct_dtypes()
PIECES = {16: (1, 2, 3, 4, 6, 8, 12, 16), 64: (1, 2, 4)}  # the kernels have a loop for each
OVERRUN = 64  # bytes that a vector may read past a table


class Abilities(NamedTuple):
    """What one build of the kernels can do: the constants of its header (see simd/portable.h)."""

    part_bytes: int
    shuffles: int
    table_step: int
    chained: int
    wide_table: int
    most_floats: int
    most_doubles: int


def records(struct: str, **fields: Any) -> Array:
    """An array of a struct, from all of its fields. The first field gives the length."""
    dtype = DTYPES[struct]
    found = np.empty(len(next(iter(fields.values()))), dtype)
    for name in dtype.names or ():
        found[name] = fields[name]
    return found


def pieces_of(n_columns: int, step: int) -> int:
    """In how many pieces of `step` bytes the kernels read a table of so many columns."""
    return next(n for n in PIECES[step] if n * step >= n_columns)


def for_look_up(tables: Array, abilities: Abilities) -> Array:
    """Tables of bytes, along the last axis and a power of two long, as `look_up` wants them."""
    size, step = tables.shape[-1], abilities.table_step
    if not abilities.chained or size <= step:
        return tables
    pieces = tables.reshape(-1, min(size, 128) // step, step)
    chained: Array = pieces.copy()
    chained[:, 1:] ^= pieces[:, :-1]
    return chained.reshape(tables.shape)


def sliced(tables: Array, abilities: Abilities) -> Array:
    """(..., n) numbers as (..., slices, bytes): item 0 of every number, then item 1, and so on.

    An item is a byte, or where there is `look_up_items` as many as make a short table fill its own.
    """
    item = np.clip(abilities.wide_table // tables.shape[-1], 1, 4)
    items = np.ascontiguousarray(tables)[..., None].view(f"u{item}").swapaxes(-1, -2)
    return np.ascontiguousarray(items).view(np.uint8)
