"""The sweep's layout (see kernel.pxi and planes.pxi)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine.crowns import Crowns, crowns_of
from leaves_py.engine.pages import paged, search_trees, set_terms, sets_of, used_by
from leaves_py.forest.arrays import Array, aligned_zeros, ranges, starts_of
from leaves_py.forest.forest import Forest
from leaves_py.forest.trees import Trees

ZEROS, ONES, FIRST_WORK_PLANE = 0, 1, 2
GROUP_PLANES = 128  # trees that start within this many planes take their steps in turn, to hide latency
FIRST_TEST_PLANE = FIRST_WORK_PLANE + GROUP_PLANES + 256
HIGH_TABLE, LOOK_AHEAD = 17, 24  # as in planes.pxi
BITS_SET = np.array([number.bit_count() for number in range(256)])
STEP_COST = 4  # in nodes of a perfect tree
MOST_TABLES = 128  # for the numbers in a vector leaf
STAGE_PLANES = 1 << 16  # 4 MB of scratch memory


class Tests(NamedTuple):
    """How a stage makes one plane for each distinct test."""

    pages: Array
    bounds: Array
    pivots: Array
    first_page: Array
    test_starts: Array
    tests: Array
    term_starts: Array
    terms: Array
    n_planes: int


class Stage(NamedTuple):
    first_tree: int
    end_tree: int
    tests: Tests
    steps: Array
    listed: Array
    trees: Array
    exits: Array
    values: Array | None
    first_test_plane: int = FIRST_TEST_PLANE


def sweep_plan(forest: Forest, byte_tables: bool) -> list[Stage]:
    trees = forest.trees
    return list(_stages(forest, crowns_of(trees), 0, len(trees), byte_tables))


def _stages(forest: Forest, crowns: Crowns, first: int, end: int, byte_tables: bool) -> Iterator[Stage]:
    tests, plane = _tests(forest, crowns.split[crowns.starts[first] : crowns.starts[end]])
    n_stages = min(-(-tests.n_planes // STAGE_PLANES), end - first)
    if n_stages > 1:
        for start, stop in pairwise(np.linspace(first, end, n_stages + 1).astype(int).tolist()):
            yield from _stages(forest, crowns, start, stop, byte_tables)
        return
    trees = forest.trees
    order = np.arange(first, end)
    if trees.value.shape[1] == 1:  # outputs are then independent, and each keeps its own order
        order = order[np.argsort(trees.output[order], kind="stable")]
    depth = perfect_depths(trees, crowns)[order]
    steps, programs = _steps(crowns, order, plane, (depth == 0) & (trees.children is not None))
    listed, first_listed = _listed(trees, crowns, order, plane, depth)
    exits, values, tables = _tables(forest, crowns, order, depth, byte_tables)
    table = np.stack([order, trees.output[order], *programs, first_listed, depth, *tables], axis=1)
    yield Stage(first, end, tests, steps, listed, table.astype(np.int32), exits, values)


def _tests(forest: Forest, splits: Array) -> tuple[Tests, Array]:
    """A threshold is one test, "rank >= r" with a side for NaN; a set is the XOR of several.

    Also returns each split's plane.
    """
    trees = forest.trees
    is_set, sets = sets_of(forest, splits)
    plain, firsts = splits[~is_set], trees.set_starts[sets]
    kind = 2 * used_by(forest, splits[is_set]).astype(np.int64) + ~trees.default_left[splits[is_set]]
    equal = _plans.first_equal(kind, firsts, trees.set_starts[sets + 1] - firsts, trees.set_bounds)
    kept, set_number = np.unique(equal, return_inverse=True)
    sizes, used, bounds = set_terms(forest, sets[kept])
    takes_nan = (kind[kept] & 1).astype(np.bool_)
    nan_used = (kind[kept][takes_nan] >> 1).astype(np.int32)

    pages = paged(
        np.concatenate([used_by(forest, plain), used, nan_used]),
        np.concatenate([trees.threshold[plain], bounds, np.full(len(nan_used), np.nan)]),
    )
    nan_left = np.concatenate(
        [trees.default_left[plain], np.ones(len(used), bool), np.zeros(len(nan_used), bool)]
    )
    wanted = 2 * (pages.starts[pages.page] + pages.rank - 1) + nan_left
    needed = np.zeros(2 * len(pages.bounds), np.bool_)
    needed[wanted] = True
    before = starts_of(needed)
    test_plane = FIRST_TEST_PLANE + before[wanted]
    test_starts, made = before[2 * pages.starts], np.flatnonzero(needed)
    rank = (made >> 1) - np.repeat(pages.starts[:-1], np.diff(test_starts)) + 1
    tests = np.stack([HIGH_TABLE * (1 + (made & 1)) + (rank >> 4), rank & 15], axis=1)

    term_starts = starts_of((sizes + takes_nan + 3) & ~3)
    terms = np.full(term_starts[-1], ZEROS, np.uint32)
    places = np.append(ranges(term_starts[:-1], sizes), (term_starts[:-1] + sizes)[takes_nan])
    terms[places] = 8 * test_plane[len(plain) :]

    plane = np.empty(len(splits), np.int64)
    plane[~is_set] = test_plane[: len(plain)]
    plane[is_set] = FIRST_TEST_PLANE + len(made) + set_number
    table, pivots = search_trees(pages)
    first_page = np.searchsorted(pages.used, np.arange(len(forest.used_features) + 1))
    return Tests(
        table,
        pages.bounds,
        pivots,
        first_page.astype(np.int32),
        test_starts.astype(np.int32),
        tests.astype(np.uint8),
        term_starts.astype(np.int32),
        terms,
        FIRST_TEST_PLANE + len(made) + len(kept),
    ), plane


def perfect_depths(trees: Trees, crowns: Crowns) -> Array:
    """For each tree that is cheaper to sweep padded to a perfect one, that depth; otherwise 0."""
    n_nodes = np.diff(crowns.starts)
    depth = np.maximum.reduceat(np.pad(crowns.depth, (0, 1)), crowns.starts[:-1]) * (n_nodes > 0)
    depth = np.clip(depth.astype(np.int64) + 1, 3, 9)
    fits = (depth <= 8) & (1 << depth <= STEP_COST * (n_nodes + 8)) & (n_nodes == np.diff(trees.split_starts))
    found: Array = depth * (fits & (trees.children is not None))
    return found


def _steps(crowns: Crowns, order: Array, plane: Array, by_steps: Array) -> tuple[Array, list[Array]]:
    """The steps of the trees in this order, and the fields of `SweepTree` that go with them."""
    n_nodes = np.diff(crowns.starts)[order] * by_steps
    n_made = (n_nodes + 1) * by_steps
    n_planes = (n_made + 7) & ~7
    offsets = starts_of(n_planes)[:-1]
    _, leaders, group = np.unique(offsets // GROUP_PLANES, return_index=True, return_inverse=True)
    first_plane = FIRST_WORK_PLANE + offsets - offsets[leaders][group]

    node = ranges(crowns.starts[order], n_nodes)
    own, lo, hi = np.repeat(first_plane, n_nodes), crowns.lo[node], crowns.hi[node]
    places = np.where(lo == 0, ONES, own + lo) << 3 | (own + crowns.mid[node]) << 13
    places |= np.where(hi == np.repeat(n_made, n_nodes), ZEROS, own + hi) << 23
    node_steps = 8 * plane[node - crowns.starts[order.min()]] | places << 32
    n_spare = n_planes - n_made  # planes that must read as zero
    spare_steps = ranges(first_plane + n_made, n_spare) << 45
    turn = np.append(np.repeat(group, n_nodes) << 8 | crowns.depth[node], np.repeat(group, n_spare) << 8)
    steps = np.append(node_steps, spare_steps)[np.argsort(turn, kind="stable")]

    n_steps = np.zeros_like(order)
    n_steps[leaders] = np.add.reduceat(n_nodes + n_spare, leaders)
    served = [extreme.reduceat(order, leaders)[group] for extreme in (np.minimum, np.maximum)]
    return np.pad(steps, (0, LOOK_AHEAD)), [n_steps, *served, first_plane, n_planes]


def _listed(trees: Trees, crowns: Crowns, order: Array, plane: Array, depth: Array) -> tuple[Array, Array]:
    """The tests of perfect trees in postorder, or of oblivious ones by level, and where each list starts."""
    oblivious = trees.children is None
    n_nodes = np.diff(crowns.starts)[order] * (oblivious | (depth > 0))
    firsts = starts_of(np.full_like(order, 16) if oblivious else (depth > 0) << depth)
    node = ranges(crowns.starts[order], n_nodes)
    place = crowns.depth[node]
    if not oblivious:  # k subtrees of height h, and the nodes that join them, hold k 2^h - popcount(k) nodes
        height, before = np.repeat(depth, n_nodes) - place, crowns.path[node]
        place = (before + 1 << height) - BITS_SET[before] - 2
    listed = np.full(firsts[-1], ZEROS, np.uint32)  # rows go left where a tree has no node
    listed[np.repeat(firsts[:-1], n_nodes) + place] = plane[node - crowns.starts[order.min()]]
    return np.array([[16], [32], [64]], np.uint32) * listed, firsts[:-1]


def _tables(
    forest: Forest, crowns: Crowns, order: Array, depth: Array, byte_tables: bool
) -> tuple[Array, Array | None, list[Array]]:
    """Exits and leaf values by code, and the fields of `SweepTree` that go with them."""
    trees = forest.trees
    n_leaves = np.diff(trees.leaf_starts)[order]
    n_exits = np.minimum(n_leaves, 256)
    n_codes = 1 << np.maximum(np.maximum(np.frexp(n_exits - 1)[1], depth), 6 * byte_tables)
    firsts = starts_of(n_codes)
    first, code = np.repeat(firsts[:-1], n_exits), ranges(np.zeros_like(order), n_exits)
    exits = np.zeros(firsts[-1], np.uint32)
    if trees.children is None:
        leaf = ranges(trees.leaf_starts[order], n_exits)
    else:
        found, levels = ranges(crowns.starts[order] + order, n_exits), np.repeat(depth, n_exits)
        code = np.where(levels > 0, crowns.exit_path[found] >> (8 - levels), code ^ code >> 1)
        leaf = crowns.exit_leaf[found]
        exits[first + code] = crowns.exit_node[found] | (leaf < 0) << 31
    fields = [firsts[:-1], n_codes, n_leaves <= 256]
    width = trees.value.shape[1]
    if width > MOST_TABLES or forest.linear_leaves is not None:
        return exits, None, fields

    values = aligned_zeros(firsts[-1] * width, trees.value.dtype)
    places = (first * width + code)[:, None] + np.repeat(n_codes, n_exits)[:, None] * np.arange(width)
    values[places] = np.where(leaf[:, None] < 0, -0.0, trees.value[leaf])
    lines, item = values.view(np.uint8), values.itemsize
    for size in (64, 128, 256) if byte_tables else ():  # byte 0 of every value, then byte 1, ...
        own = (
            firsts[:-1][n_codes == size, None] * width * item // 64 + np.arange(size * width * item // 64)
        ).ravel()
        tables = lines.reshape(-1, 64)[own].reshape(-1, size, item)
        lines.reshape(-1, 64)[own] = tables.transpose(0, 2, 1).reshape(-1, 64)
    return exits, values, fields
