# Reads a block of rows (see blocks.py) and applies the trainer's rules (see `Reading`) to its values.

ctypedef fused copied:
    float
    double

cdef struct Column:
    const char* data
    Py_ssize_t stride
    bint wide  # float64

cdef struct Matrix:
    Py_ssize_t n_rows, n_used, n_columns
    # One array: `first` is its column 0, and `position` maps used features to columns, if they differ.
    Column first
    Py_ssize_t column_stride
    const int32_t* position
    # Separate columns.
    const Column* columns
    # Compressed rows: `first` holds the values, and `used_numbers` is 1 + each feature's place, or 0.
    const int64_t* indptr
    const int32_t* indices
    const int32_t* used_numbers
    # The rules.
    bint narrow
    double missing, flush, absent


cdef inline void* data_of(array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline bint holds_floats(array) noexcept:
    if not cnp.PyArray_CheckExact(array):
        return False
    cdef int kind = cnp.PyArray_TYPE(array)
    return (kind == cnp.NPY_FLOAT or kind == cnp.NPY_DOUBLE) and cnp.PyArray_ISBEHAVED_RO(array)


cdef inline Column column_in(cnp.ndarray array) noexcept:
    cdef Column column
    column.data, column.stride = cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0)
    column.wide = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    return column


cdef inline Py_ssize_t position_of(const Matrix* matrix, Py_ssize_t used) noexcept nogil:
    return matrix.position[used] if matrix.position else used


cdef inline Column column_of(const Matrix* matrix, Py_ssize_t used) noexcept nogil:
    if matrix.columns:
        return matrix.columns[used]
    cdef Column column = matrix.first
    column.data += position_of(matrix, used) * matrix.column_stride
    return column


cdef inline double cell_of(Column column, Py_ssize_t row) noexcept nogil:
    cdef const char* at = column.data + row * column.stride
    return (<const double*>at)[0] if column.wide else (<const float*>at)[0]


cdef inline double by_rules(double x, double missing, double flush) noexcept nogil:
    """For a value that is already rounded. All ones is a NaN."""
    return bits_double((double_bits(x) & ~-<uint64_t>(fabs(x) <= flush)) | -<uint64_t>(x == missing))


cdef inline double as_read(const Matrix* matrix, double x) noexcept nogil:
    return by_rules(<float>x if matrix.narrow else x, matrix.missing, matrix.flush)


cdef inline Py_ssize_t used_at(const Matrix* matrix, int64_t entry) noexcept nogil:
    """The used feature that an entry of compressed rows belongs to, or -1."""
    cdef size_t feature = matrix.indices[entry]
    return matrix.used_numbers[feature] - 1 if feature < <size_t>matrix.n_columns else -1


cdef inline bint round_down(const Matrix* matrix, const real* values, Py_ssize_t n, double missing,
                            float* floats) noexcept nogil:
    """Missing values become NaN. Says whether the search must look for ties."""
    cdef double x
    cdef float y, narrow_missing = missing if <float>missing == missing else NAN
    cdef uint32_t* words = <uint32_t*>floats
    cdef uint64_t lost = 0
    cdef Py_ssize_t i
    if real is double and not matrix.narrow:
        for i in range(n):
            x = values[i]
            y = <float>x
            lost |= double_bits(y) ^ double_bits(x)
            words[i] = float_bits(y) + (2 * (float_bits(y) >> 31) - 1 if y > x else 0)
        for i in range(n if missing == missing else 0):
            words[i] |= -<uint32_t>(values[i] == missing)
        return lost != 0
    for i in range(n):
        y = <float>values[i]
        words[i] = float_bits(y) | -<uint32_t>(y == narrow_missing)
    return False


cdef inline void copy_row(const real* row, const Matrix* matrix, copied* values) noexcept nogil:
    cdef Py_ssize_t i, stride = matrix.column_stride, n = matrix.n_used
    cdef const int32_t* position = matrix.position
    if position:
        for i in range(n):
            values[i] = (<const real*>(<const char*>row + position[i] * stride))[0]
    elif stride == sizeof(real):
        for i in range(n):
            values[i] = row[i]
    else:
        for i in range(n):
            values[i] = (<const real*>(<const char*>row + i * stride))[0]


cdef void read_row(const Matrix* matrix, Py_ssize_t row, double* values) noexcept nogil:
    """One value for each used feature."""
    cdef Py_ssize_t i, used, n = matrix.n_used
    cdef double missing = matrix.missing, flush = matrix.flush, absent = matrix.absent
    if matrix.indptr:
        for i in range(n):
            values[i] = absent
        for i in range(matrix.indptr[row], matrix.indptr[row + 1]):
            used = used_at(matrix, i)
            if used >= 0:
                values[used] = cell_of(matrix.first, i)
    elif matrix.columns:
        for i in range(n):
            values[i] = cell_of(matrix.columns[i], row)
    elif matrix.first.wide:
        copy_row(<const double*>(matrix.first.data + row * matrix.first.stride), matrix, values)
    else:
        copy_row(<const float*>(matrix.first.data + row * matrix.first.stride), matrix, values)
    if matrix.narrow and (matrix.first.wide or matrix.columns):
        for i in range(n):
            values[i] = <float>values[i]
    for i in range(n):
        values[i] = by_rules(values[i], missing, flush)


