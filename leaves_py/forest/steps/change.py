"""`Change`: a step that computes columns. Each kind writes its arithmetic once, in `compute`.

Folding runs that same arithmetic to find the inputs at which a split changes sides, so it is exact.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.sides import Sides, pairs

_REACHES = (2, 1 << 12, 1 << 32)  # how many floats a guess may be out by, tried in turn


class Floats(NamedTuple):
    """The float types that hold a step's input and output, as NumPy's characters."""

    before: str
    after: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Change(Step, ABC):
    """Wherever a method takes `column`, that numbers the step's own outputs, and broadcasts with `x`."""

    def dtypes(self, given: Array) -> Array:
        """The type characters of the outputs, from those of the sources."""
        return given

    def for_sparse_input(self) -> "Change":
        return self

    @abstractmethod
    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        """The outputs, before they are rounded to `dtype`."""

    @abstractmethod
    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        """pairs(split, x) that include every x at which the output passes to the split's other side."""

    def apply(self, x: Array, column: Array, dtype: str) -> Array:
        return self.compute(x, column, dtype).astype(dtype, copy=False).astype(np.float64, copy=False)

    def pull_back(self, sides: Sides, column: Array, floats: Floats) -> Sides:
        """The splits on this step's inputs that do what `sides` do on its outputs."""
        every = np.arange(len(column))
        turns = np.concatenate([pairs(every, np.array(-np.inf)), self.turns(sides, column, floats)])
        turns = np.sort(turns[~np.isnan(turns)], kind="stable")
        split = turns.real.astype(np.intp)
        right = sides.right(split, self.apply(turns.imag, column[split], floats.after))
        nulls = self.apply(np.full(len(column), np.nan), column, floats.after)
        return Sides.of(turns, right, sides.right(every, nulls))


@dataclass(frozen=True, eq=False, kw_only=True)
class Monotone(Change):
    """A function that never falls, or never rises. It may be NaN below some point."""

    def guess(self, y: Array, column: Array) -> Array:
        """Roughly where the function is y. A poor guess only costs time."""
        return y

    def falls(self, column: Array) -> Array:
        return np.zeros(len(column), np.bool_)

    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        # The first output that is not NaN is the first to reach -inf.
        split = np.concatenate([sides.owners, np.flatnonzero(self._starts_as_nan(column, floats))])
        target = np.append(sides.bounds.imag, np.full(len(split) - len(sides.bounds), -np.inf))
        return pairs(split, self._first_to_reach(target, column[split], floats))

    def _starts_as_nan(self, column: Array, floats: Floats) -> Array:
        return np.isnan(self.apply(np.full(len(column), -np.inf), column, floats.after))

    def _first_to_reach(self, target: Array, column: Array, floats: Floats) -> Array:
        """By bisection over the floats in their order, which is that of their bits. +inf if none does."""
        falls, kind = self.falls(column), np.dtype(floats.before)

        def reached(rank: Array, among: Array) -> Array:
            found = self.apply(_float_at(rank, kind), column[among], floats.after)
            return np.asarray((found >= target[among]) != falls[among])

        last = _rank_of(np.array([np.inf]), kind)[0]
        low, high = np.full(len(target), -last - 1), np.full(len(target), last)
        guess = _rank_of(np.nan_to_num(self.guess(target, column)), kind)
        probes = [guess + sign * reach for reach in _REACHES for sign in (-1, 1)]
        among = np.arange(len(target))
        while len(among := among[low[among] + 1 < high[among]]):
            below, above = low[among], high[among]
            middle = probes.pop(0)[among] if probes else (below >> 1) + (above >> 1)
            middle = np.clip(middle, below + 1, above - 1)
            there = reached(middle, among)
            low[among], high[among] = np.where(there, below, middle), np.where(there, middle, above)
        return _float_at(high, kind)


def _rank_of(x: Array, kind: np.dtype[np.generic]) -> Array:
    size = np.abs(x).astype(kind).view(f"i{kind.itemsize}").astype(np.int64)
    return np.where(x < 0, -size, size)


def _float_at(rank: Array, kind: np.dtype[np.generic]) -> Array:
    size = np.abs(rank).astype(f"i{kind.itemsize}").view(kind).astype(np.float64)
    return np.where(rank < 0, -size, size)
