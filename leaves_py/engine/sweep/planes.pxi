# Bit planes: one bit for each row of a block. A plane is `parts` vectors, fewer for a small block, and
# plans address planes in eighths, so that one scaled index serves every width.

cdef enum:
    LOOK_AHEAD = 24  # steps; a plan has as many spare ones at its end
    LOW_BITS = 4
    # A page's tables: "low bits >= i", then "high bits >= i" with and without the rows that are NaN.
    HIGH_TABLE = 17
    TABLE_PLANES = 3 * HIGH_TABLE

cdef struct Test:
    uint8_t high, low  # in the page's tables

cdef struct Step:
    uint32_t test
    uint32_t places  # three work planes, below 512: lo << 3 | mid << 13 | hi << 23


cdef inline part* plane_at(part* planes, size_t eighths, int parts) noexcept nogil:
    return <part*>(<char*>planes + eighths * (parts * PART_BYTES // 8))


cdef inline void swap_bits(part* a, part* b, int by, uint64_t word) noexcept nogil:
    cdef part keep = filled(word), moved
    if BYTE_TABLES:  # a three-way select is one instruction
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


cdef inline void store_bytes(part* bits, part* codes, int parts) noexcept nogil:
    cdef int k
    transpose(bits)
    for k in range(8):
        codes[k * parts] = bits[k]


cdef inline void at_least(const part* bits, part* table, int parts) noexcept nogil:
    """table[i] is "the number in these four bit planes is at least i", for i from 0 to 16."""
    cdef part low[4]
    cdef part high[5]
    cdef int i
    low[0], low[1], low[2], low[3] = ~filled(0), bits[1] | bits[0], bits[1], bits[1] & bits[0]
    high[0], high[1], high[2], high[3] = ~filled(0), bits[3] | bits[2], bits[3], bits[3] & bits[2]
    high[4] = filled(0)
    for i in range(16):
        table[i * parts] = high[(i >> 2) + 1] | (high[i >> 2] & low[i & 3])
    table[16 * parts] = filled(0)


cdef inline void fill_tables(const part* ranks, int levels, part* tables, int parts) noexcept nogil:
    cdef part bits[8]
    cdef part number
    cdef part* high
    cdef int w, k, top = (1 << levels) - 1
    for w in range(parts):
        for k in range(8):
            bits[k] = ranks[k * parts + w]
        transpose(bits)
        high = tables + HIGH_TABLE * parts + w
        at_least(bits, tables + w, parts)
        if levels <= LOW_BITS:
            high[0], high[parts] = ~filled(0), filled(0)
            high[HIGH_TABLE * parts], high[(HIGH_TABLE + 1) * parts] = ~tables[top * parts + w], filled(0)
        else:
            at_least(bits + LOW_BITS, high, parts)
            number = ~(high[(top >> LOW_BITS) * parts] & tables[15 * parts + w])
            for k in range(HIGH_TABLE):
                high[(HIGH_TABLE + k) * parts] = high[k * parts] & number


cdef inline void make_tests(const part* tables, const Test* test, Py_ssize_t n, part* out,
                            int parts) noexcept nogil:
    """A rank is at least c if its high bits are above c's, or reach them while its low bits do too."""
    cdef const part* high
    cdef const part* low
    cdef Py_ssize_t i
    cdef int w
    for i in range(n):
        high, low = tables + test[i].high * parts, tables + test[i].low * parts
        for w in range(parts):
            out[i * parts + w] = high[parts + w] | (high[w] & low[w])


cdef inline void make_set(part* planes, const uint32_t* terms, Py_ssize_t n, part* out,
                          int parts) noexcept nogil:
    """The XOR of n planes, n being a multiple of four."""
    cdef part total[PARTS]
    cdef const uint32_t* end = terms + n
    cdef int w, j
    for w in range(parts):
        total[w] = filled(0)
    while terms < end:
        for j in range(4):
            for w in range(parts):
                total[w] ^= plane_at(planes, terms[j], parts)[w]
        terms += 4
    for w in range(parts):
        out[w] = total[w]


cdef inline void run_steps(part* planes, const Step* step, Py_ssize_t n, int parts) noexcept nogil:
    """Plane i of a tree is "exit >= i". A node that parts exits [lo, hi) at mid makes plane mid."""
    cdef const Step* end = step + n
    cdef const part* lo
    cdef const part* hi
    cdef const part* test
    cdef part* mid
    cdef size_t places
    cdef int w
    while step < end:
        places, test = step.places, plane_at(planes, step.test, parts)
        if parts * PART_BYTES == 64:
            prefetch(plane_at(planes, step[LOOK_AHEAD].test, parts))
        lo = plane_at(planes, places & 0x1FF8, parts)
        mid = plane_at(planes, (places >> 10) & 0x1FF8, parts)
        hi = plane_at(planes, (places >> 20) & 0x1FF8, parts)
        for w in range(parts):
            mid[w] = hi[w] | (lo[w] & test[w])
        step += 1


cdef inline void fold_eight(const part* p, part* bits, int parts) noexcept nogil:
    bits[0] ^= p[parts] ^ p[3 * parts] ^ p[5 * parts] ^ p[7 * parts]
    bits[1] ^= p[2 * parts] ^ p[6 * parts]
    bits[2] ^= p[4 * parts]


cdef inline void gray_codes(const part* planes, int n_planes, part* codes, int parts) noexcept nogil:
    """Bit k of an exit's Gray code is the XOR of the planes whose number ends in exactly k zeros.

    `n_planes` is a multiple of eight, and the planes past the last exit are zero.
    """
    cdef part bits[8]
    cdef const part* p
    cdef int w, k, i
    for w in range(parts):
        for k in range(8):
            bits[k] = filled(0)
        p, i = planes + w, 0
        while True:
            fold_eight(p, bits, parts)
            if i + 8 == n_planes:
                break
            bits[3] ^= p[8 * parts]
            fold_eight(p + 8 * parts, bits, parts)
            if i + 16 == n_planes:
                break
            bits[4] ^= p[16 * parts]
            fold_eight(p + 16 * parts, bits, parts)
            if i + 24 == n_planes:
                break
            bits[3] ^= p[24 * parts]
            fold_eight(p + 24 * parts, bits, parts)
            p += 32 * parts
            i += 32
            if i == n_planes:
                break
            if i & 32:
                bits[5] ^= p[0]
            elif i & 64:
                bits[6] ^= p[0]
            else:
                bits[7] ^= p[0]
        store_bytes(bits, codes + w, parts)


cdef inline part listed(const char* planes, const uint32_t* test) noexcept nogil:
    return (<const part*>(planes + test[0]))[0]


cdef inline void join(part test, const part* left, part* bits, int n) noexcept nogil:
    """From the n code bits of two subtrees, the right one's being in `bits`, to those of their parent."""
    cdef int k
    for k in range(n):
        bits[k] = choose(test, bits[k], left[k])
    bits[n] = test


cdef inline void levels_2(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    bits[1] = listed(planes, tests + 2)
    bits[0] = choose(bits[1], listed(planes, tests + 1), listed(planes, tests))


cdef inline void levels_3(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[2]
    levels_2(planes, tests, left)
    levels_2(planes, tests + 3, bits)
    join(listed(planes, tests + 6), left, bits, 2)


cdef inline void levels_4(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[3]
    levels_3(planes, tests, left)
    levels_3(planes, tests + 7, bits)
    join(listed(planes, tests + 14), left, bits, 3)


cdef inline void levels_5(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[4]
    levels_4(planes, tests, left)
    levels_4(planes, tests + 15, bits)
    join(listed(planes, tests + 30), left, bits, 4)


cdef inline void levels_of(const char* planes, const uint32_t* tests, int depth, part* bits) noexcept nogil:
    """The path that each row takes down a perfect tree, a plane for each turn, the last turn first.

    A deeper tree is a row of subtrees of depth 5, joined as a binary counter carries.
    """
    cdef part left5[5]
    cdef part left6[6]
    cdef part left7[7]
    cdef int i, k
    for k in range(5):
        left5[k] = left6[k] = left7[k] = filled(0)
    left6[5] = left7[5] = left7[6] = filled(0)
    if depth == 3:
        levels_3(planes, tests, bits)
    elif depth == 4:
        levels_4(planes, tests, bits)
    for i in range((1 << depth) >> 5):
        levels_5(planes, tests, bits)
        tests += 31
        if not i & 1:
            for k in range(5):
                left5[k] = bits[k]
            continue
        join(listed(planes, tests), left5, bits, 5)
        tests += 1
        if not i & 2:
            for k in range(6):
                left6[k] = bits[k]
            continue
        join(listed(planes, tests), left6, bits, 6)
        tests += 1
        if not i & 4:
            for k in range(7):
                left7[k] = bits[k]
            continue
        join(listed(planes, tests), left7, bits, 7)


cdef void listed_codes(const part* planes, const uint32_t* tests, int depth, part* codes,
                       int parts) noexcept nogil:
    """For a perfect tree of depth 3 to 8, with no plane stored. `tests` are in postorder.

    Depth 0 stands for eight tests that are the bits of the code already, as an oblivious tree's are.
    """
    cdef part bits[8]
    cdef int w, k
    for w in range(parts):
        for k in range(8):
            bits[k] = filled(0) if depth else listed(<const char*>(planes + w), tests + k)
        levels_of(<const char*>(planes + w), tests, depth, bits)
        store_bytes(bits, codes + w, parts)
