# What every kernel does once it knows the leaves: add their values, or write their numbers.

cdef struct Terms:
    const int64_t* starts
    const int32_t* used
    const double* coefficient

cdef struct Leaves:
    const int64_t* split_starts
    const int64_t* leaf_starts
    const int32_t* output
    const int32_t* children  # NULL for oblivious trees
    const int32_t* leaf_id
    const void* value
    Py_ssize_t width, n_outputs
    bint wide  # float64 sums
    # Linear leaves, if `constant` is set.
    const double* constant
    Terms terms, padded_terms  # see linear_plan.py

cdef struct Job:
    # The rows that a kernel is asked to score, and the memory that it may use.
    const Matrix* matrix
    const Leaves* leaves
    Py_ssize_t start, n_rows, first_tree, end_tree
    bint numbers  # write leaf numbers instead of adding values
    bint plain    # add leaves that are single constants
    char* out     # at row `start`
    Py_ssize_t stride  # of `out`, in items
    double* values     # with linear leaves, the rows themselves; else room for one
    float* floats      # room for a row
    char* scratch

cdef struct Row:
    const float* floats  # each used feature, rounded down; padded with anything
    const double* values
    bint rounded  # some value may have been; if not, `values` may be NULL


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


cdef inline bint is_asked(const Job* job, Py_ssize_t tree) noexcept nogil:
    return job.first_tree <= tree < job.end_tree


cdef inline double* read_values(const Job* job, Py_ssize_t row) noexcept nogil:
    cdef double* values = job.values + (row * job.matrix.n_used if job.leaves.constant else 0)
    read_row(job.matrix, job.start + row, values)
    return values


cdef inline size_t padded(size_t n) noexcept nogil:
    """A loop over a row is quicker for a whole number of vectors."""
    return (n + 15) & ~<size_t>15


cdef inline Row read_floats(const Job* job, Py_ssize_t row, bint with_values) noexcept nogil:
    cdef const Matrix* matrix = job.matrix
    cdef float* floats = job.floats
    cdef Row read = Row(floats, NULL, False)
    cdef bint as_doubles = matrix.indptr or matrix.columns or matrix.first.wide and not matrix.narrow
    if as_doubles or with_values or job.leaves.constant:
        read.values = read_values(job, row)
        read.rounded = round_down(matrix, read.values, matrix.n_used, NAN, floats)
        return read
    cdef const char* data = matrix.first.data + (job.start + row) * matrix.first.stride
    if matrix.first.wide:
        copy_row(<const double*>data, matrix, floats)
    else:
        copy_row(<const float*>data, matrix, floats)
    cdef double missing = matrix.missing, flush = matrix.flush
    cdef size_t i
    for i in range(padded(matrix.n_used) if flush or missing == missing else 0):
        floats[i] = <float>by_rules(floats[i], missing, flush)
    return read


cdef inline int32_t number_of(const int32_t* leaf_id, size_t first_leaf, size_t leaf) noexcept nogil:
    """The trainer's number for a leaf."""
    return leaf_id[leaf] if leaf_id else leaf - first_leaf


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


cdef inline double with_terms(double total, Terms terms, uint32_t leaf, const double* x) noexcept nogil:
    cdef int64_t term = terms.starts[leaf], end = terms.starts[leaf + 1]
    while term < end:
        total += terms.coefficient[term] * x[terms.used[term]]
        total += terms.coefficient[term + 1] * x[terms.used[term + 1]]
        term += 2
    return total


cdef double exact_linear_value(const Leaves* leaves, uint32_t leaf, const double* x) noexcept nogil:
    cdef double total = leaves.constant[leaf], value
    cdef int64_t term
    for term in range(leaves.terms.starts[leaf], leaves.terms.starts[leaf + 1]):
        value = x[leaves.terms.used[term]]
        if value != value:
            return (<const double*>leaves.value)[leaf]
        total += leaves.terms.coefficient[term] * value
    return total


cdef inline void add_linear(double* sums, const Job* job, const uint32_t* leaf) noexcept nogil:
    cdef Terms terms = job.leaves.padded_terms
    cdef const double* constant = job.leaves.constant
    cdef const double* x = job.values
    cdef Py_ssize_t row, stride = job.stride, n_used = job.matrix.n_used
    cdef double total
    for row in range(job.n_rows):
        total = with_terms(constant[leaf[row]], terms, leaf[row], x)
        sums[row * stride] += total if total == total else exact_linear_value(job.leaves, leaf[row], x)
        x += n_used


cdef void use_leaves(const Job* job, Py_ssize_t tree, const uint32_t* leaf) noexcept nogil:
    """`leaf` holds each row's leaf in one tree, numbered across the forest."""
    cdef const Leaves* leaves = job.leaves
    cdef const int32_t* leaf_id = leaves.leaf_id
    cdef Py_ssize_t row, stride = job.stride, first = leaves.leaf_starts[tree], output = leaves.output[tree]
    cdef int32_t* numbers = <int32_t*>job.out + tree - job.first_tree
    cdef double* sums = <double*>job.out + output
    if job.numbers:
        for row in range(job.n_rows):
            numbers[row * stride] = number_of(leaf_id, first, leaf[row])
    elif leaves.constant:
        add_linear(sums, job, leaf)
    elif leaves.wide:
        add_vectors(sums, job, leaf)
    else:
        add_vectors(<float*>job.out + output, job, leaf)


cdef Terms terms_in(plan) except *:
    return Terms(<const int64_t*>data_of(plan.starts), <const int32_t*>data_of(plan.used),
                 <const double*>data_of(plan.coefficient))


cdef int bind_leaves(Leaves* leaves, forest, terms) except -1:
    """The caller keeps the arrays alive."""
    trees, linear = forest.trees, forest.linear_leaves
    leaves.split_starts = <const int64_t*>data_of(trees.split_starts)
    leaves.leaf_starts = <const int64_t*>data_of(trees.leaf_starts)
    leaves.output = <const int32_t*>data_of(trees.output)
    leaves.children = <const int32_t*>data_of(trees.children)
    leaves.leaf_id = <const int32_t*>data_of(trees.leaf_id)
    leaves.value, leaves.wide = data_of(trees.value), trees.value.itemsize == 8
    leaves.width, leaves.n_outputs = trees.value.shape[1], forest.n_outputs
    if linear is not None:
        leaves.constant = <const double*>data_of(linear.constant)
        leaves.terms, leaves.padded_terms = terms_in(terms[0]), terms_in(terms[1])
    return 0
