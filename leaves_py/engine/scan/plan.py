"""The scan's layout (see kernel.pxi)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.engine._plans import MOST_COLUMNS
from leaves_py.engine.crowns import Crowns, depths_of
from leaves_py.engine.layout import Abilities, pieces_of, records
from leaves_py.engine.pages import Pages, columns_of, paged, set_terms, sets_of, used_by
from leaves_py.engine.ranking.plan import RowRanker, row_ranker_of
from leaves_py.forest.arrays import Array, aligned_zeros, owners, ranges, starts_of
from leaves_py.forest.forest import Forest

MOST_FLIP_BYTES = 32 << 20


class ScanPlan(NamedTuple):
    thresholds: RowRanker
    sets: RowRanker
    first_flips: Array
    n_nan_rows: int
    n_pieces: int
    n_groups: int
    slot_starts: Array
    slots: Array
    flips: Array
    trees: Array
    by_output: Array
    output_starts: Array
    exits: Array | None
    values: Array | None  # if every exit is a constant leaf
    numbers: Array | None  # if every exit is a leaf
    descends: bool
    perfect: bool
    steps_below: float


def scan_plan(forest: Forest, crowns: Crowns, abilities: Abilities) -> ScanPlan | None:
    """None if the model has too many columns or categories, or oblivious trees that are deep or masked."""
    trees, n_lanes, nodes = forest.trees, abilities.part_bytes, crowns.nodes
    oblivious, descends = trees.children is None, bool(crowns.is_open.any())
    is_set, sets = sets_of(forest, nodes["split"])
    plain = nodes["split"][~is_set]
    pages = paged(used_by(forest, plain), trees.threshold[plain])
    nan_right = ~trees.default_left[plain]
    ranked, n_nan_rows = columns_of(pages, ~nan_right), 0
    if len(ranked.page) > MOST_COLUMNS:
        ranked, n_nan_rows = columns_of(pages, np.ones_like(nan_right)), len(pages.used)
    if (n_ranked := len(ranked.page)) > MOST_COLUMNS:
        return None

    n_pieces = pieces_of(n_ranked, abilities.table_step)
    sizes, depths = np.diff(crowns.starts), depths_of(crowns).clip(1, 9)
    lane_of_tree, slot_starts = _groups(sizes, n_lanes)
    padded = _groups((1 << depths) - 1, n_lanes)
    perfect = not (oblivious or descends or len(sets) or n_nan_rows) and depths.max() <= 8
    perfect = perfect and _is_cheaper(padded[1], slot_starts[-1], n_pieces)
    if perfect:
        lane_of_tree, slot_starts = padded
    first_slot = slot_starts[lane_of_tree // n_lanes]
    slot, lane = ranges(first_slot, sizes), np.repeat(lane_of_tree % n_lanes, sizes)
    if perfect:
        slot = np.repeat(first_slot, sizes) + (1 << nodes["depth"]) - 1 + nodes["path"]

    place = slot * n_lanes + lane
    found = _flips(forest, sets, place[is_set], slot_starts[-1] * n_lanes, n_nan_rows)
    if found is None:
        return None
    set_pages, first_flips, flips = found
    if oblivious and (flips.size or sizes.max() > 8):
        return None
    if n_nan_rows:
        _set_bits(flips, pages.page[nan_right], place[~is_set][nan_right])

    slots = aligned_zeros(slot_starts[-1] * (3 - perfect) * n_lanes, np.uint8).reshape(
        -1, 3 - perfect, n_lanes
    )
    slots[:, 1] = 127  # no rank is above it
    slots[slot[~is_set], 0, lane[~is_set]] = ranked.number
    slots[slot[~is_set], 1, lane[~is_set]] = (pages.rank - 1) ^ 0x80
    if not perfect:
        slots[slot, 2, lane] = 1 << nodes["depth"] if oblivious else nodes["last_right"]

    set_columns = np.arange(len(set_pages.used))
    first_exit, exits, values = trees.leaf_starts, crowns.exits, None
    if perfect:
        first_exit, exits = _by_path(crowns, np.diff(slot_starts)[lane_of_tree // n_lanes] + 1)
    elif not oblivious:
        first_exit, exits = _by_turn(crowns)
    numbers = None
    if not descends:
        leaf = np.arange(len(trees.value)) if oblivious else exits["leaf"]
        own = np.arange(len(trees.value)) - trees.leaf_starts[owners(trees.leaf_starts)]
        numbers = (own if trees.leaf_id is None else trees.leaf_id)[leaf].astype(np.int32)
    if not descends and forest.linear_leaves is None:
        values = trees.value if oblivious else trees.value[exits["leaf"]]
    table = records("ScanTree", tree=np.arange(len(trees)), lane=lane_of_tree, first_exit=first_exit[:-1])
    return ScanPlan(
        row_ranker_of(pages, ranked.page, ranked.nan_rank, abilities),
        row_ranker_of(set_pages, set_columns, np.zeros_like(set_columns), abilities),
        first_flips,
        n_nan_rows,
        n_pieces,
        len(slot_starts) - 1,
        np.pad(slot_starts, (0, 3), "edge").astype(np.int32),
        slots,
        flips,
        table,
        table[np.argsort(trees.output, kind="stable")],
        starts_of(np.bincount(trees.output, minlength=forest.n_outputs)),
        None if oblivious else exits["node"].astype(np.uint32),
        values,
        numbers,
        descends,
        perfect,
        crowns.steps_below,
    )


def _groups(sizes: Array, n_lanes: int) -> tuple[Array, Array]:
    """Trees take lanes from the largest down: each tree's lane, and where each group's slots start."""
    return np.argsort(np.argsort(-sizes, kind="stable")), starts_of(np.sort(sizes)[::-1][::n_lanes])


def _is_cheaper(perfect_starts: Array, n_slots: int, n_pieces: int) -> bool:
    """Whether these groups of perfect trees take fewer operations than so many plain slots."""
    n_levels = np.log2(np.diff(perfect_starts) + 1).sum()
    return bool(2 * perfect_starts[-1] + (4 + n_pieces) * n_levels < (2 + n_pieces) * n_slots)


def _by_turn(crowns: Crowns) -> tuple[Array, Array]:
    """A row whose last turn to the right is at some node takes the first exit of that node's right side."""
    tree, starts = owners(crowns.starts), crowns.starts + np.arange(len(crowns.starts))
    order = np.arange(len(crowns.exits))
    order[np.arange(len(tree)) + tree + 1] = starts[tree] + crowns.nodes["mid"]
    return starts, crowns.exits.take(order)


