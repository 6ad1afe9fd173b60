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
    Py_ssize_t first_row
    int n_rows
    uint8_t* ranks  # of its first row in page 0
    float* floats   # room for a strip
    bint inexact    # some value was rounded


cdef void settle_ties(const Chunk* chunk, Py_ssize_t p, int first, uint64_t ties) noexcept nogil:
    """A tied value may pass more boundaries than its key does, but seldom more than one."""
    cdef const Page* page = chunk.ranker.pages + p
    cdef const double* bounds = chunk.search.bounds + page.first_bound
    cdef Column column = column_of(chunk.matrix, page.used)
    cdef uint8_t* ranks = chunk.ranks + p * BLOCK + first
    cdef size_t row, rank, last = page.n_bounds - 1
    cdef double x
    column.data += (chunk.first_row + first) * column.stride
    if chunk.n_rows - first < 64:
        ties &= (<uint64_t>1 << (chunk.n_rows - first)) - 1
    while ties:
        row = trailing_zeros(ties)
        x, rank = cell_of(column, row), ranks[row]
        ranks[row] = rank + (bounds[rank] <= x)
        if (rank < last) & (bounds[rank + (rank < last)] <= x):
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


cdef inline void slice_keys(const char* floats, Py_ssize_t pitch, Py_ssize_t lane_pitch, int n,
                            part* slices) noexcept nogil:
    """Each lane loads n times four floats, `pitch` apart, and is left with 16 rows of each slice."""
    cdef part a[LANE]
    cdef int i
    for i in range(n):
        a[i] = keys_of(load_lanes(floats + i * pitch, lane_pitch))
    interleave(a, n)
    for i in range(n):
        slices[i] = a[i]


cdef inline void search_level(const part* slices, const uint8_t* pivots, int levels, int depth, part* rank,
                              part* apart, bint find_ties, int n_parts) noexcept nogil:
    cdef part pivot[4]
    cdef int j, b
    for j in range(n_parts):
        for b in range(4):
            pivot[b] = look_up(pivots + (b << levels) + (1 << depth), 1 << depth, rank[j])
        rank[j] = search_step(rank[j], slices + 16 * j, pivot, apart + j if find_ties else NULL)


cdef inline void search_slices(const Chunk* chunk, Py_ssize_t p, const part* slices, bint find_ties,
                               int n_parts) noexcept nogil:
    cdef const uint8_t* pivots = <const uint8_t*>(chunk.search.pivots + chunk.ranker.pages[p].first_pivot)
    cdef int j, levels = chunk.ranker.pages[p].levels
    cdef part rank[CHUNK_PARTS]
    cdef part apart[CHUNK_PARTS]
    cdef uint64_t ties
    for j in range(n_parts):
        rank[j], apart[j] = filled(0), ~filled(0)
    for j in range(min(levels, 5)):  # one shuffle covers each of these
        search_level(slices, pivots + (1 << j) - 16, levels, 4, rank, apart, find_ties, n_parts)
    if levels > 5:
        search_level(slices, pivots, levels, 5, rank, apart, find_ties, n_parts)
    if levels > 6:
        search_level(slices, pivots, levels, 6, rank, apart, find_ties, n_parts)
    if levels > 7:
        search_level(slices, pivots, levels, 7, rank, apart, find_ties, n_parts)
    for j in range(n_parts):
        (<part*>(chunk.ranks + p * BLOCK))[j] = rank[j]
    for j in range(n_parts if find_ties else 0):
        ties = bits_of(equal(apart[j], filled(0)))
        if ties and j * PART_BYTES < chunk.n_rows:
            settle_ties(chunk, p, j * PART_BYTES, ties)


cdef inline void search_scalars(const Chunk* chunk, Py_ssize_t p, const part* slices,
                                bint find_ties) noexcept nogil:
    cdef const uint32_t* pivots = chunk.search.pivots + chunk.ranker.pages[p].first_pivot
    cdef const uint32_t* keys = <const uint32_t*>slices
    cdef uint8_t* ranks = chunk.ranks + p * BLOCK
    cdef size_t place[8]
    cdef uint64_t ties = 0
    cdef int group, j, _depth, levels = chunk.ranker.pages[p].levels
    for group in range((chunk.n_rows + 7) >> 3):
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
    if ties:
        settle_ties(chunk, p, 0, ties)


cdef void search(const Chunk* chunk, Py_ssize_t p, const part* slices) noexcept nogil:
    """The slices of successive vectors of rows are 16 apart. Without shuffles, they are plain keys."""
    if SHUFFLES and chunk.inexact:
        search_slices(chunk, p, slices, True, CHUNK_PARTS)
    elif SHUFFLES and chunk.n_rows <= CHUNK // 2:
        search_slices(chunk, p, slices, False, CHUNK_PARTS // 2)
    elif SHUFFLES:
        search_slices(chunk, p, slices, False, CHUNK_PARTS)
    elif chunk.inexact:
        search_scalars(chunk, p, slices, True)
    else:
        search_scalars(chunk, p, slices, False)
