"""JSON as the trainers write it: bare NaN and Infinity, any depth, and numbers in bulk."""

from leaves_py.errors import ModelError
from leaves_py.forest.limits import MAX_NESTING
from leaves_py.runtime.lazy import importing

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, strspn

from leaves_py.readers.parsing._numbers cimport Cursor, is_digit, read_double, skip_space
from leaves_py.readers.parsing._table cimport Column, Table

cdef enum:
    MAX_DIGITS = 300  # of an integer, so that it can become a float; a longer one is read as one


class BadJson(ModelError):
    """`fault` says what is wrong in words that suit any text, and not only a model's file."""

    def __init__(self, message, fault=None, **details):
        super().__init__(message, **details)
        self.fault = fault or message


def parse(bytes data not None, dict layout=None, Py_ssize_t max_values=PY_SSIZE_T_MAX):
    """The document as Python objects, of which no value may take more than `max_values`.

    `layout` says how to read the lists under some keys, at any depth: with a kind such as "f4" a list of
    numbers becomes an array, with a `Table` a list of objects becomes its rows, and a `ListReader` makes
    of it what it likes.
    """
    cdef Parser parser = Parser.__new__(Parser, data, max_values)
    document = parser.value(layout or {})
    parser.peek()
    if parser.p != parser.end:
        raise parser.fault("the end of the text")
    return document


cdef class ListReader:
    cdef read(self, Parser parser):
        """Pass the list that starts at the parser's place, and give what stands for it."""
        raise NotImplementedError


