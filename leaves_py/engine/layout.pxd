"""What plans and kernels must agree on. `_plans` gives Python the constants, and each struct as a dtype."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from leaves_py.simd.lanes cimport double_bits, float_bits


cdef enum:
    BLOCK = 512          # rows that the sweep takes at once
    LANE = 16            # bytes of a vector that any shuffle can reach
    BYTE_CROWN = 255     # splits, if an exit is to fit a byte
    LARGEST_CROWN = 8191  # splits; an exit then takes two bytes
    STEPS_AHEAD = 24     # of the step in hand, is the one whose test is prefetched
    LOW_BITS = 4         # of a rank
    # A page's tables: "low bits >= i", then "high bits >= i" with and without the rows that are NaN.
    TABLE_PLANES = (1 << LOW_BITS) + 1
    SHORTEST_VECTOR = 16  # bytes of a leaf that vectors.pxi can add
    OPEN = 1 << 30       # marks an exit from which rows descend
    MOST_COLUMNS = 256   # of ranks, for the scan and the ladder, which name them in a byte

cdef enum Ending:  # how the sweep gets from a tree's codes to its leaves' values
    BY_SHUFFLES, BY_LOADS, BY_WIDE_LOADS, BY_VECTORS, BY_LEAVES

cdef struct SetFeature:
    int64_t used, first_bound, n_bounds
    int64_t nan_right  # where each set has a cell of its own

cdef struct ScanTree:
    uint32_t tree, lane, first_exit

cdef struct Page:
    int32_t used, first_bound, n_bounds, levels
    int32_t first_pivot

cdef struct PageTests:  # a page's first comparison, plane of a set, and byte of the sets' tables
    int32_t comparison, set_plane, table_byte

cdef struct Test:
    uint16_t high, low  # planes of the page's tables, in eighths

cdef struct SweepTree:
    int32_t tree, output
    int32_t first_step, n_steps          # no steps, if it is swept as a perfect or oblivious tree
    int32_t first_test, depth            # if it is; the depth of an oblivious tree counts as 0
    int32_t wide                         # its codes take two bytes
    int32_t is_open                      # it is larger than its crown
    int32_t ending, n_codes
    int64_t first_exit, first_value

cdef struct LadderColumn:
    int32_t page
    int32_t top, nan_rank  # what the search gives NaN, and what the column does

cdef struct LadderTree:
    int32_t tree, output, first_exit

cdef struct Node:
    uint32_t link  # how far on its left child is, above `cell_bits` bits that name a cell
    uint32_t key   # that of the highest float32 below the threshold; or a leaf's value, or the number of that


cdef inline uint64_t double_key(double x) noexcept nogil:
    """Ordered as the numbers are, with both zeros equal and NaN above all. Masks let loops vectorise."""
    cdef uint64_t middle = <uint64_t>1 << 63, size = double_bits(x) & (middle - 1)
    cdef uint64_t negative = -(double_bits(x) >> 63)
    return (middle + ((size ^ negative) - negative)) | -((0x7FF0000000000000ULL - size) >> 63)


cdef inline uint32_t float_key(float x) noexcept nogil:
    cdef uint32_t middle = <uint32_t>1 << 31, size = float_bits(x) & (middle - 1)
    cdef uint32_t negative = -(float_bits(x) >> 31)
    return (middle + ((size ^ negative) - negative)) | -<uint32_t>(x != x)


cdef inline uint32_t key_below(double bound) noexcept nogil:
    return float_key(<float>bound) + (<double><float>bound < bound) - 1


cdef inline size_t node_in(size_t tree, size_t slot) noexcept nogil:
    """Where the walk keeps a child of split s, whose *slot* is 2s or 2s + 1.

    A pair of nodes before each tree's children starts with its root, which is thus at twice its first leaf.
    """
    return slot + 2 * (tree + 1)
