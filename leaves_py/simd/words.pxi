# Looks 32-bit words up by shuffles, in the *slices* of a table: item 0 of every word, then item 1, and so on.

from leaves_py.simd.lanes cimport TABLE_STEP, WIDE_TABLE, look_up, look_up_items, part, zip_lanes


cdef extern from *:
    """
    /* Loops are specialised by passing constants to inline functions, so inlining is not optional. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

cdef enum:
    SHORTEST_TABLE = (WIDE_TABLE >> 2) + (WIDE_TABLE == 0) * TABLE_STEP


cdef inline int item_bytes(int size) noexcept nogil:
    return min(max(WIDE_TABLE // size, 1), 4)


cdef inline void zip_words(const uint8_t* slices, int size, part index, part* words) noexcept nogil:
    """Four vectors of 32-bit words, from the slices of a table of `size`, and an index that was dealt."""
    cdef int v, item = item_bytes(size)
    cdef part pairs[4]  # the low halves of the first and the last words, then their high halves
    cdef part found[4]
    for v in range(4):
        if item == 1:
            found[v] = look_up(slices + v * size, size, index)
        else:
            pairs[v] = zip_lanes(index, index, 1, v & 1)
    for v in range(4):
        if item == 1:
            pairs[v] = zip_lanes(found[v & 2], found[1 + (v & 2)], 1, v & 1)
        elif item == 2:
            pairs[v] = look_up_items(slices + (v & 2) * size, pairs[v], 2)
    for v in range(4):
        words[v] = zip_lanes(pairs[v >> 1], pairs[2 + (v >> 1)], 2, v & 1)
        if item == 4:
            words[v] = look_up_items(slices, words[v], 4)