@cython.final
cdef class Parser:
    """Every scan stops at a NUL, and `bytes` end with one."""

    def __cinit__(self, bytes data not None, Py_ssize_t max_values=PY_SSIZE_T_MAX):
        self.data, self.max_values = data, max_values
        self.p = data
        self.end = self.p + len(data)

    cdef fault(self, str expected):
        if self.p >= self.end:
            cause = "the JSON ends too early"
            return BadJson(f"{cause}: the file is cut short; copy or download it again", cause)
        offset = self.p - <Cursor>self.data
        line = self.data.count(b"\n", 0, offset) + 1
        found = self.data[offset:offset + 12]
        cause = f"at byte {offset} (line {line}): expected {expected}, found {found!r}"
        return BadJson(f"the JSON is damaged {cause}", cause)

    cdef Cursor quoted(self, Py_ssize_t* length) except NULL:
        """Pass a string. Returns its text, with any escapes still in it."""
        self.expect(c'"')
        cdef Cursor first = self.p
        cdef Cursor p = first
        while p[0] != c'"' and p[0] >= 32:
            p += 1 + (p[0] == c"\\" and p[1] != 0)
        self.p, length[0] = p, p - first
        if p[0] != c'"':
            raise self.fault("the end of a string")
        self.p += 1
        return first

    cdef str string(self):
        cdef Py_ssize_t length
        cdef Cursor first = self.quoted(&length)
        try:
            text = first[:length].decode()
            if memchr(first, c"\\", length) == NULL:
                return text
            with importing:
                import json

            return json.decoder.scanstring(text + '"', 0)[0]
        except ValueError:
            self.p = first
            raise self.fault("a string in UTF-8") from None

    cdef scalar(self):
        cdef double number = 0
        if self.peek() == c'"':
            return self.string()
        cdef Cursor first = self.p
        self.p = read_double(first, &number)
        cdef Py_ssize_t length = self.p - first
        if 0 < length <= MAX_DIGITS and <Py_ssize_t>strspn(<const char*>first, b"-0123456789") == length:
            if length < 16:  # exact as a double
                return <int64_t>number
            return int(first[:length])
        if length:
            return number
        if self.accept_word(b"true", 4):
            return True
        if self.accept_word(b"false", 5):
            return False
        if self.accept_word(b"null", 4):
            return None
        raise self.fault("a value")

    cdef value(self, dict layout):
        cdef list parents = []
        cdef Py_ssize_t room = self.max_values
        container = key = None
        while True:
            room -= 1
            if room < 0:
                raise BadJson(f"the JSON holds more than the limit of {self.max_values:,} loose values")
            if self.peek() == c"[" and key in layout:
                item = self.bulk(key, layout[key])
            elif self.p[0] in b"[{":
                item = [] if self.p[0] == c"[" else {}
                self.p += 1
                if not self.accept(c"]" if type(item) is list else c"}"):
                    check_depth(len(parents))
                    parents.append((container, key))
                    container, key = item, self.key() if type(item) is dict else None
                    continue
            else:
                item = self.scalar()
            while True:
                if container is None:
                    return item
                if key is None:
                    (<list>container).append(item)
                else:
                    (<dict>container)[key] = item
                if self.accept(c","):
                    key = None if key is None else self.key()
                    break
                self.expect(c"]" if key is None else c"}")
                item = container
                container, key = parents.pop()

    cdef str key(self):
        text = self.string()
        self.expect(c":")
        return text

    cdef bulk(self, str key, kind):
        cdef Column column
        if isinstance(kind, ListReader):
            return (<ListReader>kind).read(self)
        if not isinstance(kind, Table):
            column = Column(key, kind)
            if not self.numbers(column):
                raise self.fault(f"a number that fits {key!r}")
            return column.values.array(column.dtype)
        cdef Cursor first = self.p
        self.expect(c"[")
        if not self.accept(c"]"):
            self.record(kind)
            while self.accept(c","):
                (<Table>kind).anticipate(self.p - first, self.end - first)
                self.record(kind)
            self.expect(c"]")
        return kind

    cdef int record(self, Table table) except -1:
        """An object becomes a row. Objects inside it add to that row, unless their field is a link."""
        cdef list parents = []
        cdef Py_ssize_t length, row = table.n_rows
        cdef Cursor name
        cdef Column column
        cdef bint opened = True
        self.expect(c"{")
        table.n_rows += 1
        while True:
            if self.accept(c"}"):
                if not parents:
                    return 0
                row, opened = parents.pop(), False
                continue
            if not opened:
                self.expect(c",")
            name = self.quoted(&length)
            column = table.find(name, length)
            self.expect(c":")
            opened = self.accept(c"{")
            if opened:
                check_depth(len(parents))
                parents.append(row)
            if column is None:
                if not opened:
                    self.skip()
            elif opened != column.is_link:
                raise table.refusal(column, row)
            elif opened:
                column.add_integer(table.n_rows)
                column.close(row)
                row = table.n_rows
                table.n_rows += 1
            elif self.numbers(column):
                column.close(row)
            else:
                raise self.fault("a number") if self.p == self.end else table.refusal(column, row)

    cdef bint numbers(self, Column column) except -1:
        """A number, a string of numbers or a list of numbers."""
        cdef Py_ssize_t length
        cdef Cursor text
        if self.peek() == c'"':
            text = self.quoted(&length)
            return column.add_string(text[:length])
        if not self.accept(c"["):
            return self.run(column, 0)
        if self.accept(c"]"):
            return True
        while self.run(column, c","):
            if not self.accept(c","):
                return self.accept(c"]")
        return False

    cdef bint run(self, Column column, uint8_t separator) except -1:
        cdef Cursor first = skip_space(self.p)
        self.p = first
        if self.accept_word(b"true", 4) if first[0] == c"t" else self.accept_word(b"false", 5):
            return column.add_integer(first[0] == c"t")
        if self.accept_word(b"null", 4):  # what strict JSON tools make of NaN
            return column.add_double(NAN)
        self.p = column.add_numbers(first, separator)
        return self.p != first

    cdef int skip(self) except -1:
        """Pass a value. Plain numbers are not checked, since nothing reads them."""
        cdef Cursor end
        if self.peek() == c"[":
            end = self.p + 1 + strspn(<const char*>self.p + 1, b"0123456789,.-+eE \n\r\t")
            if end[0] == c"]":
                self.p = end + 1
                return 0
        elif is_digit(self.p[self.p[0] == c"-"]):
            self.p += strspn(<const char*>self.p, b"0123456789.-+eE")
            return 0
        self.value({})
        return 0


cdef int check_depth(Py_ssize_t depth) except -1:
    if depth >= MAX_NESTING:
        raise BadJson(f"the JSON is nested deeper than the limit of {MAX_NESTING:,} levels")
    return 0
