# Models without trees (see `LinearModel`). Every feature is a used feature.

cdef inline void add_term(float* sums, const float* weights, Py_ssize_t width, float x) noexcept nogil:
    cdef Py_ssize_t k
    if x == x:
        for k in range(width):
            sums[k] += x * weights[k]


cdef void run_linear(const float* weights, const float* bias, const Job* job) noexcept nogil:
    cdef const Source* source = job.source
    cdef Py_ssize_t row, i, used, width = job.stride
    cdef float* sums = <float*>job.out
    for row in range(job.start, job.start + job.n_rows):
        add_term(sums, bias, width, 1)
        if source.indptr:
            for i in range(source.indptr[row], source.indptr[row + 1]):
                used = used_at(source, i)
                if used >= 0:
                    add_term(sums, weights + used * width, width, as_read(source, cell_of(source.first, i)))
        else:
            read_row(source, row, job.values)
            for i in range(source.n_used):
                add_term(sums, weights + i * width, width, job.values[i])
        sums += width
