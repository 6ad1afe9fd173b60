/* The operations of portable.h with AVX-512 and its byte permutes (VBMI). */
#include <immintrin.h>

#define SHUFFLES 1
#define TABLE_STEP 64
#define CHAINED 0
#define WIDE_TABLE 128
#define MOST_FLOATS 256
#define MOST_DOUBLES 256
#define FAST_CHOOSE 1

typedef __mmask64 flags;
typedef __m512i ints;

OP part choose(part mask, part ones, part zeros) {
    return (part)_mm512_ternarylogic_epi64((ints)zeros, (ints)ones, (ints)mask, 0xD8);
}

OP __m128i lane_at(const void *address) { return _mm_loadu_si128((const __m128i *)address); }
OP part load_first(const void *address, int width) {
    if (width == 16) return (part)_mm512_castsi128_si512(lane_at(address));
    if (width == 32) return (part)_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)address));
    return *(const loose_part *)address;
}
OP void store_first(void *address, part vector, int width) {
    if (width == 16) _mm_storeu_si128((__m128i *)address, _mm512_castsi512_si128((ints)vector));
    else if (width == 32) _mm256_storeu_si256((__m256i *)address, _mm512_castsi512_si256((ints)vector));
    else *(loose_part *)address = vector;
}
OP part load_lanes(const char *first, intptr_t stride) {
    ints lanes = _mm512_inserti32x4(_mm512_castsi128_si512(lane_at(first)), lane_at(first + stride), 1);
    lanes = _mm512_inserti32x4(lanes, lane_at(first + 2 * stride), 2);
    return (part)_mm512_inserti32x4(lanes, lane_at(first + 3 * stride), 3);
}
OP void trade_lanes(part *vectors) {
    for (int twice = 0; twice < 2; twice++) {
        ints a = (ints)vectors[0], b = (ints)vectors[1], c = (ints)vectors[2], d = (ints)vectors[3];
        vectors[0] = (part)_mm512_shuffle_i32x4(a, b, 0x88), vectors[1] = (part)_mm512_shuffle_i32x4(c, d, 0x88);
        vectors[2] = (part)_mm512_shuffle_i32x4(a, b, 0xDD), vectors[3] = (part)_mm512_shuffle_i32x4(c, d, 0xDD);
    }
}

#define ZIP(bits) (high ? _mm512_unpackhi_epi##bits((ints)a, (ints)b) : _mm512_unpacklo_epi##bits((ints)a, (ints)b))
OP part zip(part a, part b, int width, int high) { return (part)(width == 1 ? ZIP(8) : width == 2 ? ZIP(16) : ZIP(32)); }

OP part deal(part codes, int width) {
    ints fours = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    ints pairs = _mm512_set_epi16(31, 27, 23, 19, 15, 11, 7, 3, 30, 26, 22, 18, 14, 10, 6, 2,
                                  29, 25, 21, 17, 13, 9, 5, 1, 28, 24, 20, 16, 12, 8, 4, 0);
    return (part)(width == 4 ? _mm512_permutexvar_epi32(fours, (ints)codes) : _mm512_permutexvar_epi16(pairs, (ints)codes));
}

OP ints look_up128(const uint8_t *table, ints index) {
    return _mm512_permutex2var_epi8(_mm512_loadu_si512(table), index, _mm512_loadu_si512(table + 64));
}
OP part look_up(const uint8_t *table, int size, part index) {
    ints i = (ints)index;
    if (size <= 16) return (part)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(lane_at(table)), i);
    if (size <= 64) return (part)_mm512_permutexvar_epi8(i, _mm512_loadu_si512(table));
    if (size <= 128) return (part)look_up128(table, i);
    flags high = _mm512_movepi8_mask(i);
    i = _mm512_mask2_permutex2var_epi8(_mm512_loadu_si512(table), i, _knot_mask64(high), _mm512_loadu_si512(table + 64));
    return (part)_mm512_mask2_permutex2var_epi8(_mm512_loadu_si512(table + 128), i, high, _mm512_loadu_si512(table + 192));
}

