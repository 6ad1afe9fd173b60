/* Stands in for the compiler's header: SIMDe's operations, and those of ours that SIMDe 0.7 lacks. */
#pragma once
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

typedef uint16_t __mmask16;
typedef uint32_t __mmask32;
typedef uint64_t __mmask64;

#ifndef _kxor_mask64
#define _kxor_mask64(a, b) ((a) ^ (b))
#endif
#ifndef _knot_mask64
#define _knot_mask64(a) (~(a))
#endif
#ifndef _mm512_cmpneq_epi8_mask
#define _mm512_cmpneq_epi8_mask(a, b) (~_mm512_cmpeq_epi8_mask(a, b))
#endif
