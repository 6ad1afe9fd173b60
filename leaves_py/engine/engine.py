"""Binds the kernels of the instruction set in use to a forest."""

from typing import TYPE_CHECKING

from leaves_py.engine.dispatch import Planner
from leaves_py.forest.arrays import Array
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.runtime import cpu, threads

if TYPE_CHECKING:
    from leaves_py.engine._kernels import Reader, Scorer

KERNELS = "leaves_py.engine._kernels"
BLOCK_ROWS = 512  # long calls are best cut at multiples of this


def scorer_of(link: Link) -> "Scorer":
    planner = Planner(link.forest, cpu.kernel())
    scorer: Scorer = cpu.compiled(KERNELS).Scorer(
        link, planner, 2 * threads.SECONDS_PER_THREAD, threads.SECONDS_PER_RANGE
    )
    return scorer


def reader_of(reading: Reading, used: Array) -> "Reader":
    reader: Reader = cpu.compiled(KERNELS).Reader(reading, used)
    return reader
