# Models without trees (see `LinearModel`). Every feature is a used feature.

cdef inline void add_term(real* sums, const real* weights, Py_ssize_t width, double x) noexcept nogil:
    cdef Py_ssize_t k
    if real is double or x == x:
        for k in range(width):
            sums[k] += <real>x * weights[k]


cdef void run_linear(const real* weights, const real* bias, const Job* job) noexcept nogil:
    cdef const Matrix* matrix = job.matrix
    cdef Py_ssize_t row, i, used, width = job.stride
    cdef real* sums = <real*>job.out
    for row in range(job.start, job.start + job.n_rows):
        add_term(sums, bias, width, 1)
        if matrix.indptr:
            for i in range(matrix.indptr[row], matrix.indptr[row + 1]):
                used = used_at(matrix, i)
                if used >= 0:
                    add_term(sums, weights + used * width, width, as_read(matrix, cell_of(matrix.first, i)))
        else:
            read_row(matrix, row, job.values)
            for i in range(matrix.n_used):
                add_term(sums, weights + i * width, width, job.values[i])
        sums += width
