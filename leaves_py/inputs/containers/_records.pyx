"""Reads rows that are Python objects: dicts by name, and lists or tuples by position."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_CheckExact, PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_CheckExact, PyList_GET_ITEM
from cpython.long cimport PyLong_Check
from cpython.object cimport Py_SIZE, PyObject
from cpython.sequence cimport PySequence_Fast_GET_ITEM
from cpython.tuple cimport PyTuple_CheckExact, PyTuple_GET_ITEM
from cpython.unicode cimport PyUnicode_Check, PyUnicode_CheckExact
from libc.string cimport memcmp

from leaves_py.inputs.labels._coder cimport (
    Coder, Layout, PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_IS_COMPACT_ASCII, code_of
)

from leaves_py.errors import InputError
from leaves_py.inputs import values

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)

cdef enum:
    MAX_QUICK_ROWS = 256
    MAX_LISTED_ROWS = 32  # of an array with labels; more are read faster by column
    MAX_SKIPS = 4  # keys of a dict that are passed over before its order is given up on

cdef object BadValue = values.BadValue
cdef char EMPTY = values.EMPTY, NUMBERS = values.NUMBERS, TEXT = values.TEXT


cdef inline bint is_sequence(object value) noexcept:
    return PyList_CheckExact(value) or PyTuple_CheckExact(value)


cdef inline bint is_scalar(object value) noexcept:
    if PyFloat_CheckExact(value) or PyLong_Check(value) or PyUnicode_Check(value) or value is None:
        return True
    return isinstance(value, cnp.number)


cdef inline bint is_small_array(object value, Py_ssize_t n_features) noexcept:
    if not cnp.PyArray_CheckExact(value) or not 1 <= cnp.PyArray_NDIM(value) <= 2:
        return False
    if not cnp.PyArray_ISNUMBER(value) and not cnp.PyArray_ISOBJECT(value):
        return False
    cdef Py_ssize_t width = cnp.PyArray_DIM(value, cnp.PyArray_NDIM(value) - 1)
    return width == n_features and cnp.PyArray_SIZE(value) <= MAX_LISTED_ROWS * width


cdef inline char evidence_of(object value) except -1:
    if PyFloat_CheckExact(value):
        return NUMBERS if PyFloat_AS_DOUBLE(value) == PyFloat_AS_DOUBLE(value) else EMPTY
    if value is None:
        return EMPTY
    return TEXT if PyUnicode_Check(value) else NUMBERS if PyLong_Check(value) else values.evidence_of(value)


cdef inline bint is_ascii(PyObject* text) noexcept:
    return PyUnicode_CheckExact(<object>text) and PyUnicode_IS_COMPACT_ASCII(<object>text)


cdef inline bint surely_equal(PyObject* key, PyObject* name) noexcept:
    if key == name or not (is_ascii(key) and is_ascii(name)):
        return key == name
    cdef Py_ssize_t size = PyUnicode_GET_LENGTH(<object>key)
    if size != PyUnicode_GET_LENGTH(<object>name):
        return False
    return not memcmp(PyUnicode_DATA(<object>key), PyUnicode_DATA(<object>name), size)


@cython.final
cdef class Records:
    cdef object features
    cdef Py_ssize_t n_features
    cdef tuple names
    cdef list spellings  # for each feature, the other key under which it was last found
    cdef tuple undecided  # None until the first dict comes
    cdef Layout positional, named
    cdef bytes named_for  # the evidence that `named` was chosen by
    cdef object finish
    cdef bint lists_arrays
    cdef cnp.ndarray spare  # the last single row, which is filled again if no one else still holds it

    def __cinit__(self, features, finish, lists_arrays):
        self.features, self.finish, self.lists_arrays = features, finish, lists_arrays
        self.n_features, self.names = features.schema.n_features, features.schema.feature_names

    cdef object _search(self, dict row, Py_ssize_t feature, Py_ssize_t number):
        """The value of a feature whose key is not its name."""
        cdef PyObject* found = NULL
        if self.spellings is not None:
            found = PyDict_GetItemWithError(row, self.spellings[feature])
        if found != NULL:
            return <object>found
        keys = list(row)
        self.spellings = [keys[place] for place in self.features.names.find(keys, f"row {number}")]
        return row[self.spellings[feature]]

    cdef inline object _value(self, dict row, Py_ssize_t feature, Py_ssize_t number):
        cdef PyObject* found = PyDict_GetItemWithError(row, <object>PyTuple_GET_ITEM(self.names, feature))
        return self._search(row, feature, number) if found == NULL else <object>found

    cdef Layout _layout(self, object rows, bint single, bint by_name):
        if not by_name:
            if self.positional is None:
                self.positional = self.features.positional
            return self.positional
        if self.undecided is None:
            self.features.names.require()
            self.undecided = self.features.undecided
        if not self.undecided and self.named is not None:
            return self.named
        cdef bytes seen = PyBytes_FromStringAndSize(NULL, len(self.undecided))
        cdef char* kinds = seen
        cdef Py_ssize_t i, number
        for i in range(len(self.undecided)):
            kinds[i], number = EMPTY, 0
            while kinds[i] == EMPTY and number < (1 if single else len(rows)):
                row = rows if single else self._plain(rows[number], number, True)
                kinds[i] = evidence_of(self._value(row, self.undecided[i], number))
                number += 1
        if seen == self.named_for:
            return self.named
        cdef Layout layout = self.features.named(seen)
        self.named, self.named_for = layout, seen
        return layout

    cdef inline object _plain(self, object row, Py_ssize_t number, bint by_name):
        if PyDict_CheckExact(row) if by_name else is_sequence(row):
            return row
        row = self.features.names.plain_row(row)
        if PyDict_CheckExact(row) if by_name else is_sequence(row):
            return row
        kind = "dict" if by_name else "list"
        raise InputError(f"row {number} is {values.brief(row)}, but row 0 is a {kind}")

    cdef int _read_row(self, Layout layout, object row, Py_ssize_t number, double* out) except -1:
        cdef bint by_name = PyDict_CheckExact(row)
        cdef Py_ssize_t feature = 0, position = 0, skips = 0
        cdef PyObject* key
        cdef PyObject* next_value
        cdef PyObject* coder = NULL
        cdef double code
        try:
            for feature in range(self.n_features):
                if by_name:
                    # Keys mostly come in training order, and the next one is faster to get than to look up.
                    while skips < MAX_SKIPS and PyDict_Next(row, &position, &key, &next_value):
                        if surely_equal(key, PyTuple_GET_ITEM(self.names, feature)):
                            value = <object>next_value
                            break
                        skips += 1
                    else:
                        value = self._value(<dict>row, feature, number)
                elif Py_SIZE(row) == self.n_features:  # asked each time, as reading a value can run any code
                    value = <object>PySequence_Fast_GET_ITEM(row, feature)
                else:
                    raise InputError(
                        f"row {number} has {len(row)} values, but the model has {self.n_features} features"
                    )
                coder = PyList_GET_ITEM(layout.coders, feature)
                if coder != <PyObject*>None:
                    code = code_of(<Coder>coder, value, number)
                    if layout.places[feature] >= 0:
                        out[layout.places[feature]] = code
        except BadValue as fault:
            raise layout.describe(fault, feature, <Coder>coder) from None
        return 0

    cdef cnp.ndarray _read(self, Layout layout, object rows, bint by_name, Py_ssize_t start, Py_ssize_t stop):
        cdef cnp.npy_intp[2] shape = [stop - start, layout.width]
        cdef cnp.ndarray matrix = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef Py_ssize_t number
        for number in range(start, stop):
            if number >= len(rows):
                raise InputError("the list of rows changed its length while it was read")
            row = self._plain(rows[number], number, by_name)
            self._read_row(layout, row, number, <double*>matrix.data + (number - start) * layout.width)
        return matrix

    def layout(self, rows, bint by_name):
        return self._layout(rows, False, by_name)

    def read(self, Layout layout not None, rows, bint by_name, Py_ssize_t start, Py_ssize_t stop):
        return self._read(layout, rows, by_name, start, stop)

    def quick(self, X):
        cdef PyObject* first
        cdef cnp.ndarray found
        cdef cnp.npy_intp width
        cdef bint by_name = PyDict_CheckExact(X)
        if self.lists_arrays and is_small_array(X, self.n_features):
            X = cnp.PyArray_ToList(X)
        if by_name and self.names is not None:
            first = PyDict_GetItemWithError(X, <object>PyTuple_GET_ITEM(self.names, 0))
            if first == NULL and self.spellings is not None:
                first = PyDict_GetItemWithError(X, self.spellings[0])
        elif is_sequence(X) and Py_SIZE(X):
            first = PySequence_Fast_GET_ITEM(X, 0)
        else:
            return None
        if first == NULL:
            return None
        if is_scalar(<object>first):
            layout = self._layout(X, True, by_name)
            width = layout.width
            if self.spare is None or Py_REFCNT(<PyObject*>self.spare) > 1:
                self.spare = cnp.PyArray_SimpleNew(1, &width, cnp.NPY_DOUBLE)
            found = self.spare
            self._read_row(layout, X, 0, <double*>found.data)
        elif by_name or Py_SIZE(X) > MAX_QUICK_ROWS:
            return None
        elif (by_name := PyDict_CheckExact(<object>first)) or is_sequence(<object>first):
            found = self._read(self._layout(X, False, by_name), X, by_name, 0, Py_SIZE(X))
        else:
            return None
        return found if self.finish is None else self.finish(found)
