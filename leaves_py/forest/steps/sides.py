"""`Sides`: splits apart from their trees, as they are carried back through the steps."""

from typing import NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array, ranges

MAX_BOUNDS = 1 << 23  # in a folded forest, beside one for each split


class TooManyBounds(Exception):
    """The folded forest would be too large, so the steps are done for each row."""


def check_size(n_bounds: int, n_splits: int) -> None:
    if n_bounds > MAX_BOUNDS + n_splits:
        raise TooManyBounds


def pairs(first: Array, second: Array) -> Array:
    """Complex numbers, which NumPy sorts and searches by `first` and then by `second`."""
    found = np.empty(np.broadcast(first, second).shape, np.complex128)
    found.real, found.imag = first, second
    return found


class Sides(NamedTuple):
    """Split i sends right a value with an odd number of its boundaries at or below it, as in `Trees`."""

    bounds: Array  # pairs(split, boundary), ascending
    nan_right: Array  # bool, for each split

    @classmethod
    def of(cls, turns: Array, right: Array, nan_right: Array) -> "Sides":
        """From ascending pairs(split, x), and the side that the values from each x on take."""
        before = np.append(False, right[:-1] & (turns.real[1:] == turns.real[:-1]))
        return cls(turns[right != before], nan_right)

    @property
    def owners(self) -> Array:
        return self.bounds.real.astype(np.intp)

    @property
    def starts(self) -> Array:
        return np.searchsorted(self.bounds.real, np.arange(len(self.nan_right) + 1))

    def right(self, split: Array, value: Array) -> Array:
        passed = np.searchsorted(self.bounds, pairs(split, value), side="right") - self.starts[split]
        return np.where(np.isnan(value), self.nan_right[split], passed % 2 == 1)

    def with_zero(self, chosen: Array, zero_right: Array) -> "Sides":
        """The `chosen` splits, a mask, send zero to the given side."""
        around = pairs(np.flatnonzero(chosen)[:, None], np.array([0, np.nextafter(0, 1)]))
        turns = np.sort(np.append(self.bounds, around), kind="stable")
        split = turns.real.astype(np.intp)
        right = np.where(chosen[split] & (turns.imag == 0), zero_right[split], self.right(split, turns.imag))
        return self.of(turns, right, self.nan_right)

    def take(self, splits: Array) -> "Sides":
        starts = self.starts
        sizes = np.diff(starts)[splits]
        check_size(sizes.sum(), len(splits))
        bounds = self.bounds.imag[ranges(starts[splits], sizes)]
        return Sides(pairs(np.repeat(np.arange(len(splits)), sizes), bounds), self.nan_right[splits])


def chained(parts: list[Sides]) -> Sides:
    firsts = np.cumsum([0, *(len(part.nan_right) for part in parts)])
    check_size(sum(len(part.bounds) for part in parts), firsts[-1])
    return Sides(
        np.concatenate([part.bounds + first for part, first in zip(parts, firsts, strict=False)]),
        np.concatenate([part.nan_right for part in parts]),
    )
