"""What is done to a member's columns before they reach it.

Steps work on a list of columns, which starts as the model's features. A step adds one column to the end
of the list for each of its `source` columns, and `Keep` starts a new list. So every column depends on one
feature, and one tuple of steps may follow another.

A value is a float64 whatever its column's dtype, a label is its code, and a null is NaN.
"""

from dataclasses import dataclass

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.trees import seal


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """The base of every kind of step."""

    source: Array  # int32

    def __post_init__(self) -> None:
        seal(self, (self.source.size,), source=np.int32)