cdef double value_at(const Matrix* matrix, Py_ssize_t row, Py_ssize_t used) noexcept nogil:
    if not matrix.indptr:
        return as_read(matrix, cell_of(column_of(matrix, used), row))
    cdef double x = matrix.absent
    cdef int64_t entry
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
        if used_at(matrix, entry) == used:
            x = cell_of(matrix.first, entry)
    return as_read(matrix, x)


cdef inline Py_ssize_t count_bounds(const double* bounds, Py_ssize_t n, double x) noexcept nogil:
    """How many of n ascending boundaries are at or below x."""
    cdef Py_ssize_t half, first = 0
    if n == 0:
        return 0
    while n > 1:
        half = n >> 1
        first += half & -<Py_ssize_t>(bounds[first + half - 1] <= x)
        n -= half
    return first + (bounds[first] <= x)


@cython.final
cdef class Reader:
    """Opens blocks for one model. Blocks come from the encoder, so a misfit here is our own fault."""

    cdef Matrix rules
    cdef object used, used_numbers

    def __init__(self, reading, used):
        self.used, self.used_numbers = used, numbered(used, reading.n_columns)
        self.rules.n_used, self.rules.narrow = len(used), reading.precision == "float32"
        self.rules.missing = <float>reading.missing if self.rules.narrow else <double>reading.missing
        self.rules.flush, self.rules.absent = reading.flush, reading.absent
        self.rules.used_numbers = <const int32_t*>data_of(self.used_numbers)
        self.rules.n_columns = reading.n_columns

    cdef inline void open_array(self, Matrix* matrix, cnp.ndarray array, bint compact) noexcept:
        """A matrix, or one row. It is `compact` if it has columns for the used features only."""
        cdef int last = cnp.PyArray_NDIM(array) - 1
        matrix[0] = self.rules
        matrix.first, matrix.column_stride = column_in(array), cnp.PyArray_STRIDE(array, last)
        matrix.n_rows = cnp.PyArray_DIM(array, 0) if last else 1
        if not compact and matrix.n_used != matrix.n_columns:
            matrix.position = <const int32_t*>data_of(self.used)

    cdef object open(self, Matrix* matrix, block, bint flush):
        """Returns what must stay alive, beside the block, while `matrix` is in use."""
        matrix[0], kept = self.rules, None
        if isinstance(block, list):
            kept = self.open_columns(matrix, block)
        elif isinstance(block, tuple):
            self.open_sparse(matrix, block.data, block.indices, block.indptr)
        elif holds_floats(block) and block.ndim == 2 and block.shape[1] in (matrix.n_used, matrix.n_columns):
            self.open_array(matrix, block, block.shape[1] == matrix.n_used)
        else:
            raise TypeError("a block must be an aligned float matrix with the model's columns")
        if not flush:
            matrix.flush = 0
        return kept

    cdef object open_columns(self, Matrix* matrix, list arrays):
        if not arrays or len(arrays) != matrix.n_used:
            raise TypeError("a block must have one column for each used feature")
        kept = bytearray(len(arrays) * sizeof(Column))
        cdef Column* columns = <Column*><char*>kept
        cdef Py_ssize_t i
        matrix.columns, matrix.n_rows = columns, len(arrays[0])
        for i in range(matrix.n_used):
            array = arrays[i]
            if not holds_floats(array) or cnp.PyArray_NDIM(array) != 1 or len(array) != matrix.n_rows:
                raise TypeError("a block's columns must be aligned float vectors of one length")
            columns[i] = column_in(array)
        return kept

    cdef int open_sparse(self, Matrix* matrix, data, const int32_t[::1] indices,
                         const int64_t[::1] indptr) except -1:
        cdef Py_ssize_t row, n_entries = min(len(data), indices.shape[0])
        if not holds_floats(data) or not indptr.shape[0]:
            raise TypeError("a sparse block must hold aligned floats and row offsets")
        for row in range(indptr.shape[0]):
            if not (indptr[row - 1] if row else 0) <= indptr[row] <= n_entries:
                raise InputError("the sparse matrix is damaged: its row offsets do not fit its entries")
        matrix.first, matrix.n_rows = column_in(data), indptr.shape[0] - 1
        matrix.indptr, matrix.indices = &indptr[0], &indices[0]
        return 0

    def dense(self, block, bint flush):
        """float64 (n, used features): the values as the trees see them."""
        cdef Matrix matrix
        _kept = self.open(&matrix, block, flush)
        read = np.empty((matrix.n_rows, matrix.n_used))
        cdef double* values = <double*>data_of(read)
        cdef Py_ssize_t row
        with nogil:
            for row in range(matrix.n_rows):
                read_row(&matrix, row, values + row * matrix.n_used)
        return read
