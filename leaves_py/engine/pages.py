"""Sorted boundaries, against which the kernels rank values."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.forest.arrays import Array, ranges, starts_of
from leaves_py.forest.forest import Forest

PAGE_BOUNDS = 254  # so that a byte holds every rank, and one more for NaN


class Pages(NamedTuple):
    """Each used feature's distinct boundaries, ascending with NaN last, cut into pages.

    A value's *rank* in a page is the number of its boundaries at or below the value.
    """

    used: Array  # each page's feature
    starts: Array
    bounds: Array
    # For each boundary that was asked for: its page, and the lowest rank that passes it.
    page: Array
    rank: Array


def paged(used: Array, bounds: Array, most: int = PAGE_BOUNDS) -> Pages:
    number, first = _plans.distinct(used, bounds)
    order = np.lexsort((bounds[first], used[first]))
    owner = used[first[order]]
    rank = (np.arange(len(owner)) - np.searchsorted(owner, owner)) % most + 1
    opens = np.flatnonzero(rank == 1)
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    place = place[number]
    page = np.cumsum(rank == 1) - 1
    return Pages(owner[opens], np.append(opens, len(owner)), bounds[first[order]], page[place], rank[place])


class Columns(NamedTuple):
    """A *column* is a page with a rank for NaN. One serves a page if its splits agree on where among the
    numbers NaN belongs; otherwise it has NaN lowest, and a second, after all pages, has it highest."""

    page: Array
    nan_rank: Array
    number: Array  # of the column that each split tests


def columns_of(pages: Pages, nan_left: Array) -> Columns:
    """`pages` was made of the splits' thresholds."""
    lowest, highest = np.zeros(len(pages.used), np.int64), np.full(len(pages.used), 255)
    np.maximum.at(lowest, pages.page, pages.rank * ~nan_left)
    np.minimum.at(highest, pages.page, np.where(nan_left, pages.rank - 1, 255))
    torn = lowest > highest
    seconds, n_pages = np.flatnonzero(torn), len(torn)
    number = np.where(torn[pages.page] & ~nan_left, n_pages + starts_of(torn)[pages.page], pages.page)
    nan_rank = np.append(lowest * ~torn, np.full(len(seconds), 255))
    return Columns(np.append(np.arange(n_pages), seconds), nan_rank, number)


def used_by(forest: Forest, splits: Array | slice) -> Array:
    """Each split's feature, as a place among the used features."""
    used: Array = forest.used_numbers[forest.trees.feature[splits]] - 1
    return used


def sets_of(forest: Forest, splits: Array) -> tuple[Array, Array]:
    """Which of these splits are set splits, and the numbers of their sets."""
    set_split = forest.trees.set_split
    number = np.searchsorted(set_split, splits)
    is_set = np.append(set_split, -1)[number] == splits
    return is_set, number[is_set]


def set_terms(forest: Forest, sets: Array) -> tuple[Array, Array, Array]:
    """The boundaries of some sets in a row: each set's count, and each boundary's used feature and value."""
    trees = forest.trees
    sizes = trees.set_starts[sets + 1] - trees.set_starts[sets]
    used = np.repeat(used_by(forest, trees.set_split[sets]), sizes)
    return sizes, used, trees.set_bounds[ranges(trees.set_starts[sets], sizes)]
