"""Decimal text to the nearest float32 or float64, at several hundred megabytes a second.

Up to 19 digits are multiplied by a 64-bit power of ten, which settles the rounding unless the product lies
next to a tie (D. Lemire, "Number Parsing at a Gigabyte per Second", 2021). CPython parses the rest.
"""

from leaves_py.runtime.lazy import importing

from libc cimport math
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, strncmp


cdef extern from "Python.h":
    ctypedef unsigned long long uint128 "unsigned __int128"
    int leading_zeros "__builtin_clzll"(uint64_t)
    double PyOS_string_to_double(const char*, char**, void*) except? -1

cdef enum:
    REACH = 72  # the largest power of ten in the tables, either way

# 10 ** (i - REACH) is at least significands[i] * 2 ** exponents[i], and less than one unit more.
cdef uint64_t significands[2 * REACH + 1]
cdef int exponents[2 * REACH + 1]


cdef fill_tables():
    cdef object ten = 10, power, scaled
    for power in range(-REACH, REACH + 1):
        scaled = (ten ** (power + REACH) << 512) // ten ** REACH
        dropped = scaled.bit_length() - 64
        significands[power + REACH], exponents[power + REACH] = scaled >> dropped, dropped - 512


fill_tables()


cdef inline bint scale(uint64_t digits, int64_t power, double* out) noexcept:
    """Set `out` to ``digits * 10 ** power``, unless the rounding is in doubt."""
    cdef int zeros = leading_zeros(digits)
    cdef uint64_t product = (<uint128>(digits << zeros) * significands[power + REACH]) >> 64
    cdef int spare = 10 + (product >> 63)
    cdef uint64_t half = <uint64_t>1 << (spare - 1), rest = product & (2 * half - 1)
    cdef uint64_t exponent = exponents[power + REACH] + 64 - zeros + spare + 1074
    cdef uint64_t bits = (exponent << 52) + (product >> spare) + (rest > half)
    memcpy(out, &bits, 8)
    return half - rest > 1


cdef Cursor read_slowly(Cursor start, double* out) except NULL:
    cdef char* end
    out[0] = PyOS_string_to_double(<const char*>start, &end, NULL)
    return <Cursor>end


cdef Cursor read_word(Cursor start, Cursor p, double* out) except NULL:
    cdef bytes word
    for word in (b"NaN", b"nan", b"Infinity", b"inf"):
        if strncmp(<const char*>p, word, len(word)) == 0:
            return read_slowly(start, out)
    return start


cdef Cursor read_double(Cursor start, double* out) except NULL:
    cdef bint negative = start[0] == c"-"
    cdef Cursor first = start + negative
    cdef Cursor p = first
    cdef Cursor mark
    cdef uint64_t digits = 0
    cdef int64_t power = 0, exponent = 0, count
    while is_digit(p[0]):
        digits = digits * 10 + (p[0] - 48)
        p += 1
    count = p - first
    if count == 0:
        return read_word(start, p, out)
    if p[0] == c" " and count < 16:  # LightGBM's counts
        out[0] = math.copysign(<int64_t>digits, 0.5 - negative)
        return p
    if p[0] == c".":
        p += 1
        mark = p
        while is_digit(p[0]):
            digits = digits * 10 + (p[0] - 48)
            p += 1
        power = mark - p
        count -= power
    if p[0] | 32 == c"e":
        mark = p + 1
        p = mark + (mark[0] in b"+-")
        if not is_digit(p[0]):
            return start
        while is_digit(p[0]):
            exponent = min(exponent * 10 + (p[0] - 48), <int64_t>1 << 40)
            p += 1
        power += -exponent if mark[0] == c"-" else exponent
    while count > 19 and first[0] in b"0.":
        count -= first[0] == c"0"
        first += 1
    if count <= 19 and digits == 0:
        out[0] = 0
    elif count > 19 or not -REACH <= power <= REACH or not scale(digits, power, out):
        return read_slowly(start, out)
    out[0] = math.copysign(out[0], 0.5 - negative)
    return p


cdef Cursor read_float(Cursor start, float* out) except NULL:
    """Rounding through a double is right unless the double is a tie between two floats."""
    cdef double wide = 0
    cdef Cursor end = read_double(start, &wide)
    cdef float near = <float>wide
    cdef double other = 2 * wide - near
    if math.isinf(near) and math.fabs(wide) == <double>FLT_MAX + math.ldexp(1, 103):
        other = math.copysign(FLT_MAX, wide)
    elif (<float>other != other) | (other == near) | (math.isinf(near) != 0):
        out[0] = near
        return end
    side = compare(start[:end - start], wide)
    out[0] = other if side == (1 if other > near else -1) else near
    return end


cdef int compare(bytes text, double value) except? -2:
    with importing:
        from decimal import Decimal

    return int(Decimal(text.decode()).compare(Decimal.from_float(value)))


cdef Cursor read_whole_double(Cursor start, int64_t* out) except NULL:
    cdef double wide = 0.5
    cdef Cursor end = read_double(start, &wide)
    if wide != math.floor(wide) or math.fabs(wide) > 9e15:
        return start
    out[0] = <int64_t>wide
    return end


def to_float32(bytes text):
    """The float32 nearest to a decimal, or None if the text is anything else."""
    cdef float value
    cdef Cursor start = text
    return value if text and read_float(start, &value) == start + len(text) else None


# NumPy's own float32 functions can differ in the last bit from the C library's, which the trainers call.
def logf(float x):
    return math.logf(x)


def expm1f(float x):
    return math.expm1f(x)
