# What every kernel does once it knows the leaves: add their values, or write their numbers.

cdef struct Leaves:
    const int64_t* split_starts
    const int64_t* leaf_starts
    const int32_t* output
    const int32_t* children  # NULL for oblivious trees
    const int32_t* leaf_id
    const void* value
    Py_ssize_t width, n_outputs, n_splits
    bint wide  # float64 sums
    # Linear leaves, if `constant` is set.
    const double* constant
    const int64_t* term_starts
    const int32_t* term_feature  # among the used features
    const double* coefficient

cdef struct Job:
    # The rows that a kernel is asked to score, and the memory that it may use.
    const Source* source
    const Leaves* leaves
    Py_ssize_t start, n_rows, first_tree, end_tree
    bint numbers  # write leaf numbers instead of adding values
    bint plain    # add leaves that are single constants
    char* out     # at row `start`
    Py_ssize_t stride  # of `out`, in items
    double* values     # with linear leaves, the rows themselves; else room for one
    char* scratch


cdef inline char* take(char** scratch, Py_ssize_t size) noexcept nogil:
    """The next `size` bytes. Measuring and carving scratch memory both go through here."""
    cdef char* taken = scratch[0]
    scratch[0] += (size + 63) & ~63
    return taken


cdef inline Job rows_of(const Job* job, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    """Up to `most` of a job's rows, from its row `first`."""
    cdef Job rows = job[0]
    rows.start += first
    rows.n_rows = min(most, job.n_rows - first)
    rows.out += first * job.stride * (8 if job.leaves.wide and not job.numbers else 4)
    return rows


cdef inline void add_vectors(real* sums, const Job* job, const uint32_t* leaf) noexcept nogil:
    cdef Py_ssize_t row, k, width = job.leaves.width, stride = job.stride
    cdef const real* values = <const real*>job.leaves.value
    cdef const real* value
    if width == 1:
        for row in range(job.n_rows):
            sums[row * stride] += values[leaf[row]]
        return
    for row in range(job.n_rows):
        value = values + leaf[row] * width
        for k in range(width):
            sums[k] += value[k]
        sums += stride


cdef inline double linear_value(const Leaves* leaves, uint32_t leaf, const double* x) noexcept nogil:
    cdef double total = leaves.constant[leaf]
    cdef int64_t term, first = leaves.term_starts[leaf], end = leaves.term_starts[leaf + 1]
    for term in range(first, end):
        total += leaves.coefficient[term] * x[leaves.term_feature[term]]
    if total != total:
        for term in range(first, end):
            if x[leaves.term_feature[term]] != x[leaves.term_feature[term]]:
                return (<const double*>leaves.value)[leaf]
    return total


cdef void use_leaves(const Job* job, Py_ssize_t tree, const uint32_t* leaf) noexcept nogil:
    """`leaf` holds each row's leaf in one tree, numbered across the forest."""
    cdef const Leaves* leaves = job.leaves
    cdef Py_ssize_t row, stride = job.stride, first = leaves.leaf_starts[tree], output = leaves.output[tree]
    cdef int32_t* numbers = <int32_t*>job.out + tree - job.first_tree
    cdef double* sums = <double*>job.out + output
    if job.numbers:
        for row in range(job.n_rows):
            numbers[row * stride] = leaves.leaf_id[leaf[row]] if leaves.leaf_id else leaf[row] - first
    elif leaves.constant:
        for row in range(job.n_rows):
            sums[row * stride] += linear_value(leaves, leaf[row], job.values + row * job.source.n_used)
    elif leaves.wide:
        add_vectors(sums, job, leaf)
    else:
        add_vectors(<float*>job.out + output, job, leaf)
