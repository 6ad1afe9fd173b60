"""Checks the arguments that the methods of `Model` share."""

from typing import Any

import numpy as np

from leaves_py.errors import ROW, InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest


def rounds_of(forest: Forest | None, iterations: int | range) -> range:
    """`forest` is None for a model of several members."""
    if forest is None:
        raise InputError(
            "the model has several members, each with rounds of its own: leave out iterations",
            option="iterations",
        )
    if forest.linear_model is not None:
        raise InputError("a linear model keeps no rounds: leave out iterations", option="iterations")
    if not isinstance(iterations, range):
        if isinstance(iterations, bool) or not isinstance(iterations, int | np.integer):
            raise InputError(
                f"iterations must be a number of rounds or a range, not {iterations!r}", option="iterations"
            )
        iterations = range(iterations)
    if iterations.step != 1 or not 0 <= iterations.start < iterations.stop <= forest.n_iterations:
        raise InputError(
            f"iterations is {iterations}, but it must cover one or more consecutive rounds "
            f"of the model's {forest.n_iterations}; leave it out to use the default",
            option="iterations",
        )
    return iterations


def margin_of(forest: Forest | None, base_margin: Any, rounds: range | None, n_rows: int) -> Array | None:
    """What stands for the base score, as (n_rows, n_outputs). A flat array holds row after row."""
    if base_margin is None:
        if forest is None or (base := forest.base_of(rounds)) is forest.base:
            return None
        return np.broadcast_to(base, (n_rows, len(base)))
    if forest is None:
        raise InputError(
            "the model has several members, and no one base score: leave out base_margin",
            option="base_margin",
        )
    if forest.average != "never":
        raise InputError(
            "the model averages its trees and has no base score to replace: leave out base_margin",
            option="base_margin",
        )
    n_outputs = forest.n_outputs
    try:
        margin = np.asarray(base_margin)
    except ValueError as error:
        raise InputError(f"base_margin is not an array of numbers: {error}", option="base_margin") from None
    if margin.dtype.kind not in "fiu":
        raise InputError(f"base_margin must hold numbers, not {margin.dtype}", option="base_margin")
    if margin.shape != (n_rows, n_outputs) and (margin.ndim > 1 or margin.size != n_rows * n_outputs):
        raise InputError(
            f"base_margin has shape {margin.shape}, but the raw scores have {(n_rows, n_outputs)}",
            option="base_margin",
        )
    if margin.size and np.isnan(margin.min()):
        row = int(np.isnan(margin).argmax()) // n_outputs
        raise InputError(f"base_margin is missing (NaN) in {ROW}", row=row, option="base_margin")
    return margin.reshape(n_rows, n_outputs)


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> None:
    if not isinstance(out, np.ndarray):
        raise InputError(f"out must be a NumPy array, not {type(out).__name__}", option="out")
    if out.shape != shape or out.dtype != dtype:
        raise InputError(f"out is {out.dtype} {out.shape}, but the result is {dtype} {shape}", option="out")
    if not out.flags.writeable:
        raise InputError("out is read-only", option="out")
