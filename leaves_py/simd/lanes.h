/* The vector operations that Cython cannot spell. No loop over trees or rows lives in these headers.

   setup.py names the instruction set. portable.h defines what each constant and operation means. */
#pragma once
#include <stdint.h>
#include <string.h>

#define OP static inline __attribute__((always_inline))

/* Makes the compiler finish a vector or a float here, in a register. */
#if defined(__x86_64__) && !defined(LEAVES_EMULATED)
#define SETTLE(vector) __asm__("" : "+v"(vector))
#elif defined(__aarch64__) && !defined(LEAVES_EMULATED)
#define SETTLE(vector) __asm__("" : "+w"(vector))
#else
#define SETTLE(vector) (void)0
#endif

#if defined(LEAVES_AVX512)
#define PART_BYTES 64
#elif defined(LEAVES_AVX2)
#define PART_BYTES 32
#else
#define PART_BYTES 16
#endif

/* A part is one machine vector. */
#define PARTS (64 / PART_BYTES) /* of a plane of 512 rows */
typedef uint64_t part __attribute__((vector_size(PART_BYTES)));
typedef part loose_part __attribute__((aligned(1)));
typedef uint8_t part_bytes __attribute__((vector_size(PART_BYTES)));
typedef int32_t part_ints __attribute__((vector_size(PART_BYTES)));
typedef float part_floats __attribute__((vector_size(PART_BYTES)));
typedef double part_doubles __attribute__((vector_size(PART_BYTES)));

#if defined(LEAVES_AVX512)
#include "avx512.h"
#elif defined(LEAVES_AVX2)
#include "avx2.h"
#elif defined(LEAVES_NEON)
#include "neon.h"
#else
#include "portable.h"
#endif

/* table[index] for items of `width` bytes (2 or 4), each byte of which holds the index. */
#if !WIDE_TABLE
#define look_up_items(table, index, width) (index) /* never reached */
#endif

OP part filled(uint64_t word) { return (part){0} + word; }
OP part bytes_of(uint8_t byte) { return (part)((part_bytes){0} + byte); }
OP part settled(part vector) { SETTLE(vector); return vector; }
OP part add_reals(part a, part b, int width) {
    return width == 4 ? (part)((part_floats)a + (part_floats)b) : (part)((part_doubles)a + (part_doubles)b);
}
OP part nans_in(part floats) { return (part)((part_floats)floats != (part_floats)floats); }
OP part count_passed(part counts, part bounds, part floats) {
    return (part)((part_ints)counts - ((part_floats)bounds <= (part_floats)floats));
}

/* Unsigned keys in the order of their floats, with both zeros equal and any NaN above infinity. Where they
   are to be sliced, each byte is signed instead. */
OP part keys_of(part floats) {
    part_ints negative = (part_floats)floats < 0;
    return (part)(((part_ints)floats | INT32_MIN) ^ (int32_t)(SHUFFLES ? 0x80808080 : 0) ^ negative);
}

/* Stops the compiler from loading the pieces of a word one by one. */
OP uint64_t in_register(uint64_t word) { __asm__("" : "+r"(word)); return word; }

#define seldom(condition) __builtin_expect(condition, 0)
OP void prefetch(const void *address) { __builtin_prefetch(address); }
OP void prefetch_far(const void *address) { __builtin_prefetch(address, 0, 2); }
OP int trailing_zeros(uint64_t word) { return __builtin_ctzll(word); }
OP uint64_t double_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }
OP double bits_double(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }
OP uint32_t float_bits(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits; }
