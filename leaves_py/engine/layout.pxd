"""What plans and kernels must agree on. `_plans` gives Python the constants, and each struct as a dtype."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from leaves_py.simd.lanes cimport double_bits, float_bits


cdef enum:
    BLOCK = 512          # rows that the sweep takes at once
    BYTE_CROWN = 255     # splits, if an exit is to fit a byte
    LARGEST_CROWN = 8191  # splits; an exit then takes two bytes
    LOW_BITS = 4         # of a rank
    # A page's tables: "low bits >= i", then "high bits >= i" with and without the rows that are NaN.
    TABLE_PLANES = (1 << LOW_BITS) + 1
    SHORTEST_VECTOR = 16  # bytes of a leaf that vectors.pxi can add
    COARSE_BOUNDS = 16   # of a column of the scan: every 16th boundary, before all 256

cdef enum Ending:  # how the sweep gets from a tree's codes to its leaves' values
    BY_SHUFFLES, BY_LOADS, BY_WIDE_LOADS, BY_VECTORS, BY_DESCENT, BY_LEAVES

cdef struct SetFeature:
    int64_t used, first_bound, n_bounds
    int64_t nan_right  # where each set has a cell of its own

cdef struct ScanColumn:
    int32_t used, nan_rank
    int32_t n_searches  # among 16 boundaries each; none, if the column before has the same page
    int32_t nan_flip  # its row of masks for NaN, or -1; a column of set splits has those for its ranks next

cdef struct ScanTree:
    uint32_t tree, lane, first_exit

cdef struct Page:
    int32_t used, first_bound, n_bounds, levels
    int32_t first_pivot
    int32_t n_tests
    int32_t n_set_tables

cdef struct Test:
    uint16_t high, low  # planes of the page's tables, in eighths

cdef struct SweepTree:
    int32_t tree, output
    int32_t first_step, n_bars, n_steps  # no steps, if it is swept as a perfect or oblivious tree
    int32_t first_test, depth            # if it is; the depth of an oblivious tree counts as 0
    int32_t wide                         # its codes take two bytes
    int32_t ending, n_codes
    int64_t first_exit, first_value

cdef struct SmallNode:
    uint32_t link  # the left child's slot within the tree, above `cell_bits` bits that name the cell
    uint32_t key


cdef inline uint64_t double_key(double x) noexcept nogil:
    """Ordered as the numbers are, with both zeros equal and NaN above all. Masks let loops vectorise."""
    cdef uint64_t middle = <uint64_t>1 << 63, size = double_bits(x) & (middle - 1)
    cdef uint64_t negative = -(double_bits(x) >> 63)
    return (middle + ((size ^ negative) - negative)) | -((0x7FF0000000000000ULL - size) >> 63)


cdef inline uint32_t float_key(float x) noexcept nogil:
    cdef uint32_t middle = <uint32_t>1 << 31, size = float_bits(x) & (middle - 1)
    cdef uint32_t negative = -(float_bits(x) >> 31)
    return (middle + ((size ^ negative) - negative)) | -<uint32_t>(x != x)


cdef inline size_t node_in(size_t slot) noexcept nogil:
    """Where the walk keeps a node: two to every four words.

    The children of split s have the *slots* 2s and 2s + 1, and the trees' roots have those after all splits.
    """
    return 2 * slot - (slot & 1)


cdef inline size_t slot_of(size_t node) noexcept nogil:
    return (node + 1) >> 1