def _by_path(crowns: Crowns, n_paths: Array) -> tuple[Array, Array]:
    """Rows go left where a tree has no node, so the other paths there are never taken."""
    tree, starts = owners(crowns.starts + np.arange(len(crowns.starts))), starts_of(n_paths)
    order = np.zeros(starts[-1], np.int64)
    order[starts[tree] + (crowns.exits["path"] * n_paths[tree] >> 8)] = np.arange(len(tree))
    return starts, crowns.exits.take(order)


def _set_bits(flips: Array, row: Array, place: Array) -> None:
    """No bit is named twice, so adding sets it."""
    np.add.at(
        flips.reshape(-1), row * flips.shape[1] + (place >> 6), np.uint64(1) << (place & 63).astype(np.uint64)
    )


def _flips(
    forest: Forest, sets: Array, place: Array, n_places: int, n_spare_rows: int
) -> tuple[Pages, Array, Array] | None:
    """For each page of set boundaries, rows with a bit for each node that goes right: for NaN, then by rank.

    Returns the pages, each one's first row, and the rows. A feature's pages combine by XOR.
    """
    sizes, used, bounds = set_terms(forest, sets)
    splits = forest.trees.set_split[sets]
    pages = paged(np.append(used, used_by(forest, splits)), np.append(bounds, np.full(len(sets), np.nan)))
    row_starts = n_spare_rows + starts_of(np.diff(pages.starts) + 2)
    width = (n_places + 511) // 512 * 8 if row_starts[-1] else 0
    if 8 * row_starts[-1] * width > MOST_FLIP_BYTES:
        return None
    flips = aligned_zeros(row_starts[-1] * width, np.uint64).reshape(row_starts[-1], width)
    page, own_page = np.split(pages.page, [len(used)])
    _set_bits(flips, row_starts[page] + 1 + pages.rank[: len(used)], np.repeat(place, sizes))
    for start, stop in pairwise(row_starts):
        np.bitwise_xor.accumulate(flips[start:stop], out=flips[start:stop])
    takes_nan = ~forest.trees.default_left[splits]
    _set_bits(flips, row_starts[own_page[takes_nan]], place[takes_nan])
    return pages, row_starts[:-1], flips
