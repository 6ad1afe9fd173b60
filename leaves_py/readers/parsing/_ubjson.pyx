"""Universal Binary JSON (ubjson.org, draft 12), read into the same objects as `_json` gives."""

from io import SEEK_END

from leaves_py.errors import ModelError

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from leaves_py.readers.parsing._numbers cimport Cursor
from leaves_py.readers.parsing._table cimport Column, Table

cdef enum:
    MAX_DEPTH = 64  # XGBoost's trees are flat lists, so its documents are under 10 levels deep


cdef struct Items:
    uint8_t marker  # of every item, or 0 if each has its own
    uint8_t closer
    int64_t left  # or -1 if the closer ends the container


def parse(source, dict layout=None, Py_ssize_t piece=1 << 16):
    """The document in some bytes or a whole file, as Python objects. See `_json.parse` for `layout`.

    A file is read a `piece` at a time: fresh memory for all of it would cost more than parsing does.
    """
    cdef Parser parser = Parser(source, layout or {}, piece)
    document = parser.value(parser.byte(), 0)
    if parser.left():
        raise parser.fault("the end of the file")
    return document


cdef inline int width_of(uint8_t marker) noexcept:
    """The size of a number, or 0 for any other type."""
    return 1 if marker in b"iU" else 2 if marker == c"I" else 4 if marker in b"ld" else 8 * (marker in b"LD")


cdef inline uint32_t word_at(Cursor p) noexcept:
    return <uint32_t>p[0] << 24 | <uint32_t>p[1] << 16 | <uint32_t>p[2] << 8 | p[3]


cdef inline int64_t integer_at(Cursor p, uint8_t marker) noexcept:
    if marker in b"LD":
        return <int64_t>(<uint64_t>word_at(p) << 32 | word_at(p + 4))
    if marker == c"l":
        return <int32_t>word_at(p)
    if marker == c"I":
        return <int16_t>(p[0] << 8 | p[1])
    return p[0] if marker == c"U" else <int64_t><int8_t>p[0]


cdef inline double float_at(Cursor p, uint8_t marker) noexcept:
    cdef uint32_t word = word_at(p)
    cdef int64_t bits
    cdef float narrow
    cdef double wide
    if marker == c"d":
        memcpy(&narrow, &word, 4)
        return narrow
    bits = integer_at(p, marker)
    memcpy(&wide, &bits, 8)
    return wide


