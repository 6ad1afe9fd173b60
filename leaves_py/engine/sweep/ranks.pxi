# Each row's rank among each page of boundaries, as a byte (see `Pages`).
#
# Values become 32-bit keys, rounded down, and a *pivot* is the highest key below a boundary. That is exact
# for float32; a float64 value whose key equals a pivot is ranked again in full. NaN gets the page's highest
# rank, 2^levels - 1, which no number reaches.
#
# Keys are transposed into four *slices*: vectors of their bytes 0, 1, 2 and 3. A level of the binary search
# then looks up its pivots by four byte shuffles, for a whole vector of rows. From a matrix in row order, the
# same transposition also parts four columns, so that nothing is gathered.

cdef enum:
    CHUNK = 64 << (PART_BYTES // 64)  # rows ranked at once
    CHUNK_PARTS = CHUNK // PART_BYTES
    STRIP = 32    # columns whose keys are made at once
    SPARSEST = 5  # columns of a strip to each one that is used; sparser ones are gathered
    LINE = 64     # bytes of a cache line

cdef struct Ranker:
    const Page* pages
    const double* bounds
    const int32_t* pivots      # sliced, where there are shuffles
    const int32_t* first_page  # of each used feature, then the number of pages
    Py_ssize_t n_pages

cdef struct Chunk:
    const Ranker* ranker
    const Matrix* matrix
    Py_ssize_t first_row
    int n_rows
    uint8_t* ranks  # of its first row in page 0
    int32_t* keys   # room for a strip
    bint inexact    # some key was rounded


cdef inline uint8_t exact_rank(const Ranker* ranker, const Page* page, double x) noexcept nogil:
    if x != x:
        return (1 << page.levels) - 1
    return count_bounds(ranker.bounds + page.first_bound, page.n_bounds, x)


cdef void settle_ties(const Chunk* chunk, Py_ssize_t p, int first, uint64_t ties) noexcept nogil:
    """A tied value may pass more boundaries than its key does, but seldom more than one."""
    cdef const Page* page = chunk.ranker.pages + p
    cdef const double* bounds = chunk.ranker.bounds + page.first_bound
    cdef Column column = column_of(chunk.matrix, page.used)
    cdef uint8_t* ranks = chunk.ranks + p * BLOCK
    cdef int row, rank
    cdef double x
    while ties and first + trailing_zeros(ties) < chunk.n_rows:
        row = first + trailing_zeros(ties)
        x, rank = as_read(chunk.matrix, cell_of(column, chunk.first_row + row)), ranks[row]
        if rank + 1 < page.n_bounds and not bounds[rank + 1] <= x:
            ranks[row] = rank + (bounds[rank] <= x)
        else:
            ranks[row] = exact_rank(chunk.ranker, page, x)
        ties &= ties - 1


cdef inline int32_t signed_key(float x, int32_t rounded_up, bint flushed, bint missing) noexcept nogil:
    """`float_key`, signed. Where it is to be sliced, each of its bytes is signed too."""
    cdef int32_t negative = <int32_t>float_bits(x) >> 31, size = float_bits(x) & 0x7FFFFFFF
    cdef int32_t key = 0 if flushed else (size ^ negative) - negative - rounded_up
    return (0x7FFFFFFF if missing | (size > 0x7F800000) else key) ^ (0x808080 if SHUFFLES else 0)


cdef inline bint make_keys(const Matrix* matrix, const real* values, Py_ssize_t n,
                           int32_t* keys) noexcept nogil:
    """Says whether the search must look for ties."""
    cdef double x, missing = matrix.missing, flush = matrix.flush
    cdef float y, narrow_missing = missing if <float>missing == missing else NAN, narrow_flush = flush
    cdef int32_t inexact = 0
    cdef Py_ssize_t i
    if real is double and not matrix.narrow:
        for i in range(n):
            x = values[i]
            y = <float>x
            inexact |= (y < x) | (y > x)
            keys[i] = signed_key(y, y > x, fabs(x) <= flush, x == missing)
        return inexact
    for i in range(n):
        y = <float>values[i]
        keys[i] = signed_key(y, 0, fabsf(y) <= narrow_flush, y == narrow_missing)
    return False


cdef inline void slice_keys(const int32_t* keys, Py_ssize_t pitch, Py_ssize_t lane_pitch, int n,
                            part* slices) noexcept nogil:
    """Each lane loads n times four keys, `pitch` apart. Four perfect shuffles leave 16 rows to a lane."""
    cdef part a[16]
    cdef part b[16]
    cdef int i, _twice
    for i in range(n):
        a[i] = load_lanes(<const char*>(keys + i * pitch), 4 * lane_pitch)
    for _twice in range(2):
        for i in range(n):
            b[i] = zip_lanes(a[i >> 1], a[(n + i) >> 1], 1, i & 1)
        for i in range(n):
            a[i] = zip_lanes(b[i >> 1], b[(n + i) >> 1], 1, i & 1)
    for i in range(n):
        slices[i] = a[i]


cdef inline void search_level(const part* slices, const uint8_t* pivots, int levels, int depth, part* rank,
                              part* apart) noexcept nogil:
    cdef part pivot[4]
    cdef int j, b
    for j in range(CHUNK_PARTS):
        for b in range(4):
            pivot[b] = look_up(pivots + (b << levels) + (1 << depth), 1 << depth, rank[j])
        rank[j] = search_step(rank[j], slices + 16 * j, pivot, apart + j)


cdef inline void search_slices(const Chunk* chunk, Py_ssize_t p, const part* slices,
                               bint find_ties) noexcept nogil:
    cdef const uint8_t* pivots = <const uint8_t*>(chunk.ranker.pivots + chunk.ranker.pages[p].first_pivot)
    cdef int j, levels = chunk.ranker.pages[p].levels
    cdef part rank[CHUNK_PARTS]
    cdef part apart[CHUNK_PARTS]
    cdef uint64_t ties
    for j in range(CHUNK_PARTS):
        rank[j], apart[j] = filled(0), ~filled(0)
    for j in range(min(levels, 5)):  # one shuffle covers each of these
        search_level(slices, pivots + (1 << j) - 16, levels, 4, rank, apart)
    if levels > 5:
        search_level(slices, pivots, levels, 5, rank, apart)
    if levels > 6:
        search_level(slices, pivots, levels, 6, rank, apart)
    if levels > 7:
        search_level(slices, pivots, levels, 7, rank, apart)
    for j in range(CHUNK_PARTS):
        (<part*>(chunk.ranks + p * BLOCK))[j] = rank[j]
    for j in range(CHUNK_PARTS if find_ties else 0):
        ties = bits_of(equal(apart[j], filled(0)))
        if ties:
            settle_ties(chunk, p, j * PART_BYTES, ties)


cdef inline void search_scalars(const Chunk* chunk, Py_ssize_t p, bint find_ties) noexcept nogil:
    cdef const int32_t* pivots = chunk.ranker.pivots + chunk.ranker.pages[p].first_pivot
    cdef const int32_t* keys = chunk.keys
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
    """The slices of successive vectors of rows are 16 apart."""
    if SHUFFLES and chunk.inexact:
        search_slices(chunk, p, slices, True)
    elif SHUFFLES:
        search_slices(chunk, p, slices, False)
    elif chunk.inexact:
        search_scalars(chunk, p, True)
    else:
        search_scalars(chunk, p, False)


cdef void rank_column(Chunk* chunk, Py_ssize_t used, const real* values, Py_ssize_t stride) noexcept nogil:
    cdef real gathered[CHUNK]
    cdef part slices[16 * CHUNK_PARTS]
    cdef Py_ssize_t i
    if stride != sizeof(real) or chunk.n_rows < CHUNK:
        if chunk.n_rows < CHUNK:
            memset(gathered, 0, sizeof(gathered))
        for i in range(chunk.n_rows):
            gathered[i] = (<const real*>(<const char*>values + i * stride))[0]
        values = gathered
    chunk.inexact = make_keys(chunk.matrix, values, CHUNK, chunk.keys)
    for i in range(CHUNK_PARTS if SHUFFLES else 0):
        slice_keys(chunk.keys + i * PART_BYTES, 4, 16, 4, slices + 16 * i)
    for i in range(chunk.ranker.first_page[used], chunk.ranker.first_page[used + 1]):
        search(chunk, i, slices)


cdef void rank_columns(Chunk* chunk, Py_ssize_t p, Py_ssize_t end) noexcept nogil:
    """The pages from p to `end`, a column at a time."""
    cdef Py_ssize_t used
    cdef Column column
    while p < end:
        used = chunk.ranker.pages[p].used
        column = column_of(chunk.matrix, used)
        column.data += chunk.first_row * column.stride
        if column.wide:
            rank_column(chunk, used, <const double*>column.data, column.stride)
        else:
            rank_column(chunk, used, <const float*>column.data, column.stride)
        p = chunk.ranker.first_page[used + 1]


cdef void strip_keys(Chunk* chunk, const real* values, Py_ssize_t width) noexcept nogil:
    cdef Matrix matrix = chunk.matrix[0]  # a copy that the keys cannot alias
    cdef Py_ssize_t row, line, n_rows = chunk.n_rows, stride = matrix.first.stride
    cdef int32_t* keys = chunk.keys
    cdef bint inexact = False
    if stride == width * <Py_ssize_t>sizeof(real):
        chunk.inexact = make_keys(&matrix, values, n_rows * width, keys)
        return
    for row in range(n_rows):
        for line in range(STRIP * <Py_ssize_t>sizeof(real) // LINE):
            prefetch_far(<const char*>(values + STRIP) + line * LINE + LINE - 1)
        if width == STRIP:
            inexact |= make_keys(&matrix, values, STRIP, keys + row * STRIP)
        else:
            inexact |= make_keys(&matrix, values, width, keys + row * width)
        values = <const real*>(<const char*>values + stride)
    chunk.inexact = inexact


cdef void rank_strip(Chunk* chunk, Py_ssize_t p, Py_ssize_t end) noexcept nogil:
    """The pages from p to `end`, whose columns lie within a strip of a matrix in row order."""
    cdef const Matrix* matrix = chunk.matrix
    cdef const Page* pages = chunk.ranker.pages
    cdef Py_ssize_t n_columns = matrix.n_columns if matrix.position else matrix.n_used
    cdef Py_ssize_t j, column, first = position_of(matrix, pages[p].used), sliced = -4
    cdef Py_ssize_t width = (position_of(matrix, pages[end - 1].used) - first + 16) & ~15
    cdef part slices[16 * CHUNK_PARTS]
    width = n_columns if n_columns <= STRIP else width
    first = min(first, n_columns - width)
    cdef const char* data = matrix.first.data + chunk.first_row * matrix.first.stride
    if matrix.first.wide:
        strip_keys(chunk, <const double*>data + first, width)
    else:
        strip_keys(chunk, <const float*>data + first, width)
    for p in range(p, end):
        column = position_of(matrix, pages[p].used) - first
        if column >= sliced + 4:
            sliced = column
            for j in range(CHUNK_PARTS):
                slice_keys(chunk.keys + j * PART_BYTES * width + column, width, 16 * width, 16,
                           slices + 16 * j)
        search(chunk, p, slices + 4 * (column - sliced))


cdef void rank_rows(Chunk* chunk) noexcept nogil:
    cdef const Matrix* matrix = chunk.matrix
    cdef const Page* pages = chunk.ranker.pages
    cdef bint adjacent = matrix.column_stride == 4 << matrix.first.wide
    cdef Py_ssize_t p = 0, end, first, last, row, n_used
    while p < chunk.ranker.n_pages:
        end, first = p + 1, position_of(matrix, pages[p].used)
        while end < chunk.ranker.n_pages and position_of(matrix, pages[end].used) < first + STRIP:
            end += 1
        last = position_of(matrix, pages[end - 1].used)
        n_used = pages[end - 1].used - pages[p].used + 1
        if SHUFFLES and adjacent and n_used * SPARSEST > max(last - first, 8):
            rank_strip(chunk, p, end)
        else:
            for row in range(chunk.first_row, chunk.first_row + chunk.n_rows):
                prefetch(column_of(matrix, pages[end - 1].used).data + row * matrix.first.stride + LINE)
            rank_columns(chunk, p, end)
        p = end


cdef void rank_dense(const Ranker* ranker, const Job* job, uint8_t* ranks, int32_t* keys) noexcept nogil:
    """The input is read in the order in which it lies."""
    cdef const Matrix* matrix = job.matrix
    cdef bint by_rows = not matrix.columns and llabs(matrix.first.stride) > llabs(matrix.column_stride)
    cdef Chunk chunk = Chunk(ranker, matrix, 0, 0, NULL, keys, False)
    cdef Py_ssize_t done, end, p = 0
    while p < ranker.n_pages:
        done, end = 0, ranker.n_pages if by_rows else ranker.first_page[ranker.pages[p].used + 1]
        while done < job.n_rows:
            chunk.first_row, chunk.ranks = job.start + done, ranks + done
            chunk.n_rows = min(CHUNK, job.n_rows - done)
            if by_rows:
                rank_rows(&chunk)
            else:
                rank_columns(&chunk, p, end)
            done += CHUNK
        p = end


cdef void rank_sparse(const Ranker* ranker, const Job* job, uint8_t* ranks) noexcept nogil:
    cdef const Matrix* matrix = job.matrix
    cdef double x = as_read(matrix, matrix.absent)
    cdef Py_ssize_t p, row, entry, used
    for p in range(ranker.n_pages):
        memset(ranks + p * BLOCK, exact_rank(ranker, ranker.pages + p, x), job.n_rows)
    for row in range(job.n_rows):
        for entry in range(matrix.indptr[job.start + row], matrix.indptr[job.start + row + 1]):
            used = used_at(matrix, entry)
            if used >= 0:
                x = as_read(matrix, cell_of(matrix.first, entry))
                for p in range(ranker.first_page[used], ranker.first_page[used + 1]):
                    ranks[p * BLOCK + row] = exact_rank(ranker, ranker.pages + p, x)
