"""Columns of NumPy or Arrow memory, described in one way so that one set of loops reads them all.

Arrow data comes through the C data interface (arrow.apache.org/docs/format/CDataInterface.html), which
needs no import and copies nothing.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset, strchr, strcmp, strlen

from leaves_py.errors import InputError

cnp.import_array()

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const char** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data

EXTENSION = b"ARROW:extension:name"

cdef const char* NUMBER_TYPES = b"cCsSiIlLfgb"
cdef const char* TYPES = b"cCsSiIlLfgbnuU"
cdef const char* SIZES = b"\1\1\2\2\4\4\10\10\4\10\0\0\4\10"


@cython.final
cdef class Column:
    def __cinit__(self):
        self.owners = []

    def __dealloc__(self):
        PyMem_Free(self.chunks)

    def with_nan_for_null(self):
        cdef Py_ssize_t number
        for number in range(self.n_chunks):
            self.chunks[number].null_is_nan = True
        return self

    cdef Chunk* append(self, int64_t length) except NULL:
        cdef Chunk* chunk
        if not self.n_chunks & (self.n_chunks + 1):
            chunk = <Chunk*>PyMem_Realloc(self.chunks, (2 * self.n_chunks + 1) * sizeof(Chunk))
            if chunk == NULL:
                raise MemoryError
            self.chunks = chunk
        chunk = self.chunks + self.n_chunks
        memset(chunk, 0, sizeof(Chunk))
        chunk.first, chunk.length = self.length, length
        self.n_chunks += 1
        self.length += length
        return chunk


cdef char numpy_type(cnp.ndarray values) noexcept:
    cdef int number = cnp.PyArray_TYPE(values)
    cdef int size = cnp.PyArray_ITEMSIZE(values)
    if cnp.PyArray_NDIM(values) != 1 or not cnp.PyArray_ISBEHAVED_RO(values):
        return 0
    if number == cnp.NPY_BOOL or cnp.PyTypeNum_ISINTEGER(number):
        return TYPES[2 * ((size > 1) + (size > 2) + (size > 4)) + (not cnp.PyTypeNum_ISSIGNED(number))]
    if number == cnp.NPY_OBJECT:
        return OBJECTS
    return c"g" if number == cnp.NPY_DOUBLE else c"f" if number == cnp.NPY_FLOAT else 0


def from_numpy(cnp.ndarray values not None, cnp.ndarray mask=None, Column dictionary=None):
    cdef char letter = numpy_type(values)
    if not letter:
        return None
    cdef Column column = Column.__new__(Column)
    cdef Chunk* chunk = column.append(cnp.PyArray_DIM(values, 0))
    chunk.type, chunk.data, chunk.stride = letter, cnp.PyArray_BYTES(values), cnp.PyArray_STRIDE(values, 0)
    column.owners.append(values)
    column.holds_objects, column.holds_numbers = letter == OBJECTS, letter != OBJECTS
    if mask is not None:
        if numpy_type(mask) != c"C" or cnp.PyArray_DIM(mask, 0) != chunk.length:
            return None
        chunk.masked, chunk.mask_stride = <uint8_t*>cnp.PyArray_BYTES(mask), cnp.PyArray_STRIDE(mask, 0)
        column.owners.append(mask)
    if dictionary is not None:
        if dictionary.n_chunks != 1 or dictionary.is_dictionary or not strchr(b"csil", letter):
            return None
        chunk.dictionary, column.is_dictionary = dictionary.chunks, True
        column.holds_objects, column.holds_numbers = dictionary.holds_objects, dictionary.holds_numbers
        column.owners.append(dictionary)
    return column


@cython.final
cdef class Exported:
    """Owns an Arrow array."""

    cdef ArrowArray array
    cdef Chunk dictionary

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef char arrow_type(const ArrowSchema* schema) noexcept:
    if strlen(schema.format) == 1 and strchr(TYPES, schema.format[0]):
        return schema.format[0]
    return 0 if strcmp(schema.format, b"vu") else STRING_VIEWS


cdef void describe(Chunk* chunk, const ArrowArray* array, char letter) noexcept:
    chunk.type, chunk.length, chunk.bit_offset = letter, array.length, array.offset
    if letter == NULLS:
        return
    chunk.stride = 16 if letter == STRING_VIEWS else SIZES[strchr(TYPES, letter) - TYPES]
    chunk.data = array.buffers[1] + array.offset * chunk.stride
    chunk.valid = <const uint8_t*>array.buffers[0] if array.null_count else NULL
    chunk.texts = array.buffers + 2


cdef int add_array(Column column, Exported owner, const ArrowSchema* schema) except -1:
    if not owner.array.length:
        return 0
    cdef Chunk* chunk = column.append(owner.array.length)
    describe(chunk, &owner.array, arrow_type(schema))
    if schema.dictionary != NULL:
        describe(&owner.dictionary, owner.array.dictionary, arrow_type(schema.dictionary))
        chunk.dictionary = &owner.dictionary
    column.owners.append(owner)
    return 0


cdef dict metadata_of(const ArrowSchema* schema):
    """It is a count of pairs, and then each key and value after its size."""
    cdef const char* at = schema.metadata
    cdef int32_t n_pairs = 0, size
    cdef list texts = []
    if at != NULL:
        memcpy(&n_pairs, at, 4)
        at += 4
    for _ in range(2 * n_pairs):
        memcpy(&size, at, 4)
        texts.append(at[4 : 4 + size])
        at += 4 + size
    return dict(zip(texts[::2], texts[1::2]))


cdef object empty_column(const ArrowSchema* schema):
    """A column of the schema's type or, if the loops cannot read that type, the schema's metadata."""
    cdef const ArrowSchema* values = schema if schema.dictionary == NULL else schema.dictionary
    cdef bint readable = arrow_type(values) and values.dictionary == NULL
    if schema.metadata != NULL or values.metadata != NULL or not readable:
        metadata = metadata_of(values) | metadata_of(schema)
        if EXTENSION in metadata or not readable:
            return metadata
    cdef Column column = Column.__new__(Column)
    column.is_dictionary = schema.dictionary != NULL
    column.holds_numbers = strchr(NUMBER_TYPES, arrow_type(values)) != NULL
    return column


cdef int check(ArrowArrayStream* stream, int status) except -1:
    if not status:
        return 0
    cdef const char* cause = stream.get_last_error(stream)
    reason = f"error {status}" if cause == NULL else cause.decode("utf8", "replace")
    raise InputError(f"a column cannot be read: {reason}")


def from_arrow_stream(capsule):
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef Exported owner
    check(stream, stream.get_schema(stream, &schema))
    try:
        column = empty_column(&schema)
        while type(column) is Column:
            owner = Exported.__new__(Exported)
            check(stream, stream.get_next(stream, &owner.array))
            if owner.array.release == NULL:
                break
            add_array(column, owner, &schema)
        return column
    finally:
        schema.release(&schema)


def from_arrow_array(schema_capsule, array_capsule):
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(schema_capsule, "arrow_schema")
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(array_capsule, "arrow_array")
    cdef Exported owner = Exported.__new__(Exported)
    column = empty_column(schema)
    if type(column) is Column:
        owner.array, array.release = array[0], NULL
        add_array(column, owner, schema)
    return column
