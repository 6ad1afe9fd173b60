"""How a stage of the sweep makes one plane for each distinct test (see tests.pxi)."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine._plans import LOW_BITS, TABLE_PLANES
from leaves_py.engine.layout import OVERRUN, Abilities, for_look_up, records
from leaves_py.engine.pages import Pages, paged, set_terms, sets_of, used_by
from leaves_py.engine.ranking.plan import Ranker, ranker_of
from leaves_py.forest.arrays import Array, aligned_zeros, owners, ranges, starts_of
from leaves_py.forest.forest import Forest

ZEROS = 0  # the plane before those of the tests
FEW_TERMS = 4  # and one for each piece of a page's table: as dear to XOR as to look up


class Tests(NamedTuple):
    """Planes come in this order: zeros, comparisons, sets by tables, and sets by XOR."""

    ranker: Ranker
    by_page: Array
    comparisons: Array
    set_tables: Array
    term_starts: Array
    terms: Array
    n_planes: int


def tests_of(forest: Forest, splits: Array, abilities: Abilities) -> tuple[Tests, Array]:
    """A threshold is one comparison, "rank >= r" with a side for NaN. A set is the XOR of its *terms*: such
    a comparison for each boundary, and one more if it takes NaN. Also returns each split's plane."""
    trees = forest.trees
    is_set, sets = sets_of(forest, splits)
    plain = splits[~is_set]
    set_number, owner, used, bounds = _distinct_sets(forest, splits[is_set], sets)
    pages = paged(np.append(used_by(forest, plain), used), np.append(trees.threshold[plain], bounds))
    nan_left = np.append(trees.default_left[plain], ~np.isnan(bounds))
    ranker = ranker_of(forest, pages, abilities)
    levels = ranker.pages["levels"].astype(np.int64)

    # A *piece* is a set's terms in one page. A long one comes from a table, and is then one term.
    page, rank = pages.page[len(plain) :], pages.rank[len(plain) :]
    opens = (np.diff(owner, prepend=-1) != 0) | (np.diff(page, prepend=-1) != 0)
    piece = np.cumsum(opens) - 1
    is_long = np.bincount(piece) > FEW_TERMS + (1 << levels[page[opens]]) // abilities.table_step
    is_long &= bool(abilities.shuffles)
    tabled = is_long[piece]
    bit, n_set_tables = _table_bits(page[opens][is_long], len(levels))
    tabled_bit = bit[np.cumsum(is_long)[piece[tabled]] - 1]
    set_tables = _set_tables(
        np.repeat(levels, n_set_tables), tabled_bit, rank[tabled], np.isnan(bounds[tabled]), abilities
    )

    compared = np.append(np.ones(len(plain), np.bool_), ~tabled)
    comparisons, n_tests, number = _comparisons(pages, compared, nan_left)
    planes = np.empty(len(compared), np.int64)
    planes[compared], planes[~compared] = 1 + number, 1 + len(comparisons) + tabled_bit
    n_planes = 1 + len(comparisons) + 8 * int(n_set_tables.sum())

    kept = opens | ~tabled
    n_sets = set_number.max(initial=-1) + 1
    term_starts, terms, set_plane = _xors(owner[kept], planes[len(plain) :][kept], n_sets, n_planes)
    plane = np.empty(len(splits), np.int64)
    plane[~is_set], plane[is_set] = planes[: len(plain)], set_plane[set_number]
    by_page = records(
        "PageTests",
        comparison=starts_of(n_tests),
        set_plane=1 + len(comparisons) + 8 * starts_of(n_set_tables),
        table_byte=starts_of(n_set_tables << levels),
    )
    n_planes += len(term_starts) - 1
    return Tests(ranker, by_page, comparisons, set_tables, term_starts, terms, n_planes), plane


def _distinct_sets(forest: Forest, splits: Array, sets: Array) -> tuple[Array, Array, Array, Array]:
    """Each split's number among the distinct sets; and for each term its set, used feature and boundary."""
    trees = forest.trees
    firsts, own, takes_nan = trees.set_starts[sets], used_by(forest, splits), ~trees.default_left[splits]
    kind = 2 * own.astype(np.int64) + takes_nan
    equal = _plans.first_equal(kind, firsts, trees.set_starts[sets + 1] - firsts, trees.set_bounds)
    kept, number = np.unique(equal, return_inverse=True)
    sizes, _, numbers = set_terms(forest, sets[kept])
    starts = starts_of(sizes + takes_nan[kept])
    owner, bounds = owners(starts), np.full(starts[-1], np.nan)
    bounds[ranges(starts[:-1], sizes)] = numbers
    return number, owner, own[kept][owner], bounds


def _comparisons(pages: Pages, chosen: Array, nan_left: Array) -> tuple[Array, Array, Array]:
    """The distinct `Test`s of the chosen boundaries, their count in each page, and each boundary's own."""
    wanted = (2 * (pages.starts[pages.page] + pages.rank - 1) + nan_left)[chosen]
    needed = np.zeros(2 * len(pages.bounds), np.bool_)
    needed[wanted] = True
    before, made = starts_of(needed), np.flatnonzero(needed)
    counts = np.diff(before[2 * pages.starts])
    high, low = np.divmod((made >> 1) - np.repeat(pages.starts[:-1], counts) + 1, 1 << LOW_BITS)
    high += TABLE_PLANES * (1 + (made & 1))
    return records("Test", high=8 * high, low=8 * low), counts, before[wanted]


def _table_bits(page: Array, n_pages: int) -> tuple[Array, Array]:
    """A table serves eight pieces of one page, a bit each: 8 * its table + its bit, and tables by page."""
    counts = np.bincount(page, minlength=n_pages)
    n_tables = (counts + 7) // 8
    bit = np.empty(len(page), np.int64)
    bit[np.argsort(page, kind="stable")] = ranges(8 * starts_of(n_tables)[:-1], counts)
    return bit, n_tables


def _set_tables(levels: Array, bit: Array, rank: Array, for_nan: Array, abilities: Abilities) -> Array:
    """Tables of 2^levels bytes by rank, end to end, from each term's bit and rank."""
    starts = starts_of(1 << levels)
    found = aligned_zeros(starts[-1] + OVERRUN, np.uint8)
    place = np.where(for_nan, starts[(bit >> 3) + 1] - 1, starts[bit >> 3] + rank)
    np.add.at(found, place, (1 << (bit & 7)).astype(np.uint8))  # no bit is named twice
    for level in np.unique(levels):
        own = starts[:-1][levels == level, None] + np.arange(1 << level)
        tables = found[own]
        tables[:, :-1] = np.bitwise_xor.accumulate(tables[:, :-1], axis=1)
        found[own] = for_look_up(tables, abilities)
    return found


def _xors(owner: Array, planes: Array, n_sets: int, first_plane: int) -> tuple[Array, Array, Array]:
    """The terms of the sets that have several, in eighths of planes and in fours; and every set's plane."""
    sizes = np.bincount(owner, minlength=n_sets)
    several = sizes > 1
    set_plane = np.full(n_sets, ZEROS)
    set_plane[owner] = planes
    set_plane[several] = first_plane + np.arange(np.count_nonzero(several))
    starts = starts_of((sizes[several] + 3) & ~3)
    terms = np.full(starts[-1], ZEROS, np.uint32)
    terms[ranges(starts[:-1], sizes[several])] = 8 * planes[several[owner]]
    return starts.astype(np.int32), terms, set_plane
