"""The terms of linear leaves, as the kernels read them (see leaves.pxi)."""

from typing import NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array, ranges, starts_of
from leaves_py.forest.forest import Forest, LinearLeaves

MOST_PADDED = 16


class Terms(NamedTuple):
    starts: Array
    used: Array
    coefficient: Array


def linear_plan(forest: Forest, linear: LinearLeaves) -> tuple[Terms, Terms]:
    """The terms as they are, and padded to one even count in each tree, which makes their loop predictable.

    Padding adds 0 times a feature. That changes no sum unless it gives NaN, and then the leaf is redone.
    """
    terms = Terms(linear.starts, forest.used_numbers[linear.feature] - 1, linear.coefficient)
    sizes, leaf_starts = np.diff(linear.starts), forest.trees.leaf_starts
    most = np.repeat(np.maximum.reduceat(sizes, leaf_starts[:-1]), np.diff(leaf_starts))
    padded_sizes = (np.maximum(sizes, np.minimum(most, MOST_PADDED)) + 1) & ~1
    starts = starts_of(padded_sizes)
    used = np.repeat(np.pad(terms.used, (0, 1))[linear.starts[:-1]], padded_sizes)
    coefficient = np.zeros(len(used))
    places = ranges(starts[:-1], sizes)
    used[places], coefficient[places] = terms.used, terms.coefficient
    return terms, Terms(starts, used, coefficient)
