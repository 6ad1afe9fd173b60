"""Finds where records end. As in the `csv` module, a quote is a letter unless it begins a field."""

from libc.string cimport memchr

ctypedef const unsigned char* Place

cdef enum:
    QUOTE = 34


cdef inline Py_ssize_t count(Place at, Place end, unsigned char letter) noexcept nogil:
    cdef Py_ssize_t total = 0, i
    cdef unsigned char some  # a count in bytes fills the vector registers
    while end - at >= 128:
        some = 0
        for i in range(128):
            some += at[i] == letter
        total += some
        at += 128
    for i in range(end - at):
        total += at[i] == letter
    return total


cdef inline Place next_quote(Place at, Place end) noexcept nogil:
    cdef const void* found = memchr(at, QUOTE, end - at)
    return end if found == NULL else <Place>found


def survey(bytes data, unsigned char separator, unsigned char newline, bint quoting, bint padded, bint last):
    cdef Place start = data
    cdef Place end = start + len(data)
    cdef Place at = start
    cdef Place cut = start
    cdef Place quote, before
    cdef Py_ssize_t n_ended = 0, n_open = 0, n_lines  # separators before the cut, and after it
    cdef bint paired = True
    with nogil:
        while at < end:
            quote = next_quote(at, end) if quoting else end
            before = quote
            while before > at and (before - 1)[0] != newline:
                before -= 1
            if before > at:
                n_ended += n_open + count(at, before, separator)
                cut, n_open = before, 0
            n_open += count(before, quote, separator)
            if quote == end:
                break
            before, at = quote, quote + 1
            while padded and before > start and (before - 1)[0] == c' ':
                before -= 1
            if before > start and (before - 1)[0] != separator and (before - 1)[0] != newline:
                paired = False
                continue
            quote = next_quote(at, end)
            while end - quote > 1 and quote[1] == QUOTE:
                quote = next_quote(quote + 2, end)
            if quote == end:
                paired = paired and not last
                break
            at = quote + 1
            paired = paired and (at == end or at[0] == separator or at[0] == c'\r' or at[0] == c'\n')
        if last:
            cut, n_ended = end, n_ended + n_open
        n_lines = count(start, cut, newline)
    return cut - start, n_lines, n_ended, paired
