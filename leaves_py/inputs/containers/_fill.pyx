"""Reads a range of rows from columns: as views where they already hold floats, else into new memory."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from leaves_py.inputs.labels._coder cimport (
    Coder, Layout, code_of, code_of_float, code_of_integer, code_of_null, code_of_text
)
from leaves_py.inputs.containers._columns cimport (
    BITS, LARGE_STRINGS, NULLS, OBJECTS, STRING_VIEWS, STRINGS, Chunk, Column
)

from leaves_py.errors import InputError
from leaves_py.inputs.values import CATEGORIES, EMPTY, NUMBERS, TEXT, BadValue, evidence_of

cnp.import_array()

cdef enum:
    ROWS_WORTH_THE_GIL = 4096  # fewer are read faster than the lock changes hands
    N_SUMS = 16

ctypedef fused number:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double

ctypedef fused offset:
    int32_t
    int64_t

cdef struct StringView:
    int32_t size
    char prefix[4]  # a string of up to 12 bytes starts here
    int32_t buffer
    int32_t offset

cdef struct Span:  # values [start, stop) of a chunk go to out[0], out[1], ...; the first is in this row
    int64_t start
    int64_t stop
    Py_ssize_t row
    double* out


cdef inline bint bit(const uint8_t* bits, int64_t index) noexcept nogil:
    return (bits[index >> 3] >> (index & 7)) & 1


cdef inline bint is_null(const Chunk* chunk, int64_t i) noexcept nogil:
    if chunk.valid != NULL:
        return not bit(chunk.valid, chunk.bit_offset + i)
    return chunk.masked != NULL and chunk.masked[i * chunk.mask_stride]


cdef inline double null_in(const Chunk* chunk, Coder coder, Py_ssize_t row) except? -1 nogil:
    return code_of_float(coder, NAN, row) if chunk.null_is_nan else code_of_null(coder, row)


cdef bint holds_nan(const cython.floating* values, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    """Sums are the quickest way to clear most values. But infinities can make NaN too, so they prove none."""
    cdef cython.floating[N_SUMS] sums
    cdef cython.floating total = 0
    cdef Py_ssize_t i, j, first = 0
    if step == 1 and n >= N_SUMS:
        memset(sums, 0, sizeof(sums))
        for i in range(n // N_SUMS):
            for j in range(N_SUMS):
                sums[j] += values[i * N_SUMS + j]
        for j in range(N_SUMS):
            total += sums[j]
        first = n - n % N_SUMS if total == total else 0
    for i in range(first, n):
        if values[i * step] != values[i * step]:
            return True
    return False


cdef void copy_numbers(const number* data, const Chunk* chunk, Span span) noexcept nogil:
    cdef int64_t i, n = span.stop - span.start, step = chunk.stride // <Py_ssize_t>sizeof(number)
    cdef double[2] marks = [NAN, -0.0]  # adding -0.0 changes no number, and a branch would be mispredicted
    data += span.start * step
    if step == 1:
        for i in range(n):
            span.out[i] = <double>data[i]
    else:
        for i in range(n):
            span.out[i] = <double>data[i * step]
    if chunk.valid != NULL:
        for i in range(n):
            span.out[i] += marks[bit(chunk.valid, chunk.bit_offset + span.start + i)]
    elif chunk.masked != NULL:
        for i in range(n):
            span.out[i] += marks[not chunk.masked[(span.start + i) * chunk.mask_stride]]


cdef int read_indices(const number* data, const Chunk* source, Span span, Coder coder) except -1 nogil:
    """Only the dictionary's entries that a row uses are looked up, so the others may be anything."""
    cdef Chunk chunk = source[0]
    cdef int64_t i, index, n_entries = chunk.dictionary.length
    cdef double code
    cdef double* known = NULL  # from index -1; -inf until looked up
    if n_entries < 8 * (span.stop - span.start):
        known = <double*>malloc((n_entries + 1) * sizeof(double))
    try:
        for i in range(n_entries + 1 if known != NULL else 0):
            known[i] = -INFINITY
        for i in range(span.stop - span.start):
            index = <int64_t>(<const number*>(<const char*>data + (span.start + i) * chunk.stride))[0]
            index |= -<int64_t>is_null(&chunk, span.start + i)
            if <uint64_t>index + 1 > <uint64_t>n_entries:
                with gil:
                    raise BadValue("index", index, span.row + i)
            code = -INFINITY if known == NULL else known[index + 1]
            if code == -INFINITY:
                if index < 0:
                    code = null_in(&chunk, coder, span.row + i)
                else:
                    read_chunk(chunk.dictionary, Span(index, index + 1, span.row + i, span.out + i), coder)
                    code = span.out[i]
                if known != NULL:
                    known[index + 1] = code
            span.out[i] = code
    finally:
        free(known)
    return 0


