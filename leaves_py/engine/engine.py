"""Binds the kernels of the instruction set in use to a forest."""

from typing import TYPE_CHECKING

from leaves_py.engine import _plans
from leaves_py.engine.dispatch import BUILD, Planner
from leaves_py.forest.arrays import Array
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.runtime import cpu, threads

if TYPE_CHECKING:
    from leaves_py.engine._kernels import Reader, Scorer

BLOCK_ROWS = _plans.BLOCK  # long calls are best cut at multiples of this


def scorer_of(link: Link) -> "Scorer":
    build = cpu.compiled(BUILD)
    planner = Planner(link.forest, build.ABILITIES)
    scorer: Scorer = build.Scorer(link, planner, 2 * threads.SECONDS_PER_THREAD, threads.SECONDS_PER_RANGE)
    return scorer


def reader_of(reading: Reading, used: Array) -> "Reader":
    reader: Reader = cpu.compiled(BUILD).Reader(reading, used)
    return reader
