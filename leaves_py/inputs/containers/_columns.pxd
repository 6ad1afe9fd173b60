cimport cython
from libc.stdint cimport int64_t, uint8_t


cdef struct Chunk:
    int64_t first  # the row of the column at which it starts
    int64_t length
    char type  # an Arrow format letter, or one of the letters in the module's enum
    const char* data  # from the chunk's first value, unless it holds bits
    Py_ssize_t stride
    int64_t bit_offset  # into `valid`, and into `data` if it holds bits
    const uint8_t* valid  # a bit for each value, or NULL
    const uint8_t* masked  # a byte for each value, or NULL
    Py_ssize_t mask_stride
    bint null_is_nan  # rather than None; scikit-learn tells them apart
    const char** texts  # the buffers that string offsets or views point into
    const Chunk* dictionary  # if not NULL, the values are indices into it; a negative one is missing


cdef enum:
    NULLS = 110  # n
    BITS = 98  # b
    STRINGS = 117  # u
    LARGE_STRINGS = 85  # U
    STRING_VIEWS = 118  # v
    OBJECTS = 79  # O


@cython.final
cdef class Column:
    cdef Chunk* chunks
    cdef Py_ssize_t n_chunks
    cdef readonly Py_ssize_t length
    cdef list owners  # whatever keeps the chunks' memory alive
    cdef bint holds_objects
    cdef bint holds_numbers
    cdef bint is_dictionary

    cdef Chunk* append(self, int64_t length) except NULL
