cimport cython
from libc.stdint cimport int64_t, uint8_t

from leaves_py.readers.parsing._memory cimport Buffer
from leaves_py.readers.parsing._numbers cimport Cursor


@cython.final
cdef class Column:
    cdef bytes name
    cdef object dtype
    cdef tuple words
    cdef bint is_link, is_float
    cdef Py_ssize_t width, closed
    cdef int64_t lowest, highest
    cdef Buffer values, runs

    cdef inline bint add_integer(self, int64_t value) except -1
    cdef bint add_double(self, double value) except -1
    cdef Cursor add_numbers(self, Cursor p, uint8_t separator) except NULL
    cdef bint add_string(self, bytes text) except -1
    cdef int close(self, Py_ssize_t row) except -1


@cython.final
cdef class Table:
    cdef dict columns
    cdef list by_length
    cdef bint sized
    cdef readonly Py_ssize_t n_rows
    cdef readonly str noun

    cdef Column find(self, Cursor name, Py_ssize_t length)
    cdef int anticipate(self, Py_ssize_t done, Py_ssize_t total) except -1
    cdef refusal(self, Column column, Py_ssize_t row)
