"""Checks compressed rows, which SciPy itself does only on request."""

from libc.stdint cimport int32_t, int64_t, uint32_t


def survey(const int32_t[::1] indices, const int64_t[::1] indptr, uint32_t n_features):
    cdef int64_t row, i, n_rows = len(indptr) - 1, first = indptr[0], end = indptr[n_rows]
    cdef uint32_t outside = first < 0 or end > indices.shape[0], n_falls = 0
    with nogil:
        for row in range(n_rows):
            outside |= indptr[row] > indptr[row + 1]
        if not outside and first < end:
            outside = <uint32_t>indices[first] >= n_features
            for i in range(first + 1, end):
                outside |= <uint32_t>indices[i] >= n_features
                n_falls += indices[i] <= indices[i - 1]
            for row in range(n_rows):  # an index may fall where a row starts
                if first < indptr[row] < indptr[row + 1]:
                    n_falls -= indices[indptr[row]] <= indices[indptr[row] - 1]
    return not outside, not n_falls
