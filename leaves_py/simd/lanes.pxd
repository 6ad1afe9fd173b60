"""The constants and operations of lanes.h. portable.h says what they mean."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "lanes.h" nogil:
    ctypedef uint64_t part  # a vector; declared as an integer so that the bit operators apply
    ctypedef uint64_t flags
    enum:
        PART_BYTES, PARTS, SHUFFLES, TABLE_STEP, CHAINED, WIDE_TABLE, MOST_FLOATS, MOST_DOUBLES, FAST_CHOOSE

    part filled(uint64_t word)
    part bytes_of(uint8_t byte)
    void SETTLE(...)
    part keys_of(part floats)
    part settled(part vector)
    part choose(part mask, part ones, part zeros)
    part add_reals(part a, part b, int width)
    part count_passed(part counts, part bounds, part floats)
    part nans_in(part floats)
    part load_first(const void* address, int width)
    void store_first(void* address, part vector, int width)
    part load_lanes(const char* first, Py_ssize_t stride)
    void trade_lanes(part* vectors)
    part zip_lanes "zip"(part a, part b, int width, int high)
    part deal(part codes, int width)
    part look_up(const uint8_t* table, int size, part index)
    part look_up_items(const uint8_t* table, part index, int width)
    part shuffled(part table, part index)
    part less_a_lane(part index)
    part search_step(part rank, const part* key, const part* pivot, part* apart)

    flags above(part a, part b)
    flags equal(part a, part b)
    flags equal_among(flags among, part a, part b)
    flags flipped(flags some, const uint8_t* bits)
    part where(flags chosen, part yes, part no)
    part pick(flags chosen, const part* table, part index, part others, bint broad)
    uint64_t bits_of(flags chosen)
    int count16(const float* bounds, float x)

    uint64_t in_register(uint64_t word)
    bint seldom(bint condition)
    void prefetch(const void* address)
    void prefetch_far(const void* address)
    int trailing_zeros(uint64_t word)
    uint64_t double_bits(double x)
    double bits_double(uint64_t bits)
    uint32_t float_bits(float x)
