"""Turns one value of one feature into the number that the trees see.

Labels lie in an open-addressing table that can be read without the GIL. Text is keyed by its UTF-8 bytes
and a number by its exact value, so 20, 20.0 and a NumPy 20 are one label, and "20" is another. The common
cases are inline in the .pxd; all others, and every refusal, go through `Coder.settle`.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from leaves_py.forest.labels import NOT_A_TIME
from leaves_py.inputs.values import BadValue, as_label, from_text, sort_of

cnp.import_array()

cdef enum:
    # Hashes are remembered for this many labels of a feature, if no longer than this.
    MAX_REMEMBERED = 1 << 16
    MAX_REMEMBERED_SIZE = 256


cdef int make_key(const LabelIndex* table, object label, Entry* entry) except -1:
    cdef Py_ssize_t size
    if isinstance(label, str):
        entry.text = PyUnicode_AsUTF8AndSize(label, &size)
        entry.key = text_key(table, entry.text, size, 0)
        return 0
    entry.key, entry.text = float_key(as_float(label)), NULL
    if isinstance(label, int) and label.bit_length() < 1000:
        entry.key.words[1] = (label - int(float(label))) & 0xFFFFFFFFFFFFFFFF
    return 0


cdef double as_float(object number) except? -1:
    try:
        return number
    except OverflowError:
        return INFINITY if number > 0 else -INFINITY


@cython.final
cdef class Coder:
    def __cinit__(
        self, str kind, tuple labels=(), codes=(), *, unseen_code=None, double null_code=NAN,
        bint complete=False, double missing=NAN, hash_of=None, bint refuses_categories=False,
        bint joins_words=False,
    ):
        self.kind, self.labels, self.missing, self.hash_of, self.texts = kind, labels, missing, hash_of, []
        self.plain, self.hashed = kind in ("numeric", "codes"), hash_of is not None
        self.complete, self.refuses_categories = complete, refuses_categories
        self.joins_words = joins_words
        self.null_code, self.unseen_code = null_code, NAN if unseen_code is None else unseen_code
        self.table.seed = hash("leaves") & 0xFFFFFFFFFFFFFFFF
        memset(self.table.keep + SHORT, 0xFF, SHORT)
        self._resize(64)
        self.others, self.has_text, self.has_numbers = {}, kind == "str", self.plain
        for label, code in zip(labels, codes):
            if isinstance(label, (str, int, float)):
                self._add(label, code)
                self.has_text |= isinstance(label, str)
                self.has_numbers |= not isinstance(label, str)
            else:
                self.others[label] = code
        self.nan_code = self.others.pop(NOT_A_TIME, NAN)
        if null_code != null_code:
            self.null_code = self.nan_code
        for label, code in self.others.items():
            self._add(str(label), code)
        self.sorts = {sort_of(label): label for label in self.others}
        self.forgives = unseen_code is not None and not (complete and unseen_code != unseen_code)
        self.forgives_text = self.forgives and self.has_text and not joins_words
        self.forgives_numbers = self.forgives and self.has_numbers

    def __dealloc__(self):
        PyMem_Free(self.table.slots)
        PyMem_Free(self.table.entries)

    cdef int _resize(self, uint64_t n_slots) except -1:
        cdef uint32_t number
        cdef Entry* entries = <Entry*>PyMem_Realloc(self.table.entries, (n_slots // 8 + 1) * sizeof(Entry))
        if entries == NULL:
            raise MemoryError
        self.table.entries = entries
        cdef uint32_t* slots = <uint32_t*>PyMem_Calloc(n_slots, sizeof(uint32_t))
        if slots == NULL:
            raise MemoryError
        PyMem_Free(self.table.slots)
        self.table.slots, self.table.last_slot = slots, n_slots - 1
        for number in range(1, self.n_entries + 1):
            slot_of(&self.table, entries[number].key, entries[number].text)[0] = number
        return 0

    cdef int _add(self, object label, double code) except -1:
        cdef Entry entry
        make_key(&self.table, label, &entry)
        entry.code = code
        if entry.key.size > SHORT:
            self.texts.append(label)
        if self.n_entries == (self.table.last_slot + 1) // 8:  # so sparse that probes seldom collide
            self._resize(2 * (self.table.last_slot + 1))
        cdef uint32_t* slot = slot_of(&self.table, entry.key, entry.text)
        if not slot[0]:
            self.n_entries += 1
            self.table.entries[self.n_entries] = entry
            slot[0] = self.n_entries
        return 0

    cdef const Entry* _find(self, object label) except? NULL:
        cdef Entry entry
        make_key(&self.table, label, &entry)
        cdef uint32_t found = slot_of(&self.table, entry.key, entry.text)[0]
        return self.table.entries + found if found else NULL

    cdef double _settle_other(self, object value, Py_ssize_t row) except? -1:
        """For a date, a duration, a period or an interval, or the text of one."""
        label = from_text(value, self.sorts.values()) if isinstance(value, str) else value
        if label is None or not (isinstance(label, str) or sort_of(label) in self.sorts):
            raise BadValue("fraction" if self.hashed else "sort", value, row)
        if label in self.others:
            return self.others[label]
        if self.forgives:
            return self.unseen_code
        raise BadValue("new" if self.complete else "unseen", value, row)

    cdef double settle(self, object value, Py_ssize_t row) except? -1:
        cdef const Entry* entry
        if isinstance(value, cnp.floating):
            if self.plain and not self.complete:
                return value
            value = float(value)
        elif isinstance(value, cnp.integer) and PyIndex_Check(value):  # a timedelta64 is no index
            value = PyNumber_Index(value)
        elif not isinstance(value, (str, int, float)):
            value = as_label(value, row)
            if value is not None and not isinstance(value, (str, int, float)):
                return self._settle_other(value, row)
        cdef bint is_text = isinstance(value, str)
        if value is None and self.null_code == self.null_code:
            return self.null_code
        if value is None or value != value:
            if self.complete:
                raise BadValue("absent" if self.hashed else "missing", value, row)
            return self.nan_code
        if self.plain and not is_text:
            return as_float(value)
        try:
            entry = self._find(value.replace(" ", "_") if is_text and self.joins_words else value)
        except UnicodeEncodeError:
            raise BadValue("encoding", value, row) from None
        if entry != NULL:
            return entry.code
        if self.hashed:
            code = self.hash_of(value, row)
            if self.n_entries < MAX_REMEMBERED and not (is_text and len(value) > MAX_REMEMBERED_SIZE):
                self._add(value, code)
            return code
        if self.forgives and (self.has_text if is_text else self.has_numbers):
            return self.unseen_code
        if value == self.missing and not self.complete:
            return NAN
        if not (self.has_text if is_text else self.has_numbers):
            if is_text and self.others:
                return self._settle_other(value, row)
            raise BadValue("sort", value, row)
        raise BadValue("new" if self.complete else "unseen", value, row)


@cython.final
cdef class Layout:
    def __cinit__(self, list coders, const int32_t[::1] places, Py_ssize_t width, dict defaults, describe):
        self.defaults = defaults
        self.coders, self.places, self.width, self.describe = coders, places, width, describe
