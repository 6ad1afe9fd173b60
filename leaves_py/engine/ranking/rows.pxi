# One row's rank in each of some columns. Every 16th boundary is compared for a vector of columns at once,
# and then the 16 that follow for one column. The boundaries are rounded up to float32.

cdef struct RowRanker:  # its arrays are padded to 16 columns
    const int32_t* used
    const int32_t* first_bounds
    const part* nan_ranks
    const part* coarse  # by vector of columns
    const float* bounds
    const double* exact_bounds  # each column's end with NaN
    Py_ssize_t n_columns, n_coarse


cdef inline void rank_one_row(const RowRanker* given, const Row* row, float* x,
                              uint8_t* ranks) noexcept nogil:
    """The ranks are signed, from -128. `x` gets each column's value, and has room for as many again.

    The loops are short, so that their turns overlap.
    """
    cdef RowRanker ranker = given[0]  # a copy that the ranks cannot alias
    cdef const float* floats = row.floats
    cdef size_t i, j, k, n = ranker.n_columns
    cdef uint32_t* passed = <uint32_t*>x + padded(n)
    cdef part counts
    for i in range((n + 3) >> 2):
        for j in range(4):
            x[4 * i + j] = floats[ranker.used[4 * i + j]]
    for i in range((4 * n + PART_BYTES - 1) // PART_BYTES):
        counts = filled(0)
        for k in range(ranker.n_coarse):
            counts = count_passed(counts, ranker.coarse[0], (<part*>x)[i])
            ranker.coarse += 1
        (<part*>passed)[i] = counts << 4 | ranker.nan_ranks[i] & nans_in((<part*>x)[i])
    for i in range((n + 3) >> 2):
        for k in range(4):
            j = 4 * i + k
            ranks[j] = passed[j] + count16(ranker.bounds + ranker.first_bounds[j] + passed[j], x[j]) - 128
    for i in range(n if row.rounded else 0):  # a value may pass more boundaries than its float does
        while ranker.exact_bounds[ranker.first_bounds[i] + (ranks[i] ^ 0x80)] <= row.values[ranker.used[i]]:
            ranks[i] += 1
