# Each row's rank among one page of boundaries, as a byte (see `Pages`).
#
# Values become 32-bit keys, rounded down, and a *pivot* is the highest key below a boundary. That is exact
# for float32; a float64 value whose key equals a pivot is compared again in full. NaN gets the page's highest
# rank, 2^levels - 1, which no number reaches.
#
# Keys are transposed into four *slices*: vectors of their bytes 0, 1, 2 and 3. A level of the binary search
# then looks up its pivots by four byte shuffles, for a whole vector of rows.

cdef enum:
    CHUNK_PARTS = 4  # searched in turn, since each level waits for the last
    CHUNK = CHUNK_PARTS * PART_BYTES  # rows ranked at once

cdef struct Search:
    const double* bounds
    const uint32_t* pivots  # in heap order; sliced, where there are shuffles

cdef struct Ranker:
    const Page* pages
    Search exact, flushing     # the second ranks tiny values as zero
    const int32_t* first_page  # of each used feature, then the number of pages
    Py_ssize_t n_pages

cdef struct Chunk:
    const Ranker* ranker
    const Matrix* matrix
    Search search
    Py_ssize_t first_row, first_page, end_page
    int n_rows
    uint8_t* ranks  # of its first row in the first page
    float* floats   # room for a strip
    bint inexact    # some value was rounded
    Py_ssize_t next_row, next_page  # where the next chunk starts


cdef inline uint8_t* ranks_of(const Chunk* chunk, Py_ssize_t p) noexcept nogil:
    return chunk.ranks + (p - chunk.first_page) * BLOCK


cdef void settle_ties(const Chunk* chunk, Py_ssize_t p, int first, uint64_t ties) noexcept nogil:
    """A tied value may pass more boundaries than its key does, but seldom more than one."""
    cdef const Page* page = chunk.ranker.pages + p
    cdef const double* bounds = chunk.search.bounds + page.first_bound
    cdef Column column = column_of(chunk.matrix, page.used)
    cdef uint8_t* ranks = ranks_of(chunk, p) + first
    cdef size_t row, rank, last = page.n_bounds - 1
    cdef double x
    column.data += (chunk.first_row + first) * column.stride
    if chunk.n_rows - first < 64:
        ties &= (<uint64_t>1 << (chunk.n_rows - first)) - 1
    while ties:
        row = trailing_zeros(ties)
        x, rank = cell_of(column, row), ranks[row]
        ranks[row] = rank + ((rank <= last) & (bounds[min(rank, last)] <= x))
        if (rank < last) & (bounds[min(rank + 1, last)] <= x):
            ranks[row] = count_bounds(bounds, page.n_bounds, x)
        ties &= ties - 1


cdef inline void interleave(part* a, int n) noexcept nogil:
    """Four perfect shuffles of the bytes in each lane of n vectors. Sixteen vectors are transposed."""
    cdef part b[LANE]
    cdef int i, _twice
    for _twice in range(2):
        for i in range(n):
            b[i] = zip_lanes(a[i >> 1], a[(n + i) >> 1], 1, i & 1)
        for i in range(n):
            a[i] = zip_lanes(b[i >> 1], b[(n + i) >> 1], 1, i & 1)


cdef inline void make_slices(const part* keys, int n, part* slices) noexcept nogil:
    """Each lane has n times four keys: 16 rows of one column, or of four. It is left with their slices."""
    cdef part a[LANE]
    cdef int i
    for i in range(n):
        a[i] = keys[i]
    interleave(a, n)
    for i in range(n):
        slices[i] = a[i]


cdef inline void search_level(const part* slices, const uint8_t* pivots, int levels, int depth, part* rank,
                              part* apart, bint find_ties, int n_parts) noexcept nogil:
    cdef part pivot[4]
    cdef int j, b
    for j in range(n_parts):
        for b in range(4):
            if depth:
                pivot[b] = look_up(pivots + (b << levels) + (1 << depth), max(1 << depth, LANE), rank[j])
            else:
                pivot[b] = bytes_of(pivots[(b << levels) + 1])
        rank[j] = search_step(rank[j], slices + 16 * j, pivot, apart + j if find_ties else NULL)


