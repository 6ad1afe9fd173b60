/* The vector operations that Cython cannot spell. No loop over trees or rows lives here. */
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* The kernels specialise loops by passing constants to inline functions, so inlining is not optional. */
#define OP static inline __attribute__((always_inline))
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

/* A part is one machine vector of a bit plane. */
#if defined(__AVX512VBMI__)
#define PART_BYTES 64
#elif defined(__AVX2__)
#define PART_BYTES 32
#else
#define PART_BYTES 16
#endif
#define PARTS (64 / PART_BYTES) /* of a plane of 512 rows */
typedef uint64_t part __attribute__((vector_size(PART_BYTES)));

OP part filled(uint64_t word) { return (part){0} + word; }
OP void prefetch(const void *address) { __builtin_prefetch(address); }
OP int trailing_zeros(uint64_t word) { return __builtin_ctzll(word); }
OP uint64_t double_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }
OP double bits_double(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }
OP uint32_t float_bits(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits; }

#ifdef __AVX512VBMI__
#define BYTE_TABLES 1
#define SHUFFLES 1
typedef __m512i ints;

OP part choose(part mask, part ones, part zeros) {
    return (part)_mm512_ternarylogic_epi64((ints)zeros, (ints)ones, (ints)mask, 0xD8);
}

OP ints pick32(const uint32_t *t, ints i) {
    return _mm512_permutex2var_epi32(_mm512_loadu_si512(t), i, _mm512_loadu_si512(t + 16));
}
OP ints by_bit(ints i, int bit, ints a, ints b) {
    return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(i, _mm512_set1_epi32(bit)), a, b);
}
OP ints pick64(const uint32_t *t, ints i) { return by_bit(i, 32, pick32(t, i), pick32(t + 32, i)); }

/* One level of a binary search for 16 keys; `level` holds that level's pivots. `apart` loses the bit of
   each key that equals its pivot. */
OP part search_step(part keys, part rank, const uint32_t *level, int depth, uint16_t *apart) {
    ints i = (ints)rank;
    ints pivot = depth == 0 ? _mm512_set1_epi32(level[0])
               : depth <= 4 ? _mm512_permutexvar_epi32(i, _mm512_loadu_si512(level))
               : depth == 5 ? pick32(level, i)
               : depth == 6 ? pick64(level, i)
                            : by_bit(i, 64, pick64(level, i), pick64(level + 64, i));
    *apart = _mm512_mask_cmpneq_epu32_mask(*apart, (ints)keys, pivot);
    i = _mm512_add_epi32(i, i);
    return (part)_mm512_mask_sub_epi32(i, _mm512_cmpgt_epu32_mask((ints)keys, pivot), i, _mm512_set1_epi32(-1));
}

/* The low bytes of the dwords in four vectors, in order. */
OP part low_bytes(const part *p) {
    ints packed = _mm512_packus_epi16(_mm512_packus_epi32((ints)p[0], (ints)p[1]),
                                      _mm512_packus_epi32((ints)p[2], (ints)p[3]));
    return (part)_mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed);
}

OP ints pick_bytes(const uint8_t *table, ints code, int size) {
    const ints *t = (const ints *)table;
    if (size == 64) return _mm512_permutexvar_epi8(code, t[0]);
    ints low = _mm512_permutex2var_epi8(t[0], code, t[1]);
    if (size == 128) return low;
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(code), low, _mm512_permutex2var_epi8(t[2], code, t[3]));
}
OP void pick_words(const uint8_t *t, ints code, int size, ints *out) {
    ints a = pick_bytes(t, code, size), b = pick_bytes(t + size, code, size);
    ints c = pick_bytes(t + 2 * size, code, size), d = pick_bytes(t + 3 * size, code, size);
    ints ab0 = _mm512_unpacklo_epi8(a, b), ab1 = _mm512_unpackhi_epi8(a, b);
    ints cd0 = _mm512_unpacklo_epi8(c, d), cd1 = _mm512_unpackhi_epi8(c, d);
    out[0] = _mm512_unpacklo_epi16(ab0, cd0), out[1] = _mm512_unpackhi_epi16(ab0, cd0);
    out[2] = _mm512_unpacklo_epi16(ab1, cd1), out[3] = _mm512_unpackhi_epi16(ab1, cd1);
}

