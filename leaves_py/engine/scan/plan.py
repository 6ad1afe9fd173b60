"""The scan's layout (see kernel.pxi)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaves_py.engine.crowns import crowns_of
from leaves_py.engine.pages import Pages, paged, set_terms, sets_of, used_by
from leaves_py.forest.arrays import Array, aligned_zeros, owners, ranges, starts_of
from leaves_py.forest.forest import Forest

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
    nan_right, place = ~trees.default_left[plain], slot * n_lanes + lane
    kind = 2 * pages.page + nan_right  # a column is a page with a side for NaN
    n_nan_rows = 0
    if np.count_nonzero(np.bincount(kind)) > 4 * n_lanes:
        kind, n_nan_rows = 2 * pages.page, len(pages.used)
    kinds = np.flatnonzero(np.bincount(kind))
    if len(kinds) > 4 * n_lanes:
        return None
    found = _flips(forest, sets, place[is_set], slot_starts[-1] * n_lanes, n_nan_rows)
    if found is None:
        return None
    set_pages, nan_flips, flips = found
    if n_nan_rows:
        _set_bits(flips, pages.page[nan_right], place[~is_set][nan_right])

    slots = aligned_zeros(slot_starts[-1] * 4 * n_lanes, np.uint8).reshape(-1, 4, n_lanes)
    slots[:, 1] = 255  # no rank is above it
    slots[slot[~is_set], 0, lane[~is_set]] = np.searchsorted(kinds, kind)
    slots[slot[~is_set], 1, lane[~is_set]] = pages.rank - 1
    slots[slot, 2, lane], slots[slot, 3, lane] = crowns.lo, crowns.mid

    columns = np.zeros((len(kinds) + len(set_pages.used), 3), np.int32)
    columns[:, 0] = np.append(pages.used[kinds >> 1], set_pages.used)
    columns[: len(kinds), 1] = 255 * (kinds & 1)
    columns[:, 2] = np.append(kinds >> 1 if n_nan_rows else np.full(len(kinds), -1), nan_flips)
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