cdef inline void search_slices(const Chunk* chunk, Py_ssize_t p, const part* slices, bint find_ties,
                               int n_parts, int levels) noexcept nogil:
    cdef const uint8_t* pivots = <const uint8_t*>(chunk.search.pivots + chunk.ranker.pages[p].first_pivot)
    cdef part* ranks = <part*>ranks_of(chunk, p)
    cdef int j
    cdef part rank[CHUNK_PARTS]
    cdef part apart[CHUNK_PARTS]
    cdef uint64_t ties
    for j in range(n_parts):
        rank[j], apart[j] = filled(0), ~filled(0)
    search_level(slices, pivots, levels, 0, rank, apart, find_ties, n_parts)
    if levels > 1:
        search_level(slices, pivots, levels, 1, rank, apart, find_ties, n_parts)
    if levels > 2:
        search_level(slices, pivots, levels, 2, rank, apart, find_ties, n_parts)
    if levels > 3:
        search_level(slices, pivots, levels, 3, rank, apart, find_ties, n_parts)
    if levels > 4:
        search_level(slices, pivots, levels, 4, rank, apart, find_ties, n_parts)
    if levels > 5:
        search_level(slices, pivots, levels, 5, rank, apart, find_ties, n_parts)
    if levels > 6:
        search_level(slices, pivots, levels, 6, rank, apart, find_ties, n_parts)
    if levels > 7:
        search_level(slices, pivots, levels, 7, rank, apart, find_ties, n_parts)
    for j in range(n_parts):
        ranks[j] = rank[j]
    for j in range(n_parts if find_ties else 0):
        ties = bits_of(equal(apart[j], filled(0)))
        if ties and j * PART_BYTES < chunk.n_rows:
            settle_ties(chunk, p, j * PART_BYTES, ties)


cdef inline void search_scalars(const Chunk* chunk, Py_ssize_t p, const part* slices, bint find_ties,
                                int levels) noexcept nogil:
    cdef const uint32_t* pivots = <const uint32_t*>in_register(
        <size_t>(chunk.search.pivots + chunk.ranker.pages[p].first_pivot))
    cdef const uint32_t* keys = <const uint32_t*>slices
    cdef uint8_t* ranks = ranks_of(chunk, p)
    cdef size_t place[8]
    cdef uint64_t ties = 0
    cdef int group, j, _depth
    for group in range((chunk.n_rows + 7) >> 3):
        for j in range(8):
            place[j] = 1
        for _depth in range(levels):
            for j in range(8):
                place[j] = in_register(2 * place[j]) + (pivots[place[j]] < keys[j])
        for j in range(8):
            ranks[j] = in_register(place[j] - (1 << levels))
            if find_ties and pivots[place[j] >> (trailing_zeros(~place[j]) + 1)] == keys[j]:
                ties |= <uint64_t>1 << (8 * group + j)
        keys += 8
        ranks += 8
    if ties:
        settle_ties(chunk, p, 0, ties)


cdef apart search_exact(const Chunk* chunk, Py_ssize_t p, const part* slices, int levels) noexcept nogil:
    if not SHUFFLES:
        search_scalars(chunk, p, slices, False, levels)
    elif chunk.n_rows <= CHUNK // 2:
        search_slices(chunk, p, slices, False, CHUNK_PARTS // 2, levels)
    else:
        search_slices(chunk, p, slices, False, CHUNK_PARTS, levels)


cdef apart search_rounded(const Chunk* chunk, Py_ssize_t p, const part* slices, int levels) noexcept nogil:
    if SHUFFLES:
        search_slices(chunk, p, slices, True, CHUNK_PARTS, levels)
    else:
        search_scalars(chunk, p, slices, True, levels)


cdef inline void search(const Chunk* chunk, Py_ssize_t p, const part* slices) noexcept nogil:
    """The slices of successive vectors of rows are 16 apart. Without shuffles, they are plain keys."""
    if chunk.inexact:
        search_rounded(chunk, p, slices, chunk.ranker.pages[p].levels)
    else:
        search_exact(chunk, p, slices, chunk.ranker.pages[p].levels)
