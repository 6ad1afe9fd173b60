"""Turns the trainers' category sets and missing-value rules into the boundaries that `Trees` holds."""

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.limits import MAX_SET_BYTES

cimport cython
from libc.math cimport INFINITY, NAN, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from leaves_py.readers.parsing._memory cimport Buffer


cdef extern from *:
    int trailing_zeros "__builtin_ctz"(uint32_t)
    int count_ones "__builtin_popcount"(uint32_t)

cdef double ZERO = <float>1e-35  # LightGBM reads anything this small as zero
LIGHTGBM_ZERO = ZERO


@cython.final
cdef class Sets:
    """Builds ``set_split``, ``set_starts`` and ``set_bounds``, one set after another."""

    cdef Buffer splits, starts, bounds
    cdef double last
    cdef int64_t limit

    def __cinit__(self):
        self.splits, self.starts, self.bounds = Buffer(), Buffer(), Buffer()
        self.limit = MAX_SET_BYTES

    cdef int begin(self, int64_t split) except -1:
        (<int64_t*>self.splits.extend(8))[0] = split
        (<int64_t*>self.starts.extend(8))[0] = self.bounds.used // 8
        self.last = NAN
        return 0

    cdef inline int flip(self, double at) except -1:
        """Change sides at a value, which is at or above the last. Two flips at one value cancel."""
        if at == self.last:
            self.bounds.used -= 8
            self.last = NAN
        else:
            self.extend(1)[0] = self.last = at
        return 0

    cdef inline double* extend(self, Py_ssize_t count) except NULL:
        if self.bounds.used > self.limit:
            self.refuse()
        return <double*>self.bounds.extend(8 * count)

    cdef refuse(self):
        raise ModelError(f"the category sets take more than the limit of {self.limit:,} bytes")

    cdef dict fields(self):
        (<int64_t*>self.starts.extend(8))[0] = self.bounds.used // 8
        return {
            "set_split": self.splits.array(np.int64),
            "set_starts": self.starts.array(np.int64),
            "set_bounds": self.bounds.array(np.float64),
        }


cdef inline int check_run(int64_t first, int64_t size, int64_t total) except -1:
    if not (0 <= first <= total and 0 <= size <= total - first):
        raise ModelError("a category set lies outside the list of categories")
    return 0


def xgboost_sets(
    const int64_t[::1] splits, const int64_t[::1] firsts, const int64_t[::1] sizes,
    const int32_t[::1] members, const uint8_t[::1] outside_right,
):
    """Members go right. Where `outside_right` is set, so do values outside the set's 32-bit words."""
    cdef Sets sets = Sets()
    cdef int64_t j, i, member
    for j in range(splits.shape[0]):
        check_run(firsts[j], sizes[j], members.shape[0])
        member = -1
        sets.begin(splits[j])
        if outside_right[j]:
            sets.flip(-INFINITY)
            sets.flip(0)
        for i in range(firsts[j], firsts[j] + sizes[j]):
            if not member < members[i] < 1 << 24:
                raise ModelError(f"a category set holds {members[i]}, which is out of range or out of order")
            member = members[i]
            sets.flip(member)
            sets.flip(member + 1)
        if outside_right[j]:
            sets.flip((member | 31) + 1)
    return sets.fields()


def lightgbm_splits(
    const uint8_t[::1] decision, double[::1] threshold,
    const int64_t[::1] firsts, const int64_t[::1] sizes, const uint32_t[::1] items, bint packed,
):
    """The fields of `Trees` that route a row. `threshold` is rewritten in place.

    The j-th categorical split has `sizes[j]` items from `firsts[j]`: bitset words if `packed`, or members.
    """
    cdef Sets sets = Sets()
    default_left = np.empty(decision.shape[0], np.bool_)
    cdef uint8_t[::1] left = default_left.view(np.uint8)
    cdef int64_t split, j = 0
    cdef uint8_t missing
    if packed:
        sets.bounds.reserve(min(8 * (sizes.shape[0] + count_changes(items)), sets.limit))
    for split in range(decision.shape[0]):
        if decision[split] & 1:
            sets.begin(split)
            sets.flip(-INFINITY)  # members go left, and all else right
            check_run(firsts[j], sizes[j], items.shape[0])
            if packed:
                add_bitset(sets, &items[firsts[j]], sizes[j])
            else:
                add_members(sets, &items[firsts[j]], sizes[j])
            left[split], threshold[split] = False, 0
            j += 1
            continue
        missing = decision[split] >> 2
        left[split] = (decision[split] >> 1) & 1 if missing else 0 <= threshold[split]
        threshold[split] = above(threshold[split])
        if missing == 1:
            threshold[split] = add_zero_as_missing(sets, split, threshold[split], left[split])
    return {"threshold": threshold.base, "default_left": default_left, **sets.fields()}


cdef inline double above(double x) noexcept:
    """`trees.above` for one number."""
    cdef uint64_t bits
    if x == 0 or x == INFINITY:
        return nextafter(0, 1) if x == 0 else NAN
    memcpy(&bits, &x, 8)
    bits += 1 - 2 * (bits >> 63)
    memcpy(&x, &bits, 8)
    return x


cdef inline double start_of(int64_t category) noexcept:
    """LightGBM truncates toward zero, so category 0 starts just above -1."""
    return category if category else above(-1)


cdef int add_members(Sets sets, const uint32_t* members, int64_t size) except -1:
    cdef int64_t i, member = -1
    for i in range(size):
        if members[i] <= member:
            raise ModelError(f"a category set holds {members[i]}, which is out of order")
        member = members[i]
        sets.flip(start_of(member))
        sets.flip(member + 1)
    return 0


cdef int64_t count_changes(const uint32_t[::1] words) noexcept:
    """At least the number of boundaries that `add_bitset` makes of these words."""
    cdef int64_t i, count = 0
    for i in range(words.shape[0]):
        count += count_ones(words[i] ^ (words[i] << 1)) + (words[i] >> 31)
    return count


cdef int add_bitset(Sets sets, const uint32_t* words, int64_t size) except -1:
    """The side changes at each bit that differs from the one before it."""
    cdef int64_t i
    cdef uint32_t changes, carry = 0
    cdef double* bounds
    if size > 1 << 26:
        raise ModelError("a category set reaches past the largest code")
    for i in range(size):
        changes, carry = words[i] ^ (words[i] << 1 | carry), words[i] >> 31
        bounds = sets.extend(count_ones(changes))
        while changes:
            bounds[0] = start_of(32 * i + trailing_zeros(changes))
            bounds, changes = bounds + 1, changes & (changes - 1)
    if carry:
        sets.flip(32 * size)
    return 0


cdef double add_zero_as_missing(Sets sets, int64_t split, double boundary, bint default_left) except? -1:
    """Send the values round zero to the default side. Returns the threshold, if one is enough."""
    cdef double low = -ZERO, high = above(ZERO)
    if low <= boundary <= high:
        return high if default_left else low
    if default_left == (boundary < low):
        sets.begin(split)
        if default_left:
            sets.flip(boundary)
        sets.flip(low)
        sets.flip(high)
        if boundary > high:
            sets.flip(boundary)
    return boundary
