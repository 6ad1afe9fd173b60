"""The walk's layout (see kernel.pxi). Every model has one, made in a single pass at load."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine.layout import DTYPES, records
from leaves_py.engine.pages import paged, used_by
from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, aligned_zeros, starts_of
from leaves_py.forest.forest import Forest
from leaves_py.forest.limits import MAX_SET_BYTES
from leaves_py.forest.trees import Trees
from leaves_py.runtime._pages import paged_in

SAMPLED_LEAVES = 1024  # enough to learn how deep rows go
# A flag costs a row about what bitsets add to so many steps, below the depth that crowns take care of.
# More flags than these crowd a block's cells out of the cache.
STEPS_A_FLAG, CROWNED_DEPTH, MOST_FLAGS = 8, 10, 32
LOCKSTEP_SHARE = 0.6  # of the rows that are at a leaf when lockstep ends


class WalkPlan(NamedTuple):
    nodes: Array
    deepest: int
    lockstep: int
    mean_depth: float
    n_cells: int  # of a row
    sets: Array | None = None
    set_features: Array = np.zeros(0, DTYPES["SetFeature"])
    set_bounds: Array = np.zeros(0)


def walk_plan(forest: Forest) -> WalkPlan:
    trees = forest.trees
    n_splits = len(trees.feature)
    nodes = paged_in(aligned_zeros(4 * n_splits + 2 * len(trees) + 2, np.uint64))
    node_of_split = paged_in(np.empty(n_splits, np.uint32))
    deepest = _plans.fill_nodes(forest, nodes, node_of_split)
    plan = WalkPlan(nodes, deepest, *_depths(trees), 2 * len(forest.used_features) + 1)
    if not len(set_nodes := node_of_split[trees.set_split]):
        return plan
    return _with_flags(plan, forest, set_nodes) or _with_sets(plan, forest, set_nodes)


def _depths(trees: Trees) -> tuple[int, float]:
    """How many steps to take in lockstep, and how many a row takes on average."""
    if trees.children is None or not len(trees):
        return 0, len(trees.feature) / max(len(trees), 1)
    every = min(len(trees.value) // SAMPLED_LEAVES, len(trees) // 3) | 1
    depths, leaves = _plans.leaf_depths(trees.split_starts, trees.children, every)
    weights = None if trees.leaf_cover is None else trees.leaf_cover[leaves]
    if weights is None or not (weights.min() >= 0 and 0 < weights.max() < 1e30):
        weights = np.ones(len(leaves))
    share = np.bincount(depths, weights) / weights.sum(dtype=np.float64)
    return int(np.searchsorted(np.cumsum(share), LOCKSTEP_SHARE)), float(
        (share * np.arange(len(share))).sum()
    )


def _with_flags(plan: WalkPlan, forest: Forest, set_nodes: Array) -> WalkPlan | None:
    """A cell for each distinct set, which a node compares with 0. None unless that is less work for a row."""
    trees = forest.trees
    most = min(len(trees) * (plan.mean_depth - CROWNED_DEPTH) / STEPS_A_FLAG, MOST_FLAGS)
    sizes = np.diff(trees.set_starts)
    # The first boundaries rule most models out, before every set is compared.
    if most < 1 or sizes.max() > 4 or len(np.unique(trees.set_bounds[:1024])) > 4 * most:
        return None
    own, nan_right = used_by(forest, trees.set_split), ~trees.default_left[trees.set_split]
    equal = _plans.first_equal(
        2 * own.astype(np.int64) + nan_right, trees.set_starts[:-1], sizes, trees.set_bounds
    )
    kept, number = np.unique(equal, return_inverse=True)
    if len(kept) > most:
        return None
    plan.nodes.view(np.uint32)[2 * set_nodes] = plan.n_cells + number
    plan.nodes[set_nodes + 2] = 0
    table = records(
        "SetFeature",
        used=own[kept],
        first_bound=trees.set_starts[kept],
        n_bounds=sizes[kept],
        nan_right=nan_right[kept],
    )
    return plan._replace(n_cells=plan.n_cells + len(table), set_features=table, set_bounds=trees.set_bounds)


def _with_sets(plan: WalkPlan, forest: Forest, set_nodes: Array) -> WalkPlan:
    """Bit 0 of a set is for NaN, and bit 1 + r for the values that pass r of the feature's boundaries."""
    trees = forest.trees
    own = used_by(forest, trees.set_split)
    used = np.repeat(own, np.diff(trees.set_starts))
    number, first = _plans.distinct(used, trees.set_bounds)
    # A last boundary that no number passes gives a page even to a feature whose sets are all empty.
    features = np.flatnonzero(np.bincount(own)).astype(np.int32)
    bounds = np.append(trees.set_bounds[first], np.full(len(features), np.nan))
    pages = paged(np.append(used[first], features), bounds, most=1 << 40)
    page, sizes = np.searchsorted(features, own), np.diff(pages.starts)
    n_words = sizes // 32 + 1
    word_starts = starts_of(n_words[page]) + n_words.max()
    if word_starts[-1] * 4 > MAX_SET_BYTES:
        raise ModelError(
            f"the category sets take {word_starts[-1] * 4:,} bytes; the limit is {MAX_SET_BYTES:,}"
        )
    words = np.zeros(word_starts[-1], np.uint32)
    _plans.fill_bitsets(trees.set_starts, number, pages.rank + 1, word_starts, words)
    words[word_starts[:-1]] |= ~trees.default_left[trees.set_split]
    plan.nodes.view(np.uint32)[2 * set_nodes] = plan.n_cells + page
    plan.nodes[set_nodes + 2] = 32 * word_starts[:-1]
    table = records(
        "SetFeature", used=pages.used, first_bound=pages.starts[:-1], n_bounds=sizes - 1, nan_right=0
    )
    n_cells = plan.n_cells + len(table)
    return plan._replace(n_cells=n_cells, sets=words, set_features=table, set_bounds=pages.bounds)
