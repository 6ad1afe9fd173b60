from typing import Any

from leaves_py.forest.arrays import Array
from leaves_py.inputs.containers._columns import Column
from leaves_py.inputs.labels._coder import Layout

def read_block(layout: Layout, columns: list[Any], start: int, stop: int, views: bool) -> Array | list[Array]:
    """Rows of one column per feature: with `views`, a list of arrays; else a new float64 matrix."""

def lacks_values(array: Array) -> bool:
    """Whether an aligned float32 or float64 array, of one or two dimensions, holds NaN."""

def count_copied(layout: Layout, columns: list[Any]) -> int:
    """About how many float64 columns `read_block` allocates when it may give views."""

def evidence(column: Column) -> int:
    """What the column holds, by its type or its first value that is not missing."""