cdef int read_numbers(const number* data, const Chunk* chunk, Span span, Coder coder) except -1 nogil:
    cdef int64_t i
    cdef number value
    if number is not float and number is not double:
        if chunk.dictionary != NULL:
            return read_indices(data, chunk, span, coder)
    if coder.plain:
        copy_numbers(data, chunk, span)
        if not coder.complete or not holds_nan(span.out, span.stop - span.start, 1):
            return 0
    for i in range(span.stop - span.start):
        value = (<const number*>(<const char*>data + (span.start + i) * chunk.stride))[0]
        if is_null(chunk, span.start + i):
            span.out[i] = null_in(chunk, coder, span.row + i)
        elif number is float or number is double:
            span.out[i] = code_of_float(coder, value, span.row + i)
        elif number is uint64_t and <int64_t>value < 0:
            with gil:
                span.out[i] = coder.settle(value, span.row + i)
        else:
            span.out[i] = code_of_integer(coder, <int64_t>value, span.row + i)
    return 0


cdef int read_strings(const offset* ends, const Chunk* source, Span span, Coder coder) except -1 nogil:
    cdef Chunk chunk = source[0]
    cdef const char* text = chunk.texts[0]
    cdef int64_t i
    ends += span.start
    for i in range(span.stop - span.start):
        if is_null(&chunk, span.start + i):
            span.out[i] = null_in(&chunk, coder, span.row + i)
        else:
            span.out[i] = code_of_text(coder, text + ends[i], ends[i + 1] - ends[i], ends[i], span.row + i)
    return 0


cdef int read_views(const Chunk* source, Span span, Coder coder) except -1 nogil:
    cdef Chunk chunk = source[0]
    cdef const StringView* view
    cdef size_t base
    cdef int64_t i, room, apart
    for i in range(span.stop - span.start):
        view = <const StringView*>chunk.data + span.start + i
        if is_null(&chunk, span.start + i):
            span.out[i] = null_in(&chunk, coder, span.row + i)
            continue
        apart = -<int64_t>(view.size > 12)  # a mask, as a branch on the length would be mispredicted
        base = <size_t>chunk.data ^ (<size_t>chunk.data ^ <size_t>chunk.texts[view.buffer & apart]) & apart
        room = 16 * (span.start + i) + 4
        room ^= (room ^ view.offset) & apart
        span.out[i] = code_of_text(coder, <const char*>base + room, view.size, room, span.row + i)
    return 0


cdef inline object object_at(const Chunk* chunk, int64_t i):
    cdef PyObject* value = (<PyObject**>(chunk.data + i * chunk.stride))[0]
    return None if value == NULL or is_null(chunk, i) else <object>value


