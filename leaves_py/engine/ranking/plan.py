"""What ranking needs, for a block of rows (see search.pxi) and for one (see rows.pxi)."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine.layout import OVERRUN, Abilities, records
from leaves_py.engine.pages import Pages
from leaves_py.forest.arrays import Array, aligned_zeros, ranges, starts_of
from leaves_py.forest.forest import Forest


class Search(NamedTuple):
    bounds: Array
    pivots: Array


class Ranker(NamedTuple):
    pages: Array
    exact: Search
    flushing: Search
    first_page: Array


class RowRanker(NamedTuple):
    used: Array
    first_bounds: Array
    nan_ranks: Array
    coarse: Array
    bounds: Array
    exact_bounds: Array
    n_columns: int


def row_ranker_of(pages: Pages, page: Array, nan_ranks: Array, abilities: Abilities) -> RowRanker:
    """For columns with these pages, and these ranks for NaN."""
    sizes, n_columns, n_lanes = np.diff(pages.starts), len(page), abilities.part_bytes // 4
    starts, n_padded = starts_of(sizes + 16 & ~15), n_columns + 15 & ~15
    exact, page = np.full(starts[-1] + 256 + 16, np.nan), np.resize(page, n_padded)  # NaN's rank may be any
    exact[ranges(starts[:-1], sizes)] = pages.bounds
    with np.errstate(over="ignore"):
        near = exact.astype(np.float32)
        fine = np.where(near < exact, np.nextafter(near, np.inf), near)
    places = starts[page, None] + np.arange(15, sizes.max(initial=0), 16)
    coarse = fine[np.minimum(places, starts[page + 1, None] - 1)]
    coarse = coarse.reshape(n_padded // n_lanes, n_lanes, places.shape[1]).swapaxes(1, 2)
    firsts, nan_ranks = starts[page].astype(np.int32), np.resize(nan_ranks.astype(np.int32), n_padded)
    nan_ranks, coarse, fine = map(_aligned, (nan_ranks, coarse, fine))
    return RowRanker(pages.used[page], firsts, nan_ranks, coarse, fine, exact, n_columns)


def _aligned(array: Array) -> Array:
    found = aligned_zeros(array.size, array.dtype).reshape(array.shape)
    found[...] = array
    return found


def ranker_of(forest: Forest, pages: Pages, abilities: Abilities) -> Ranker:
    sizes = np.diff(pages.starts)
    levels = np.frexp(sizes + 1)[1].astype(np.int64)
    table = records(
        "Page",
        used=pages.used,
        first_bound=pages.starts[:-1],
        n_bounds=sizes,
        levels=levels,
        first_pivot=starts_of(1 << levels)[:-1],
    )
    first_page = np.searchsorted(pages.used, np.arange(len(forest.used_features) + 1)).astype(np.int32)
    exact, flush = _search(table, pages.bounds, abilities), forest.reading.flush
    flushing = _search(table, _flushed(pages.bounds, flush), abilities) if flush else exact
    return Ranker(table, exact, flushing, first_page)


def _flushed(bounds: Array, flush: float) -> Array:
    """Boundaries that give a value the rank that it would have if those up to `flush` in size were zero."""
    return np.where(
        np.abs(bounds) <= flush, np.where(bounds > 0, np.nextafter(flush, np.inf), -flush), bounds
    )


def _search(pages: Array, bounds: Array, abilities: Abilities) -> Search:
    pivots = aligned_zeros(int((1 << pages["levels"]).sum()) + OVERRUN, np.uint32)
    _plans.fill_pivots(pages, bounds, abilities.shuffles, abilities.table_step * abilities.chained, pivots)
    return Search(bounds, pivots)
