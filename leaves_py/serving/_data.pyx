"""A tensor's data in JSON: a flat list, or a list of rows. It is read last, as its datatype may follow."""

import numpy as np

from leaves_py.errors import InputError
from leaves_py.inputs.values import brief
from leaves_py.runtime.threads import check_stop

cimport cython
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport strcspn

from leaves_py.readers.parsing._json cimport ListReader, Parser
from leaves_py.readers.parsing._memory cimport Buffer
from leaves_py.readers.parsing._numbers cimport Cursor, read_double

cdef object FLOAT32 = np.dtype(np.float32)

cdef enum:
    VALUES_PER_PIECE = 1 << 14  # between pieces, other threads get the GIL


@cython.final
cdef class Unread(ListReader):
    """Leaves a list as its text, of which only brackets and strings are checked."""

    cdef read(self, Parser parser):
        cdef Cursor first = parser.p
        cdef Py_ssize_t length, depth = 0
        while True:
            parser.p += strcspn(<const char*>parser.p, b'[]"')
            if parser.p[0] == c'"':
                parser.quoted(&length)
                continue
            if not parser.p[0]:
                raise parser.fault("']'")
            depth += 1 if parser.p[0] == c"[" else -1
            parser.p += 1
            if not depth:
                return first[:parser.p - first]


def read_data(bytes text not None, dtype):
    """The list that `Unread` left, as an array of one or two dimensions. Null is NaN, or None among text."""
    return Values(text, dtype).array()


@cython.final
cdef class Values:
    cdef Parser parser
    cdef object dtype, least, most
    cdef char kind
    cdef Py_ssize_t count
    cdef bint narrow  # whether `numbers` are float32, and not of eight bytes each
    cdef Buffer numbers
    cdef list texts

    def __cinit__(self, bytes text, dtype):
        self.parser, self.dtype, self.kind = Parser(text), dtype, ord(dtype.kind)
        self.numbers, self.texts, self.narrow = Buffer(), [], dtype == FLOAT32
        if self.kind in b"iu":
            self.most = (<object>1 << 8 * dtype.itemsize - (self.kind == c"i")) - 1
            self.least = ~self.most if self.kind == c"i" else 0

    cdef array(self):
        shape = self.read_lists()
        if self.kind == c"O":
            return np.array(self.texts, object).reshape(shape)
        if self.narrow or self.dtype.itemsize == 8:
            return self.numbers.array(self.dtype).reshape(shape)
        with np.errstate(over="ignore"):
            return self.numbers.array("f8" if self.kind == c"f" else "i8").astype(self.dtype).reshape(shape)

    cdef tuple read_lists(self):
        cdef Parser parser = self.parser
        cdef Py_ssize_t length, width = -1, n_rows = 0
        parser.expect(c"[")
        if parser.peek() != c"[":
            return (self.read_row(),)
        while not n_rows or parser.accept(c","):
            if not parser.accept(c"["):
                raise InputError("its data mixes rows with single values")
            length = self.read_row()
            if n_rows and length != width:
                raise InputError(f"row {n_rows} of its data has {length} values, but row 0 has {width}")
            width, n_rows = length, n_rows + 1
        parser.expect(c"]")
        return n_rows, width

    cdef Py_ssize_t read_row(self) except -1:
        cdef Py_ssize_t before = self.count
        if not self.parser.accept(c"]"):
            self.read_value()
            while self.parser.accept(c","):
                self.read_value()
            self.parser.expect(c"]")
        return self.count - before

    cdef int read_value(self) except -1:
        cdef Parser parser = self.parser
        cdef double number = NAN
        if parser.peek() in b"[{":
            raise InputError("its data must be a list of values, or a list of such lists")
        self.count += 1
        if self.count % VALUES_PER_PIECE == 0:
            check_stop()
        cdef Cursor first = parser.p
        if self.kind == c"f":
            parser.p = read_double(first, &number)
            if parser.p != first or parser.accept_word(b"null", 4):
                if self.narrow:
                    (<float*>self.numbers.extend(4))[0] = <float>number
                else:
                    (<double*>self.numbers.extend(8))[0] = number
                return 0
        value = parser.scalar()
        if self.kind == c"O" and (type(value) is str or value is None or value != value):
            self.texts.append(value if type(value) is str else None)
        elif type(value) is (bool if self.kind == c"b" else int) and self.kind in b"biu":
            if self.kind != c"b" and not self.least <= value <= self.most:
                raise InputError(f"its data holds {value}, which is not from {self.least} to {self.most}")
            (<uint64_t*>self.numbers.extend(8))[0] = PyLong_AsUnsignedLongLongMask(value)
        else:
            wanted = {"f": "float", "b": "bool", "O": "str"}.get(self.dtype.kind, "int")
            raise InputError(f"Expected `{wanted}`, got `{type(value).__name__}`: {brief(value)}")
        return 0
