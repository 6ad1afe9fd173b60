# Takes a block's values to the search, in the order in which they lie.
#
# From a matrix in row order, the transposition into slices also parts the columns, so nothing is gathered.
# Float32 values are sliced where they lie; others are first rounded into scratch memory.

cdef enum:
    PANEL = 128   # pages that are ranked at once, so that their ranks stay in the cache
    STRIP = 32    # columns that are rounded at once
    STRIP_BYTES = CHUNK * STRIP * 4 + PART_BYTES
    SPARSEST = 5  # columns of a strip to each one that is used; sparser ones are gathered
    LINE = 64     # bytes of a cache line
    LANES = PART_BYTES >> 4  # of a vector

cdef struct Ahead:  # what remains to be prefetched, a little with each search
    const char* data
    Py_ssize_t stride, n_bytes, n_rows


cdef inline bint is_ready(const Matrix* matrix, bint wide) noexcept nogil:
    """Whether values need no rounding and no rule."""
    return not wide and matrix.missing != matrix.missing


cdef void rank_column(Chunk* chunk, Py_ssize_t used, const real* values, Py_ssize_t stride) noexcept nogil:
    cdef real gathered[CHUNK]
    cdef part slices[16 * CHUNK_PARTS]
    cdef part keys[4]
    cdef Py_ssize_t i, j
    if stride != sizeof(real):
        for i in range(chunk.n_rows):
            gathered[i] = (<const real*>(<const char*>values + i * stride))[0]
        values = gathered
    cdef const char* floats = <const char*>values
    chunk.inexact = False
    if not is_ready(chunk.matrix, real is double) or chunk.n_rows % PART_BYTES:
        chunk.inexact = round_down(chunk.matrix, values, chunk.n_rows, chunk.matrix.missing, chunk.floats)
        floats = <const char*>chunk.floats
    for i in range(parts_of(chunk.n_rows) if SHUFFLES else 0):
        for j in range(4):
            keys[j] = keys_of(load_lanes(floats + 4 * PART_BYTES * i + 16 * j, 64))
        make_slices(keys, 4, slices + 16 * i)
    for i in range(0 if SHUFFLES else 4 * parts_of(chunk.n_rows)):
        slices[i] = keys_of(load_lanes(floats + PART_BYTES * i, 16))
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


cdef void round_strip(Chunk* chunk, const real* values, Py_ssize_t width) noexcept nogil:
    cdef Matrix matrix = chunk.matrix[0]  # a copy that the floats cannot alias
    cdef Py_ssize_t row, n_rows = chunk.n_rows, stride = matrix.first.stride
    cdef float* floats = chunk.floats
    cdef bint inexact = False
    if stride == width * <Py_ssize_t>sizeof(real):
        chunk.inexact = round_down(&matrix, values, n_rows * width, matrix.missing, floats)
        return
    for row in range(n_rows):
        if width == STRIP:
            inexact |= round_down(&matrix, values, STRIP, matrix.missing, floats + row * STRIP)
        else:
            inexact |= round_down(&matrix, values, width, matrix.missing, floats + row * width)
        values = <const real*>(<const char*>values + stride)
    chunk.inexact = inexact


cdef inline Py_ssize_t panel_end(const Ranker* ranker, Py_ssize_t p) noexcept nogil:
    return ranker.first_page[ranker.pages[min(p + PANEL, ranker.n_pages) - 1].used + 1]


cdef inline Ahead following_strip(const Chunk* chunk, Py_ssize_t p) noexcept nogil:
    """The strip that starts with page p or, at the panel's end, the first of what is ranked next."""
    cdef const Matrix* matrix = chunk.matrix
    cdef Py_ssize_t row = chunk.first_row, stride = matrix.first.stride
    if p == chunk.end_page:
        p, row = chunk.next_page, chunk.next_row
    cdef const char* data = column_of(matrix, chunk.ranker.pages[p].used).data + row * stride
    return Ahead(data, stride, min(STRIP << 2 << matrix.first.wide, stride), min(CHUNK, matrix.n_rows - row))