OP part look_up_items(const uint8_t *table, part index, int width) {
    ints low = _mm512_loadu_si512(table), high = _mm512_loadu_si512(table + 64), i = (ints)index;
    return (part)(width == 2 ? _mm512_permutex2var_epi16(low, i, high) : _mm512_permutex2var_epi32(low, i, high));
}

OP part shuffled(part table, part index) { return (part)_mm512_shuffle_epi8((ints)table, (ints)index); }
OP part less_a_lane(part index) { return (part)_mm512_subs_epi8((ints)index, _mm512_set1_epi8(16)); }

/* The highest bytes that differ decide. */
OP part search_step(part rank, const part *key, const part *pivot, part *apart) {
    ints difference = _mm512_subs_epi8((ints)pivot[0], (ints)key[0]), twice = _mm512_add_epi8((ints)rank, (ints)rank);
    for (int b = 1; b < 4; b++) {
        ints k = (ints)key[b], p = (ints)pivot[b];
        difference = _mm512_mask_subs_epi8(difference, _mm512_cmpneq_epi8_mask(k, p), p, k);
    }
    if (apart) *apart = (part)_mm512_min_epu8((ints)*apart, difference);
    return (part)twice | ((part)difference >> 7 & 0x0101010101010101);
}

OP flags above(part a, part b) { return _mm512_cmpgt_epi8_mask((ints)a, (ints)b); }
OP flags equal(part a, part b) { return _mm512_cmpeq_epi8_mask((ints)a, (ints)b); }
OP flags equal_among(flags among, part a, part b) { return _mm512_mask_cmpeq_epi8_mask(among, (ints)a, (ints)b); }
OP part where(flags chosen, part yes, part no) {
    SETTLE(yes); /* a masked load would wait for its mask */
    return (part)_mm512_mask_mov_epi8((ints)no, chosen, (ints)yes);
}
OP part pick(flags chosen, const part *table, part index, part others, int broad) {
    if (broad) return (part)_mm512_mask2_permutex2var_epi8((ints)table[0], (ints)others, chosen, (ints)table[1]);
    return (part)_mm512_mask_shuffle_epi8((ints)others, chosen, (ints)*table, (ints)index);
}

OP flags flipped(flags some, const uint8_t *bits) { return _kxor_mask64(some, *(const flags *)bits); }
OP uint64_t bits_of(flags chosen) { return chosen; }

OP int count16(const float *bounds, float x) {
    return __builtin_popcount(_mm512_cmp_ps_mask(_mm512_set1_ps(x), _mm512_loadu_ps(bounds), _CMP_GE_OQ));
}

OP part multiply_add(part a, part b, part c, int width) {
    if (width == 4) return (part)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c);
    return (part)_mm512_fmadd_pd((__m512d)a, (__m512d)b, (__m512d)c);
}

/* Only this set has it: float i of x where bit i is set, else 0. */
#define MASKED_REALS(bits, x, width) \
    (width == 4 ? (part)_mm512_maskz_mov_ps(bits, (__m512)x) : (part)_mm512_maskz_mov_pd(bits, (__m512d)x))

OP uint64_t reaching(const part *x, part bound, int width) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 64 / width, x++)
        bits |= (uint64_t)(width == 4 ? _mm512_cmp_ps_mask((__m512)*x, (__m512)bound, _CMP_GE_OQ)
                                      : _mm512_cmp_pd_mask((__m512d)*x, (__m512d)bound, _CMP_GE_OQ)) << i;
    return bits;
}

OP uint64_t not_meeting(const uint64_t *sets, int n, uint64_t other) {
    uint64_t bits = 0;
    for (int i = 0; i < n; i += 8)
        bits |= (uint64_t)_mm512_testn_epi64_mask(_mm512_loadu_si512(sets + i), _mm512_set1_epi64(other)) << i;
    return bits;
}
