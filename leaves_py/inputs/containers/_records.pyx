"""Reads rows that are Python objects: dicts by name, and lists or tuples by position."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_CheckExact, PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_CheckExact, PyList_GET_ITEM
from cpython.long cimport PyLong_Check
from cpython.object cimport Py_SIZE, PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.sequence cimport PySequence_Fast_GET_ITEM
from cpython.tuple cimport PyTuple_CheckExact, PyTuple_GET_ITEM
from cpython.unicode cimport PyUnicode_Check, PyUnicode_CheckExact
from libc.math cimport NAN
from libc.string cimport memcmp

from leaves_py.inputs.containers._fill cimport lacks_values
from leaves_py.inputs.labels._coder cimport (
    Coder, Layout, PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_IS_COMPACT_ASCII, code_of
)

from leaves_py.errors import ROW, InputError, brief
from leaves_py.inputs import blocks, values

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)

cdef enum:
    MAX_ROWS_AT_ONCE = 256
    MAX_ARRAY_ROWS = 32  # of an array with labels; more are read faster by column
    MAX_CHECKED_VALUES = 1 << 16  # of an array that is only searched for NaN
    MAX_SKIPS = 4  # keys of a dict that are passed over before its order is given up on

cdef object BadValue = values.BadValue, Encoded = blocks.Encoded
cdef char EMPTY = values.EMPTY, NUMBERS = values.NUMBERS, TEXT = values.TEXT


cdef inline bint is_sequence(object value) noexcept:
    return PyList_CheckExact(value) or PyTuple_CheckExact(value)


cdef inline bint is_scalar(object value) noexcept:
    if PyFloat_CheckExact(value) or PyLong_Check(value) or PyUnicode_Check(value) or value is None:
        return True
    return isinstance(value, cnp.number)


cdef inline bint is_array(object value, Py_ssize_t n_features) noexcept:
    if not cnp.PyArray_CheckExact(value) or not 1 <= cnp.PyArray_NDIM(value) <= 2:
        return False
    return cnp.PyArray_DIM(value, cnp.PyArray_NDIM(value) - 1) == n_features


cdef inline bint is_small_array(object value, Py_ssize_t n_features) noexcept:
    if not is_array(value, n_features) or not (cnp.PyArray_ISNUMBER(value) or cnp.PyArray_ISOBJECT(value)):
        return False
    return cnp.PyArray_SIZE(value) <= MAX_ARRAY_ROWS * n_features


cdef inline bint is_float_array(object value, Py_ssize_t n_features) noexcept:
    if not is_array(value, n_features) or not cnp.PyArray_ISBEHAVED_RO(value):
        return False
    return cnp.PyArray_TYPE(value) == cnp.NPY_DOUBLE or cnp.PyArray_TYPE(value) == cnp.NPY_FLOAT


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
    cdef Py_ssize_t n_features, most_values
    cdef tuple names
    cdef list spellings  # for each feature, the other key under which it was last found
    cdef bytes optional  # for each feature, 1 if a dict need not have it
    cdef tuple _undecided  # None until the first dict comes
    cdef Layout positional, named
    cdef bytes named_for  # the evidence that `named` was chosen by
    cdef object finish
    cdef bint recodes_arrays, checks_arrays
    cdef cnp.ndarray spare  # the last single row, which is filled again if no one else still holds it

    def __cinit__(self, features, finish):
        self.features, self.finish = features, finish
        self.recodes_arrays = features.recodes_arrays or finish is not None
        self.checks_arrays = bool(features.schema.complete)
        self.n_features, self.names = features.schema.n_features, features.schema.feature_names
        self.most_values = PY_SSIZE_T_MAX if features.schema.extra_columns else self.n_features
        optional = bytearray(self.n_features)
        for feature in features.names.optional:
            optional[feature] = 1
        self.optional = bytes(optional)

    @property
    def undecided(self):
        return self.features.undecided

    cdef object _search(self, dict row, Py_ssize_t feature, Py_ssize_t number):
        """The value of a feature whose key is not its name."""
        cdef PyObject* found = NULL
        if self.spellings is not None:
            found = PyDict_GetItemWithError(row, self.spellings[feature])
        if found != NULL:
            return <object>found
        keys = list(row)
        self.spellings = [keys[at] if at >= 0 else None for at in self.features.names.find(keys, ROW, number)]
        return row[self.spellings[feature]]

    cdef inline object _value(self, dict row, Py_ssize_t feature, Py_ssize_t number):
        cdef PyObject* found = PyDict_GetItemWithError(row, <object>PyTuple_GET_ITEM(self.names, feature))
        return self._search(row, feature, number) if found == NULL else <object>found

    cdef Layout _layout(self, object rows, bint single, bint by_name):
        if not by_name:
            if self.positional is None:
                self.positional = self.features.positional
            return self.positional
        if self._undecided is None:
            self.features.names.require()
            self._undecided = self.features.undecided
        if not self._undecided and self.named is not None:
            return self.named
        cdef bytes seen = PyBytes_FromStringAndSize(NULL, len(self._undecided))
        cdef char* kinds = seen
        cdef Py_ssize_t i, number
        for i in range(len(self._undecided)):
            kinds[i], number = EMPTY, 0
            while kinds[i] == EMPTY and number < (1 if single else len(rows)):
                row = rows if single else self._plain(rows[number], number, True)
                kinds[i] = evidence_of(self._value(row, self._undecided[i], number))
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
        raise InputError(f"{ROW} is {brief(row)}, but the first row is a {kind}", row=number)

    cdef int _read_row(self, Layout layout, row, Py_ssize_t number, double* out, bint tentative) except -1:
        """If `tentative`, gives 1 in place of the error for a value, which may be a whole column."""
        cdef bint by_name = PyDict_CheckExact(row)
        cdef Py_ssize_t feature = 0, position = 0, skips = 0, ahead
        cdef const char* optional = self.optional
        cdef PyObject* key
        cdef PyObject* next_value
        cdef PyObject* coder = NULL
        cdef double code
        try:
            for feature in range(self.n_features):
                if by_name and optional[feature]:
                    name, ahead = <object>PyTuple_GET_ITEM(self.names, feature), position
                    if PyDict_Next(row, &ahead, &key, &next_value) and surely_equal(key, <PyObject*>name):
                        position = ahead
                    elif (next_value := PyDict_GetItemWithError(row, name)) == NULL:
                        if layout.places[feature] >= 0:
                            out[layout.places[feature]] = layout.defaults.get(feature, NAN)
                        continue
                    value = <object>next_value
                elif by_name:
                    # Keys mostly come in training order, and the next one is faster to get than to look up.
                    while skips < MAX_SKIPS and PyDict_Next(row, &position, &key, &next_value):
                        if surely_equal(key, PyTuple_GET_ITEM(self.names, feature)):
                            value = <object>next_value
                            break
                        skips += 1
                    else:
                        value = self._value(<dict>row, feature, number)
                elif self.n_features <= Py_SIZE(row) <= self.most_values:  # reading a value may resize it
                    value = <object>PySequence_Fast_GET_ITEM(row, feature)
                else:
                    fault = f"{ROW} has {len(row)} values, but the model has {self.n_features} features"
                    raise InputError(fault, row=number)
                coder = PyList_GET_ITEM(layout.coders, feature)
                if coder != <PyObject*>None:
                    code = code_of(<Coder>coder, value, number)
                    if layout.places[feature] >= 0:
                        out[layout.places[feature]] = code
        except BadValue as bad:
            if tentative:
                return 1
            raise layout.describe(bad, feature, <Coder>coder) from None
        return 0

    cdef cnp.ndarray _read(self, Layout layout, object rows, bint by_name, Py_ssize_t start, Py_ssize_t stop):
        cdef cnp.npy_intp[2] shape = [stop - start, layout.width]
        cdef cnp.ndarray matrix = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef Py_ssize_t number
        for number in range(start, stop):
            if number >= len(rows):
                raise InputError("the list of rows changed its length while it was read")
            row = self._plain(rows[number], number, by_name)
            self._read_row(layout, row, number, <double*>matrix.data + (number - start) * layout.width, False)
        return matrix

    def layout(self, rows, bint by_name):
        return self._layout(rows, False, by_name)

    def read(self, Layout layout not None, rows, bint by_name, Py_ssize_t start, Py_ssize_t stop):
        return self._read(layout, rows, by_name, start, stop)

    def read_row(self, Layout layout not None, row, bint by_name, Py_ssize_t number):
        cdef cnp.npy_intp width = layout.width
        cdef cnp.ndarray found = cnp.PyArray_SimpleNew(1, &width, cnp.NPY_DOUBLE)
        self._read_row(layout, self._plain(row, number, by_name), number, <double*>found.data, False)
        return found

    cdef cnp.ndarray _one_row(self, object row, bint by_name):
        cdef Layout layout = self._layout(row, True, by_name)
        cdef cnp.npy_intp width = layout.width
        if self.spare is None or Py_REFCNT(<PyObject*>self.spare) > 1:
            self.spare = cnp.PyArray_SimpleNew(1, &width, cnp.NPY_DOUBLE)
        cdef cnp.ndarray found = self.spare
        return None if self._read_row(layout, row, 0, <double*>found.data, by_name) else found

    cdef object _short(self, object X):
        cdef PyObject* first
        cdef bint by_name = PyDict_CheckExact(X)
        cdef Py_ssize_t position = 0
        if by_name and self.names is not None:
            if PyDict_Next(X, &position, NULL, &first) and cnp.PyArray_CheckExact(<object>first):
                return None  # most likely a dict of columns
            try:
                return self._one_row(X, True)
            except InputError:  # the layout may be settled by columns
                return None
        if type(X) is Encoded:
            return X.matrix if cnp.PyArray_DIM(X.matrix, 0) <= MAX_ROWS_AT_ONCE else None
        if self.recodes_arrays and is_small_array(X, self.n_features):
            X = cnp.PyArray_ToList(X)
        if not is_sequence(X) or not Py_SIZE(X):
            return None
        first = PySequence_Fast_GET_ITEM(X, 0)
        if is_scalar(<object>first):
            return self._one_row(X, False)
        by_name = PyDict_CheckExact(<object>first)
        if Py_SIZE(X) > MAX_ROWS_AT_ONCE or not (by_name or is_sequence(<object>first)):
            return None
        return self._read(self._layout(X, False, by_name), X, by_name, 0, Py_SIZE(X))

    def at_once(self, X):
        if self.checks_arrays and not self.recodes_arrays and is_float_array(X, self.n_features):
            return None if cnp.PyArray_SIZE(X) > MAX_CHECKED_VALUES or lacks_values(X) else X
        found = self._short(X)
        return found if self.finish is None or found is None else self.finish(found)
