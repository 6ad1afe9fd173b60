"""Reads a JSON list of rows straight into a block of numbers.

A client writes all its rows alike: the same keys in the same order, spaced the same way. So one row gives a
`Pattern`, the text around its values, and others are read by comparing that text and coding each value where
it lies. A row that fits no pattern, or that holds a fault, becomes a dict or a list and goes to the encoder.
"""

from leaves_py.errors import InputError
from leaves_py.inputs.blocks import Encoded
from leaves_py.inputs.values import BadValue
from leaves_py.runtime.threads import check_stop

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy

from leaves_py.inputs.labels._coder cimport (
    Coder, Layout, code_of, code_of_float, code_of_text, is_unseen
)
from leaves_py.readers.parsing._json cimport ListReader, Parser
from leaves_py.readers.parsing._numbers cimport Cursor, read_double

cnp.import_array()

cdef enum:
    MAX_PATTERNS = 8  # that a model remembers, and that one request may add
    MAX_PATTERN_BYTES = 1 << 22
    BYTES_PER_PIECE = 1 << 16  # between pieces, other threads get the GIL


cdef struct Gap:  # the text before a value, or after the last
    Cursor text
    Py_ssize_t size
    Py_ssize_t feature  # of the value that follows, or -1


@cython.final
cdef class Pattern:
    cdef list texts  # keeps the gaps' text alive
    cdef Gap* gaps
    cdef Py_ssize_t n_values
    cdef list absent  # features that such a row may lack, and does

    def __cinit__(self, list texts, positions):
        """`positions` gives, for each feature, which value is its own."""
        self.texts, self.n_values = texts, len(texts) - 1
        self.gaps = <Gap*>PyMem_Malloc(len(texts) * sizeof(Gap))
        if self.gaps == NULL:
            raise MemoryError
        for i in range(len(texts)):
            self.gaps[i] = Gap(<bytes>texts[i], len(texts[i]), -1)
        self.absent = []
        for feature, position in enumerate(positions):
            if position < 0:
                self.absent.append(feature)
            else:
                self.gaps[<Py_ssize_t>position].feature = feature

    def __dealloc__(self):
        PyMem_Free(self.gaps)


@cython.final
cdef class JsonRows:
    cdef readonly object encoded
    cdef readonly Py_ssize_t n_rows
    cdef readonly list unseen  # a feature's position for each label not seen in training


@cython.final
cdef class RowReader(ListReader):
    """One model's. Threads can share it."""

    cdef object records, names, inspect
    cdef tuple patterns

    def __init__(self, encoder, inspect):
        """`inspect(row)` is given each row that the encoder has taken, and returns its `unseen`."""
        self.records, self.names, self.inspect, self.patterns = encoder.records, encoder.names, inspect, ()

    def zeros(self, Py_ssize_t n_rows):
        """Rows that any model can score: 0 for each number, and the first of each feature's labels."""
        cdef cnp.npy_intp[2] shape = [n_rows, self.records.layout((), False).width]
        return Encoded(cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, False))

    cdef read(self, Parser parser):
        cdef JsonRows rows = JsonRows.__new__(JsonRows)
        rows.unseen = []
        parser.expect(c"[")
        if parser.accept(c"]"):
            rows.encoded = self.zeros(0)
            return rows
        cdef bint by_name = parser.peek() == c"{"
        cdef Layout layout = self.layout_for(parser, by_name)
        cdef cnp.npy_intp[2] shape = [1, layout.width]
        cdef cnp.ndarray block = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef Cursor paused = parser.p
        cdef Py_ssize_t n_odd = 0
        cdef double* out
        while True:
            if rows.n_rows == shape[0]:
                shape[0] = 2 * shape[0] + 126
                resize(block, shape)
            out = <double*>cnp.PyArray_DATA(block) + rows.n_rows * layout.width
            if parser.peek() != (c"{" if by_name else c"[") or not self.read_like(parser, layout, rows, out):
                n_odd += 1
                self.read_odd(parser, layout, by_name, rows, out, n_odd <= MAX_PATTERNS)
            rows.n_rows += 1
            if not parser.accept(c","):
                break
            if parser.p - paused > BYTES_PER_PIECE:
                paused = parser.p
                check_stop()
        parser.expect(c"]")
        if shape[0] != rows.n_rows:
            shape[0] = rows.n_rows
            resize(block, shape)
        rows.encoded = Encoded(block)
        return rows

    cdef Layout layout_for(self, Parser parser, bint by_name):
        """Where labels depend on what a column holds, rows are read ahead until each such has a value."""
        if not by_name or not self.records.undecided:
            return self.records.layout((), by_name)
        cdef Cursor first = parser.p
        cdef list rows = [], pending = list(self.records.undecided)
        while pending and (not rows or parser.accept(c",")):
            row, before = parser.value({}), pending
            pending = [feature for feature in before if self.lacks(row, feature)]
            rows.append(row if not rows or len(pending) < len(before) else rows[0])  # keeps rows' numbers
            check_stop()
        parser.p = first
        return self.records.layout(rows, True)

    cdef bint lacks(self, row, Py_ssize_t feature) except -1:
        """Whether the row is sound, and has a missing value for the feature."""
        if type(row) is not dict:
            return False
        key = self.names.require()[feature]
        if key not in row:
            try:
                key = list(row)[self.names.in_named(list(row))[feature]]
            except InputError:
                return False
        return row[key] is None or row[key] != row[key]

    cdef inline bint read_like(self, Parser parser, Layout layout, JsonRows rows, double* out) except -1:
        """Whether the row fits a known pattern, and has been read."""
        cdef Cursor first = parser.p
        cdef Py_ssize_t n_unseen = len(rows.unseen)
        for pattern in self.patterns:
            try:
                if read_row(parser, <Pattern>pattern, layout, rows, out):
                    return True
            except BadValue:  # the encoder words it
                pass
            parser.p = first
            del rows.unseen[n_unseen:]
        return False

    cdef int read_odd(
        self, Parser parser, Layout layout, bint by_name, JsonRows rows, double* out, bint learn
    ) except -1:
        cdef Cursor first = parser.p
        row = parser.value({})
        if type(row) is not dict and type(row) is not list:
            raise InputError(f"rows[{rows.n_rows}] is neither an object nor a list", row=rows.n_rows)
        cdef const double[::1] codes = self.records.read_row(layout, row, by_name, rows.n_rows)
        if layout.width:
            memcpy(out, &codes[0], layout.width * sizeof(double))
        rows.unseen += self.inspect(row)
        if learn and parser.p - first <= MAX_PATTERN_BYTES:
            texts = gaps_of(first[:parser.p - first])
            if len(texts) == len(row) + 1:  # else it nests values, or repeats a key
                positions = self.names.find(list(row)) if by_name else range(len(layout.coders))
                self.patterns = (Pattern(texts, positions), *self.patterns[:MAX_PATTERNS - 1])
        return 0


