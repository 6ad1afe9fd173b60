"""Works out the columns of `Derived`. Rows go in tiles, so that each step is a short loop over a tile."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc

import numpy as np

from leaves_py.forest.arrays import starts_of
from leaves_py.forest.derived import MULTIPLIER, PartKind

cnp.import_array()

cdef enum:
    TILE = 128

cdef uint64_t FOLD = MULTIPLIER
cdef double HASH = PartKind.HASH, EQUAL = PartKind.EQUAL, ABOVE_OR_NAN = PartKind.ABOVE_OR_NAN

cdef struct KeyIndex:
    const int32_t* parts
    const uint64_t* keys
    const float* values
    const int32_t* targets
    uint32_t* slots  # a key's number, or n_keys where there is none
    uint64_t last_slot
    uint32_t n_keys
    int64_t n_parts
    int64_t n_columns

cdef struct Strided:
    const char* data
    Py_ssize_t row
    Py_ssize_t column


cdef inline uint32_t* slot_of(const KeyIndex* table, uint64_t key, uint64_t seed) noexcept nogil:
    cdef uint64_t at = ((key ^ key >> 32) * seed >> 32) & table.last_slot
    # One branch, taken only on a collision: whether a key is present cannot be predicted.
    while min(table.slots[at] ^ table.n_keys, table.keys[table.slots[at]] ^ key):
        at = (at + 1) & table.last_slot
    return table.slots + at


cdef inline double cell(Strided matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return (<const double*>(matrix.data + row * matrix.row + column * matrix.column))[0]


@cython.final
cdef class Deriver:
    cdef KeyIndex* tables
    cdef Py_ssize_t n_tables, n_inputs, width
    cdef const double[:, ::1] parts
    cdef const int32_t[::1] own
    cdef float missing
    cdef uint64_t seed
    cdef object owners

    def __cinit__(
        self, derived, const float[::1] values, parts, const int32_t[::1] numbers, own,
        const int32_t[::1] targets, float missing,
    ):
        cdef const uint64_t[::1] keys = np.append(derived.keys, np.uint64(0))  # an empty slot reads one on
        cdef const int64_t[::1] part_starts = derived.part_starts, key_starts = derived.key_starts
        cdef const int64_t[::1] column_starts = derived.column_starts
        n_bits = np.frexp(np.diff(key_starts))[1].astype(np.int64)
        cdef const int64_t[::1] slot_starts = starts_of(np.where(n_bits < 9, 16, 4) << n_bits)
        cdef uint32_t[::1] slots = np.repeat(np.diff(key_starts).astype(np.uint32), np.diff(slot_starts))
        cdef Py_ssize_t number, first_value = 0
        cdef uint32_t key
        cdef KeyIndex* table
        self.owners, self.parts, self.own = (keys, values, numbers, targets, slots), parts, own
        self.missing, self.seed = missing, hash("leaves") * FOLD & 0xFFFFFFFFFFFFFFFF | 1
        self.n_inputs = int(max(parts[:, 1].max(initial=-1), own.max(initial=-1))) + 1
        self.n_tables, self.width = len(key_starts) - 1, len(own) + (np.asarray(targets) >= 0).sum()
        self.tables = <KeyIndex*>malloc((self.n_tables + 1) * sizeof(KeyIndex))
        if self.tables == NULL:
            raise MemoryError
        for number in range(self.n_tables):
            table = self.tables + number
            table.parts, table.keys = &numbers[part_starts[number]], &keys[key_starts[number]]
            table.values, table.targets = &values[first_value], &targets[column_starts[number]]
            table.slots = &slots[slot_starts[number]]
            table.last_slot = slot_starts[number + 1] - slot_starts[number] - 1
            table.n_keys = key_starts[number + 1] - key_starts[number]
            table.n_parts = part_starts[number + 1] - part_starts[number]
            table.n_columns = column_starts[number + 1] - column_starts[number]
            first_value += (table.n_keys + 1) * table.n_columns
            for key in range(table.n_keys):
                slot_of(table, table.keys[key], self.seed)[0] = key

    def __dealloc__(self):
        free(self.tables)

    cdef void _terms(self, Strided rows, Py_ssize_t n, uint64_t* terms) noexcept nogil:
        """M v for each part, then each of n rows."""
        cdef Py_ssize_t part, i, place
        cdef double kind, operand, hashed
        cdef float x, missing = self.missing
        cdef bint nan_is_above
        cdef uint64_t M = FOLD
        for part in range(self.parts.shape[0]):
            kind, place, operand = self.parts[part, 0], <Py_ssize_t>self.parts[part, 1], self.parts[part, 2]
            if kind == HASH:
                for i in range(n):
                    hashed = cell(rows, i, place)
                    terms[i] = M * <uint64_t><int64_t>hashed if abs(hashed) <= 2.0 ** 31 else 0
            elif kind == EQUAL:
                for i in range(n):
                    terms[i] = M & -<uint64_t>(cell(rows, i, place) == operand)
            else:
                nan_is_above = kind == ABOVE_OR_NAN
                for i in range(n):
                    x = <float>cell(rows, i, place)
                    if nan_is_above:
                        terms[i] = M & -<uint64_t>((not x <= operand) | (x == missing))
                    else:
                        terms[i] = M & -<uint64_t>((x > operand) & (x != missing))
            terms += n

    cdef void _tile(
        self, Strided rows, Py_ssize_t n, uint64_t* terms, cython.floating* out, Py_ssize_t stride
    ) noexcept nogil:
        cdef uint64_t[TILE] found
        cdef uint64_t M = FOLD, seed = self.seed
        cdef const uint64_t* term
        cdef KeyIndex table
        cdef Py_ssize_t number, j, i
        cdef cython.floating* column
        for j in range(self.own.shape[0]):
            for i in range(n):
                out[j * stride + i] = <cython.floating>cell(rows, i, self.own[j])
        self._terms(rows, n, terms)
        for number in range(self.n_tables):
            table = self.tables[number]
            term = terms + table.parts[0] * n
            for i in range(n):
                found[i] = M * term[i]
            for j in range(1, table.n_parts):
                term = terms + table.parts[j] * n
                for i in range(n):
                    found[i] = M * (found[i] + term[i])
            for i in range(n):
                found[i] = slot_of(&table, found[i], seed)[0] * table.n_columns
            for j in range(table.n_columns):
                if table.targets[j] >= 0:
                    column = out + table.targets[j] * stride
                    for i in range(n):
                        column[i] = table.values[found[i] + j]

    cdef void _row(self, Strided row, uint64_t* terms, double* out) noexcept nogil:
        self._tile(row, 1, terms, out, 1)

    cdef cnp.ndarray _derive(self, cnp.ndarray matrix, bint wide):
        cdef int ndim = cnp.PyArray_NDIM(matrix)
        cdef Strided rows = Strided(matrix.data, matrix.strides[0], matrix.strides[ndim - 1])
        cdef cnp.npy_intp[2] shape = [matrix.shape[0] if ndim == 2 else 1, self.width]
        cdef Py_ssize_t start = 0, n_rows = shape[0]
        if cnp.PyArray_TYPE(matrix) != cnp.NPY_DOUBLE or matrix.shape[ndim - 1] < self.n_inputs:
            raise ValueError("the matrix does not hold the features as float64")
        cdef int dtype = cnp.NPY_DOUBLE if wide else cnp.NPY_FLOAT
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(ndim, &shape[2 - ndim], dtype, True)
        cdef char* data = out.data
        cdef uint64_t* terms = <uint64_t*>malloc((self.parts.shape[0] * min(n_rows, TILE) + 1) * 8)
        if terms == NULL:
            raise MemoryError
        if wide and n_rows == 1:
            self._row(rows, terms, <double*>data)
        else:
            with nogil:
                while start < n_rows:
                    if wide:
                        self._tile(rows, min(n_rows - start, TILE), terms, <double*>data + start, n_rows)
                    else:
                        self._tile(rows, min(n_rows - start, TILE), terms, <float*>data + start, n_rows)
                    rows.data += TILE * rows.row
                    start += TILE
        free(terms)
        return out

    def rows(self, cnp.ndarray matrix not None):
        return self._derive(matrix, True)

    def block(self, cnp.ndarray matrix not None):
        return self._derive(matrix, False)
