"""Folds steps into the splits of a forest, so that they cost nothing when it scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.forest import Forest
from leaves_py.forest.reading import Reading
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.arithmetic import Cast
from leaves_py.forest.steps.choices import Keep, Replace
from leaves_py.forest.steps.flow import Flow
from leaves_py.forest.steps.sides import Sides, pairs
from leaves_py.forest.trees import Trees


def replacing(
    width: int, columns: Array | list[int], low: float, high: float, new: float
) -> tuple[Step, ...]:
    """Steps that replace a range of values in some of `width` columns."""
    kept, count = np.arange(width, dtype=np.int32), len(columns)
    kept[columns] = width + np.arange(count)
    numbers = {"low": low, "high": high, "new": new}
    arrays = {name: np.full(count, number, np.float64) for name, number in numbers.items()}
    return Replace(source=np.array(columns, np.int32), **arrays), Keep(source=kept)


def casting(width: int, **fields: Any) -> tuple[Step, ...]:
    every = np.arange(width, dtype=np.int32)
    return Cast(source=every, **fields), Keep(source=every + width)


def reading_steps(reading: Reading, dense: Array) -> tuple[Step, ...]:
    """What the kernels would do to each value, as steps. Only the `dense` columns are flushed."""
    width, every = reading.n_features, np.arange(reading.n_features, dtype=np.int32)
    steps = casting(width, rule=reading.precision)
    if reading.missing == reading.missing:
        steps += replacing(width, every, reading.missing, reading.missing, np.nan)
    if reading.flush:
        steps += replacing(width, dense, -reading.flush, reading.flush, 0)
    return steps


def fold(forest: Forest, flow: Flow, n_features: int, absent: float) -> Forest:
    """`flow` ends with the forest's `reading_steps`. Raises `TooManyBounds`."""
    trees = forest.trees
    sides, distinct, which = _distinct_sides(trees)
    with np.errstate(all="ignore"):
        sides = flow.pull_back(sides, trees.feature[distinct], forest.reading.absent).take(which)
    starts, bounds = sides.starts, sides.bounds.imag
    sizes = np.diff(starts)
    trees = replace(
        trees,
        feature=flow.outputs["feature"][trees.feature],
        threshold=np.where(sizes == 1, np.append(bounds, np.nan)[starts[:-1]], np.nan),
        default_left=~sides.nan_right,
        set_split=np.flatnonzero(sizes > 1),
        set_starts=starts_of(sizes[sizes > 1]),
        set_bounds=bounds[np.repeat(sizes > 1, sizes)],
    )
    return replace(forest, trees=trees, reading=Reading(n_features=n_features, absent=absent))


def _distinct_sides(trees: Trees) -> tuple[Sides, Array, Array]:
    """The splits without their repeats, the number of one split for each, and which one each split is."""
    threshold = trees.threshold.copy()
    threshold[trees.set_split] = np.nan
    keys = pairs(2 * trees.feature.astype(np.int64) + trees.default_left, threshold)
    alone = np.flatnonzero(np.isnan(threshold))
    keys[alone] = -1 - alone
    _, distinct, which = np.unique(keys, return_index=True, return_inverse=True)
    plain = np.flatnonzero(~np.isnan(threshold[distinct]))
    in_sets = pairs(which[trees.set_split][owners(trees.set_starts)], trees.set_bounds)
    bounds = np.sort(np.append(in_sets, pairs(plain, threshold[distinct[plain]])), kind="stable")
    return Sides(bounds, ~trees.default_left[distinct]), distinct, which
