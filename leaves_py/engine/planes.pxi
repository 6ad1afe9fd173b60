# Bit planes: one bit for each row of a block. A plane is `parts` vectors, fewer for a small block, and
# plans address planes in eighths, so that one scaled index serves every width.

cdef enum:
    LOW_BITS = 4
    # A page's tables: "low bits >= i", then "high bits >= i" with and without the rows that are NaN.
    HIGH_TABLE = 17
    TABLE_PLANES = 3 * HIGH_TABLE

cdef struct Test:
    uint8_t high, low  # in the page's tables

cdef struct Listed:
    const char* planes
    const uint32_t* eighths
    size_t scale

cdef struct Step:
    uint32_t test
    uint32_t places  # three work planes, below 512: lo << 3 | mid << 13 | hi << 23


cdef inline part* plane_at(part* planes, size_t eighths, int parts) noexcept nogil:
    return <part*>(<char*>planes + eighths * (parts * PART_BYTES // 8))


cdef inline void swap_bits(part* a, part* b, int by, uint64_t word) noexcept nogil:
    cdef part keep = filled(word), moved
    if BYTE_TABLES:  # a three-way select is one instruction
        moved = (a[0] & keep) | ((b[0] << by) & ~keep)
        b[0] = ((a[0] >> by) & keep) | (b[0] & ~keep)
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
    cdef part held[8]
    cdef int k
    for k in range(8):
        held[k] = bits[k]
    transpose(held)
    for k in range(8):
        codes[k * parts] = held[k]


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


cdef inline part listed(const Listed* tests, size_t i) noexcept nogil:
    return (<const part*>(tests.planes + tests.eighths[i] * tests.scale))[0]


cdef inline void join(part test, const part* left, part* bits, int n) noexcept nogil:
    """From the n code bits of two subtrees, the right one's being in `bits`, to those of their parent."""
    cdef int k
    for k in range(n):
        bits[k] = left[k] ^ ((left[k] ^ bits[k]) & test)
    bits[n] = test


cdef inline void levels_2(const Listed* tests, size_t node, part* bits) noexcept nogil:
    cdef part left = listed(tests, 2 * node)
    bits[0] = listed(tests, 2 * node + 1)
    join(listed(tests, node), &left, bits, 1)


cdef inline void levels_3(const Listed* tests, size_t node, part* bits) noexcept nogil:
    cdef part left[2]
    levels_2(tests, 2 * node, left)
    levels_2(tests, 2 * node + 1, bits)
    join(listed(tests, node), left, bits, 2)


cdef inline void levels_4(const Listed* tests, size_t node, part* bits) noexcept nogil:
    cdef part left[3]
    levels_3(tests, 2 * node, left)
    levels_3(tests, 2 * node + 1, bits)
    join(listed(tests, node), left, bits, 3)


cdef inline void levels_5(const Listed* tests, size_t node, part* bits) noexcept nogil:
    cdef part left[4]
    levels_4(tests, 2 * node, left)
    levels_4(tests, 2 * node + 1, bits)
    join(listed(tests, node), left, bits, 4)


cdef void levels_of(const Listed* tests, size_t node, int depth, part* out) noexcept nogil:
    """The path that each row takes below a node of a perfect tree, a plane for each turn, last turn first."""
    cdef part left[8]
    cdef part bits[5]
    cdef int k
    if depth > 5:
        levels_of(tests, 2 * node, depth - 1, left)
        levels_of(tests, 2 * node + 1, depth - 1, out)
        join(listed(tests, node), left, out, depth - 1)
        return
    bits[3] = bits[4] = filled(0)
    if depth == 5:
        levels_5(tests, node, bits)
    elif depth == 4:
        levels_4(tests, node, bits)
    else:
        levels_3(tests, node, bits)
    for k in range(5):
        out[k] = bits[k]


cdef void listed_codes(const part* planes, const uint32_t* eighths, int depth, part* codes,
                       int parts) noexcept nogil:
    """For a perfect tree of depth 3 to 8, whose tests are listed in heap order from 1. No plane is stored.

    Depth 0 stands for eight tests that are the bits of the code already, as an oblivious tree's are.
    """
    cdef Listed tests = Listed(<const char*>planes, eighths, parts * (PART_BYTES // 8))
    cdef part bits[8]
    cdef int w, k
    for w in range(parts):
        if depth:
            bits[5] = bits[6] = bits[7] = filled(0)
            levels_of(&tests, 1, depth, bits)
        else:
            for k in range(8):
                bits[k] = listed(&tests, k)
        store_bytes(bits, codes + w, parts)
        tests.planes += PART_BYTES