def is_unseen_label(Coder coder not None, value):
    """False too for a missing value, and for one that the coder refuses."""
    try:
        return value is not None and value == value and is_unseen(coder, code_of(coder, value, 0))
    except BadValue:
        return False


cdef int resize(cnp.ndarray block, cnp.npy_intp* shape) except -1:
    cdef cnp.PyArray_Dims dimensions = cnp.PyArray_Dims(shape, 2)
    cnp.PyArray_Resize(block, &dimensions, False, cnp.NPY_CORDER)
    return 0


cdef list gaps_of(bytes row):
    """The text around the values of a valid row; none if it is empty or nests values."""
    cdef Parser parser = Parser(row)
    cdef Cursor start = parser.p
    cdef list texts = []
    parser.p += 1
    while not texts or parser.accept(c","):
        if row[0] == c"{" and parser.peek() == c'"':
            parser.key()
        if parser.peek() in b"[]{}":
            return []
        texts.append(start[:parser.p - start])
        parser.scalar()
        start = parser.p
    return [*texts, start[:parser.end - start]]


cdef inline bint accept_gap(Parser parser, const Gap* gap) noexcept:
    if parser.end - parser.p < gap.size or memcmp(parser.p, gap.text, gap.size):
        return False
    parser.p += gap.size
    return True


cdef bint read_row(Parser parser, Pattern pattern, Layout layout, JsonRows rows, double* out) except -1:
    cdef const Gap* gap = pattern.gaps
    cdef PyObject* coder
    cdef Cursor first
    cdef double code = 0
    cdef bint given
    for _ in range(pattern.n_values):
        if not accept_gap(parser, gap) or parser.peek() in b"[]{}":
            return False
        coder = <PyObject*>None if gap.feature < 0 else PyList_GET_ITEM(layout.coders, gap.feature)
        if coder == <PyObject*>None:
            pass_scalar(parser)
        else:
            first = parser.p
            if (<Coder>coder).plain:
                parser.p = read_double(first, &code)
            if parser.p != first:
                code = code_of_float(<Coder>coder, code, rows.n_rows)
            else:
                code = code_of_scalar(parser, <Coder>coder, rows.n_rows, &given)
                # The coder of a list's feature may be plain, for codes, and take text too.
                if (given and is_unseen(<Coder>coder, code)) or (first[0] == c'"' and code != code):
                    rows.unseen.append(gap.feature)
            if layout.places[gap.feature] >= 0:
                out[layout.places[gap.feature]] = code
        gap += 1
    for feature in pattern.absent:
        if layout.places[<Py_ssize_t>feature] >= 0:
            out[layout.places[<Py_ssize_t>feature]] = layout.defaults.get(feature, NAN)
    return accept_gap(parser, gap)


cdef inline Py_ssize_t plain_length(Cursor text) noexcept:
    """The length of a string of ASCII without escapes, given the place after its opening quote; or -1."""
    cdef Cursor p = text
    while <uint8_t>(p[0] - 32) < 96 and p[0] != c'"' and p[0] != c"\\":
        p += 1
    return p - text if p[0] == c'"' else -1


cdef inline int pass_scalar(Parser parser) except -1:
    cdef Py_ssize_t length = plain_length(parser.p + 1) if parser.p[0] == c'"' else -1
    if length < 0:
        parser.scalar()
    else:
        parser.p += length + 2
    return 0


cdef inline double code_of_scalar(Parser parser, Coder coder, Py_ssize_t row, bint* given) except? -1:
    cdef Cursor text = parser.p + 1
    cdef Py_ssize_t length = plain_length(text) if parser.p[0] == c'"' else -1
    if length >= 0:
        parser.p, given[0] = text + length + 1, True
        return code_of_text(coder, <const char*>text, length, text - <Cursor>parser.data, row)
    value = parser.scalar()
    given[0] = value is not None and value == value
    return code_of(coder, value, row)
