"""Columns that are not in the input, but are looked up from a combination of its features.

CatBoost's one-hot indices and category statistics (CTRs) are such columns. A combination is a list of
*parts*. Each part gives an integer v, and the row's key folds them from 0 as h = M (h + M v) mod 2^64.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.trees import seal, seal_starts

MULTIPLIER = 0x4906BA494954CB65


class PartKind(IntEnum):
    """What a part gives for the value x of its feature, which for a category is its int32 hash."""

    HASH = 0  # x
    EQUAL = 1  # x == operand
    ABOVE = 2  # float32(x) > operand
    ABOVE_OR_NAN = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Derived:
    """P tables, each with its own parts, keys and columns. Checked on creation.

    A table's values are a matrix with a row for each key, then a row for all other keys.
    """

    part_starts: Array  # int64 (P + 1,)
    part_kind: Array  # uint8: a `PartKind`
    part_feature: Array  # int32
    part_operand: Array  # float64
    key_starts: Array  # int64 (P + 1,)
    keys: Array  # uint64, strictly ascending within a table
    column_starts: Array  # int64 (P + 1,)
    values: Array  # float32: the matrices, row by row, one after another

    def __post_init__(self) -> None:
        n_tables, n_parts = max(self.part_starts.size - 1, 0), self.part_kind.size
        seal(self, (n_parts,), part_kind=np.uint8, part_feature=np.int32, part_operand=np.float64)
        seal(self, (self.keys.size,), keys=np.uint64)
        seal(self, (n_tables + 1,), column_starts=np.int64)
        seal_starts(self, "part_starts", n_tables, n_parts)
        seal_starts(self, "key_starts", n_tables, len(self.keys))
        seal_starts(self, "column_starts", n_tables, min(self.n_columns, self.values.size))
        seal(self, (int((np.diff(self.key_starts) + 1) @ np.diff(self.column_starts)),), values=np.float32)
        if (self.part_kind > max(PartKind)).any() or not np.diff(self.part_starts).all():
            raise ModelError("a combination of categories is empty or has a part of an unknown kind")
        if ((self.keys[1:] <= self.keys[:-1]) & (np.diff(owners(self.key_starts)) == 0)).any():
            raise ModelError("the keys of a table of categories do not ascend")

    @property
    def n_columns(self) -> int:
        return int(self.column_starts[-1])
