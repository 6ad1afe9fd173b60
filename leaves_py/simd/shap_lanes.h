/* The vector operations of the SHAP kernels. The including file defines REAL_BYTES as 4 or 8. */
#include "lanes.h"

#if REAL_BYTES == 4
typedef float real;
#else
typedef double real;
#endif

#define LANES (PART_BYTES / REAL_BYTES)
#define POINTS 8
typedef real vec __attribute__((vector_size(PART_BYTES)));

/* A row's quadrature points take one or more `bundle`s. */
#define BUNDLE_LANES (LANES > POINTS ? POINTS : LANES)
#define BUNDLES (POINTS / BUNDLE_LANES)
typedef real bundle __attribute__((vector_size(BUNDLE_LANES * REAL_BYTES)));

OP vec splat(real x) { return x - (vec){0}; }
OP bundle spread(real x) { return x - (bundle){0}; }

OP real total(bundle x) {
    for (int half = BUNDLE_LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
    return x[0];
}

OP vec muladd(vec a, vec b, vec c) { return (vec)multiply_add((part)a, (part)b, (part)c, REAL_BYTES); }

/* Lane i of x where bit `nth * LANES + i` is set, else 0. `nth` is below 4. */
OP vec keep(uint64_t bits, int nth, vec x) {
#ifdef MASKED_REALS
    return (vec)MASKED_REALS(bits >> nth * LANES, x, REAL_BYTES);
#else
    part_ints own;
    for (int i = 0; i < PART_BYTES / 4; i++) own[i] = (int32_t)(1u << (nth * LANES + i * 4 / REAL_BYTES));
    return (vec)((part_ints)x & ((own & (int32_t)bits) == own));
#endif
}

OP uint64_t at_least(const real *x, real bound) { return reaching((const part *)x, (part)splat(bound), REAL_BYTES); }

/* Bit i says whether sets[i] and `other` share no member, for i below n. Reads up to 7 sets further. */
OP uint64_t disjoint(const uint64_t *sets, int n, uint64_t other) {
    return not_meeting(sets, n, other) & (~(uint64_t)0 >> (64 - n));
}

/* Put `member` in sets[i] if bit i is set, and else take it out, for i below n and up to 7 further. */
#if REAL_BYTES == 8
OP void scatter_bits(uint64_t *sets, int n, uint64_t bits, uint64_t member) {
    for (int i = 0; i < n; i += PART_BYTES / 8) {
        part *at = (part *)(sets + i);
        *at = (*at & ~member) | (part)keep(bits >> i, 0, (vec)filled(member));
    }
}
#endif

#define lowest_bit __builtin_ctzll
#define count_bits __builtin_popcountll

/* Deep paths give products so small that they would be denormal, which x86 handles slowly. */
#if defined(__SSE2__) && !defined(LEAVES_EMULATED)
#include <xmmintrin.h>
OP unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
}
OP void restore_denormals(unsigned mode) { _mm_setcsr(mode); }
#else
OP unsigned flush_denormals(void) { return 0; }
OP void restore_denormals(unsigned mode) { (void)mode; }
#endif
