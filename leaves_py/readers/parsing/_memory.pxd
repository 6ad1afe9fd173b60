cimport cython
from libc.stdint cimport uint8_t


@cython.final
cdef class Buffer:
    cdef bytearray storage
    cdef uint8_t* data
    cdef Py_ssize_t used, room

    cdef int reserve(self, Py_ssize_t room) except -1
    cdef array(self, dtype)

    cdef inline uint8_t* extend(self, Py_ssize_t size) except NULL:
        if self.used + size > self.room:
            self.reserve(2 * (self.used + size) + 1024)
        self.used += size
        return self.data + self.used - size
