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


def owners(starts: Array) -> Array:
    """For each item, the number of the run that holds it."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def ranges(firsts: Array, sizes: Array) -> Array:
    """``concatenate([arange(first, first + size), ...])``, without the loop."""
    starts = starts_of(sizes)
    found: Array = np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
    return found
