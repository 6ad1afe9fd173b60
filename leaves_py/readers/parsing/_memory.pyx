"""Memory for a file and for what is read from it."""

import numpy as np

from leaves_py.runtime._pages import paged_in

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int32_t, uint8_t

from leaves_py.runtime._pages cimport page_in

ctypedef fused Item:
    uint8_t
    int32_t


cdef extern from "Python.h":
    int PyByteArray_Resize(object, Py_ssize_t) except -1


def read_bytes(file, Py_ssize_t size):
    """``file.read(size)``, for a file from `open`."""
    cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
    page_in(PyBytes_AS_STRING(data), size)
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
            page_in(self.data, room)
        return 0

    cdef array(self, dtype):
        """Hand the memory over and start again."""
        storage, self.storage = self.storage, bytearray()
        PyByteArray_Resize(storage, self.used)
        self.used = self.room = 0
        return np.frombuffer(storage, dtype) if storage else np.empty(0, dtype)


def gather(values, const int32_t[::1] indices):
    """``values.take(indices)`` for items of 1 or 4 bytes, without a copy of the indices as intp."""
    found = paged_in(np.empty(indices.shape[0], values.dtype))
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
