"""The walk's layout (see descent.pxi). Every model has one, made in a single pass at load."""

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
LINK_BITS = 32
REPEATING = 256  # leaves of a tree, from which a forest lists each value once
LOCKSTEP_SHARE = 0.6  # of the rows that are at a leaf when lockstep ends


class WalkPlan(NamedTuple):
    nodes: Array
    far: Array | None
    cell_bits: int
    values: Array | None
    deepest: int
    lockstep: int
    mean_depth: float
    n_cells: int  # of a row
    sets: Array | None = None
    set_features: Array = np.zeros(0, DTYPES["SetFeature"])
    set_bounds: Array = np.zeros(0)


def walk_plan(forest: Forest) -> WalkPlan:
    trees = forest.trees
    n_used, n_splits, (keys, values) = len(forest.used_features), len(trees.feature), _leaf_keys(forest)
    cell_bits = (2 * n_used + (max(n_used, MOST_FLAGS) if len(trees.set_split) else 0)).bit_length()
    n_nodes = n_splits if trees.children is None else 2 * len(trees.value)
    nodes = paged_in(aligned_zeros(n_nodes, DTYPES["Node"]))
    distance_bits = (2 * int(np.diff(trees.split_starts).max(initial=0))).bit_length()
    far = None if distance_bits + cell_bits <= LINK_BITS else np.zeros(n_nodes, np.uint32)
    node_of_split = paged_in(np.empty(n_splits, np.uint32))
    deepest = _plans.fill_nodes(forest, keys, cell_bits, nodes, far, node_of_split)
    plan = WalkPlan(nodes, far, cell_bits, values, deepest, *_depths(trees), 2 * n_used + 1)
    if not len(set_nodes := node_of_split[trees.set_split]):
        return plan
    return _with_flags(plan, forest, set_nodes) or _with_sets(plan, forest, set_nodes)


def _leaf_keys(forest: Forest) -> tuple[Array | None, Array | None]:
    """Each leaf's key, and the values that the keys number from 1, unless they are the values."""
    trees = forest.trees
    words = trees.value.view(np.uint32)
    if words.shape[1] == 1:
        return words.ravel(), None
    if len(trees.value) < REPEATING * len(trees) or forest.average == "never":
        return None, trees.value
    numbers, firsts = _plans.distinct_rows(words)  # a forest's leaves are mostly pure, so that few differ
    return numbers.view(np.uint32) + 1, trees.value[firsts]


def _point(plan: WalkPlan, set_nodes: Array, cells: Array, keys: Array | int) -> None:
    """Gives the nodes of set splits these keys, and these cells after those that the plan has."""
    links = plan.nodes["link"]
    links[set_nodes] = links[set_nodes] >> plan.cell_bits << plan.cell_bits | plan.n_cells + cells
    plan.nodes["key"][set_nodes] = keys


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
    lockstep = int(np.searchsorted(np.cumsum(share), LOCKSTEP_SHARE))
    return lockstep, float((share * np.arange(len(share))).sum())


def _with_flags(plan: WalkPlan, forest: Forest, set_nodes: Array) -> WalkPlan | None:
    """A cell for each distinct set, which a node compares with 1. None unless that is less work for a row."""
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
    _point(plan, set_nodes, number, 1)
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
    word_starts = starts_of(n_words[page]) + 2 * n_words.max()  # so that no cell is above a key
    if word_starts[-1] * 4 > MAX_SET_BYTES:
        raise ModelError(
            f"the category sets take {word_starts[-1] * 4:,} bytes; the limit is {MAX_SET_BYTES:,}"
        )
    words = np.zeros(word_starts[-1], np.uint32)
    _plans.fill_bitsets(trees.set_starts, number, pages.rank + 1, word_starts, words)
    words[word_starts[:-1]] |= ~trees.default_left[trees.set_split]
    _point(plan, set_nodes, page, 16 * word_starts[:-1])
    table = records(
        "SetFeature", used=pages.used, first_bound=pages.starts[:-1], n_bounds=sizes - 1, nan_right=0
    )
    n_cells = plan.n_cells + len(table)
    return plan._replace(n_cells=n_cells, sets=words, set_features=table, set_bounds=pages.bounds)
