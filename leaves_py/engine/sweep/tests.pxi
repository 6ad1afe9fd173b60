# From ranks to a plane for each test.

cdef struct Tests:
    Ranker ranker
    const PageTests* by_page   # where each page's start, and the last one's end
    const Test* comparisons    # page by page
    const uint8_t* set_tables  # likewise
    const int32_t* term_starts  # of the sets that are made by XOR
    const uint32_t* terms
    Py_ssize_t n_xors, n_planes

cdef struct TestRoom:
    float* floats
    uint8_t* ranks
    uint8_t* tables
    uint8_t* planes  # of the tests, then of one tree's turns


cdef inline void at_least(const part* bits, uint8_t* table, int w, int width, part among) noexcept nogil:
    """Plane i is "the number in these four bit planes is at least i", for i from 0 to 16."""
    cdef part low[4]
    cdef part high[5]
    cdef int i
    low[0], low[1], low[2], low[3] = ~filled(0), bits[1] | bits[0], bits[1], bits[1] & bits[0]
    high[0], high[1], high[2] = among, among & (bits[3] | bits[2]), among & bits[3]
    high[3], high[4] = high[2] & bits[2], filled(0)
    for i in range(16):
        put(table, 8 * i, w, width, high[(i >> 2) + 1] | (high[i >> 2] & low[i & 3]))
    put(table, 8 * 16, w, width, filled(0))


cdef inline void fill_tables(const uint8_t* ranks, int levels, uint8_t* tables, int width) noexcept nogil:
    cdef uint8_t* high = tables + TABLE_PLANES * width
    cdef uint8_t* high_numbers = high + TABLE_PLANES * width
    cdef part bits[8]
    cdef part number
    cdef int w, k, top = (1 << levels) - 1
    for w in range(parts_of(width)):
        for k in range(8):
            bits[k] = get(ranks, 8 * k, w, width)
        transpose(bits)
        at_least(bits, tables, w, width, ~filled(0))
        if levels <= LOW_BITS:
            put(high, 0, w, width, ~filled(0))
            put(high_numbers, 0, w, width, ~get(tables, 8 * top, w, width))
            put(high, 8, w, width, filled(0))
            put(high_numbers, 8, w, width, filled(0))
        else:
            at_least(bits + LOW_BITS, high, w, width, ~filled(0))
            number = ~(get(high, 8 * (top >> LOW_BITS), w, width) & bits[0] & bits[1] & bits[2] & bits[3])
            at_least(bits + LOW_BITS, high_numbers, w, width, number)


cdef inline void compare(const uint8_t* tables, const Test* test, Py_ssize_t n, uint8_t* out,
                         int width) noexcept nogil:
    """A rank is at least c if its high bits are above c's, or reach them while its low bits do too."""
    cdef size_t high, low, both
    cdef Py_ssize_t i
    cdef int w
    for i in range(n):
        both = in_register((<const uint32_t*>test)[i])  # loads limit this loop
        high, low = both & 0xFFFF, both >> 16
        for w in range(parts_of(width)):
            put(out, 8 * i, w, width, get(tables + width, high, w, width)
                | (get(tables, high, w, width) & get(tables, low, w, width)))


cdef inline void make_set(const uint8_t* planes, const uint32_t* terms, Py_ssize_t n, uint8_t* out,
                          int width) noexcept nogil:
    """The XOR of n planes, n being a multiple of four."""
    cdef part total[PARTS]
    cdef const uint32_t* end = terms + n
    cdef int w, j
    for w in range(parts_of(width)):
        total[w] = filled(0)
    while terms < end:
        for j in range(4):
            for w in range(parts_of(width)):
                total[w] ^= get(planes, terms[j], w, width)
        terms += 4
    for w in range(parts_of(width)):
        put(out, 0, w, width, total[w])


cdef void look_up_sets(part* bits, const uint8_t* table, int size) noexcept nogil:
    """From eight vectors of ranks to the bytes that a table gives them: a bit for each of eight sets."""
    cdef int k
    for k in range(8):
        if size <= TABLE_STEP:
            bits[k] = look_up(table, TABLE_STEP, bits[k])
        elif size <= 32:
            bits[k] = look_up(table, 32, bits[k])
        elif size <= 64:
            bits[k] = look_up(table, 64, bits[k])
        elif size <= 128:
            bits[k] = look_up(table, 128, bits[k])
        else:
            bits[k] = look_up(table, 256, bits[k])


cdef inline void page_planes(const Tests* tests, Py_ssize_t p, const uint8_t* ranks, const TestRoom* room,
                             int width) noexcept nogil:
    cdef const PageTests* own = tests.by_page + p
    cdef const uint8_t* table = tests.set_tables + own.table_byte
    cdef int w, k, levels = tests.ranker.pages[p].levels, n = own[1].comparison - own.comparison
    cdef uint8_t* out = room.planes + own.set_plane * width
    cdef part bits[8]
    if n:
        fill_tables(ranks, levels, room.tables, width)
        compare(room.tables, tests.comparisons + own.comparison, n,
                room.planes + (1 + own.comparison) * width, width)
    while SHUFFLES and table < tests.set_tables + own[1].table_byte:
        for w in range(parts_of(width)):
            for k in range(8):
                bits[k] = get(ranks, 8 * k, w, width)
            look_up_sets(bits, table, 1 << levels)
            put_transposed(out, w, width, bits)
        table, out = table + (1 << levels), out + 8 * width


cdef inline void planes_of_width(const Tests* tests, const Job* job, const TestRoom* room,
                                 int width) noexcept nogil:
    cdef uint8_t* out = room.planes + (tests.n_planes - tests.n_xors) * width
    cdef Py_ssize_t i, n, first, end = 0
    memset(room.planes, 0, width)
    while end < tests.ranker.n_pages:
        first, end = end, rank_panel(&tests.ranker, job, end, room.ranks, room.floats)
        for i in range(first, end):
            page_planes(tests, i, room.ranks + (i - first) * BLOCK, room, width)
    for i in range(tests.n_xors):
        n = tests.term_starts[i + 1] - tests.term_starts[i]
        make_set(room.planes, tests.terms + tests.term_starts[i], n, out + i * width, width)


cdef apart make_planes(const Tests* tests, const Job* job, const TestRoom* room) noexcept nogil:
    if plane_width(job.n_rows) == 16:
        planes_of_width(tests, job, room, 16)
    elif plane_width(job.n_rows) == 32:
        planes_of_width(tests, job, room, 32)
    else:
        planes_of_width(tests, job, room, 64)