cdef int read_chunk(const Chunk* chunk, Span span, Coder coder) except -1 nogil:
    cdef int64_t i
    if chunk.type == c"g":
        return read_numbers(<const double*>chunk.data, chunk, span, coder)
    if chunk.type == c"f":
        return read_numbers(<const float*>chunk.data, chunk, span, coder)
    if chunk.type == c"l":
        return read_numbers(<const int64_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"L":
        return read_numbers(<const uint64_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"i":
        return read_numbers(<const int32_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"I":
        return read_numbers(<const uint32_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"s":
        return read_numbers(<const int16_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"S":
        return read_numbers(<const uint16_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"c":
        return read_numbers(<const int8_t*>chunk.data, chunk, span, coder)
    if chunk.type == c"C":
        return read_numbers(<const uint8_t*>chunk.data, chunk, span, coder)
    if chunk.type == STRINGS:
        return read_strings(<const int32_t*>chunk.data, chunk, span, coder)
    if chunk.type == LARGE_STRINGS:
        return read_strings(<const int64_t*>chunk.data, chunk, span, coder)
    if chunk.type == STRING_VIEWS:
        return read_views(chunk, span, coder)
    if chunk.type == OBJECTS:
        with gil:
            for i in range(span.stop - span.start):
                span.out[i] = code_of(coder, object_at(chunk, span.start + i), span.row + i)
        return 0
    for i in range(span.stop - span.start):
        if chunk.type == BITS and not is_null(chunk, span.start + i):
            span.out[i] = code_of_integer(
                coder, bit(<const uint8_t*>chunk.data, chunk.bit_offset + span.start + i), span.row + i
            )
        else:
            span.out[i] = null_in(chunk, coder, span.row + i)
    return 0


cdef const Chunk* chunk_at(Column column, int64_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = column.n_chunks
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if column.chunks[middle].first <= row else (low, middle)
    return column.chunks + low


cdef int read_column(Column column, Span span, Coder coder) except -1 nogil:
    cdef const Chunk* chunk = chunk_at(column, span.start)
    cdef int64_t n, at
    while span.start < span.stop:
        n, at = min(span.stop, chunk.first + chunk.length) - span.start, span.start - chunk.first
        read_chunk(chunk, Span(at, at + n, span.row, span.out), coder)
        span = Span(span.start + n, span.stop, span.row + n, span.out + n)
        chunk += 1
    return 0


cdef object view_of(Column column, int64_t start, int64_t stop):
    """The rows as a float array on the column's own memory, or None."""
    cdef const Chunk* chunk = chunk_at(column, start)
    if chunk.type not in b"fg" or chunk.valid or chunk.masked or stop > chunk.first + chunk.length:
        return None
    cdef const char* data = chunk.data + (start - chunk.first) * chunk.stride
    cdef cnp.npy_intp n = stop - start, stride = chunk.stride
    cdef int kind = cnp.NPY_DOUBLE if chunk.type == c"g" else cnp.NPY_FLOAT
    if <size_t>data % (8 if chunk.type == c"g" else 4):
        return None
    view = cnp.PyArray_New(cnp.ndarray, 1, &n, kind, &stride, <void*>data, 0, 0, <object>NULL)
    Py_INCREF(column)
    cnp.PyArray_SetBaseObject(view, column)
    return view


cpdef bint lacks_values(cnp.ndarray array) noexcept:
    """Whether an aligned float array of one or two dimensions holds NaN."""
    cdef int last = cnp.PyArray_NDIM(array) - 1, along = last
    cdef Py_ssize_t line, size = cnp.PyArray_ITEMSIZE(array), n = cnp.PyArray_SIZE(array)
    cdef Py_ssize_t n_lines = 1, step = 1
    cdef const char* start
    if not (cnp.PyArray_IS_C_CONTIGUOUS(array) or cnp.PyArray_IS_F_CONTIGUOUS(array)):
        if array.shape[0] > 1 and abs(array.strides[0]) < abs(array.strides[last]):
            along = 0
        n_lines, n, step = n // array.shape[along], array.shape[along], array.strides[along] // size
    for line in range(n_lines):
        start = array.data + line * array.strides[last - along]
        if holds_nan(<const double*>start, n, step) if size == 8 else holds_nan(<const float*>start, n, step):
            return True
    return False


cdef int fill(double* out, int64_t n, double value) noexcept:
    cdef int64_t i
    for i in range(n):
        out[i] = value
    return 0


cdef inline bint repeats(const Chunk* chunk) noexcept:
    """Whether the chunk is one value, broadcast."""
    return not chunk.stride and chunk.type != BITS and chunk.valid == NULL and chunk.masked == NULL


cdef bint holds_its_codes(Column column) except -1:
    """Whether a category column's labels are 0, 1, 2, ..., so that labels and codes are the same."""
    cdef const Chunk* labels
    cdef Py_ssize_t number
    cdef int64_t i
    cdef double label
    for number in range(column.n_chunks):
        labels = column.chunks[number].dictionary
        for i in range(labels.length):
            if not column.holds_numbers:
                return False
            read_chunk(labels, Span(i, i + 1, 0, &label), NUMERIC)
            if label != i:
                return False
    return True


cdef int read_feature(
    Layout layout, Py_ssize_t feature, object source, int64_t start, int64_t stop, double* out
) except -1:
    cdef Coder coder = layout.coders[feature]
    cdef Span span = Span(start, stop, start, out)
    if source is None:
        return fill(out, stop - start, layout.defaults[feature])
    if type(source) is not Column:
        source, span.start, span.stop = source.part(start, stop), 0, stop - start
    cdef Column column = <Column?>source
    if span.stop > column.length:
        raise InputError("a column changed its length while it was read")
    try:
        if coder.refuses_categories and column.is_dictionary and not holds_its_codes(column):
            raise BadValue("categories", None, start)
        if column.n_chunks == 1 and repeats(column.chunks) and stop > start:
            read_column(column, Span(0, 1, start, out), coder)
            return fill(out, stop - start, out[0])
        if stop - start < ROWS_WORTH_THE_GIL or coder.hashed or column.holds_objects:
            return read_column(column, span, coder)
        with nogil:
            return read_column(column, span, coder)
    except BadValue as fault:
        raise layout.describe(fault, feature, coder) from None


cdef bint needs_no_coding(Layout layout, Py_ssize_t feature, object source) noexcept:
    if type(source) is not Column or not (<Column>source).holds_numbers:
        return False
    cdef Coder coder = <Coder>layout.coders[feature]
    return coder.plain and not (coder.refuses_categories and (<Column>source).is_dictionary)


def read_block(Layout layout not None, list columns not None, int64_t start, int64_t stop, bint views):
    cdef cnp.npy_intp[2] shape = [stop - start, layout.width]
    cdef cnp.ndarray matrix = None, values
    cdef Py_ssize_t feature, place
    cdef list block = None
    cdef Coder coder
    if views and layout.width and stop > start:
        block = [None] * layout.width
    else:
        matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, True)
    for feature in range(min(len(columns), len(layout.coders))):
        source, place = columns[feature], layout.places[feature]
        coder = layout.coders[feature]
        if coder is None:
            continue
        if (place < 0 or block is not None) and needs_no_coding(layout, feature, source):
            if place < 0 and not (coder.complete and stop > start):
                continue
            view = view_of(source, start, stop)
            if view is not None and not (coder.complete and lacks_values(view)):
                if place >= 0:
                    block[place] = view
                continue
        if place < 0:
            values = cnp.PyArray_EMPTY(1, shape, cnp.NPY_DOUBLE, False)
        elif block is None:
            read_feature(layout, feature, source, start, stop, <double*>matrix.data + place * shape[0])
            continue
        else:
            values = block[place] = cnp.PyArray_EMPTY(1, shape, cnp.NPY_DOUBLE, False)
        read_feature(layout, feature, source, start, stop, <double*>values.data)
    return matrix if block is None else block


def count_copied(Layout layout not None, list columns not None):
    cdef Py_ssize_t feature, count = 1
    cdef Column column
    for feature in range(min(len(columns), len(layout.coders))):
        if layout.places[feature] >= 0:
            count += 1
            if needs_no_coding(layout, feature, columns[feature]):
                column = columns[feature]
                count -= column.n_chunks == 1 and column.length and view_of(column, 0, 1) is not None
    return count


def evidence(Column column not None):
    cdef const Chunk* chunk
    cdef Py_ssize_t number
    cdef int64_t i
    cdef double value
    if column.is_dictionary:
        if not column.n_chunks or not column.chunks.dictionary.length:
            return EMPTY
        if column.holds_numbers:
            return CATEGORIES
        if column.holds_objects:
            return TEXT if isinstance(object_at(column.chunks.dictionary, 0), (str, bytes)) else CATEGORIES
        return TEXT
    for number in range(column.n_chunks):
        chunk = column.chunks + number
        for i in range(0 if chunk.type == NULLS else chunk.length):
            if chunk.type == OBJECTS:
                if (found := evidence_of(object_at(chunk, i))) != EMPTY:
                    return found
            elif not is_null(chunk, i):
                if not column.holds_numbers:
                    return TEXT
                read_chunk(chunk, Span(i, i + 1, 0, &value), NUMERIC)
                if value == value:
                    return NUMBERS
    return EMPTY


cdef Coder NUMERIC = Coder("numeric")
