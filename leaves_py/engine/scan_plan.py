"""The scan's layout (see scan.pxi)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.arrays import Array, aligned_zeros, owners, ranges, starts_of
from leaves_py.engine.crowns import crowns_of
from leaves_py.engine.pages import Pages, paged, set_terms, sets_of, used_by
from leaves_py.forest import Forest

MOST_FLIP_BYTES = 32 << 20


class ScanPlan(NamedTuple):
    columns: Array  # those that thresholds compare with, then those of sets
    n_ranked: int
    bounds: Array
    n_groups: int
    slot_starts: Array
    slots: Array
    flips: Array
    trees: Array
    exits: Array
    values: Array


def scan_plan(forest: Forest, n_lanes: int) -> ScanPlan | None:
    """None if the model has too many columns or categories for the scan."""
    trees = forest.trees
    crowns = crowns_of(trees)
    sizes = np.diff(crowns.starts)
    lane_of_tree = np.argsort(np.argsort(-sizes, kind="stable"))
    # Trees take lanes from the largest down, and a group has a slot for each node of its first tree.
    slot_starts = starts_of(np.sort(sizes)[::-1][::n_lanes])
    slot = ranges(slot_starts[lane_of_tree // n_lanes], sizes)
    lane = np.repeat(lane_of_tree % n_lanes, sizes)

    is_set, sets = sets_of(forest, crowns.split)
    plain = crowns.split[~is_set]
    pages = paged(used_by(forest, plain), trees.threshold[plain])
    kind = 2 * pages.page + ~trees.default_left[plain]  # a column is a page with a side for NaN
    kinds = np.flatnonzero(np.bincount(kind))
    if len(kinds) > 4 * n_lanes:
        return None
    found = _flips(forest, sets, (slot * n_lanes + lane)[is_set], slot_starts[-1] * n_lanes)
    if found is None:
        return None
    set_pages, first_flips, flips = found

    slots = aligned_zeros(slot_starts[-1] * 4 * n_lanes, np.uint8).reshape(-1, 4, n_lanes)
    slots[:, 1] = 255  # no rank is above it
    slots[slot[~is_set], 0, lane[~is_set]] = np.searchsorted(kinds, kind)
    slots[slot[~is_set], 1, lane[~is_set]] = pages.rank - 1
    slots[slot, 2, lane], slots[slot, 3, lane] = crowns.lo, crowns.mid

    columns = np.zeros((len(kinds) + len(set_pages.used), 3), np.int32)
    columns[:, 0] = np.append(pages.used[kinds >> 1], set_pages.used)
    columns[: len(kinds), 1], columns[len(kinds) :, 2] = 255 * (kinds & 1), first_flips
    fine = np.concatenate([_padded(pages)[kinds >> 1], _padded(set_pages)])
    bounds = aligned_zeros(len(fine) * (16 + 256), np.float64).reshape(-1, 16 + 256)
    bounds[:, :16], bounds[:, 16:] = fine[:, 15::16], fine
    table = np.stack([lane_of_tree, crowns.starts[:-1] + np.arange(len(trees))], axis=1)
    return ScanPlan(
        columns,
        len(kinds),
        bounds,
        len(slot_starts) - 1,
        np.pad(slot_starts, (0, 3), "edge").astype(np.int32),
        slots,
        flips,
        table.astype(np.uint32),
        crowns.exit_node.astype(np.uint32),
        trees.value[crowns.exit_leaf, 0],
    )


def _padded(pages: Pages) -> Array:
    page = owners(pages.starts)
    bounds = np.full((len(pages.used), 256), np.nan)
    bounds[page, np.arange(len(page)) - pages.starts[page]] = pages.bounds
    return bounds


def _flips(forest: Forest, sets: Array, place: Array, n_places: int) -> tuple[Pages, Array, Array] | None:
    """For each page of set boundaries and each rank in it, a bit for each node that it turns right.

    Returns the pages, each one's row for rank 0, and the rows. A feature's pages combine by XOR.
    """
    sizes, used, bounds = set_terms(forest, sets)
    splits = forest.trees.set_split[sets]
    pages = paged(np.append(used, used_by(forest, splits)), np.append(bounds, np.full(len(sets), np.nan)))
    row_starts = starts_of(np.diff(pages.starts) + 2)
    width = (n_places + 511) // 512 * 8 if len(sets) else 0
    if 8 * row_starts[-1] * width > MOST_FLIP_BYTES:
        return None
    flips = aligned_zeros(row_starts[-1] * width, np.uint64).reshape(row_starts[-1], width)
    word, bit = place >> 6, np.uint64(1) << (place & 63).astype(np.uint64)
    page, own_page = np.split(pages.page, [len(used)])
    rows = row_starts[page] + 1 + pages.rank[: len(used)]
    np.add.at(flips.reshape(-1), rows * width + np.repeat(word, sizes), np.repeat(bit, sizes))
    for start, stop in pairwise(row_starts):
        np.bitwise_xor.accumulate(flips[start:stop], out=flips[start:stop])
    takes_nan = ~forest.trees.default_left[splits]
    np.add.at(flips.reshape(-1), (row_starts[own_page] * width + word)[takes_nan], bit[takes_nan])
    return pages, row_starts[:-1] + 1, flips
