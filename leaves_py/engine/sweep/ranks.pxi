# The sweep's first stage: each row's rank among each page of boundaries, as a byte (see `Pages`).
#
# Values become 32-bit keys, rounded down, and boundaries are keys rounded up. That is exact for float32.
# A float64 value is ranked again in full only if it shares its float32 gap with a boundary.
# NaN gets the page's highest rank, 2^levels - 1, which no number reaches.

cdef enum:
    BLOCK = 512  # rows
    CHUNK = 64   # rows ranked at once

cdef struct Page:
    int32_t used, first_bound, n_bounds, levels, first_pivot

cdef struct Ranker:
    const Page* pages
    const double* bounds
    const uint32_t* pivots      # each page's search tree in heap order, from index 1; keys less one
    const int32_t* first_page   # of each used feature, then the number of pages
    Py_ssize_t n_pages


cdef inline uint8_t exact_rank(const Ranker* ranker, const Page* page, double x) noexcept nogil:
    if x != x:
        return (1 << page.levels) - 1
    return count_bounds(ranker.bounds + page.first_bound, page.n_bounds, x)


cdef inline uint64_t search_vectors(const uint32_t* keys, const uint32_t* pivots, int levels,
                                    uint8_t* ranks) noexcept nogil:
    cdef part rank[4]
    cdef uint16_t apart[4]
    cdef uint64_t ties = 0
    cdef int j, depth
    for j in range(4):
        rank[j], apart[j] = filled(0), 0xFFFF
    for depth in range(8):
        if depth == levels:
            break
        for j in range(4):
            rank[j] = search_step((<const part*>keys)[j], rank[j], pivots + (1 << depth), depth, apart + j)
    (<part*>ranks)[0] = low_bytes(rank)
    for j in range(4):
        ties |= <uint64_t>(apart[j] ^ 0xFFFF) << (j * (PART_BYTES // 4))
    return ties


cdef inline uint64_t search_scalars(const uint32_t* keys, const uint32_t* pivots, int levels, int n,
                                    uint8_t* ranks, bint find_ties) noexcept nogil:
    cdef size_t place[8]
    cdef uint64_t ties = 0
    cdef int group, j, _depth
    for group in range((n + 7) >> 3):
        for j in range(8):
            place[j] = 1
        for _depth in range(levels):
            for j in range(8):
                place[j] += place[j] + (pivots[place[j]] < keys[j])
        for j in range(8):
            ranks[j] = place[j] - (1 << levels)
            if find_ties and pivots[place[j] >> (trailing_zeros(~place[j]) + 1)] == keys[j]:
                ties |= <uint64_t>1 << (8 * group + j)
        keys += 8
        ranks += 8
    return ties


cdef inline uint64_t search(const uint32_t* keys, const uint32_t* pivots, int levels, int n, uint8_t* ranks,
                            bint find_ties) noexcept nogil:
    """Rank a chunk. Returns a bit for each key that is the float just below a boundary."""
    cdef uint64_t ties = 0
    cdef int done = 0
    if not SHUFFLES:
        return search_scalars(keys, pivots, levels, n, ranks, find_ties)
    while done < n:
        ties |= search_vectors(keys + done, pivots, levels, ranks + done) << done
        done += PART_BYTES
    return ties


cdef inline void gather(const real* first, Py_ssize_t stride, int n, real* values) noexcept nogil:
    cdef int i
    if n == CHUNK and stride == sizeof(real):
        memcpy(values, first, CHUNK * sizeof(real))
    elif n == CHUNK:
        for i in range(CHUNK):
            values[i] = (<const real*>(<const char*>first + i * stride))[0]
    else:
        memset(values, 0, CHUNK * sizeof(real))
        for i in range(n):
            values[i] = (<const real*>(<const char*>first + i * stride))[0]


cdef inline uint32_t ruled_key(uint32_t key, bint flushed, bint missing) noexcept nogil:
    return (key ^ ((key ^ 0x80000000U) & -<uint32_t>flushed)) | -<uint32_t>missing


cdef inline void keys_of_floats(const Source* source, const real* values, uint32_t* keys) noexcept nogil:
    """For values that are float32, or that the model rounds to it."""
    cdef float x, missing = source.missing, flush = source.flush
    cdef int i
    missing = missing if missing == source.missing else NAN
    for i in range(CHUNK):
        x = <float>values[i]
        keys[i] = ruled_key(float_key(x), fabsf(x) <= flush, x == missing)


cdef inline void keys_of_doubles(const Source* source, const double* values, uint32_t* keys) noexcept nogil:
    cdef double x, missing = source.missing, flush = source.flush
    cdef int i
    for i in range(CHUNK):
        x = values[i]
        keys[i] = ruled_key(float_key(<float>x) - (<double><float>x > x), fabs(x) <= flush, x == missing)


cdef inline void rank_chunk(const Ranker* ranker, const Source* source, Py_ssize_t used, const real* values,
                            int n, uint8_t* ranks, uint32_t* keys) noexcept nogil:
    cdef const Page* page
    cdef uint64_t ties
    cdef Py_ssize_t p
    cdef int i
    if real is double:
        if not source.narrow:
            keys_of_doubles(source, values, keys)
            for p in range(ranker.first_page[used], ranker.first_page[used + 1]):
                page = ranker.pages + p
                ties = search(keys, ranker.pivots + page.first_pivot, page.levels, n, ranks + p * BLOCK, True)
                while ties:
                    i = trailing_zeros(ties)
                    ranks[p * BLOCK + i] = exact_rank(ranker, page, as_read(source, values[i]))
                    ties &= ties - 1
            return
    keys_of_floats(source, values, keys)
    for p in range(ranker.first_page[used], ranker.first_page[used + 1]):
        page = ranker.pages + p
        search(keys, ranker.pivots + page.first_pivot, page.levels, n, ranks + p * BLOCK, False)


cdef void rank_column(const Ranker* ranker, const Source* source, Py_ssize_t used, const real* first,
                      Py_ssize_t stride, int n_rows, uint8_t* ranks) noexcept nogil:
    cdef part values[32]  # room for a chunk, at any vector width
    cdef part keys[16]
    cdef int n
    while n_rows > 0:
        n = min(n_rows, CHUNK)
        gather(first, stride, n, <real*>values)
        rank_chunk(ranker, source, used, <const real*>values, n, ranks, <uint32_t*>keys)
        first = <const real*>(<const char*>first + CHUNK * stride)
        ranks += CHUNK
        n_rows -= CHUNK


cdef void rank_dense(const Ranker* ranker, const Job* job, uint8_t* ranks) noexcept nogil:
    cdef const Source* source = job.source
    cdef bint by_rows = not source.columns and labs(source.first.stride) > labs(source.column_stride)
    cdef Py_ssize_t used, p, done = 0, span = CHUNK if by_rows else BLOCK  # keep the input in cache
    cdef Column column
    cdef const char* first
    cdef int n, row
    while done < job.n_rows:
        n, p = min(span, job.n_rows - done), 0
        while p < ranker.n_pages:
            used = ranker.pages[p].used
            column = column_of(source, used)
            first = column.data + (job.start + done) * column.stride
            if by_rows and used % 8 == 0:  # each row's next cache line
                for row in range(n):
                    prefetch(first + row * column.stride + 128)
            if column.wide:
                rank_column(ranker, source, used, <const double*>first, column.stride, n, ranks + done)
            else:
                rank_column(ranker, source, used, <const float*>first, column.stride, n, ranks + done)
            p = ranker.first_page[used + 1]
        done += n


cdef void rank_sparse(const Ranker* ranker, const Job* job, uint8_t* ranks) noexcept nogil:
    cdef const Source* source = job.source
    cdef double x = as_read(source, source.absent)
    cdef Py_ssize_t p, row, entry, used
    for p in range(ranker.n_pages):
        memset(ranks + p * BLOCK, exact_rank(ranker, ranker.pages + p, x), job.n_rows)
    for row in range(job.n_rows):
        for entry in range(source.indptr[job.start + row], source.indptr[job.start + row + 1]):
            used = used_at(source, entry)
            if used >= 0:
                x = as_read(source, cell_of(source.first, entry))
                for p in range(ranker.first_page[used], ranker.first_page[used + 1]):
                    ranks[p * BLOCK + row] = exact_rank(ranker, ranker.pages + p, x)
