# Reads a block of rows (see blocks.py) and applies the trainer's rules (see `Reading`) to its values.

cdef struct Column:
    const char* data
    Py_ssize_t stride
    bint wide  # float64

cdef struct Source:
    Py_ssize_t n_rows, n_used, n_columns
    # A matrix: `first` is its column 0, and `position` maps used features to columns, if they differ.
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


cdef inline Column column_of(const Source* source, Py_ssize_t used) noexcept nogil:
    if source.columns:
        return source.columns[used]
    cdef Column column = source.first
    column.data += (source.position[used] if source.position else used) * source.column_stride
    return column


cdef inline double cell_of(Column column, Py_ssize_t row) noexcept nogil:
    cdef const char* at = column.data + row * column.stride
    return (<const double*>at)[0] if column.wide else (<const float*>at)[0]


cdef inline double by_rules(double x, double missing, double flush) noexcept nogil:
    """For a value that is already rounded. All ones is a NaN."""
    return bits_double((double_bits(x) & ~-<uint64_t>(fabs(x) <= flush)) | -<uint64_t>(x == missing))


cdef inline double as_read(const Source* source, double x) noexcept nogil:
    return by_rules(<float>x if source.narrow else x, source.missing, source.flush)


cdef inline Py_ssize_t used_at(const Source* source, int64_t entry) noexcept nogil:
    """The used feature that an entry of compressed rows belongs to, or -1."""
    cdef size_t feature = source.indices[entry]
    return source.used_numbers[feature] - 1 if feature < <size_t>source.n_columns else -1


cdef inline void copy_row(const real* row, const Source* source, double* values) noexcept nogil:
    cdef Py_ssize_t i, stride = source.column_stride, n = source.n_used
    cdef const int32_t* position = source.position
    if position:
        for i in range(n):
            values[i] = (<const real*>(<const char*>row + position[i] * stride))[0]
    elif stride == sizeof(real):
        for i in range(n):
            values[i] = row[i]
    else:
        for i in range(n):
            values[i] = (<const real*>(<const char*>row + i * stride))[0]


cdef void read_row(const Source* source, Py_ssize_t row, double* values) noexcept nogil:
    """One value for each used feature."""
    cdef Py_ssize_t i, used, n = source.n_used
    cdef double missing = source.missing, flush = source.flush, absent = source.absent
    if source.indptr:
        for i in range(n):
            values[i] = absent
        for i in range(source.indptr[row], source.indptr[row + 1]):
            used = used_at(source, i)
            if used >= 0:
                values[used] = cell_of(source.first, i)
    elif source.columns:
        for i in range(n):
            values[i] = cell_of(source.columns[i], row)
    elif source.first.wide:
        copy_row(<const double*>(source.first.data + row * source.first.stride), source, values)
    else:
        copy_row(<const float*>(source.first.data + row * source.first.stride), source, values)
    if source.narrow and (source.first.wide or source.columns):
        for i in range(n):
            values[i] = <float>values[i]
    for i in range(n):
        values[i] = by_rules(values[i], missing, flush)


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

    cdef Source rules
    cdef object used, used_numbers

    def __init__(self, reading, used):
        self.used, self.used_numbers = used, numbered(used, reading.n_columns)
        self.rules.n_used, self.rules.narrow = len(used), reading.precision == "float32"
        self.rules.missing = <float>reading.missing if self.rules.narrow else <double>reading.missing
        self.rules.flush, self.rules.absent = reading.flush, reading.absent
        self.rules.used_numbers = <const int32_t*>data_of(self.used_numbers)
        self.rules.n_columns = reading.n_columns

    cdef inline void open_array(self, Source* source, cnp.ndarray array, bint compact) noexcept:
        """A matrix, or one row. It is `compact` if it has columns for the used features only."""
        cdef int last = cnp.PyArray_NDIM(array) - 1
        source[0] = self.rules
        source.first, source.column_stride = column_in(array), cnp.PyArray_STRIDE(array, last)
        source.n_rows = cnp.PyArray_DIM(array, 0) if last else 1
        if not compact and source.n_used != source.n_columns:
            source.position = <const int32_t*>data_of(self.used)

    cdef object open(self, Source* source, block, bint flush):
        """Returns what must stay alive, beside the block, while `source` is in use."""
        source[0], kept = self.rules, None
        if isinstance(block, list):
            kept = self.open_columns(source, block)
        elif isinstance(block, tuple):
            self.open_sparse(source, block.data, block.indices, block.indptr)
        elif holds_floats(block) and block.ndim == 2 and block.shape[1] in (source.n_used, source.n_columns):
            self.open_array(source, block, block.shape[1] == source.n_used)
        else:
            raise TypeError("a block must be an aligned float matrix with the model's columns")
        if not flush:
            source.flush = 0
        return kept

    cdef object open_columns(self, Source* source, list arrays):
        if not arrays or len(arrays) != source.n_used:
            raise TypeError("a block must have one column for each used feature")
        kept = bytearray(len(arrays) * sizeof(Column))
        cdef Column* columns = <Column*><char*>kept
        cdef Py_ssize_t i
        source.columns, source.n_rows = columns, len(arrays[0])
        for i in range(source.n_used):
            array = arrays[i]
            if not holds_floats(array) or cnp.PyArray_NDIM(array) != 1 or len(array) != source.n_rows:
                raise TypeError("a block's columns must be aligned float vectors of one length")
            columns[i] = column_in(array)
        return kept

    cdef int open_sparse(self, Source* source, data, const int32_t[::1] indices,
                         const int64_t[::1] indptr) except -1:
        cdef Py_ssize_t row, n_entries = min(len(data), indices.shape[0])
        if not holds_floats(data) or not indptr.shape[0]:
            raise TypeError("a sparse block must hold aligned floats and row offsets")
        for row in range(indptr.shape[0]):
            if not (indptr[row - 1] if row else 0) <= indptr[row] <= n_entries:
                raise InputError("the sparse matrix is damaged: its row offsets do not fit its entries")
        source.first, source.n_rows = column_in(data), indptr.shape[0] - 1
        source.indptr, source.indices = &indptr[0], &indices[0]
        return 0

    def dense(self, block, bint flush):
        """float64 (n, used features): the values as the trees see them."""
        cdef Source source
        _kept = self.open(&source, block, flush)
        matrix = np.empty((source.n_rows, source.n_used))
        cdef double* values = <double*>data_of(matrix)
        cdef Py_ssize_t row
        with nogil:
            for row in range(source.n_rows):
                read_row(&source, row, values + row * source.n_used)
        return matrix
