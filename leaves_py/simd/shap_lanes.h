/* The vector operations of the SHAP kernels. The including file defines REAL_BYTES as 4 or 8. */

#include <stdint.h>
#if defined(LEAVES_NEON)
#include <arm_neon.h>
#elif defined(LEAVES_AVX512) || defined(LEAVES_AVX2)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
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

#if defined(LEAVES_AVX512)
#define VECTOR_BYTES 64
#elif defined(LEAVES_AVX2)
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
#if defined(LEAVES_AVX512)
    return X86(_mm512_fmadd)(a, b, c);
#elif defined(LEAVES_AVX2)
    return X86(_mm256_fmadd)(a, b, c);
#elif defined(LEAVES_NEON)
    return (vec)NEON(vfmaq)(c, a, b);
#else
    return a * b + c;
#endif
}

/* Lane i of x where bit `nth * LANES + i` is set, else 0. `nth` is below 4. */
OPERATION vec keep(uint64_t bits, int nth, vec x) {
#if defined(LEAVES_AVX512)
    return X86(_mm512_maskz_mov)(bits >> nth * LANES, x);
#else
    ivec own;
    for (int i = 0; i < VECTOR_BYTES / 4; i++) own[i] = (int32_t)(1u << (nth * LANES + i * 4 / REAL_BYTES));
    return (vec)((ivec)x & ((own & (int32_t)bits) == own));
#endif
}

#if defined(LEAVES_NEON)
/* NEON has no movemask: masks are narrowed to bytes, each keeps its own bit, and the bytes are added up. */
OPERATION uint32x4_t narrow64(uint64x2_t a, uint64x2_t b) { return vuzp1q_u32((uint32x4_t)a, (uint32x4_t)b); }
OPERATION uint16x8_t narrow32(uint32x4_t a, uint32x4_t b) { return vuzp1q_u16((uint16x8_t)a, (uint16x8_t)b); }

OPERATION uint32x4_t four_at_least(const real* x, real bound) {
    const vec* values = (const vec*)x;
    if (REAL_BYTES == 4) return (uint32x4_t)(values[0] >= bound);
    return narrow64((uint64x2_t)(values[0] >= bound), (uint64x2_t)(values[1] >= bound));
}
OPERATION uint8x16_t sixteen_at_least(const real* x, real bound) {
    uint16x8_t low = narrow32(four_at_least(x, bound), four_at_least(x + 4, bound));
    uint16x8_t high = narrow32(four_at_least(x + 8, bound), four_at_least(x + 12, bound));
    return vuzp1q_u8((uint8x16_t)low, (uint8x16_t)high) & (uint8x16_t)vdupq_n_u64(0x8040201008040201);
}
#endif

/* Bit i says whether x[i] >= bound, for 64 aligned values. */
OPERATION uint64_t at_least(const real* x, real bound) {
#if defined(LEAVES_NEON)
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(sixteen_at_least(x, bound), sixteen_at_least(x + 16, bound)),
                                vpaddq_u8(sixteen_at_least(x + 32, bound), sixteen_at_least(x + 48, bound)));
    return ((uint64x2_t)vpaddq_u8(sums, sums))[0];
#else
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += LANES) {
        vec values = *(const vec*)(x + i);
#if defined(LEAVES_AVX512)
        bits |= (uint64_t)X86_MASK(_mm512_cmp)(values, splat(bound), _CMP_GE_OQ) << i;
#elif defined(LEAVES_AVX2)
        bits |= (uint64_t)X86(_mm256_movemask)((vec)(values >= bound)) << i;
#elif defined(__SSE2__)
        bits |= (uint64_t)X86(_mm_movemask)((vec)(values >= bound)) << i;
#else
        for (int lane = 0; lane < LANES; lane++) bits |= (uint64_t)(values[lane] >= bound) << (i + lane);
#endif
    }
    return bits;
#endif
}

/* Bit i says whether sets[i] and `other` share no member, for i below n. Reads up to 7 sets further. */
OPERATION uint64_t disjoint(const uint64_t* sets, int n, uint64_t other) {
    uint64_t bits = 0;
#if defined(LEAVES_AVX512)
    for (int i = 0; i < n; i += 8) {
        __m512i some = _mm512_loadu_si512(sets + i);
        bits |= (uint64_t)_mm512_testn_epi64_mask(some, _mm512_set1_epi64(other)) << i;
    }
#elif defined(LEAVES_AVX2)
    for (int i = 0; i < n; i += 4) {
        __m256i shared = _mm256_loadu_si256((const __m256i*)(sets + i)) & _mm256_set1_epi64x(other);
        bits |= (uint64_t)_mm256_movemask_pd((__m256d)(shared == 0)) << i;
    }
#elif defined(LEAVES_NEON)
    for (int i = 0; i < n; i += 8) {
        uint64x2_t met[4];
        for (int v = 0; v < 4; v++) met[v] = vtstq_u64(vld1q_u64(sets + i + 2 * v), vdupq_n_u64(other));
        uint16x8_t apart = ~narrow32(narrow64(met[0], met[1]), narrow64(met[2], met[3]));
        bits |= (uint64_t)vaddvq_u16(apart & (uint16x8_t){1, 2, 4, 8, 16, 32, 64, 128}) << i;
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
#if defined(__SSE2__) && !defined(LEAVES_EMULATED)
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