@cython.final
cdef class Parser:
    cdef bytes data
    cdef dict layout
    cdef object file
    cdef Cursor p, end
    cdef int64_t size, unread, piece  # `unread` bytes of the file follow `end`

    def __cinit__(self, source, dict layout, int64_t piece):
        self.layout, self.piece = layout, piece
        if isinstance(source, bytes):
            self.data, self.size = source, len(source)
        else:
            self.data, self.file = b"", source
            self.size = self.unread = source.seek(0, SEEK_END)
            source.seek(0)
        self.p = self.data
        self.end = self.p + len(self.data)

    cdef inline int64_t left(self) noexcept:
        return self.end - self.p + self.unread

    cdef int refill(self, int64_t size) except -1:
        """Brings in the next `size` bytes, and one more to look at. Earlier ones are gone."""
        cdef bytes more
        if self.unread and size <= self.left():
            more = self.file.read(min(size + self.piece, self.unread))
            self.data, self.unread = self.p[:self.end - self.p] + more, self.unread - len(more)
            self.p = self.data
            self.end = self.p + len(self.data)
        if size > self.end - self.p:
            raise ModelError("the UBJSON ends too early: the file is cut short; copy or download it again")
        return 0

    cdef fault(self, str expected):
        return ModelError(f"the UBJSON is damaged at byte {self.size - self.left()}: expected {expected}")

    cdef inline Cursor take(self, int64_t size) except NULL:
        if size >= self.end - self.p:
            self.refill(size)
        self.p += size
        return self.p - size

    cdef inline int byte(self) except -1:
        return self.take(1)[0]

    cdef inline bint accept(self, uint8_t mark) except -1:
        return self.p[0] == mark and self.take(1) != NULL  # `bytes` end with a NUL, which is no mark

    cdef int64_t count(self) except -1:
        cdef uint8_t marker = self.byte()
        if marker not in b"iUIlL":
            raise self.fault("a length")
        cdef int64_t found = integer_at(self.take(width_of(marker)), marker)
        if not 0 <= found <= self.left():
            raise self.fault(f"a length within the file, found {found}; the file may be cut short")
        return found

    cdef bytes text(self):
        cdef int64_t length = self.count()
        return self.take(length)[:length]

    cdef str string(self):
        try:
            return self.text().decode()
        except UnicodeDecodeError:
            raise self.fault("a string in UTF-8") from None

    cdef Items open(self, uint8_t opener, int depth) except *:
        cdef Items items = Items(0, opener + 2, -1)
        if depth > MAX_DEPTH:
            raise ModelError(f"the UBJSON is nested deeper than the limit of {MAX_DEPTH} levels")
        if self.accept(c"$"):
            items.marker = self.byte()
            if not width_of(items.marker) or self.p[0] != c"#":
                raise self.fault("a counted list of numbers")
        if self.accept(c"#"):
            items.left = self.count()
        return items

    cdef inline bint more(self, Items* items) except -1:
        if items.left < 0:
            return not self.accept(items.closer)
        items.left -= 1
        return items.left >= 0

    cdef inline int marker(self, Items* items) except -1:
        return items.marker or self.byte()

    cdef value(self, uint8_t marker, int depth):
        cdef Items items
        if marker in b"dD":
            return float_at(self.take(width_of(marker)), marker)
        if width_of(marker):
            return integer_at(self.take(width_of(marker)), marker)
        if marker == c"S":
            return self.string()
        if marker in b"TFZ":
            return None if marker == c"Z" else marker == c"T"
        if marker not in b"[{":
            raise self.fault("a value")
        items = self.open(marker, depth)
        found = [] if marker == c"[" else {}
        while self.more(&items):
            if marker == c"[":
                found.append(self.value(self.marker(&items), depth + 1))
                continue
            key = self.string()
            if key in self.layout and not items.marker and self.accept(c"["):
                found[key] = self.bulk(key, self.layout[key])
            else:
                found[key] = self.value(self.marker(&items), depth + 1)
        return found

    cdef bulk(self, str key, kind):
        cdef Column column
        cdef Table table
        if not isinstance(kind, Table):
            column = Column(key, kind)
            if not self.numbers(column):
                raise self.fault(f"a number that fits {key!r}")
            return column.values.array(column.dtype)
        table = kind
        cdef int64_t total = self.left()
        cdef Items items = self.open(c"[", 0)
        while self.more(&items):
            table.anticipate(total - self.left(), total)
            if self.marker(&items) != c"{":
                raise self.fault(f"a {table.noun}")
            table.n_rows += 1
            self.record(table, table.n_rows - 1, 0)
        return table

    cdef int record(self, Table table, Py_ssize_t row, int depth) except -1:
        """An object's fields, and those of the objects inside it, go to one row."""
        cdef Items items = self.open(c"{", depth), skipped
        cdef Column column
        cdef int64_t length
        cdef uint8_t marker
        while self.more(&items):
            length = self.count()
            column = table.find(self.take(length), length)
            marker = self.marker(&items)
            if column is not None:
                if not (self.numbers(column) if marker == c"[" else self.number(column, marker)):
                    raise table.refusal(column, row)
                column.close(row)
            elif marker == c"{":
                self.record(table, row, depth + 1)
            elif marker == c"[" and self.p[0] == c"$":
                skipped = self.open(marker, depth)
                self.take(skipped.left * width_of(skipped.marker))
            else:
                self.layout, layout = {}, self.layout
                self.value(marker, depth + 1)
                self.layout = layout
        return 0

    cdef bint number(self, Column column, uint8_t marker) except -1:
        if marker in b"dD":
            return column.add_double(float_at(self.take(width_of(marker)), marker))
        if width_of(marker):
            return column.add_integer(integer_at(self.take(width_of(marker)), marker))
        if marker == c"S":
            return column.add_string(self.text())
        return marker in b"TF" and column.add_integer(marker == c"T")

    cdef bint numbers(self, Column column) except -1:
        cdef Items items = self.open(c"[", 0)
        cdef Py_ssize_t i, n = items.left
        cdef Cursor source
        cdef uint32_t* words
        if items.marker == c"U" and column.width == 1:
            source = self.take(n)
            memcpy(column.values.extend(n), source, n)
        elif column.width == 4 and items.marker == (c"d" if column.is_float else c"l"):
            source = self.take(4 * n)
            words = <uint32_t*>column.values.extend(4 * n)
            for i in range(n):
                words[i] = word_at(source + 4 * i)
        else:
            while self.more(&items):
                if not self.number(column, self.marker(&items)):
                    return False
        return True