/* Add the leaf values of 64 rows. The table holds byte 0 of every value, then byte 1, and so on.
   Unpacking works within 128-bit quarters, so the codes are first dealt out to those. */
OP void add_values(void *restrict sums, part codes, const uint8_t *restrict table, int size, int width) {
    ints low[4], high[4];
    if (width == 4) {
        ints deal = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
        pick_words(table, _mm512_permutexvar_epi32(deal, (ints)codes), size, low);
        for (int v = 0; v < 4; v++) ((__m512 *)sums)[v] += (__m512)low[v];
        return;
    }
    ints deal = _mm512_set_epi16(31, 27, 23, 19, 15, 11, 7, 3, 30, 26, 22, 18, 14, 10, 6, 2,
                                 29, 25, 21, 17, 13, 9, 5, 1, 28, 24, 20, 16, 12, 8, 4, 0);
    ints dealt = _mm512_permutexvar_epi16(deal, (ints)codes);
    pick_words(table, dealt, size, low);
    pick_words(table + 4 * size, dealt, size, high);
    for (int v = 0; v < 4; v++) {
        ((__m512d *)sums)[2 * v] += (__m512d)_mm512_unpacklo_epi32(low[v], high[v]);
        ((__m512d *)sums)[2 * v + 1] += (__m512d)_mm512_unpackhi_epi32(low[v], high[v]);
    }
}

/* List, numbered from `first`, those of n rows (at most 64) whose code is flagged. Returns their count. */
OP int list_flagged(uint32_t *rows, part codes, const uint8_t *flags, int first, int n) {
    uint64_t found = _bzhi_u64(_mm512_movepi8_mask(pick_bytes(flags, (ints)codes, 256)), n < 64 ? n : 64);
    ints numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for (int v = 0; v < 64; v += 16) {
        ints listed = _mm512_maskz_compress_epi32(found >> v, _mm512_add_epi32(numbers, _mm512_set1_epi32(first + v)));
        _mm512_storeu_si512(rows + __builtin_popcountll(_bzhi_u64(found, v)), listed);
    }
    return __builtin_popcountll(found);
}

/* One node of each of 64 trees, for one row. A slot is four vectors: column, rank, first and middle exit. */
OP part scan_step(part exit, const uint8_t *ranks, int size, const part *slot, const uint8_t *flips) {
    __mmask64 right = _mm512_cmpgt_epu8_mask(pick_bytes(ranks, (ints)slot[0], size), (ints)slot[1]);
    if (flips) right = _kxor_mask64(right, *(const __mmask64 *)flips);
    ints middle = (ints)slot[3];
    __asm__("" : "+v"(middle)); /* a masked load would wait for its mask */
    return (part)_mm512_mask_mov_epi8((ints)exit, _mm512_mask_cmpeq_epi8_mask(right, (ints)exit, (ints)slot[2]), middle);
}

/* How many of 16 boundaries are at or below x. */
OP int count16(const double *t, double x) {
    __m512d all = _mm512_set1_pd(x);
    return __builtin_popcount(_mm512_kunpackb(_mm512_cmp_pd_mask(all, _mm512_loadu_pd(t), _CMP_GE_OQ),
                                              _mm512_cmp_pd_mask(all, _mm512_loadu_pd(t + 8), _CMP_GE_OQ)));
}

#else /* Callers test BYTE_TABLES and SHUFFLES, so the traps are never reached. */
#define BYTE_TABLES 0
OP part choose(part mask, part ones, part zeros) { return zeros ^ ((zeros ^ ones) & mask); }
OP void add_values(void *sums, part codes, const uint8_t *table, int size, int width) { __builtin_trap(); }
OP int list_flagged(uint32_t *rows, part codes, const uint8_t *flags, int first, int n) { __builtin_trap(); }

#ifdef __AVX2__
#define SHUFFLES 1
typedef __m256i ints;

