from typing import Any

from leaves_py.arrays import Array
from leaves_py.inputs._coder import Layout
from leaves_py.inputs._columns import Column

def read_block(layout: Layout, columns: list[Any], start: int, stop: int, views: bool) -> Array | list[Array]:
    """Rows of one column per feature: with `views`, a list of arrays; else a new float64 matrix."""

def count_copied(layout: Layout, columns: list[Any]) -> int:
    """About how many float64 columns `read_block` allocates when it may give views."""

def evidence(column: Column) -> int:
    """What the column holds, by its type or its first value that is not missing."""
