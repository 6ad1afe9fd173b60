from libc.stdint cimport int64_t, uint8_t, uint64_t

ctypedef const uint8_t* Cursor

# Each reads one number from NUL-terminated text and returns the position after it, or else `start`.
cdef Cursor read_double(Cursor start, double* out) except NULL
cdef Cursor read_float(Cursor start, float* out) except NULL
cdef Cursor read_whole_double(Cursor start, int64_t* out) except NULL


cdef inline bint is_digit(uint8_t c) noexcept:
    return <uint8_t>(c - 48) < 10


cdef inline Cursor read_integer(Cursor start, int64_t* out) except NULL:
    """Whole numbers may also be spelled as floats, such as 3.0."""
    cdef bint negative = start[0] == c"-"
    cdef Cursor p = start + negative
    cdef uint64_t digits = 0
    while is_digit(p[0]):
        digits = digits * 10 + (p[0] - 48)
        p += 1
    if not 0 < p - start - negative < 19 or p[0] == c"." or p[0] | 32 == c"e":
        return read_whole_double(start, out)
    out[0] = <int64_t>digits * (1 - 2 * negative)
    return p


cdef inline Cursor skip_space(Cursor p) noexcept:
    while p[0] <= 32 and p[0] in b" \n\r\t":
        p += 1
    return p
