cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.unicode cimport PyUnicode_CheckExact
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object)
    Py_ssize_t PyUnicode_GET_LENGTH(object)
    void* PyUnicode_DATA(object)


cdef enum:
    SHORT = 32  # text of up to this many bytes is its own key
    NUMBER = -1  # the `size` of a number's key


cdef struct Key:
    uint64_t words[4]
    int64_t size


cdef struct Entry:
    Key key
    double code
    const char* text


cdef struct LabelIndex:
    uint32_t* slots  # an entry's number, or 0
    Entry* entries
    uint64_t seed
    uint64_t last_slot
    unsigned char keep[2 * SHORT]  # SHORT zeros, then SHORT times 0xff


@cython.final
cdef class Coder:
    cdef LabelIndex table
    cdef uint32_t n_entries
    cdef list texts  # keeps the entries' text alive
    cdef object hash_of
    cdef dict others  # the codes of labels that are neither text nor numbers
    cdef dict sorts  # one of those labels for each of their sorts
    cdef readonly str kind
    cdef readonly tuple labels
    cdef bint plain  # numbers pass unchanged
    cdef bint hashed  # the table grows, so it may be read only with the GIL
    cdef bint complete  # NaN is refused
    cdef bint refuses_categories
    cdef bint joins_words
    cdef bint has_text
    cdef bint has_numbers
    cdef bint forgives  # an unseen label gets `unseen_code`
    cdef bint forgives_text
    cdef bint forgives_numbers
    cdef double missing
    cdef double null_code
    cdef double nan_code
    cdef double unseen_code

    cdef int _resize(self, uint64_t n_slots) except -1
    cdef int _add(self, object label, double code) except -1
    cdef const Entry* _find(self, object label) except? NULL
    cdef double _settle_other(self, object value, Py_ssize_t row) except? -1
    cdef double settle(self, object value, Py_ssize_t row) except? -1


@cython.final
cdef class Layout:
    cdef readonly list coders
    cdef readonly Py_ssize_t width
    cdef const int32_t[::1] places
    cdef dict defaults
    cdef readonly object describe


cdef inline uint64_t rotated(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline Key text_key(
    const LabelIndex* table, const char* text, int64_t size, int64_t room
) noexcept nogil:
    """`room` is how many bytes before the text may be read; with enough, short text needs no branch."""
    cdef Key key
    cdef uint64_t word, keep, mixed = table.seed
    cdef int64_t at
    cdef char padded[SHORT]
    if <uint64_t>size > SHORT:
        for at in range(0, size - SHORT + 8, 8):
            memcpy(&word, text + at, 8)
            mixed = rotated((mixed ^ word) * 0x9E3779B97F4A7C15ULL, 29)
    elif room + size < SHORT:
        memset(padded, 0, SHORT)
        text = <char*>memcpy(padded + SHORT - size, text, size)
    for at in range(4):
        memcpy(&word, text + size - SHORT + 8 * at, 8)
        memcpy(&keep, table.keep + min(size, SHORT) + 8 * at, 8)
        key.words[at] = word & keep
    key.words[0] ^= mixed
    key.size = size
    return key


cdef inline Key float_key(double value) noexcept nogil:
    cdef Key key
    value += 0.0  # -0.0 is 0.0
    memcpy(key.words, &value, 8)
    key.words[1] = key.words[2] = key.words[3] = 0
    key.size = NUMBER
    return key


cdef inline Key integer_key(int64_t value) noexcept nogil:
    """Equal to the key of the same number as a float; a second word holds what rounding to a float loses."""
    cdef double rounded = <double>value
    cdef Key key = float_key(rounded)
    if not -(1LL << 53) < value < 1LL << 53:
        key.words[1] = <uint64_t>value - 2 * <uint64_t><int64_t>(rounded / 2)  # halved, as it may be 2^63
    return key


cdef inline uint32_t* slot_of(const LabelIndex* table, Key key, const char* text) noexcept nogil:
    """The slot that holds a key, or else the empty one that would."""
    cdef uint64_t differences, at = key.size
    cdef const Entry* entry
    cdef int i
    for i in range(4):
        at += rotated((key.words[i] ^ table.seed) * 0x9E3779B97F4A7C15ULL, 16 * i + 8)
    at = ((at ^ at >> 32) * 0xD6E8FEB86659FD93ULL) >> 32
    while table.slots[at & table.last_slot]:
        entry = table.entries + table.slots[at & table.last_slot]
        differences = entry.key.size ^ key.size
        for i in range(4):
            differences |= entry.key.words[i] ^ key.words[i]
        if not differences:
            if key.size <= SHORT or not memcmp(entry.text, text, key.size):
                break
        at += 1
    return table.slots + (at & table.last_slot)


cdef inline double code_of_text(
    Coder coder, const char* text, int64_t size, int64_t room, Py_ssize_t row
) except? -1 nogil:
    cdef uint32_t found = slot_of(&coder.table, text_key(&coder.table, text, size, room), text)[0]
    if found:
        return coder.table.entries[found].code
    if coder.forgives_text:
        return coder.unseen_code
    with gil:
        return coder.settle(text[:size], row)


cdef inline double code_of_float(Coder coder, double value, Py_ssize_t row) except? -1 nogil:
    cdef uint32_t found
    if coder.plain and not coder.complete:
        return value
    if value != value:
        if not coder.complete:
            return coder.nan_code
    elif coder.plain:
        return value
    else:
        found = slot_of(&coder.table, float_key(value), NULL)[0]
        if found:
            return coder.table.entries[found].code
        if coder.forgives_numbers:
            return coder.unseen_code
    with gil:
        return coder.settle(value, row)


cdef inline double code_of_integer(Coder coder, int64_t value, Py_ssize_t row) except? -1 nogil:
    if coder.plain:
        return <double>value
    cdef uint32_t found = slot_of(&coder.table, integer_key(value), NULL)[0]
    if found:
        return coder.table.entries[found].code
    if coder.forgives_numbers:
        return coder.unseen_code
    with gil:
        return coder.settle(value, row)


cdef inline double code_of_null(Coder coder, Py_ssize_t row) except? -1 nogil:
    if not coder.complete:
        return coder.null_code
    with gil:
        return coder.settle(None, row)


cdef inline bint is_unseen(Coder coder, double code) noexcept nogil:
    """Whether the code of a value that is not missing shows a label that training did not see."""
    return not coder.plain and not coder.hashed and (code != code or code == coder.unseen_code)


cdef inline double code_of(Coder coder, object value, Py_ssize_t row) except? -1:
    cdef int overflow
    cdef int64_t integer
    if PyFloat_CheckExact(value):
        return code_of_float(coder, PyFloat_AS_DOUBLE(value), row)
    if PyUnicode_CheckExact(value) and PyUnicode_IS_COMPACT_ASCII(value):
        # The object's header comes right before its text.
        return code_of_text(coder, <char*>PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value), SHORT, row)
    if value is None:
        return code_of_null(coder, row)
    if PyLong_CheckExact(value):
        integer = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            return code_of_integer(coder, integer, row)
    return coder.settle(value, row)
