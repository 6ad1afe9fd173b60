"""The sweep's layout (see kernel.pxi)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.engine._plans import (
    BLOCK,
    BY_LEAVES,
    BY_LOADS,
    BY_SHUFFLES,
    BY_VECTORS,
    BY_WIDE_LOADS,
    SHORTEST_VECTOR,
    STEPS_AHEAD,
)
from leaves_py.engine.crowns import Crowns, depths_of
from leaves_py.engine.layout import Abilities, for_look_up, records, sliced
from leaves_py.engine.sweep.tests import ZEROS, Tests, tests_of
from leaves_py.engine.walk.plan import WalkPlan
from leaves_py.forest.arrays import Array, aligned_zeros, ranges, starts_of
from leaves_py.forest.forest import Forest
from leaves_py.forest.trees import Trees

STEP_COST = 2.4  # in nodes of a perfect tree
MOST_TABLES = 128  # for the numbers in a vector leaf
SHUFFLED_SHARE = 0.8  # of trees; with fewer, they would only break up the others' runs of loads
STAGE_PLANES = 1 << 16  # 4 MB of scratch memory
STAGE_TREES = 32, 256  # the fewest and the most, where a stage keeps every tree's codes
SPAN_BYTES = 512 << 10  # of cells, which should stay in the cache beside two trees
SPAN_BLOCKS = 2, 8


class Stage(NamedTuple):
    first_tree: int
    end_tree: int
    tests: Tests
    steps: Array
    perfect_tests: Array
    trees: Array
    exits: Array | None
    values: Array


class SweepPlan(NamedTuple):
    stages: list[Stage]
    width: int  # of the leaves, or 0 if their sums are never in hand
    steps_below: float
    descends: bool
    span: int  # the rows that are best taken through one tree before the next


def sweep_plan(forest: Forest, crowns: Crowns, walk: WalkPlan, abilities: Abilities) -> SweepPlan:
    trees, descends = forest.trees, bool(crowns.is_open.any())
    width = trees.value.shape[1] * (trees.value.shape[1] <= MOST_TABLES and forest.linear_leaves is None)
    whole = bool(width) and not descends and trees.value[0].nbytes >= SHORTEST_VECTOR
    whole &= abilities.most_doubles < 256  # where shuffles take a table of any size, they are faster
    n_stages, span = 1, BLOCK
    if descends:  # each stage ranks the rows anew, so wide rows call for few stages
        n_stages = max(1, len(trees) // int(np.clip(len(forest.used_features), *STAGE_TREES)))
        block_bytes = BLOCK * walk.n_cells * 4
        span *= int(np.clip(SPAN_BYTES // block_bytes, *SPAN_BLOCKS))
    stages, depths = [], _perfect_depths(crowns) * (trees.children is not None)
    for first, end, tests, plane in _cut(forest, crowns, abilities, 0, len(trees), n_stages):
        order = np.arange(first, end)
        if trees.value.shape[1] == 1:  # outputs are then independent, and each keeps its own order
            order = order[np.argsort(trees.output[order], kind="stable")]
        depth = depths[order]
        by_steps = (depth == 0) & (trees.children is not None)
        steps, stepping = _steps(crowns, order, plane, tests.n_planes, by_steps)
        perfect_tests, first_test = _perfect_tests(trees, crowns, order, plane, depth)
        exits, values, endings = _endings(trees, crowns, order, depth, width, whole, abilities)
        fields = {"output": trees.output[order], "first_test": first_test, "depth": depth}
        table = records("SweepTree", tree=order, **fields, **stepping, **endings)
        stages.append(Stage(first, end, tests, steps, perfect_tests, table, exits, values))
    return SweepPlan(stages, 0 if whole else width, crowns.steps_below, descends, span)


def _cut(
    forest: Forest, crowns: Crowns, abilities: Abilities, first: int, end: int, n_stages: int
) -> Iterator[tuple[int, int, Tests, Array]]:
    """At least `n_stages` runs of trees, each with its tests and the plane of each of its nodes."""
    for start, stop in pairwise(np.linspace(first, end, n_stages + 1).astype(int).tolist()):
        splits = crowns.nodes["split"][crowns.starts[start] : crowns.starts[stop]]
        tests, plane = tests_of(forest, splits, abilities)
        if (n_parts := min(-(-tests.n_planes // STAGE_PLANES), stop - start)) > 1:
            yield from _cut(forest, crowns, abilities, start, stop, n_parts)
        else:
            yield start, stop, tests, plane


def _perfect_depths(crowns: Crowns) -> Array:
    """For each tree that is cheaper to sweep padded to a perfect one, that depth; otherwise 0."""
    depth = np.clip(depths_of(crowns), 3, 9)
    fits = (depth <= 8) & (1 << depth <= STEP_COST * (np.diff(crowns.starts) + 16)) & ~crowns.is_open
    found: Array = depth * fits
    return found


def _steps(
    crowns: Crowns, order: Array, plane: Array, n_planes: int, by_steps: Array
) -> tuple[Array, dict[str, Array]]:
    """The steps of the trees in this order, and the fields of `SweepTree` for them."""
    first, sizes = crowns.starts[order.min()], np.diff(crowns.starts)[order] * by_steps
    starts = starts_of((sizes + 8 & ~7) * by_steps)
    node, mid = ranges(crowns.starts[order], sizes), crowns.nodes["mid"]
    test, last_right = plane[node - first], crowns.nodes["last_right"][node]
    turn = n_planes + mid[np.repeat(crowns.starts[order], sizes) + last_right - 1]
    steps = np.full(starts[-1] + STEPS_AHEAD, ZEROS)
    steps[np.repeat(starts[:-1], sizes) + mid[node]] = 8 * (test | np.where(last_right, turn, test) << 32)
    return steps, {"first_step": starts[:-1], "n_steps": np.diff(starts)}


def _perfect_tests(
    trees: Trees, crowns: Crowns, order: Array, plane: Array, depth: Array
) -> tuple[Array, Array]:
    """The tests of perfect trees left to right, or of oblivious ones by level, and each tree's first."""
    oblivious = trees.children is None
    n_nodes = np.diff(crowns.starts)[order] * (oblivious | (depth > 0))
    firsts = starts_of((n_nodes + 7 & 24).clip(8) if oblivious else (depth > 0) << depth)
    node = ranges(crowns.starts[order], n_nodes)
    place = crowns.nodes["depth"][node]
    if not oblivious:
        place = (2 * crowns.nodes["path"][node] + 1 << np.repeat(depth, n_nodes) - place - 1) - 1
    tests = np.full(firsts[-1], ZEROS, np.uint32)  # rows go left where a tree has no node
    tests[np.repeat(firsts[:-1], n_nodes) + place] = plane[node - crowns.starts[order.min()]]
    return 8 * tests, firsts[:-1]


