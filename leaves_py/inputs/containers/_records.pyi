from collections.abc import Callable, Sequence
from typing import Any

from leaves_py.forest.arrays import Array
from leaves_py.inputs.labels._coder import Layout
from leaves_py.inputs.labels.features import Features

class Records:
    def __init__(self, features: Features, finish: Callable[[Array], Array] | None) -> None:
        """`at_once` passes its result through `finish`."""
    @property
    def undecided(self) -> tuple[int, ...]:
        """The features whose values decide the layout of named rows."""
    def layout(self, rows: Sequence[Any], by_name: bool) -> Layout: ...
    def read(self, layout: Layout, rows: Sequence[Any], by_name: bool, start: int, stop: int) -> Array: ...
    def read_row(self, layout: Layout, row: Any, by_name: bool, number: int) -> Array:
        """One row, which errors call by its `number`."""
    def at_once(self, X: object) -> Array | None: ...