OP __m256 keys8(const uint32_t *t, ints i) { return _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float *)t), i); }
OP __m256 keys_by(ints i, int bit, __m256 a, __m256 b) { return _mm256_blendv_ps(a, b, (__m256)_mm256_slli_epi32(i, 31 - bit)); }
OP __m256 keys16(const uint32_t *t, ints i) { return keys_by(i, 3, keys8(t, i), keys8(t + 8, i)); }
OP __m256 keys32(const uint32_t *t, ints i) { return keys_by(i, 4, keys16(t, i), keys16(t + 16, i)); }
OP __m256 keys64(const uint32_t *t, ints i) { return keys_by(i, 5, keys32(t, i), keys32(t + 32, i)); }

/* As above, for 8 keys. */
OP part search_step(part keys, part rank, const uint32_t *level, int depth, uint16_t *apart) {
    ints i = (ints)rank, sign = _mm256_set1_epi32(INT32_MIN);
    ints pivot = depth == 0 ? _mm256_set1_epi32(level[0])
               : (ints)(depth <= 3 ? keys8(level, i) : depth == 4 ? keys16(level, i) : depth == 5 ? keys32(level, i)
                      : depth == 6 ? keys64(level, i) : keys_by(i, 6, keys64(level, i), keys64(level + 64, i)));
    *apart &= ~_mm256_movemask_ps((__m256)_mm256_cmpeq_epi32((ints)keys, pivot));
    return (part)_mm256_sub_epi32(_mm256_add_epi32(i, i), _mm256_cmpgt_epi32((ints)keys ^ sign, pivot ^ sign));
}
OP part low_bytes(const part *p) {
    ints packed = _mm256_packus_epi16(_mm256_packus_epi32((ints)p[0], (ints)p[1]),
                                      _mm256_packus_epi32((ints)p[2], (ints)p[3]));
    return (part)_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

OP ints pick16(const uint8_t *t, ints i) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)t)), i);
}
OP ints by_bit(ints i, int bit, ints a, ints b) { return _mm256_blendv_epi8(a, b, _mm256_slli_epi16(i, 7 - bit)); }
OP ints pick32(const uint8_t *t, ints i) { return by_bit(i, 4, pick16(t, i), pick16(t + 16, i)); }
OP ints pick64(const uint8_t *t, ints i) { return by_bit(i, 5, pick32(t, i), pick32(t + 32, i)); }

/* As above, for 32 trees and at most 128 columns. */
OP part scan_step(part exit, const uint8_t *ranks, int size, const part *slot, const uint8_t *flips) {
    ints i = (ints)slot[0];
    ints rank = size == 32 ? pick32(ranks, i) : size == 64 ? pick64(ranks, i)
              : by_bit(i, 6, pick64(ranks, i), pick64(ranks + 64, i));
    ints left = _mm256_cmpeq_epi8(_mm256_min_epu8(rank, (ints)slot[1]), rank);
    if (flips) {
        ints bit = _mm256_set1_epi64x(0x8040201008040201);
        ints spread = _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
        ints bytes = _mm256_shuffle_epi8(_mm256_set1_epi32(*(const int32_t *)flips), spread);
        left ^= _mm256_cmpeq_epi8(bytes & bit, bit);
    }
    return (part)_mm256_blendv_epi8((ints)exit, (ints)slot[3], ~left & _mm256_cmpeq_epi8((ints)exit, (ints)slot[2]));
}

OP ints passed8(const double *t, __m256d x) {
    return _mm256_packs_epi32((ints)_mm256_cmp_pd(x, _mm256_loadu_pd(t), _CMP_GE_OQ),
                              (ints)_mm256_cmp_pd(x, _mm256_loadu_pd(t + 4), _CMP_GE_OQ));
}
OP int count16(const double *t, double x) {
    __m256d all = _mm256_set1_pd(x);
    return __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi16(passed8(t, all), passed8(t + 8, all)))) >> 1;
}

#else
#define SHUFFLES 0
OP part search_step(part keys, part rank, const uint32_t *level, int depth, uint16_t *apart) { __builtin_trap(); }
OP part low_bytes(const part *p) { __builtin_trap(); }
OP part scan_step(part exit, const uint8_t *ranks, int size, const part *slot, const uint8_t *flips) { __builtin_trap(); }
OP int count16(const double *t, double x) { __builtin_trap(); }
#endif
#endif
