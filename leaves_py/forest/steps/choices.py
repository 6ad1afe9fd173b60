"""The steps that choose among columns or values, and do no arithmetic."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners, ranges
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.change import Change, Floats
from leaves_py.forest.steps.sides import Sides, check_size, pairs
from leaves_py.forest.trees import above, seal, seal_starts
from leaves_py.runtime.lazy import cached_property

TypeCharacter: TypeAlias = Literal["?", "b", "B", "h", "H", "f", "e", "d"]  # "d" for wider integers too


@dataclass(frozen=True, eq=False, kw_only=True)
class Keep(Step):
    """The sources become the whole list of columns."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Replace(Change):
    """Values from `low` to `high` become `new`. Where `low` is NaN, nulls do."""

    low: Array  # float64
    high: Array
    new: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, self.source.shape, low=np.float64, high=np.float64, new=np.float64)

    def _range(self, column: Array, dtype: str) -> tuple[Array, Array]:
        return self.low[column].astype(dtype), self.high[column].astype(dtype)

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        low, high = self._range(column, dtype)
        return np.where(np.where(np.isnan(low), np.isnan(x), (low <= x) & (x <= high)), self.new[column], x)

    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        every, (low, high) = np.arange(len(column)), self._range(column, floats.after)
        bounds = pairs(sides.owners, _at_least(sides.bounds.imag, floats.after))
        return np.concatenate([bounds, pairs(every, low), pairs(every, _next(high, floats.after))])


def _at_least(x: Array, dtype: str) -> Array:
    """The least value of a dtype that is not below x."""
    near = x.astype(dtype)
    return np.where(near < x, _next(near, dtype), near)


def _next(x: Array, dtype: str) -> Array:
    return np.asarray(np.nextafter(x, np.array(np.inf, dtype)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Equal(Change):
    """1 where the source is the whole number `index`, and else 0: the columns of a one-hot encoder."""

    index: Array  # float64
    dtype: TypeCharacter | None = "d"  # None keeps the source's

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, self.source.shape, index=np.float64)

    def dtypes(self, given: Array) -> Array:
        return given if self.dtype is None else np.full(len(given), self.dtype)

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        return np.asarray(x == self.index[column])

    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        index = self.index[column]
        return pairs(np.arange(len(column))[:, None], np.stack([index, above(index)], axis=1)).ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class Lookup(Change):
    """A table for each column: x gets the value of the last key at or below it. The first key is -inf."""

    starts: Array  # int64 (columns + 1,)
    keys: Array  # float64, strictly ascending within a table
    values: Array  # float64
    null: Array  # float64, for each column: what a null gets
    dtype: TypeCharacter | None = "d"  # None keeps the source's

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (self.keys.size,), keys=np.float64, values=np.float64)
        seal(self, self.source.shape, null=np.float64)
        seal_starts(self, "starts", self.source.size, self.keys.size)
        whole = np.diff(self.starts).all() and (self.keys[self.starts[:-1]] == -np.inf).all()
        if not whole or np.isnan(self.keys).any() or (self._keys[1:] <= self._keys[:-1]).any():
            raise ModelError("the keys of a table of labels or bins do not ascend")

    @cached_property
    def _keys(self) -> Array:
        return pairs(owners(self.starts), self.keys)

    def dtypes(self, given: Array) -> Array:
        return given if self.dtype is None else np.full(len(given), self.dtype)

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        found = self.values[np.searchsorted(self._keys, pairs(column, x), side="right") - 1]
        return np.where(np.isnan(x), self.null[column], found)

    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        """Both ends of each entry that goes another way than the first, found without visiting the rest."""
        values, every = self.values.astype(floats.after).astype(np.float64), np.arange(len(column))
        unknown = np.isnan(values)
        by_value = pairs(2 * owners(self.starts) + unknown, np.where(unknown, 0, values))
        order = np.argsort(by_value, kind="stable")

        # A split's boundaries cut its table, sorted by value, into runs. The last run holds the NaNs.
        cuts = np.concatenate([pairs(every, np.array(-np.inf)), sides.bounds])
        cuts = np.sort(cuts, kind="stable")
        split, lowest = cuts.real.astype(np.intp), cuts.imag
        first = np.searchsorted(by_value[order], pairs(2 * column[split], lowest))
        first_nan = np.searchsorted(by_value[order].real, 2 * column + 1)
        end = np.where(np.diff(split, append=-1) == 0, np.roll(first, -1), first_nan[split])
        split, lowest = np.append(split, every), np.append(lowest, np.full(len(every), np.nan))
        first, end = np.append(first, first_nan), np.append(end, self.starts[column + 1])

        usual = sides.right(every, values[self.starts[column]])
        sizes = (end - first) * (sides.right(split, lowest) != usual[split])
        check_size(sizes.sum(), len(column))
        split, entry = np.repeat(split, sizes), order[ranges(first, sizes)]
        # After a table's last entry comes the -inf of the next table, which does no harm.
        return pairs(split[:, None], np.stack([self.keys[entry], np.roll(self.keys, -1)[entry]], 1)).ravel()
