"""Works out the columns of `Derived`. This source is compiled for each instruction set.

In a tile of rows most parts have few distinct values, and so have most combinations. Each combination of
values is then looked up once, and a row only has to count its way to its own.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from leaves_py.simd.lanes cimport CHAINED, PART_BYTES, SHUFFLES, deal, store_first

import numpy as np

from leaves_py.forest.arrays import starts_of
from leaves_py.forest.derived import MULTIPLIER, PartKind

include "../../simd/words.pxi"

cnp.import_array()

cdef enum:
    TILE = 2048
    TILE_ROW_BYTES = 38  # of the room in a `Tile`
    MOST_SHUFFLED = 64  # keys

cdef uint64_t FOLD = MULTIPLIER
cdef int HASH = PartKind.HASH, EQUAL = PartKind.EQUAL, ABOVE_OR_NAN = PartKind.ABOVE_OR_NAN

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

cdef struct Part:
    int kind
    int place  # of its feature in the input
    double operand

cdef struct Levels:  # the distinct values v that a part has in a tile
    uint64_t* terms  # M v
    uint16_t* of_row
    Py_ssize_t count

cdef struct Tile:
    const char* data
    Py_ssize_t row_step, column_step, n_rows
    Levels* levels  # by part
    # Room for one step at a time, with an item for each row:
    uint64_t* keys
    uint16_t* key_of_row
    void* of_key  # a column's values
    float* narrow  # a feature's values
    uint16_t* slots  # eight for each row


cdef inline uint32_t* slot_of(const KeyIndex* table, uint64_t key, uint64_t seed) noexcept nogil:
    cdef uint64_t at = ((key ^ key >> 32) * seed >> 32) & table.last_slot
    # One branch, taken only on a collision: whether a key is present cannot be predicted.
    while min(table.slots[at] ^ table.n_keys, table.keys[table.slots[at]] ^ key):
        at = (at + 1) & table.last_slot
    return table.slots + at


cdef inline char* take(char** room, Py_ssize_t size) noexcept nogil:
    room[0] += size
    return room[0] - size


cdef inline double cell(const char* data, Py_ssize_t offset) noexcept nogil:
    return (<const double*>(data + offset))[0]


cdef inline int32_t hash_in(double x) noexcept nogil:
    return <int32_t>x if -2.0 ** 31 <= x < 2.0 ** 31 else 0


cdef inline bint is_above(float x, float border, float missing, bint nan_is_above) noexcept nogil:
    return (x > border) & (x != missing) | nan_is_above & ((x != x) | (x == missing))


cdef void find_hashes(const Tile* tile, const char* column, Levels* levels, uint64_t seed) noexcept nogil:
    cdef uint64_t term, at, M = FOLD, last_slot = 3
    cdef uint16_t* slots = tile.slots  # 1 + a level, or 0
    cdef Py_ssize_t i, count = 0
    while last_slot < 4 * tile.n_rows - 1:
        last_slot = 2 * last_slot + 1
    memset(slots, 0, 2 * (last_slot + 1))
    for i in range(tile.n_rows):
        term = M * <uint64_t><int64_t>hash_in(cell(column, i * tile.row_step))
        at = (term * seed >> 40) & last_slot
        while slots[at] and levels.terms[slots[at] - 1] != term:
            at = (at + 1) & last_slot
        if not slots[at]:
            levels.terms[count] = term
            count += 1
            slots[at] = count
        levels.of_row[i] = slots[at] - 1
    levels.count = count


cdef Py_ssize_t combine(const Tile* tile, const KeyIndex* table) noexcept nogil:
    """Folds a key for each combination of the parts' levels, and returns their number.

    If there would be more of them than rows, it folds a key for each row instead, and returns 0.
    """
    cdef uint64_t* keys = tile.keys
    cdef uint16_t* key_of_row = tile.key_of_row
    cdef uint64_t M = FOLD
    cdef Py_ssize_t j, i, level, n_keys = 1, n = tile.n_rows
    cdef uint16_t weight
    cdef Levels own
    for j in range(table.n_parts):
        n_keys = min(n_keys * tile.levels[table.parts[j]].count, n)
    if n_keys == n:
        memset(keys, 0, 8 * n)
        for j in range(table.n_parts):
            own = tile.levels[table.parts[j]]
            for i in range(n):
                keys[i] = M * (keys[i] + own.terms[own.of_row[i]])
        return 0
    memset(key_of_row, 0, 2 * n)
    keys[0], n_keys = 0, 1
    for j in range(table.n_parts):
        own, weight = tile.levels[table.parts[j]], n_keys
        for level in reversed(range(own.count)):  # the first level overwrites what the others start from
            for i in range(n_keys):
                keys[level * n_keys + i] = M * (keys[i] + own.terms[level])
        for i in range(n):
            key_of_row[i] += weight * own.of_row[i]
        n_keys *= own.count
    return n_keys


cdef inline void shuffle_rows(
    const float* of_key, Py_ssize_t n_keys, const uint16_t* key_of_row, float* out, Py_ssize_t n, int size
) noexcept nogil:
    """For whole vectors of rows."""
    cdef uint8_t slices[4 * MOST_SHUFFLED]
    cdef part words[4]
    cdef part index
    cdef Py_ssize_t i, j, item = item_bytes(size)
    memset(slices, 0, 4 * size)
    for i in range(n_keys):
        for j in range(4 // item):
            memcpy(slices + (j * size + i) * item, <const char*>(of_key + i) + j * item, item)
    for j in range(4 * size // TABLE_STEP - 1 if CHAINED else 0, 0, -1):
        for i in range(j * TABLE_STEP, (j + (j * TABLE_STEP % size != 0)) * TABLE_STEP):
            slices[i] ^= slices[i - TABLE_STEP]
    for i in range(n // PART_BYTES):
        for j in range(PART_BYTES):
            (<uint8_t*>&index)[j] = key_of_row[i * PART_BYTES + j]
        zip_words(slices, size, deal(index, 4), words)
        for j in range(4):
            store_first(<char*>out + (4 * i + j) * PART_BYTES, words[j], PART_BYTES)


cdef inline void spread(
    const cython.floating* of_key, Py_ssize_t n_keys, const uint16_t* key_of_row, cython.floating* out,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t i, j, done = 0
    cdef uint64_t four
    if cython.floating is float and SHUFFLES and n_keys <= MOST_SHUFFLED and n >= 2 * MOST_SHUFFLED:
        done = n - n % PART_BYTES
        if SHORTEST_TABLE == 16 and n_keys <= 16:
            shuffle_rows(of_key, n_keys, key_of_row, out, n, 16)
        elif n_keys <= 32:
            shuffle_rows(of_key, n_keys, key_of_row, out, n, 32)
        else:
            shuffle_rows(of_key, n_keys, key_of_row, out, n, 64)
    for i in range(done, n - 3, 4):  # loads limit this loop, so one fetches the keys of four rows
        memcpy(&four, key_of_row + i, 8)
        for j in range(4):
            out[i + j] = of_key[<uint16_t>(four >> 16 * j)]
    for i in range(n - n % 4, n):
        out[i] = of_key[key_of_row[i]]


@cython.final
cdef class Deriver:
    cdef KeyIndex* tables
    cdef Py_ssize_t n_tables, n_inputs, n_hashed, width
    cdef const Part[::1] parts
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
        self.owners, self.own = (keys, values, numbers, targets, slots), own
        self.parts = np.array(list(map(tuple, parts)), "i4,i4,f8")
        self.n_hashed = (parts[:, 0] == HASH).sum()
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

    cdef void _row(self, const char* row, Py_ssize_t step, uint64_t* terms, double* out) noexcept nogil:
        cdef Py_ssize_t number, j
        cdef const KeyIndex* table
        cdef const float* values
        cdef uint64_t key, M = FOLD
        cdef double x
        cdef Part own
        cdef bint nan_is_above
        for j in range(self.own.shape[0]):
            out[j] = cell(row, self.own[j] * step)
        for j in range(self.parts.shape[0]):
            own = self.parts[j]
            x = cell(row, own.place * step)
            if own.kind == HASH:
                terms[j] = M * <uint64_t><int64_t>hash_in(x)
            elif own.kind == EQUAL:
                terms[j] = M * (x == own.operand)
            else:
                nan_is_above = own.kind == ABOVE_OR_NAN
                terms[j] = M * is_above(<float>x, <float>own.operand, self.missing, nan_is_above)
        for number in range(self.n_tables):
            table, key = self.tables + number, 0
            for j in range(table.n_parts):
                key = M * (key + terms[table.parts[j]])
            values = table.values + slot_of(table, key, self.seed)[0] * table.n_columns
            for j in range(table.n_columns):
                if table.targets[j] >= 0:
                    out[table.targets[j]] = values[j]

    cdef void _find_levels(self, const Tile* tile, Py_ssize_t number) noexcept nogil:
        """Fills in a part's distinct terms, and which of them each row has."""
        cdef Part own = self.parts[number]
        cdef Levels* levels = tile.levels + number
        cdef const char* column = tile.data + own.place * tile.column_step
        cdef uint16_t* of_row = levels.of_row
        cdef float* narrow = tile.narrow
        cdef float border = <float>own.operand, missing = self.missing
        cdef bint nan_is_above = own.kind == ABOVE_OR_NAN
        cdef Py_ssize_t i, n = tile.n_rows, step = tile.row_step
        if own.kind == HASH:
            find_hashes(tile, column, levels, self.seed)
            return
        levels.count, levels.terms[0], levels.terms[1] = 2, 0, FOLD
        if own.kind == EQUAL:
            for i in range(n):
                of_row[i] = cell(column, i * step) == own.operand
            return
        cdef Part last = self.parts[max(number - 1, 0)]  # parts are sorted, so a feature's borders adjoin
        if not number or last.place != own.place or last.kind != own.kind:
            for i in range(n):
                narrow[i] = <float>cell(column, i * step)
        for i in range(n):
            of_row[i] = is_above(narrow[i], border, missing, nan_is_above)

    cdef void _tile(self, const Tile* tile, cython.floating* out, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t number, j, i, n_keys, n = tile.n_rows
        cdef const uint16_t* key_of_row = tile.key_of_row
        cdef uint64_t* found = tile.keys
        cdef cython.floating* of_key = <cython.floating*>tile.of_key
        cdef cython.floating* column
        cdef KeyIndex table
        for j in range(self.own.shape[0]):
            for i in range(n):
                out[j * stride + i] = <cython.floating>cell(
                    tile.data, i * tile.row_step + self.own[j] * tile.column_step
                )
        for number in range(self.parts.shape[0]):
            self._find_levels(tile, number)
        for number in range(self.n_tables):
            table = self.tables[number]
            n_keys = combine(tile, &table)
            for i in range(n_keys or n):
                found[i] = slot_of(&table, found[i], self.seed)[0] * table.n_columns
            for j in range(table.n_columns):
                if table.targets[j] < 0:
                    continue
                column = out + table.targets[j] * stride
                for i in range(n_keys or n):
                    (of_key if n_keys else column)[i] = table.values[found[i] + j]
                if n_keys:
                    spread(of_key, n_keys, key_of_row, column, n)

    cdef cnp.ndarray _derive(self, cnp.ndarray matrix, bint wide):
        cdef int ndim = cnp.PyArray_NDIM(matrix)
        cdef cnp.npy_intp[2] shape = [matrix.shape[0] if ndim == 2 else 1, self.width]
        cdef Py_ssize_t j, start = 0, n_rows = shape[0], n_parts = self.parts.shape[0]
        if cnp.PyArray_TYPE(matrix) != cnp.NPY_DOUBLE or matrix.shape[ndim - 1] < self.n_inputs:
            raise ValueError("the matrix does not hold the features as float64")
        cdef int dtype = cnp.NPY_DOUBLE if wide else cnp.NPY_FLOAT
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(ndim, &shape[2 - ndim], dtype, True)
        cdef char* data = out.data
        cdef Py_ssize_t most = (min(n_rows, TILE) + 3) // 4 * 4, n_terms = 2 * n_parts + self.n_hashed * most
        cdef size_t size = sizeof(Levels) * n_parts + 8 * n_terms + (2 * n_parts + TILE_ROW_BYTES) * most
        cdef char* scratch = <char*>malloc(size + 1)
        if scratch == NULL:
            raise MemoryError
        if wide and n_rows == 1:
            self._row(matrix.data, matrix.strides[ndim - 1], <uint64_t*>scratch, <double*>data)
            free(scratch)
            return out
        cdef Tile tile
        cdef char* room = scratch
        tile.row_step, tile.column_step = matrix.strides[0], matrix.strides[ndim - 1]
        tile.levels = <Levels*>take(&room, sizeof(Levels) * n_parts)
        tile.keys, tile.of_key = <uint64_t*>take(&room, 8 * most), take(&room, 8 * most)
        tile.narrow, tile.key_of_row = <float*>take(&room, 4 * most), <uint16_t*>take(&room, 2 * most)
        tile.slots = <uint16_t*>take(&room, 16 * most)
        for j in range(n_parts):
            tile.levels[j].of_row = <uint16_t*>take(&room, 2 * most)
            tile.levels[j].terms = <uint64_t*>take(&room, 8 * (most if self.parts[j].kind == HASH else 2))
        with nogil:
            while start < n_rows:
                tile.data, tile.n_rows = matrix.data + start * tile.row_step, min(n_rows - start, TILE)
                if wide:
                    self._tile(&tile, <double*>data + start, n_rows)
                else:
                    self._tile(&tile, <float*>data + start, n_rows)
                start += TILE
        free(scratch)
        return out

    def rows(self, cnp.ndarray matrix not None):
        return self._derive(matrix, True)

    def block(self, cnp.ndarray matrix not None):
        return self._derive(matrix, False)
