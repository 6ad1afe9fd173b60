cdef int page_in(void* block, size_t size) except -1
