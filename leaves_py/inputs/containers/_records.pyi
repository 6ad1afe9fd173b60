from collections.abc import Callable, Sequence
from typing import Any

from leaves_py.forest.arrays import Array
from leaves_py.inputs.labels._coder import Layout
from leaves_py.inputs.labels.features import Features

class Records:
    def __init__(
        self, features: Features, finish: Callable[[Array], Array] | None, lists_arrays: bool
    ) -> None:
        """`quick` passes its result through `finish`, and with `lists_arrays` takes small arrays too."""
    def layout(self, rows: Sequence[Any], by_name: bool) -> Layout: ...
    def read(self, layout: Layout, rows: Sequence[Any], by_name: bool, start: int, stop: int) -> Array: ...
    def quick(self, X: object) -> Array | None: ...
