"""Which vector instruction sets the processor and the operating system support."""

from libc.stdint cimport uint32_t


cdef extern from *:
    """
    /* In assembly, because __builtin_cpu_supports needs a runtime that clang-cl does not link. */
    #ifdef __x86_64__
    #define IS_X86 1
    static void cpuid(uint32_t leaf, uint32_t *r) {
        __asm__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(0));
    }
    static uint32_t xgetbv(void) {
        uint32_t low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define IS_X86 0
    #define cpuid(leaf, r)
    #define xgetbv() 0
    #endif

    #ifdef __aarch64__
    #define IS_ARM 1
    #else
    #define IS_ARM 0
    #endif
    """
    const bint IS_X86, IS_ARM
    void cpuid(uint32_t leaf, uint32_t* registers)
    uint32_t xgetbv()


cdef enum:
    EAX, EBX, ECX


cdef bint has(uint32_t word, tuple bits):
    for bit in bits:
        if not word >> bit & 1:
            return False
    return True


cdef tuple x86_sets():
    cdef uint32_t[4] top, basic, extended
    cpuid(0, top)
    cpuid(1, basic)
    if top[EAX] < 7 or not has(basic[ECX], (12, 23, 27, 28)):  # FMA, POPCNT, OSXSAVE, AVX
        return ()
    cpuid(7, extended)
    cdef uint32_t saved = xgetbv()  # the registers that the operating system keeps across a switch of task
    if not (has(extended[EBX], (3, 5, 8)) and has(saved, (1, 2))):  # BMI, AVX2, BMI2
        return ()
    # AVX-512 F, DQ, BW and VL; VBMI
    if has(extended[EBX], (16, 17, 30, 31)) and has(extended[ECX], (1,)) and has(saved, (5, 6, 7)):
        return "avx512", "avx2"
    return ("avx2",)


def supported():
    """The vector instruction sets that can run here, fastest first."""
    return x86_sets() if IS_X86 else ("neon",) if IS_ARM else ()
