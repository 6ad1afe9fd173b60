# Adds vector leaves to rows of the result, a machine vector at a time, for the sweep and the scan.
#
# A pass takes two vectors of each leaf. They overlap where the leaf is shorter, so nothing is padded.

cdef enum:
    VECTOR_TREES = 32

cdef struct Coded:
    # Some trees with the same outputs: each one's leaves by code, and its codes.
    const char* leaves[VECTOR_TREES]
    const uint8_t* codes[VECTOR_TREES]
    Py_ssize_t n_trees, code_stride, output


cdef inline void add_pair(const Coded* coded, const Job* job, Py_ssize_t row, int n_rows, Py_ssize_t first,
                          Py_ssize_t second, int size, int item, bint packed) noexcept nogil:
    """`first` and `second` are the vectors' offsets in a leaf. They, `size` and `item` are in bytes.

    `packed` says that the codes of four rows adjoin, so that one load fetches them.
    """
    cdef Py_ssize_t tree, pitch = job.leaves.width * item, stride = job.stride * item
    cdef Py_ssize_t step = coded.code_stride
    cdef char* sums = job.out + row * stride + coded.output * item
    cdef const char* leaves
    cdef const char* firsts
    cdef const char* seconds
    cdef const uint8_t* codes
    cdef size_t four, leaf
    cdef part totals[8]
    cdef int j
    for j in range(n_rows):
        totals[2 * j] = load_first(sums + j * stride + first, size)
        totals[2 * j + 1] = load_first(sums + j * stride + second, size)
    for tree in range(coded.n_trees):
        codes, leaves = coded.codes[tree], coded.leaves[tree]
        four = in_register((<const uint32_t*>(codes + row))[0]) if packed else 0
        firsts = <const char*>in_register(<size_t>leaves + first)
        seconds = <const char*>in_register(<size_t>leaves + second)
        for j in range(n_rows):
            leaf = (four >> 8 * j & 255 if packed else codes[(row + j) * step]) * pitch
            totals[2 * j] = add_reals(totals[2 * j], load_first(firsts + leaf, size), item)
            totals[2 * j + 1] = add_reals(totals[2 * j + 1], load_first(seconds + leaf, size), item)
    for j in range(n_rows):
        store_first(sums + j * stride + first, totals[2 * j], size)
        store_first(sums + j * stride + second, totals[2 * j + 1], size)


cdef inline void add_pairs(const Coded* coded, const Job* job, int size, int item) noexcept nogil:
    cdef Py_ssize_t row, span, first = 0, left = job.leaves.width * item
    while left:
        span = left if left <= 2 * size else 2 * size if left >= 3 * size else size  # leaves a whole vector
        for row in range(job.n_rows >> 2):
            if coded.code_stride == 1:
                add_pair(coded, job, 4 * row, 4, first, first + span - size, size, item, True)
            else:
                add_pair(coded, job, 4 * row, 4, first, first + span - size, size, item, False)
        for row in range(job.n_rows & ~3, job.n_rows):
            add_pair(coded, job, row, 1, first, first + span - size, size, item, False)
        first, left = first + span, left - span


cdef apart add_coded(const Coded* coded, const Job* job) noexcept nogil:
    """The leaves take at least SHORTEST_VECTOR bytes."""
    if job.leaves.wide and job.leaves.width > 4 and PART_BYTES >= 32:
        add_pairs(coded, job, 32, 8)
    elif job.leaves.wide:
        add_pairs(coded, job, 16, 8)
    elif job.leaves.width > 8 and PART_BYTES >= 32:
        add_pairs(coded, job, 32, 4)
    else:
        add_pairs(coded, job, 16, 4)
