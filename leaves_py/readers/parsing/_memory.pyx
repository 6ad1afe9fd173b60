"""Memory for a file and for what is read from it.

Page faults take most of the time on a large binary model, so a large block asks for huge pages. But where a
virtual machine has to get those back from its host, they cost several times what small pages do. So a block
takes them one by one, and turns to small pages at the first that is slow.
"""

from time import perf_counter

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int32_t, uint8_t

ctypedef fused Item:
    uint8_t
    int32_t


cdef extern from "Python.h":
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define allow_huge_pages(start, size, yes) madvise(start, size, yes ? MADV_HUGEPAGE : MADV_NOHUGEPAGE)
    #define populate(start, size) madvise(start, size, 23)  /* MADV_POPULATE_WRITE, from Linux 5.14 */
    #else
    #define allow_huge_pages(start, size, yes) ((void)0)
    #define populate(start, size) ((void)0)
    #endif
    """
    void allow_huge_pages(void* start, size_t size, bint yes)
    void populate(void* start, size_t size)
    int PyByteArray_Resize(object, Py_ssize_t) except -1

cdef size_t HUGE_PAGE = 2 << 20
cdef double SMALL_PAGES_SECONDS = 1e-3  # for as many bytes


cdef int advise(void* block, size_t size) except -1:
    cdef size_t gap = -<size_t>block % 65536  # to the next page, of any usual size
    cdef char* start = <char*>block + gap
    cdef char* end = <char*>block + size
    if size < 2 * HUGE_PAGE:
        return 0
    allow_huge_pages(start, end - start, True)
    start += -<size_t>start % HUGE_PAGE
    while start + HUGE_PAGE <= end:
        began = perf_counter()
        populate(start, HUGE_PAGE)
        start += HUGE_PAGE
        if perf_counter() - began > SMALL_PAGES_SECONDS:
            allow_huge_pages(<char*>block + gap, size - gap, False)
            populate(start, end - start)
            break
    return 0


def read_bytes(file, Py_ssize_t size):
    """``file.read(size)``, for a file from `open`."""
    cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
    advise(PyBytes_AS_STRING(data), size)
    with PyMemoryView_FromMemory(PyBytes_AS_STRING(data), size, PyBUF_WRITE) as view:
        return data[:file.readinto(view)]


@cython.final
cdef class Buffer:
    """Memory that grows as values arrive, so that no count in a file sizes it."""

    def __cinit__(self):
        self.storage = bytearray()
        self.data = <uint8_t*>PyByteArray_AS_STRING(self.storage)

    cdef int reserve(self, Py_ssize_t room) except -1:
        if room > self.room:
            PyByteArray_Resize(self.storage, room)
            self.data, self.room = <uint8_t*>PyByteArray_AS_STRING(self.storage), room
            advise(self.data, room)
        return 0

    cdef array(self, dtype):
        """Hand the memory over and start again."""
        storage, self.storage = self.storage, bytearray()
        PyByteArray_Resize(storage, self.used)
        self.used = self.room = 0
        return np.frombuffer(storage, dtype) if storage else np.empty(0, dtype)


def gather(values, const int32_t[::1] indices):
    """``values.take(indices)`` for items of 1 or 4 bytes, without a copy of the indices as intp."""
    found = np.empty(indices.shape[0], values.dtype)
    advise(<void*><size_t>found.__array_interface__["data"][0], found.nbytes)
    if values.itemsize == 1:
        gather_into[uint8_t](values.view(np.uint8), indices, found.view(np.uint8))
    else:
        gather_into[int32_t](values.view(np.int32), indices, found.view(np.int32))
    return found


cdef int gather_into(const Item[::1] values, const int32_t[::1] indices, Item[::1] found) except -1:
    cdef Py_ssize_t i
    for i in range(indices.shape[0]):
        if <size_t>indices[i] >= <size_t>values.shape[0]:
            raise IndexError(indices[i])
        found[i] = values[indices[i]]
    return 0
