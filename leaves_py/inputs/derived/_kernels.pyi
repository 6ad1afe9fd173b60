import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.derived import Derived

class Deriver:
    """`parts` has the kind, place and operand of each distinct part, and `numbers` picks among them for each
    part of the derived. The result begins with the places in `own`; `targets` places the other columns."""

    def __init__(
        self,
        derived: Derived,
        values: Array,
        parts: Array,
        numbers: Array,
        own: Array,
        targets: Array,
        missing: np.float32,
    ) -> None: ...
    def rows(self, matrix: Array) -> Array:
        """As float64, for a row or a matrix."""
    def block(self, matrix: Array) -> Array:
        """As float32."""
