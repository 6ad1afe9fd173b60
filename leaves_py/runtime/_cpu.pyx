"""Which vector instruction sets the processor and the operating system support."""

cdef extern from *:
    """
    #if defined(__x86_64__) || defined(_M_X64)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && HAS("popcnt"))
    #define HAS_AVX512 \
        (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512vbmi"))
    """
    const bint HAS_AVX2, HAS_AVX512


def supported():
    """The kernels that can run here, fastest first."""
    found = {"avx512": HAS_AVX2 and HAS_AVX512, "avx2": HAS_AVX2, "portable": True}
    return tuple(name for name, present in found.items() if present)
