# From ranks to a *plane* for each test: one bit for each row of a block. A plane is `parts` vectors, fewer
# for a small block.

cdef struct Tests:
    Ranker ranker
    const Test* comparisons    # page by page
    const uint8_t* set_tables  # likewise
    const int32_t* term_starts  # of the sets that are made by XOR
    const uint32_t* terms
    Py_ssize_t n_xors, n_planes


cdef inline part* plane_at(part* planes, size_t eighths, int parts) noexcept nogil:
    return <part*>(<char*>planes + eighths * (parts * PART_BYTES // 8))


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
        high = tables + TABLE_PLANES * parts + w
        at_least(bits, tables + w, parts)
        if levels <= LOW_BITS:
            high[0], high[parts] = ~filled(0), filled(0)
            high[TABLE_PLANES * parts], high[(TABLE_PLANES + 1) * parts] = ~tables[top * parts + w], filled(0)
        else:
            at_least(bits + LOW_BITS, high, parts)
            number = ~(high[(top >> LOW_BITS) * parts] & tables[15 * parts + w])
            for k in range(TABLE_PLANES):
                high[(TABLE_PLANES + k) * parts] = high[k * parts] & number


cdef inline void compare(const part* tables, const Test* test, Py_ssize_t n, part* out,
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


cdef inline void look_up_sized(const part* ranks, const uint8_t* table, int size, part* out,
                               int parts) noexcept nogil:
    cdef part bits[8]
    cdef int w, k
    for w in range(parts):
        for k in range(8):
            bits[k] = look_up(table, size, ranks[k * parts + w])
        transpose(bits)
        for k in range(8):
            out[k * parts + w] = bits[k]


cdef void look_up_sets(const part* ranks, const uint8_t* table, int size, part* out,
                       int parts) noexcept nogil:
    """Eight planes from a table that gives each rank a bit for each."""
    if size <= TABLE_STEP:
        look_up_sized(ranks, table, TABLE_STEP, out, parts)
    elif size <= 32:
        look_up_sized(ranks, table, 32, out, parts)
    elif size <= 64:
        look_up_sized(ranks, table, 64, out, parts)
    elif size <= 128:
        look_up_sized(ranks, table, 128, out, parts)
    else:
        look_up_sized(ranks, table, 256, out, parts)


cdef inline void make_planes(const Tests* tests, const uint8_t* ranks, part* tables, part* planes,
                             int parts) noexcept nogil:
    cdef const Page* pages = tests.ranker.pages
    cdef const Test* comparison = tests.comparisons
    cdef const uint8_t* table = tests.set_tables
    cdef part* out = planes + parts
    cdef Py_ssize_t i, n, _table
    memset(planes, 0, parts * PART_BYTES)
    for i in range(tests.ranker.n_pages):
        if pages[i].n_tests:
            fill_tables(<const part*>(ranks + i * BLOCK), pages[i].levels, tables, parts)
            compare(tables, comparison, pages[i].n_tests, out, parts)
            comparison += pages[i].n_tests
            out += pages[i].n_tests * parts
    for i in range(tests.ranker.n_pages if SHUFFLES else 0):
        for _table in range(pages[i].n_set_tables):
            look_up_sets(<const part*>(ranks + i * BLOCK), table, 1 << pages[i].levels, out, parts)
            table += 1 << pages[i].levels
            out += 8 * parts
    for i in range(tests.n_xors):
        n = tests.term_starts[i + 1] - tests.term_starts[i]
        make_set(planes, tests.terms + tests.term_starts[i], n, out + i * parts, parts)
