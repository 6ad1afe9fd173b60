"""`Engine`: a forest's kernels, run over any number of rows."""

import os
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from leaves_py.engine.dispatch import Planner
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.inputs.blocks import Rows
from leaves_py.runtime import cpu, threads

if TYPE_CHECKING:
    from leaves_py.engine._kernels import Scorer

RAW, PREDICTION, PROBABILITY, LEAF_NUMBERS = range(4)  # what a call wants
BLOCK_ROWS = 512

_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Engine:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        kernels = cpu.compiled("leaves_py.engine._kernels")
        planner = Planner(forest, cpu.kernel())
        self.scorer: Scorer = kernels.Scorer(
            forest, planner, 2 * threads.SECONDS_PER_THREAD, threads.SECONDS_PER_RANGE
        )
        _engines.add(self)

    def layout(
        self, rows: Rows, want: int, rounds: range | None
    ) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
        """The shape and dtype of a result."""
        width, _ = self.scorer.shape(want, rounds)
        shape = (() if rows.single else (rows.n_rows,)) + (
            (width,) if width != 1 or want == LEAF_NUMBERS else ()
        )
        return shape, np.dtype(np.int32) if want == LEAF_NUMBERS else self.forest.base.dtype

    def fill(
        self,
        out: Array,
        rows: Rows,
        want: int,
        rounds: range | None,
        margin: Array | None,
        n_threads: int | None,
        convert: Callable[[Array], Array] | None = None,
    ) -> None:
        """`out`, of any strides, gets the scores, or what `convert` makes of each range of them.

        `margin` is (n, outputs), of any real dtype.
        """
        width, seconds_per_row = self.scorer.shape(want, rounds)
        shape, dtype = self.layout(rows, want, rounds)
        out, row_shape = (out[None], shape) if rows.single else (out, shape[1:])
        direct = convert is None and out.flags.c_contiguous and out.flags.aligned

        def work(start: int, stop: int) -> None:
            piece = out[start:stop] if direct else np.empty((stop - start, *row_shape), dtype)
            base = None if margin is None else np.require(margin[start:stop], dtype, ["C", "A", "E"])
            self.scorer.run(rows.block(start, stop), rows.flush, want, rounds, base, piece)
            if not direct:
                out[start:stop] = piece if convert is None else convert(piece)

        copied = 0 if direct else 16 * width + out[:1].nbytes
        copied += 0 if margin is None else 8 * self.forest.n_outputs
        threads.over_rows(
            work,
            rows.n_rows,
            threads=n_threads,
            seconds_per_row=seconds_per_row,
            bytes_per_row=rows.bytes_per_row + copied,
            multiple=BLOCK_ROWS if rows.n_rows > BLOCK_ROWS else 1,
        )
        self.scorer.first_call_nanoseconds = 0


def _prepare_all() -> None:
    """Plans made before a fork are shared by every worker; made after it, each would have its own."""
    for reference in _engines.data.copy():  # type: ignore[attr-defined]
        if (engine := reference()) is not None:
            engine.scorer.prepare()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare_all)
