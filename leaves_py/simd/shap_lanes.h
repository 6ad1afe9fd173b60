/* The vector operations of the SHAP kernels. The including file defines REAL_BYTES as 4 or 8. */

#include <stdint.h>
#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if REAL_BYTES == 4
typedef float real;
#define X86(name) name##_ps
#define X86_MASK(name) name##_ps_mask
#define NEON(name) name##_f32
#else
typedef double real;
#define X86(name) name##_pd
#define X86_MASK(name) name##_pd_mask
#define NEON(name) name##_f64
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#define POINTS 8
#define OPERATION static inline __attribute__((always_inline))

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ivec __attribute__((vector_size(VECTOR_BYTES)));

/* A row's quadrature points take one or more `part`s. */
#if LANES > POINTS
#define PART_LANES POINTS
#else
#define PART_LANES LANES
#endif
#define PARTS (POINTS / PART_LANES)
typedef real part __attribute__((vector_size(PART_LANES * REAL_BYTES)));

OPERATION vec splat(real x) { return x - (vec){0}; }
OPERATION part spread(real x) { return x - (part){0}; }

OPERATION real total(part x) {
    for (int half = PART_LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
    return x[0];
}

OPERATION vec muladd(vec a, vec b, vec c) {
#if defined(__AVX512F__)
    return X86(_mm512_fmadd)(a, b, c);
#elif defined(__AVX2__)
    return X86(_mm256_fmadd)(a, b, c);
#elif defined(__aarch64__)
    return (vec)NEON(vfmaq)(c, a, b);
#else
    return a * b + c;
#endif
}

/* Lane i of x where bit `nth * LANES + i` is set, else 0. `nth` is below 4. */
OPERATION vec keep(uint64_t bits, int nth, vec x) {
#if defined(__AVX512F__)
    return X86(_mm512_maskz_mov)(bits >> nth * LANES, x);
#else
    ivec own;
    for (int i = 0; i < VECTOR_BYTES / 4; i++) own[i] = (int32_t)(1u << (nth * LANES + i * 4 / REAL_BYTES));
    return (vec)((ivec)x & ((own & (int32_t)bits) == own));
#endif
}

/* Bit i says whether x[i] >= bound, for 64 aligned values. */
OPERATION uint64_t at_least(const real* x, real bound) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += LANES) {
        vec values = *(const vec*)(x + i);
#if defined(__AVX512F__)
        bits |= (uint64_t)X86_MASK(_mm512_cmp)(values, splat(bound), _CMP_GE_OQ) << i;
#elif defined(__AVX2__)
        bits |= (uint64_t)X86(_mm256_movemask)((vec)(values >= bound)) << i;
#elif defined(__SSE2__)
        bits |= (uint64_t)X86(_mm_movemask)((vec)(values >= bound)) << i;
#else
        for (int lane = 0; lane < LANES; lane++) bits |= (uint64_t)(values[lane] >= bound) << (i + lane);
#endif
    }
    return bits;
}

/* Bit i says whether sets[i] and `other` share no member, for i below n. Reads up to 7 sets further. */
OPERATION uint64_t disjoint(const uint64_t* sets, int n, uint64_t other) {
    uint64_t bits = 0;
#if defined(__AVX512F__)
    for (int i = 0; i < n; i += 8) {
        __m512i some = _mm512_loadu_si512(sets + i);
        bits |= (uint64_t)_mm512_testn_epi64_mask(some, _mm512_set1_epi64(other)) << i;
    }
#elif defined(__AVX2__)
    for (int i = 0; i < n; i += 4) {
        __m256i shared = _mm256_loadu_si256((const __m256i*)(sets + i)) & _mm256_set1_epi64x(other);
        bits |= (uint64_t)_mm256_movemask_pd((__m256d)(shared == 0)) << i;
    }
#else
    for (int i = 0; i < n; i++) bits |= (uint64_t)!(sets[i] & other) << i;
#endif
    return bits & (~(uint64_t)0 >> (64 - n));
}

/* Put `member` in sets[i] if bit i is set, and else take it out, for i below n and up to 7 further. */
#if REAL_BYTES == 8
OPERATION void scatter_bits(uint64_t* sets, int n, uint64_t bits, uint64_t member) {
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
    for (int i = 0; i < n; i += VECTOR_BYTES / 8) {
        words* at = (words*)(sets + i);
        *at = (*at & ~member) | (words)keep(bits >> i, 0, (vec)(member + (words){0}));
    }
}
#endif

#define lowest_bit __builtin_ctzll
#define count_bits __builtin_popcountll

/* Deep paths give products so small that they would be denormal, which x86 handles slowly. */
#if defined(__SSE2__)
OPERATION unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
}
OPERATION void restore_denormals(unsigned mode) { _mm_setcsr(mode); }
#else
OPERATION unsigned flush_denormals(void) { return 0; }
OPERATION void restore_denormals(unsigned mode) { (void)mode; }
#endif
