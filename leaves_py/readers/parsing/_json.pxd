cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport strncmp

from leaves_py.readers.parsing._numbers cimport Cursor, skip_space
from leaves_py.readers.parsing._table cimport Column, Table


@cython.final
cdef class Parser:
    cdef bytes data
    cdef Cursor p, end
    cdef Py_ssize_t max_values

    cdef fault(self, str expected)
    cdef Cursor quoted(self, Py_ssize_t* length) except NULL
    cdef str string(self)
    cdef scalar(self)
    cdef value(self, dict layout)
    cdef str key(self)
    cdef bulk(self, str key, kind)
    cdef int record(self, Table table) except -1
    cdef bint numbers(self, Column column) except -1
    cdef bint run(self, Column column, uint8_t separator) except -1
    cdef int skip(self) except -1

    cdef inline uint8_t peek(self) noexcept:
        self.p = skip_space(self.p)
        return self.p[0]

    cdef inline bint accept(self, uint8_t mark) noexcept:
        cdef bint found = self.peek() == mark
        self.p += found
        return found

    cdef inline int expect(self, uint8_t mark) except -1:
        if not self.accept(mark):
            raise self.fault(repr(chr(mark)))
        return 0

    cdef inline bint accept_word(self, const char* word, size_t length) noexcept:
        cdef bint found = strncmp(<const char*>self.p, word, length) == 0
        self.p += length * found
        return found


cdef class ListReader:
    cdef read(self, Parser parser)