cdef inline void prefetch_rows(Ahead* ahead, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t _row, line, n = min(most, ahead.n_rows)
    for _row in range(n):
        if ahead.n_bytes == STRIP * 4:
            prefetch_far(ahead.data + LINE - 1)
            prefetch_far(ahead.data + 2 * LINE - 1)
        else:
            for line in range((ahead.n_bytes + LINE - 1) // LINE):
                prefetch_far(ahead.data + line * LINE + LINE - 1)
        ahead.data += ahead.stride
    ahead.n_rows -= n


cdef inline void prefetch_column(const Chunk* chunk, Py_ssize_t used) noexcept nogil:
    cdef Column column = column_of(chunk.matrix, used)
    cdef Py_ssize_t line
    for line in range(chunk.n_rows * column.stride // LINE if column.stride <= 8 else 0):
        prefetch(column.data + chunk.first_row * column.stride + line * LINE)


cdef apart load_keys(const char* floats, Py_ssize_t pitch, Py_ssize_t n_rows, part* keys) noexcept nogil:
    """A vector of columns from each row, so that its cache line is fetched once.

    `keys` goes by four columns, part of the chunk, and row in a lane. Rows past the last stand in for it.
    """
    cdef part rows[LANES]
    cdef Py_ssize_t i, j, row
    cdef int lane
    for j in range(parts_of(n_rows)):
        for i in range(LANE):
            for lane in range(LANES):
                row = min(PART_BYTES * j + LANE * lane + i, n_rows - 1)
                rows[lane] = keys_of(load_first(floats + row * pitch, PART_BYTES))
            trade_lanes(rows)
            for lane in range(LANES):
                keys[(CHUNK_PARTS * lane + j) * LANE + i] = rows[lane]


cdef apart rank_strip(Chunk* chunk, Py_ssize_t p, Py_ssize_t end) noexcept nogil:
    """The pages from p to `end`, whose columns lie within a strip of a matrix in row order."""
    cdef const Matrix* matrix = chunk.matrix
    cdef const Page* pages = chunk.ranker.pages
    cdef Py_ssize_t n_columns = matrix.n_columns if matrix.position else matrix.n_used, size = PART_BYTES // 4
    cdef Py_ssize_t j, column, first = position_of(matrix, pages[p].used), loaded = -size, sliced = -1
    cdef Py_ssize_t width = (position_of(matrix, pages[end - 1].used) - first + 16) & ~15
    cdef part keys[LANES * CHUNK_PARTS * LANE]
    cdef part* slices = keys
    width = n_columns if n_columns <= STRIP else width
    first = min(first, n_columns - width)
    cdef Py_ssize_t pitch = matrix.first.stride
    cdef const char* floats = matrix.first.data + chunk.first_row * pitch + first * matrix.column_stride
    # From a short row, a vector reads on into the next ones.
    cdef bint fits = width >= size or pitch == 4 * width and chunk.first_row + CHUNK + size <= matrix.n_rows
    chunk.inexact = False
    if not fits or not is_ready(matrix, matrix.first.wide):
        if matrix.first.wide:
            round_strip(chunk, <const double*>floats, width)
        else:
            round_strip(chunk, <const float*>floats, width)
        floats, pitch = <const char*>chunk.floats, 4 * width
    cdef Ahead ahead = following_strip(chunk, end)
    cdef Py_ssize_t rows_per_page = (ahead.n_rows + end - p - 1) // (end - p)
    for p in range(p, end):
        prefetch_rows(&ahead, rows_per_page)
        column = position_of(matrix, pages[p].used) - first
        if column >= loaded + size:
            loaded, sliced = max(min(column, width - size), 0), -1
            load_keys(floats + 4 * loaded, pitch, chunk.n_rows, keys)
        if (column - loaded) >> 2 != sliced:
            sliced = (column - loaded) >> 2
            slices = keys + sliced * CHUNK_PARTS * LANE
            for j in range(parts_of(chunk.n_rows)):
                make_slices(slices + LANE * j, LANE, slices + LANE * j)
        search(chunk, p, slices + 4 * ((column - loaded) & 3))


cdef void rank_rows(Chunk* chunk) noexcept nogil:
    cdef const Matrix* matrix = chunk.matrix
    cdef const Page* pages = chunk.ranker.pages
    cdef bint adjacent = matrix.column_stride == 4 << matrix.first.wide
    cdef Py_ssize_t p = chunk.first_page, stop = chunk.end_page, end, first, last, row, n_used
    while p < stop:
        end, first = p + 1, position_of(matrix, pages[p].used)
        while end < stop and position_of(matrix, pages[end].used) < first + STRIP:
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


cdef apart rank_dense(const Ranker* ranker, const Job* job, Py_ssize_t p, Py_ssize_t stop, uint8_t* ranks,
                      float* floats) noexcept nogil:
    cdef const Matrix* matrix = job.matrix
    cdef bint by_rows = not matrix.columns and llabs(matrix.first.stride) > llabs(matrix.column_stride)
    cdef Py_ssize_t done, end
    cdef Chunk chunk
    chunk.ranker, chunk.matrix, chunk.floats = ranker, matrix, floats
    chunk.first_page, chunk.end_page = p, stop
    chunk.search = ranker.flushing if matrix.flush else ranker.exact
    while p < stop:
        done, end = 0, stop if by_rows else ranker.first_page[ranker.pages[p].used + 1]
        while done < job.n_rows:
            chunk.first_row, chunk.ranks = job.start + done, ranks + done
            chunk.n_rows = min(CHUNK, job.n_rows - done)
            if by_rows:
                chunk.next_page, chunk.next_row = p, chunk.first_row + chunk.n_rows
                if done + CHUNK >= job.n_rows:
                    chunk.next_page = end % ranker.n_pages
                    chunk.next_row = job.start if chunk.next_page else chunk.next_row
                rank_rows(&chunk)
            else:
                if end < ranker.n_pages:
                    prefetch_column(&chunk, ranker.pages[end].used)
                rank_columns(&chunk, p, end)
            done += CHUNK
        p = end


cdef inline uint8_t exact_rank(const Ranker* ranker, const Page* page, double x) noexcept nogil:
    if x != x:
        return (1 << page.levels) - 1
    return count_bounds(ranker.exact.bounds + page.first_bound, page.n_bounds, x)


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


cdef Py_ssize_t rank_panel(const Ranker* ranker, const Job* job, Py_ssize_t p, uint8_t* ranks,
                           float* floats) noexcept nogil:
    """Ranks a block's rows in some pages from p on, and returns where those end.

    `ranks` gets BLOCK bytes for each, and has room for all pages. `floats` is STRIP_BYTES of scratch memory.
    """
    if job.matrix.indptr:
        rank_sparse(ranker, job, ranks)
        return ranker.n_pages
    rank_dense(ranker, job, p, panel_end(ranker, p), ranks, floats)
    return panel_end(ranker, p)
