from typing import Any

from leaves_py.engine.dispatch import Planner
from leaves_py.engine.layout import Abilities
from leaves_py.forest.arrays import Array
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.inputs.blocks import Block

ABILITIES: Abilities

class Reader:
    def __init__(self, reading: Reading, used: Array) -> None: ...
    def dense(self, block: Block, flush: bool) -> Array: ...

class Scorer:
    reader: Reader
    planner: Planner
    kernels_run: int
    first_call_nanoseconds: float
    def __init__(
        self, link: Link, planner: Planner, shared_seconds: float, longest_seconds: float
    ) -> None: ...
    def prepare(self) -> None: ...
    def survey(self, want: int, rounds: range | None) -> tuple[Array, float]: ...
    def run(
        self, block: Block, flush: bool, want: int, rounds: range | None, margin: Array | None, out: Array
    ) -> None: ...
    def quick(self, X: object, compact: bool, want: int, rounds: range | None, alone: bool) -> Any: ...
