"""The operations of lanes.h, and the order-preserving integer keys that plans and kernels share."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "lanes.h" nogil:
    ctypedef uint64_t part  # a vector; declared as an integer so that the bit operators apply
    enum:
        BYTE_TABLES, SHUFFLES, PARTS, PART_BYTES

    part filled(uint64_t word)
    part choose(part mask, part ones, part zeros)
    void prefetch(const void* address)
    int trailing_zeros(uint64_t word)
    uint64_t double_bits(double x)
    double bits_double(uint64_t bits)
    uint32_t float_bits(float x)

    part search_step(part keys, part rank, const uint32_t* level, int depth, uint16_t* apart)
    part low_bytes(const part* dwords)
    void add_values(void* sums, part codes, const uint8_t* table, int size, int width)
    int list_flagged(uint32_t* rows, part codes, const uint8_t* flags, int first, int n)
    part scan_step(part exit, const uint8_t* ranks, int size, const part* slot, const uint8_t* flips)
    int count16(const double* bounds, double x)


cdef inline uint64_t double_key(double x) noexcept nogil:
    """Ordered as the numbers are, with both zeros equal and NaN above all. Masks let loops vectorise."""
    cdef uint64_t middle = <uint64_t>1 << 63, size = double_bits(x) & (middle - 1)
    cdef uint64_t negative = -(double_bits(x) >> 63)
    return (middle + ((size ^ negative) - negative)) | -((0x7FF0000000000000ULL - size) >> 63)


cdef inline uint32_t float_key(float x) noexcept nogil:
    cdef uint32_t middle = <uint32_t>1 << 31, size = float_bits(x) & (middle - 1)
    cdef uint32_t negative = -(float_bits(x) >> 31)
    return (middle + ((size ^ negative) - negative)) | -<uint32_t>(x != x)


cdef inline size_t root_offset(size_t number) noexcept nogil:
    """Where the walk keeps the nth of a run of nodes that are not siblings: two to every four words."""
    return 2 * number - (number & 1)
