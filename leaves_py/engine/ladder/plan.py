"""The ladder's layout (see kernel.pxi)."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine._plans import BLOCK, LANE, MOST_COLUMNS
from leaves_py.engine.layout import DTYPES, Abilities, pieces_of, records
from leaves_py.engine.pages import PAGE_BOUNDS, columns_of, paged, used_by
from leaves_py.engine.ranking.plan import Ranker, ranker_of
from leaves_py.forest.arrays import Array, aligned_zeros, starts_of
from leaves_py.forest.forest import Forest

MOST_CHUNKS, MOST_LEAVES = 127, 1 << 15  # of one level and one tree, as a state allows
MOST_BYTES, MOST_SPLITS = 32 << 20, 1 << 20  # of all trees; more would miss every cache, and be slow to plan
DONE = 0x80  # in a state's high byte
SPAN = 4 * BLOCK


class LadderPlan(NamedTuple):
    ranker: Ranker
    columns: Array
    broad: bool
    level_starts: Array  # by tile
    chunk_starts: Array  # by level and vector
    tables: Array
    trees: Array
    exits: Array
    values: Array
    span: int


def suits_ladder(forest: Forest) -> bool:
    """As far as can be told at once."""
    trees = forest.trees
    if trees.children is None or len(trees.set_split) or len(forest.used_features) > MOST_COLUMNS:
        return False
    return len(trees.feature) <= MOST_SPLITS and bool(
        1 < np.diff(trees.leaf_starts).max(initial=0) <= MOST_LEAVES
    )


def ladder_plan(forest: Forest, broad: bool, abilities: Abilities) -> LadderPlan | None:
    """A tree gets one lane of a vector, or all if `broad`. None for too many thresholds or nodes."""
    trees, most = forest.trees, MOST_COLUMNS * PAGE_BOUNDS
    if len(_plans.distinct(trees.feature[: 2 * most], trees.threshold[: 2 * most])[1]) > most:
        return None
    pages = paged(used_by(forest, slice(None)), trees.threshold)
    found = columns_of(pages, trees.default_left)
    if len(found.page) > MOST_COLUMNS:
        return None
    entries, exits = np.empty(2 * len(trees.value), DTYPES["Entry"]), np.empty(len(trees.value), np.uint32)
    entries = entries[: _plans.fill_entries(trees, entries, exits)]
    by_output = trees.value.shape[1] == 1  # outputs are then independent, and each keeps its own order
    order = np.argsort(trees.output * by_output, kind="stable")
    tests = (
        found.number[entries["split"]],
        np.where(entries["split"] < 0, 255, pages.rank[entries["split"]] - 1),
    )
    tiles = _tiles(entries, *tests, np.argsort(order), broad, abilities.part_bytes)
    if tiles is None:
        return None
    ranker = ranker_of(forest, pages, abilities)
    top = (1 << ranker.pages["levels"][found.page]) - 1
    columns = records("LadderColumn", page=found.page, top=top, nan_rank=found.nan_rank)
    columns = np.resize(columns, LANE * pieces_of(len(columns), LANE))
    table = records("LadderTree", tree=order, output=trees.output[order], first_exit=trees.leaf_starts[order])
    values = trees.value[exits, 0]
    return LadderPlan(ranker, columns, broad, *tiles, table, exits, values, SPAN if broad else BLOCK)


def _tiles(
    entries: Array, column: Array, limit: Array, number: Array, broad: bool, part_bytes: int
) -> tuple[Array, Array, Array] | None:
    """Where each tile's levels start, where each vector's chunks of a level do, and the tables.

    `column` and `limit` are by entry, and `number` is each tree's place in the order of adding.
    """
    n_bytes = part_bytes * (1 + broad)  # of a chunk's table
    size = n_bytes if broad else LANE  # of one tree's share of that
    vector, share = np.divmod(number, n_bytes // size)
    tile, spot = np.divmod(vector, LANE)
    tree, (chunk, place) = entries["tree"], np.divmod(entries["place"], size)
    n_levels = np.zeros(tile.max() + 1, np.int32)
    np.maximum.at(n_levels, tile[tree], entries["level"] + 1)
    level_starts = starts_of(n_levels)
    rung = LANE * (level_starts[tile][tree] + entries["level"]) + spot[tree]
    n_chunks = np.zeros(LANE * level_starts[-1], np.int32)
    n_chunks.reshape(-1, LANE)[level_starts[:-1]] = 1
    np.maximum.at(n_chunks, rung, chunk + 1)
    chunk_starts = starts_of(n_chunks)
    if n_chunks.max() > MOST_CHUNKS or chunk_starts[-1] * 4 * n_bytes > MOST_BYTES:
        return None

    tables = aligned_zeros(chunk_starts[-1] * 4 * n_bytes, np.uint8)
    tables.reshape(-1, 4, n_bytes)[:, 1::2] = [[127], [DONE]]  # for the trees that pad the last tile
    chunk = chunk_starts[rung] + chunk
    place, below = 4 * n_bytes * chunk + (share * size)[tree] + place, entries["below"]
    state = np.where(below < 0, DONE << 8 | ~below, below // size << 8 | below % size)
    for k, table in enumerate([column, limit ^ 0x80, state, state >> 8]):
        tables[place + k * n_bytes] = table
    return level_starts, chunk_starts, tables
