"""Array types and the few array idioms that several stages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def starts_of(sizes: Any) -> Array:
    """Offsets of consecutive runs with these sizes: one more entry than there are runs, int64."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def aligned_zeros(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, as vector loads need."""
    n_bytes = size * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + 64, np.uint8)
    first = -room.__array_interface__["data"][0] % 64
    aligned: Array = room[first : first + n_bytes].view(dtype)
    return aligned


def owners(starts: Array) -> Array:
    """For each item, the number of the run that holds it."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def ranges(firsts: Array, sizes: Array) -> Array:
    """``concatenate([arange(first, first + size), ...])``, without the loop."""
    starts = starts_of(sizes)
    found: Array = np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
    return found


def numbered(chosen: Array, count: int) -> Array:
    """For each of `count` items, 1 + its place among the chosen, or 0; few pages of it are touched."""
    numbers = np.zeros(count, np.int32)
    numbers[chosen] = np.arange(1, len(chosen) + 1)
    return numbers
