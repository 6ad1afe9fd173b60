# From codes to sums, by tables of leaf values. The sums of one tree's outputs are *in hand*: a column each.

cdef enum:
    HELD = 16  # the most trees whose values are added in one pass over the rows
    CODE_BYTES = 2 * BLOCK  # of one tree and one block: the low bytes, then the high ones


cdef inline void add_vector(part* totals, part codes, const real* values, int size) noexcept nogil:
    cdef part low[4]
    cdef part high[4]
    cdef part found, index = deal(codes, sizeof(real))
    cdef int v
    zip_words(<const uint8_t*>values, size, index, low)
    if real is double:
        zip_words(<const uint8_t*>values + 4 * size, size, index, high)
    for v in range(<int>sizeof(real)):
        found = low[v] if real is float else zip_lanes(low[v >> 1], high[v >> 1], 4, v & 1)
        totals[v] = add_reals(totals[v], found, sizeof(real))


cdef inline void add_rows(part* sums, const uint8_t* codes, const real* values, Py_ssize_t pitch, int n_trees,
                          int size, int n) noexcept nogil:
    """For n vectors of rows, one or two."""
    cdef part totals[16]
    cdef int _tree, v, width = sizeof(real)
    for v in range(n * width):
        totals[v] = settled(sums[v])
    for _tree in range(n_trees):
        add_vector(totals, (<const part*>codes)[0], values, size)
        if n == 2:
            add_vector(totals + width, (<const part*>codes)[1], values, size)
        codes, values = codes + CODE_BYTES, values + pitch
    for v in range(n * width):
        sums[v] = settled(totals[v])


cdef inline void add_sized(real* sums, const uint8_t* codes, const real* values, Py_ssize_t pitch,
                           int n_trees, int size, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t row = 0
    while PART_BYTES == 64 and row + PART_BYTES < n_rows:  # with its registers, two share a table's loads
        add_rows(<part*>(sums + row), codes + row, values, pitch, n_trees, size, 2)
        row += 2 * PART_BYTES
    while row < n_rows:
        add_rows(<part*>(sums + row), codes + row, values, pitch, n_trees, size, 1)
        row += PART_BYTES


cdef inline bint is_size(int size, int known, int width) noexcept nogil:
    return SHORTEST_TABLE <= known and size == known <= (MOST_FLOATS if width == 4 else MOST_DOUBLES)


cdef apart add_by_shuffles(real* sums, const uint8_t* codes, const real* values, Py_ssize_t pitch,
                           int n_trees, int size, Py_ssize_t n_rows) noexcept nogil:
    """The trees' tables are sliced, of one size, and `pitch` apart."""
    if is_size(size, 16, sizeof(real)):
        add_sized(sums, codes, values, pitch, n_trees, 16, n_rows)
    elif is_size(size, 32, sizeof(real)):
        add_sized(sums, codes, values, pitch, n_trees, 32, n_rows)
    elif is_size(size, 64, sizeof(real)):
        add_sized(sums, codes, values, pitch, n_trees, 64, n_rows)
    elif is_size(size, 128, sizeof(real)):
        add_sized(sums, codes, values, pitch, n_trees, 128, n_rows)
    elif is_size(size, 256, sizeof(real)):
        add_sized(sums, codes, values, pitch, n_trees, 256, n_rows)


cdef inline void add_held(real* sums, const uint8_t* codes, const real** tables, int n_trees,
                          Py_ssize_t n_rows) noexcept nogil:
    cdef const real* table[HELD]
    cdef real total[4]
    cdef Py_ssize_t i
    cdef size_t four
    cdef int j, k
    for j in range(n_trees):
        table[j] = tables[j]
    for i in range((n_rows + 3) >> 2):
        for k in range(4):
            total[k] = sums[4 * i + k]
        for j in range(n_trees):
            four = in_register((<const uint32_t*>(codes + j * CODE_BYTES))[i])  # loads limit this loop
            for k in range(4):
                total[k] += table[j][four >> 8 * k & 255]
                SETTLE(total[k])  # or it is vectorised, which is slower
        for k in range(4):
            sums[4 * i + k] = total[k]


cdef apart add_by_loads(real* sums, const uint8_t* codes, const real** tables, int n_trees,
                        Py_ssize_t n_rows) noexcept nogil:
    cdef int j = 0
    while j + 8 <= n_trees:  # as many tables as there are registers for
        add_held(sums, codes + j * CODE_BYTES, tables + j, 8, n_rows)
        j += 8
    if j + 4 <= n_trees:
        add_held(sums, codes + j * CODE_BYTES, tables + j, 4, n_rows)
        j += 4
    for j in range(j, n_trees):
        add_held(sums, codes + j * CODE_BYTES, tables + j, 1, n_rows)


cdef void widen(const uint8_t* codes, bint wide, Py_ssize_t n_rows, uint32_t* numbers) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n_rows):
        numbers[row] = codes[row] + (codes[BLOCK + row] << 8 & -wide)


cdef void add_numbered(real* sums, const real* values, size_t pitch, const uint32_t* numbers,
                       Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n_rows):
        sums[row] += values[numbers[row] * pitch]


cdef inline void trade_sums(real* sums, Py_ssize_t span, const Job* job, int old, int new) noexcept nogil:
    """Put the sums in hand back into the result, and take those of another output. -1 stands for none."""
    cdef real* out = <real*>job.out
    cdef Py_ssize_t row, k, stride = job.stride, n = job.n_rows
    for k in range(job.leaves.width if old >= 0 else 0):
        for row in range(n):
            out[row * stride + old + k] = sums[k * span + row]
    for k in range(job.leaves.width if new >= 0 else 0):
        for row in range(n):
            sums[k * span + row] = out[row * stride + new + k]
        memset(sums + k * span + n, 0, (-n & (PART_BYTES - 1)) * sizeof(real))  # stray subnormals are slow
