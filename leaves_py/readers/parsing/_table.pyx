"""Gathers the fields of many records, such as trees, into one array per field, with no object per record."""

import numpy as np

from leaves_py.errors import ModelError

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp

from leaves_py.readers.parsing._memory cimport Buffer
from leaves_py.readers.parsing._numbers cimport Cursor, read_double, read_float, read_integer, skip_space

LINK = "link"
RANGES = {"u1": (0, 255), "i4": (-2**31, 2**31 - 1), "u4": (0, 2**32 - 1), "i8": (-2**63, 2**63 - 1)}


@cython.final
cdef class Column:
    """One field. The `add` methods refuse a value that its type cannot hold."""

    def __cinit__(self, str name, kind):
        self.name, self.values, self.runs = name.encode(), Buffer(), Buffer()
        self.is_link = kind == LINK
        self.words = tuple([word.encode() for word in kind]) if isinstance(kind, tuple) else ()
        kind = "i4" if self.is_link else "u1" if self.words else kind
        self.is_float = kind in ("f4", "f8")
        self.lowest, self.highest = (0, 0) if self.is_float else RANGES[kind]
        self.dtype, self.width = kind, int(kind[1])

    cdef inline bint add_integer(self, int64_t value) except -1:
        if self.is_float:
            return self.add_double(<double>value)
        if not self.lowest <= value <= self.highest:
            return False
        if self.width == 4:
            (<int32_t*>self.values.extend(4))[0] = <int32_t>value
        elif self.width == 1:
            self.values.extend(1)[0] = <uint8_t>value
        else:
            (<int64_t*>self.values.extend(8))[0] = value
        return True

    cdef bint add_double(self, double value) except -1:
        if not self.is_float:
            return -9e15 < value < 9e15 and <int64_t>value == value and self.add_integer(<int64_t>value)
        if self.width == 4:
            (<float*>self.values.extend(4))[0] = <float>value
        else:
            (<double*>self.values.extend(8))[0] = value
        return True

    cdef Cursor add_numbers(self, Cursor p, uint8_t separator) except NULL:
        """Read numbers while single separators part them. Returns the position after the last."""
        cdef Cursor done = p
        cdef Cursor end
        cdef int64_t whole = 0
        cdef float narrow = 0
        cdef double wide = 0
        while True:
            if not self.is_float:
                end = read_integer(p, &whole)
                if end == p or not self.add_integer(whole):
                    return done
            elif self.width == 4:
                end = read_float(p, &narrow)
                if end == p:
                    return done
                (<float*>self.values.extend(4))[0] = narrow
            else:
                end = read_double(p, &wide)
                if end == p:
                    return done
                (<double*>self.values.extend(8))[0] = wide
            if end[0] != separator or not separator:
                return end
            done, p = end, end + 1
            if separator == c",":
                p = skip_space(p)

    cdef bint add_string(self, bytes text) except -1:
        """One of the column's words, or numbers parted by ``||``."""
        if self.words:
            return text in self.words and self.add_integer(self.words.index(text))
        text = text.replace(b"||", b"|")
        return self.add_numbers(text, c"|") == <Cursor>text + len(text)

    cdef int close(self, Py_ssize_t row) except -1:
        """Give the values added since the last call to a row."""
        cdef int64_t* run = <int64_t*>self.runs.extend(16)
        run[0], run[1] = row, (self.values.used - self.closed) // self.width
        self.closed = self.values.used
        return 0


@cython.final
cdef class Table:
    """Rows whose fields each hold a number or a list of numbers. Fields that are not named here are skipped.

    A field's kind is "u1", "i4", "u4", "i8", "f4" or "f8"; a tuple of words, read as their positions; or
    `LINK`, for a nested record that becomes a row of its own and is read as that row's number.
    """

    def __cinit__(self, str noun, dict kinds):
        self.noun = noun
        self.columns = {name: Column(name, kind) for name, kind in kinds.items()}
        self.by_length = [[] for _ in range(max(map(len, kinds), default=0) + 1)]
        for name, column in self.columns.items():
            self.by_length[len(name)].append(column)

    cdef Column find(self, Cursor name, Py_ssize_t length):
        if length < len(self.by_length):
            for column in <list>self.by_length[length]:
                if memcmp(<Cursor>(<Column>column).name, name, length) == 0:
                    return <Column>column
        return None

    cdef int anticipate(self, Py_ssize_t done, Py_ssize_t total) except -1:
        """Once the rows so far took a fair share of the file's bytes, make room for the rest in one step."""
        cdef Column column
        if not self.sized and done > total // 32:
            self.sized = True
            for column in self.columns.values():
                column.values.reserve(<Py_ssize_t>(1.1 * column.values.used * total / done))
        return 0

    cdef refusal(self, Column column, Py_ssize_t row):
        return ModelError(
            f"{self.noun} {row}: {column.name.decode()!r} holds something that is not a valid value; "
            "the file is damaged or cut short"
        )

    def pop(self, str name):
        """Give up a field: its values in file order, and the row and the length of each occurrence."""
        cdef Column column = self.columns.pop(name)
        runs = column.runs.array(np.int64)
        return column.values.array(column.dtype), runs[::2], runs[1::2]
