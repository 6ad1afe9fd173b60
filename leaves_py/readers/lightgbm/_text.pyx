"""The ``Tree=N`` blocks of a LightGBM text file."""

from leaves_py.errors import ModelError

from libc.string cimport memchr, strncmp

from leaves_py.readers.parsing._numbers cimport Cursor, skip_space
from leaves_py.readers.parsing._table cimport Column, Table


def read_trees(bytes data not None, Py_ssize_t offset, Table table not None):
    """Make a row of each block from `offset` on. Returns the offset of what follows the last."""
    cdef Cursor start = data
    cdef Cursor end = start + len(data)
    cdef Cursor p = start + min(<size_t>offset, <size_t>len(data))
    cdef Cursor line_end
    cdef Cursor equals
    cdef Column column
    cdef Py_ssize_t row = -1
    while True:
        p = skip_space(p)
        line_end = <Cursor>memchr(p, c"\n", end - p)
        equals = <Cursor>memchr(p, c"=", line_end - p) if line_end else NULL
        if equals == NULL:
            return p - start
        if strncmp(<const char*>p, b"Tree=", 5) == 0:
            table.anticipate(p - start - offset, len(data) - offset)
            row = table.n_rows
            table.n_rows += 1
        column = table.find(p, equals - p)
        if column is not None:
            if row < 0:
                raise ModelError("the first tree has lost its 'Tree=' line")
            if not read_line(column, equals + 1, line_end):
                raise table.refusal(column, row)
            column.close(row)
        p = line_end


cdef bint read_line(Column column, Cursor p, Cursor line_end) except -1:
    cdef Cursor first
    while True:
        while p[0] in b" \t\r":
            p += 1
        if p == line_end:
            return True
        first, p = p, column.add_numbers(p, c" ")
        if p == first or p[0] not in b" \t\r\n":
            return False
