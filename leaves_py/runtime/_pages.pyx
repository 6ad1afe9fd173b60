"""Gets the pages of a large new block of memory at the least cost.

Page faults take most of the time on a large binary model, so a large block asks for huge pages. But where a
virtual machine has to get those back from its host, they cost several times what small pages do. So a block
takes them one by one, and turns to small pages at the first that is slow.
"""

from time import perf_counter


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

cdef size_t HUGE_PAGE = 2 << 20
cdef double SMALL_PAGES_SECONDS = 1e-3  # for as many bytes


cdef int page_in(void* block, size_t size) except -1:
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


def paged_in(array):
    """Takes a new contiguous array that is about to be filled, and returns it."""
    if array.nbytes >= 2 * HUGE_PAGE:
        page_in(<void*><size_t>array.__array_interface__["data"][0], array.nbytes)
    return array
