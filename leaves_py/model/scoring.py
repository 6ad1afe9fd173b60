"""Scores any number of rows along a route, a range of rows at a time."""

from typing import Any, Protocol

import numpy as np

from leaves_py.engine.engine import BLOCK_ROWS
from leaves_py.forest.arrays import Array
from leaves_py.inputs.blocks import Block, Rows
from leaves_py.model import arguments
from leaves_py.model._calls import Route
from leaves_py.runtime.threads import over_rows


class Scorer(Protocol):
    """The kernels bound to one forest, or several of those under their heads."""

    first_call_nanoseconds: float

    def prepare(self) -> None: ...

    def survey(self, want: int, rounds: range | None) -> tuple[Array, float]: ...

    def run(
        self, block: Block, flush: bool, want: int, rounds: range | None, margin: Array | None, out: Array
    ) -> None: ...

    def quick(self, X: object, compact: bool, want: int, rounds: range | None, alone: bool) -> Any: ...


def score(
    route: Route,
    rows: Rows,
    rounds: range | None,
    margin: Array | None,
    threads: int | None,
    out: Any,
    X: Any,
) -> Any:
    """The answers for the `rows` of `X`, in `out` if that is given. `margin` is (n, outputs)."""
    scores, seconds_per_row = route.scorer.survey(route.want, rounds)
    converts = route.converts and not rows.single
    sample = route.convert(scores) if converts else scores
    shape = (() if rows.single else (rows.n_rows,)) + sample.shape[1:]
    if out is not None:
        arguments.check_out(out, shape, sample.dtype)
    # Only an array can be shown not to overlap `out`, whose first rows are written before X is read.
    in_place = (
        out is not None
        and isinstance(X, np.ndarray)
        and not (np.may_share_memory(out, X) or np.may_share_memory(out, margin))
    )
    result = np.asarray(out) if in_place else np.empty(shape, sample.dtype)
    by_row = result[None] if rows.single else result
    direct = not converts and result.flags.c_contiguous and result.flags.aligned

    def work(start: int, stop: int) -> None:
        piece = by_row[start:stop] if direct else np.empty((stop - start, *scores.shape[1:]), scores.dtype)
        base = None if margin is None else np.require(margin[start:stop], scores.dtype, ["C", "A", "E"])
        route.scorer.run(rows.block(start, stop), rows.flush, route.want, rounds, base, piece)
        if not direct:
            by_row[start:stop] = route.convert(piece) if converts else piece

    copied = 0 if direct else 16 * max(scores.shape[1:], default=1) + by_row[:1].nbytes
    copied += 0 if margin is None else 8 * margin.shape[1]
    over_rows(
        work,
        rows.n_rows,
        threads=threads,
        seconds_per_row=seconds_per_row,
        bytes_per_row=rows.bytes_per_row + copied,
        multiple=BLOCK_ROWS if rows.n_rows > BLOCK_ROWS else 1,
    )
    route.scorer.first_call_nanoseconds = 0
    if out is None:
        return route.convert(result if shape else result.item()) if rows.single else result
    if not in_place:
        out[...] = result
    return out
