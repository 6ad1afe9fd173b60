"""The sweep's layout (see sweep.pxi and planes.pxi)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.arrays import Array, aligned_zeros, ranges, starts_of
from leaves_py.engine import _plans
from leaves_py.engine.crowns import Crowns, crowns_of
from leaves_py.engine.pages import paged, search_trees, set_terms, sets_of, used_by
from leaves_py.forest import Forest
from leaves_py.trees import Trees

ZEROS, ONES, FIRST_WORK_PLANE = 0, 1, 2
GROUP_PLANES = 128  # trees that start within this many planes take their steps in turn, to hide latency
FIRST_TEST_PLANE = FIRST_WORK_PLANE + GROUP_PLANES + 256
HIGH_TABLE = 17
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
    trees: Array
    exits: Array
    values: Array
    first_test_plane: int = FIRST_TEST_PLANE


def sweep_plan(forest: Forest, byte_tables: bool) -> list[Stage]:
    trees = forest.trees
    crowns = _oblivious_crowns(trees) if trees.children is None else crowns_of(trees)
    return list(_stages(forest, crowns, 0, len(trees), byte_tables))


def _oblivious_crowns(trees: Trees) -> Crowns:
    """Each node copies its test to the plane of its own bit."""
    sizes = np.diff(trees.split_starts)
    bit, nothing = ranges(np.zeros_like(sizes), sizes), np.zeros(len(trees.feature), np.int64)
    return Crowns(trees.split_starts, np.arange(len(bit)), nothing, bit, nothing + 16, nothing, *[nothing[:0]] * 2)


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
    steps, programs = _steps(trees, crowns, order, plane)
    exits, values, tables = _tables(trees, crowns, order, byte_tables)
    table = np.stack([order, trees.output[order], *programs, *tables], axis=1).astype(np.int32)
    yield Stage(first, end, tests, steps, table, exits, values)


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
    nan_left = np.concatenate([trees.default_left[plain], np.ones(len(used), bool), np.zeros(len(nan_used), bool)])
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


def _steps(trees: Trees, crowns: Crowns, order: Array, plane: Array) -> tuple[Array, list[Array]]:
    """The steps of the trees in this order, and the fields of `SweepTree` that go with them."""
    n_nodes = np.diff(crowns.starts)[order]
    n_made = n_nodes if trees.children is None else n_nodes + 1
    n_planes = np.maximum((n_made + 7) & ~7, 8)
    offsets = starts_of(n_planes)[:-1]
    _, leaders, group = np.unique(offsets // GROUP_PLANES, return_index=True, return_inverse=True)
    first_plane = FIRST_WORK_PLANE + offsets - offsets[leaders][group]

    node = ranges(crowns.starts[order], n_nodes)
    own, lo, hi = np.repeat(first_plane, n_nodes), crowns.lo[node], crowns.hi[node]
    places = np.where(lo == 0, ONES, own + lo) << 3 | (own + crowns.mid[node]) << 13
    places |= np.where(hi >= np.repeat(n_made, n_nodes), ZEROS, own + hi) << 23
    node_steps = 8 * plane[node - crowns.starts[order.min()]] | places << 32
    n_spare = n_planes - n_made  # planes that must read as zero
    spare_steps = ranges(first_plane + n_made, n_spare) << 45
    turn = np.append(np.repeat(group, n_nodes) << 8 | crowns.depth[node], np.repeat(group, n_spare) << 8)
    steps = np.append(node_steps, spare_steps)[np.argsort(turn, kind="stable")]

    n_steps = np.zeros_like(order)
    n_steps[leaders] = np.add.reduceat(n_nodes + n_spare, leaders)
    served = [extreme.reduceat(order, leaders)[group] for extreme in (np.minimum, np.maximum)]
    return steps, [n_steps, *served, first_plane, n_planes]


def _tables(trees: Trees, crowns: Crowns, order: Array, byte_tables: bool) -> tuple[Array, Array, list[Array]]:
    """Exits and leaf values by code, and the fields of `SweepTree` that go with them."""
    n_leaves = np.diff(trees.leaf_starts)[order]
    whole = n_leaves <= 256
    n_exits = np.minimum(n_leaves, 256)
    n_codes = np.maximum(1 << np.frexp(n_exits - 1)[1].astype(np.int64), 64 if byte_tables else 1)
    firsts = starts_of(n_codes)
    position = ranges(np.zeros_like(order), n_exits)
    exits = np.zeros(firsts[-1], np.uint32)
    if trees.children is None:
        code, leaf = position, ranges(trees.leaf_starts[order], n_exits)
    else:
        found = ranges(crowns.starts[order] + order, n_exits)
        code, leaf = position ^ position >> 1, crowns.exit_leaf[found]
        exits[np.repeat(firsts[:-1], n_exits) + code] = crowns.exit_node[found]

    values = aligned_zeros(firsts[-1], trees.value.dtype)
    values[np.repeat(firsts[:-1], n_exits) + code] = trees.value[leaf, 0]
    as_bytes, width = values.view(np.uint8), values.itemsize
    for size in (64, 128, 256) if byte_tables else ():  # byte 0 of every value, then byte 1, ...
        lines = (firsts[:-1][n_codes == size, None] * width // 64 + np.arange(size * width // 64)).ravel()
        tables = as_bytes.reshape(-1, 64)[lines].reshape(-1, size, width)
        as_bytes.reshape(-1, 64)[lines] = tables.transpose(0, 2, 1).reshape(-1, 64)
    return exits, values, [firsts[:-1], n_codes, whole]
