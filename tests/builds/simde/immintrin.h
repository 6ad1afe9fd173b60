/* Stands in for the compiler's header: SIMDe's operations, and those of ours that SIMDe 0.7 lacks. */
#pragma once
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

typedef uint16_t __mmask16;
typedef uint32_t __mmask32;
typedef uint64_t __mmask64;

#define LANEWISE(type, lanes, a, b, test) ({ \
    typedef type vector __attribute__((vector_size(64))); \
    vector x_ = (vector)(a), y_ = (vector)(b); \
    uint64_t mask_ = 0; \
    for (int lane_ = 0; lane_ < lanes; lane_++) mask_ |= (uint64_t)(x_[lane_] test y_[lane_]) << lane_; \
    mask_; })

#ifndef _bzhi_u64
#define _bzhi_u64(word, n) ((n) < 64 ? (uint64_t)(word) & ((1ULL << (n)) - 1) : (uint64_t)(word))
#endif
#ifndef _kxor_mask64
#define _kxor_mask64(a, b) ((a) ^ (b))
#endif
#ifndef _mm512_kunpackb
#define _mm512_kunpackb(high, low) ((uint8_t)(high) << 8 | (uint8_t)(low))
#endif
#ifndef _mm512_cmpgt_epu32_mask
#define _mm512_cmpgt_epu32_mask(a, b) LANEWISE(uint32_t, 16, a, b, >)
#endif
#ifndef _mm512_mask_cmpneq_epu32_mask
#define _mm512_mask_cmpneq_epu32_mask(mask, a, b) ((mask) & LANEWISE(uint32_t, 16, a, b, !=))
#endif