def _endings(
    trees: Trees, crowns: Crowns, order: Array, depth: Array, width: int, whole: bool, abilities: Abilities
) -> tuple[Array | None, Array, dict[str, Array]]:
    """Exits and leaf values by code, and the fields of `SweepTree` for them."""
    oblivious, is_open = trees.children is None, crowns.is_open[order]
    n_exits = np.diff(trees.leaf_starts)[order] if oblivious else np.diff(crowns.starts)[order] + 1
    wide = n_exits > 256
    n_codes = np.maximum(
        np.maximum(n_exits, 1 << depth) + 15 & ~15, 32 if abilities.wide_table else abilities.table_step
    )
    rounded = 1 << np.frexp(n_codes - 1)[1].astype(np.int64)
    ending = np.where(wide, BY_LEAVES if oblivious else BY_WIDE_LOADS, BY_LOADS)
    fits = ~wide & (
        rounded <= (abilities.most_floats if trees.value.itemsize == 4 else abilities.most_doubles)
    )
    if np.count_nonzero(fits) >= SHUFFLED_SHARE * np.count_nonzero(~wide):
        ending[fits], n_codes[fits] = BY_SHUFFLES, rounded[fits]
    if whole:
        ending = np.where(wide, BY_LEAVES, BY_VECTORS)
    ending = ending if width else np.full_like(ending, BY_LEAVES)
    tabled = ending != BY_LEAVES
    exit_starts, value_starts = starts_of(n_codes), starts_of(n_codes * tabled * width)

    n_listed = n_exits * tabled if oblivious else n_exits
    tree, code = np.repeat(np.arange(len(order)), n_listed), ranges(np.zeros_like(order), n_listed)
    if oblivious:
        exits, leaf = None, trees.leaf_starts[order][tree] + code
    else:
        found = crowns.exits[(crowns.starts[order] + order)[tree] + code]
        code, leaf = np.where(depth[tree] > 0, found["path"] >> (8 - depth[tree]), code), found["leaf"]
        exits = np.zeros(exit_starts[-1], np.uint32)
        exits[exit_starts[tree] + code] = np.where(leaf < 0, found["node"], leaf)

    values = aligned_zeros(value_starts[-1], trees.value.dtype)
    tree, code, leaf = (column[tabled[tree]] for column in (tree, code, leaf))
    place, apart = value_starts[tree] + code * (width if whole else 1), 1 if whole else n_codes[tree]
    for k in range(width):
        values[place + k * apart] = np.where(leaf < 0, -0.0, trees.value[leaf, k])  # which changes no sum
    pieces = values.reshape(-1, 16)
    for size in np.unique(n_codes[ending == BY_SHUFFLES]):
        firsts = value_starts[:-1][(ending == BY_SHUFFLES) & (n_codes == size)]
        own = (firsts[:, None] // 16 + np.arange(size * width // 16)).ravel()
        slices = for_look_up(sliced(pieces[own].reshape(-1, size), abilities), abilities)
        pieces.view(np.uint8)[own] = slices.reshape(len(own), -1)
    starts = {"first_exit": exit_starts[:-1], "first_value": value_starts[:-1]}
    return exits, values, {"wide": wide, "is_open": is_open, "ending": ending, "n_codes": n_codes, **starts}
