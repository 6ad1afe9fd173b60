# A *plane* has one bit for each row of a block. It is `width` bytes long: 64, or for a small block 32 or 16,
# so that more planes fit the cache. Plans count planes in eighths, so one scaled index serves each width.

cdef inline int plane_width(Py_ssize_t n_rows) noexcept nogil:
    return 16 if n_rows <= 128 else 32 if n_rows <= 256 else 64


cdef inline int parts_of(int width) noexcept nogil:
    return (width + PART_BYTES - 1) // PART_BYTES


cdef inline part get(const uint8_t* planes, size_t eighths, int w, int width) noexcept nogil:
    """Part w of a plane."""
    return load_first(planes + eighths * (width >> 3) + w * PART_BYTES, width)


cdef inline void put(uint8_t* planes, size_t eighths, int w, int width, part bits) noexcept nogil:
    store_first(planes + eighths * (width >> 3) + w * PART_BYTES, bits, width)


cdef inline void swap_bits(part* a, part* b, int by, uint64_t word) noexcept nogil:
    cdef part keep = filled(word), moved
    if FAST_CHOOSE:
        moved = choose(keep, a[0], b[0] << by)
        b[0] = choose(keep, a[0] >> by, b[0])
        a[0] = moved
    else:
        moved = ((a[0] >> by) ^ b[0]) & keep
        b[0] ^= moved
        a[0] ^= moved << by


cdef inline void transpose(part* p) noexcept nogil:
    """Bit j of a byte of p[k] trades places with bit k of that byte of p[j]: planes to bytes, or back."""
    cdef int i
    for i in range(4):
        swap_bits(p + i, p + i + 4, 4, 0x0F0F0F0F0F0F0F0FULL)
    for i in range(4):
        swap_bits(p + i + (i & 2), p + i + (i & 2) + 2, 2, 0x3333333333333333ULL)
    for i in range(4):
        swap_bits(p + 2 * i, p + 2 * i + 1, 1, 0x5555555555555555ULL)


cdef inline void put_transposed(uint8_t* planes, int w, int width, part* bits) noexcept nogil:
    cdef int k
    transpose(bits)
    for k in range(8):
        put(planes, 8 * k, w, width, bits[k])
