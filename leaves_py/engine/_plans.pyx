"""The loops over nodes that building plans needs, and the contents of layout.pxd for Python."""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from leaves_py.engine.layout cimport (
    BLOCK, BYTE_CROWN, BY_LEAVES, BY_LOADS, BY_SHUFFLES, BY_VECTORS, BY_WIDE_LOADS, LANE, LARGEST_CROWN,
    LOW_BITS, MOST_COLUMNS, OPEN, SHORTEST_VECTOR, STEPS_AHEAD, TABLE_PLANES, LadderColumn, LadderTree, Node,
    Page, PageTests, ScanTree, SetFeature, SweepTree, Test, double_key, float_key, key_below, node_in,
)
from leaves_py.simd.lanes cimport trailing_zeros

include "crowns.pxi"
include "walk/nodes.pxi"
include "ladder/rungs.pxi"

cdef int64_t sample[16]  # Cython describes a struct only through a view of one

globals().update(
    BLOCK=BLOCK, BYTE_CROWN=BYTE_CROWN, BY_LEAVES=BY_LEAVES, BY_LOADS=BY_LOADS, BY_SHUFFLES=BY_SHUFFLES,
    BY_VECTORS=BY_VECTORS, BY_WIDE_LOADS=BY_WIDE_LOADS, LANE=LANE, LARGEST_CROWN=LARGEST_CROWN,
    LOW_BITS=LOW_BITS, MOST_COLUMNS=MOST_COLUMNS, SHORTEST_VECTOR=SHORTEST_VECTOR, STEPS_AHEAD=STEPS_AHEAD,
    TABLE_PLANES=TABLE_PLANES,
)


def struct_dtypes():
    return {name: np.asarray(view).dtype for name, view in {
        "SetFeature": <SetFeature[:1]><SetFeature*>sample,
        "ScanTree": <ScanTree[:1]><ScanTree*>sample,
        "Page": <Page[:1]><Page*>sample,
        "PageTests": <PageTests[:1]><PageTests*>sample,
        "LadderColumn": <LadderColumn[:1]><LadderColumn*>sample,
        "LadderTree": <LadderTree[:1]><LadderTree*>sample,
        "Entry": <Entry[:1]><Entry*>sample,
        "Test": <Test[:1]><Test*>sample,
        "SweepTree": <SweepTree[:1]><SweepTree*>sample,
        "Node": <Node[:1]><Node*>sample,
        "CrownNode": <CrownNode[:1]><CrownNode*>sample,
        "CrownExit": <CrownExit[:1]><CrownExit*>sample,
    }.items()}


def distinct_rows(const uint32_t[:, ::1] words):
    """Number the distinct rows: each row's number, and each number's first row."""
    cdef Py_ssize_t n = words.shape[0], width = words.shape[1], i, k, n_found = 0
    cdef int bits = int(2 * n + 1).bit_length()
    numbers, firsts = np.empty(n, np.int32), np.empty(n, np.int32)
    cdef int32_t[::1] number = numbers, first = firsts, table = np.zeros(<int64_t>1 << bits, np.int32)
    cdef uint64_t place, mask = (<uint64_t>1 << bits) - 1
    cdef uint32_t differs
    for i in range(n):
        place = 0
        for k in range(width):
            place = ((place ^ place >> 29) + words[i, k]) * 0x9E3779B97F4A7C15ULL
        place >>= 64 - bits
        while table[place]:
            differs = 0
            for k in range(width):
                differs |= words[i, k] ^ words[first[table[place] - 1], k]
            if not differs:
                break
            place = (place + 1) & mask
        else:
            first[n_found] = i
            n_found += 1
            table[place] = n_found
        number[i] = table[place] - 1
    return numbers, firsts[:n_found]


def distinct(const int32_t[::1] group, const double[::1] bound):
    """The same for pairs of a group and a boundary, where equal numbers count as one."""
    words = np.empty((group.shape[0], 3), np.uint32)
    cdef uint32_t[:, ::1] row = words
    cdef Py_ssize_t i
    for i in range(group.shape[0]):
        row[i, 0], row[i, 1], row[i, 2] = group[i], double_key(bound[i]) >> 32, double_key(bound[i])
    return distinct_rows(words)


def first_equal(const int64_t[::1] kind, const int64_t[::1] firsts, const int64_t[::1] sizes,
                const double[::1] bounds):
    """For each set, the first one of the same kind with the same boundaries."""
    found = np.empty(kind.shape[0], np.int64)
    cdef int64_t[::1] out = found
    cdef dict seen = {}
    cdef Py_ssize_t i
    for i in range(kind.shape[0]):
        content = PyBytes_FromStringAndSize(<char*>&bounds[firsts[i]], 8 * sizes[i])
        out[i] = seen.setdefault((kind[i], content), i)
    return found


def fill_pivots(const Page[::1] pages, const double[::1] bounds, bint sliced, int piece,
                uint32_t[::1] pivots):
    """Each page's pivots in heap order, from index 1 (see ranking/search.pxi and `keys_of`).

    Within a level, each `piece` of a table is chained to the one before, unless that is 0.
    """
    cdef uint32_t heap[256]
    cdef uint32_t key, highest = float_key(INFINITY)
    cdef uint8_t* slices
    cdef Py_ssize_t p
    cdef int size, rank, i, b
    for p in range(pages.shape[0]):
        size, heap[0] = 1 << pages[p].levels, 0
        for rank in range(1, size):
            key = key_below(bounds[pages[p].first_bound + rank - 1] if rank <= pages[p].n_bounds else NAN)
            heap[(size + rank) >> (trailing_zeros(rank) + 1)] = min(key - (key < <uint32_t>1 << 31), highest)
        slices = <uint8_t*>&pivots[pages[p].first_pivot]
        memcpy(slices, heap, 4 * size)
        for i in range(size if sliced else 0):
            key = heap[i] ^ 0x80808080U
            if 0 < 2 * piece <= i and (i ^ (i - piece)) < i - piece:  # the same highest bit
                key = heap[i] ^ heap[i - piece]
            for b in range(4):
                slices[b * size + i] = key >> 8 * b
