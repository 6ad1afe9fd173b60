from libc.stdint cimport int64_t, uint8_t

ctypedef const uint8_t* Cursor

# Each reads one number from NUL-terminated text and returns the position after it, or else `start`.
cdef Cursor read_double(Cursor start, double* out) except NULL
cdef Cursor read_float(Cursor start, float* out) except NULL
cdef Cursor read_integer(Cursor start, int64_t* out) except NULL


cdef inline bint is_digit(uint8_t c) noexcept:
    return <uint8_t>(c - 48) < 10


cdef inline Cursor skip_space(Cursor p) noexcept:
    while p[0] <= 32 and p[0] in b" \n\r\t":
        p += 1
    return p
