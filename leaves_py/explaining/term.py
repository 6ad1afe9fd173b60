"""`Term`: one forest's part in a model's raw score."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.inputs.blocks import Block

Dense: TypeAlias = Callable[[Block, bool], Array]  # from a block, and whether to flush it, to float64 columns


class Term(NamedTuple):
    forest: Forest
    dense: Dense  # gives the forest's used columns
    sources: Array | None = None  # the raw feature behind each of the forest's, or -1, if they differ
    weight: float = 1.0
    first_output: int = 0
