/* The operations of portable.h with AVX2. */
#include <immintrin.h>

#define SHUFFLES 1
#define TABLE_STEP 16
#define CHAINED 1
#define WIDE_TABLE 0
#define MOST_FLOATS 64
#define MOST_DOUBLES 16
#define FAST_CHOOSE 0

typedef part flags;
typedef __m256i ints;

OP part choose(part mask, part ones, part zeros) { return zeros ^ ((zeros ^ ones) & mask); }

OP __m128i lane_at(const void *address) { return _mm_loadu_si128((const __m128i *)address); }
OP part load_first(const void *address, int width) {
    return width == 16 ? (part)_mm256_castsi128_si256(lane_at(address)) : *(const loose_part *)address;
}
OP void store_first(void *address, part vector, int width) {
    if (width == 16) _mm_storeu_si128((__m128i *)address, _mm256_castsi256_si128((ints)vector));
    else *(loose_part *)address = vector;
}
OP part load_lanes(const char *first, intptr_t stride) {
    return (part)_mm256_inserti128_si256(_mm256_castsi128_si256(lane_at(first)), lane_at(first + stride), 1);
}
OP void trade_lanes(part *vectors) {
    ints a = (ints)vectors[0], b = (ints)vectors[1];
    vectors[0] = (part)_mm256_permute2x128_si256(a, b, 0x20), vectors[1] = (part)_mm256_permute2x128_si256(a, b, 0x31);
}

#define ZIP(bits) (high ? _mm256_unpackhi_epi##bits((ints)a, (ints)b) : _mm256_unpacklo_epi##bits((ints)a, (ints)b))
OP part zip(part a, part b, int width, int high) { return (part)(width == 1 ? ZIP(8) : width == 2 ? ZIP(16) : ZIP(32)); }

OP part deal(part codes, int width) {
    ints pairs = _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,
                                  0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    if (width == 4) return (part)_mm256_permutevar8x32_epi32((ints)codes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    return (part)_mm256_permute4x64_epi64(_mm256_shuffle_epi8((ints)codes, pairs), 0xD8);
}

OP part shuffled(part table, part index) { return (part)_mm256_shuffle_epi8((ints)table, (ints)index); }
OP part less_a_lane(part index) { return (part)_mm256_subs_epi8((ints)index, _mm256_set1_epi8(16)); }

/* A shuffle gives zero once its index has gone negative, so the XOR of the pieces telescopes. */
OP part look_up(const uint8_t *table, int size, part index) {
    ints found = _mm256_setzero_si256(), rest = (ints)index;
#pragma GCC unroll 16
    for (int first = 0; first < size; first += 16) {
        if (first == 128) rest = _mm256_xor_si256((ints)index, _mm256_set1_epi8(-128));
        found = _mm256_xor_si256(found, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(lane_at(table + first)), rest));
        if (first) SETTLE(found); /* or GCC regroups the XORs, and spills */
        rest = _mm256_subs_epi8(rest, _mm256_set1_epi8(16));
    }
    return (part)found;
}

/* A byte decides by being greater, or by being equal where the lower bytes were greater (-1). */
OP part search_step(part rank, const part *key, const part *pivot, part *apart) {
    ints greater = _mm256_cmpgt_epi8((ints)key[0], (ints)pivot[0]);
    part differs = key[0] ^ pivot[0];
    for (int b = 1; b < 4; b++) {
        ints difference = _mm256_subs_epi8((ints)key[b], (ints)pivot[b]);
        greater = _mm256_cmpgt_epi8(difference, greater), differs |= (part)difference;
    }
    if (apart) *apart = (part)_mm256_min_epu8((ints)*apart, (ints)differs);
    return (part)_mm256_sub_epi8(_mm256_add_epi8((ints)rank, (ints)rank), greater);
}

OP flags above(part a, part b) { return (flags)_mm256_cmpgt_epi8((ints)a, (ints)b); }
OP flags equal(part a, part b) { return (flags)_mm256_cmpeq_epi8((ints)a, (ints)b); }
OP flags equal_among(flags among, part a, part b) { return among & equal(a, b); }
OP part where(flags chosen, part yes, part no) { return (part)_mm256_blendv_epi8((ints)no, (ints)yes, (ints)chosen); }
OP part pick(flags chosen, const part *table, part index, part others, int broad) {
    return others | (part)_mm256_shuffle_epi8((ints)*table, (ints)(index | ~chosen));
}

OP flags flipped(flags some, const uint8_t *bits) {
    part bit = (part)_mm256_set1_epi64x(0x8040201008040201);
    ints spread = _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    return some ^ equal((part)_mm256_shuffle_epi8(_mm256_set1_epi32(*(const int32_t *)bits), spread) & bit, bit);
}
OP uint64_t bits_of(flags chosen) { return (uint32_t)_mm256_movemask_epi8((ints)chosen); }

OP ints passed8(const float *bounds, float x) {
    return (ints)_mm256_cmp_ps(_mm256_set1_ps(x), _mm256_loadu_ps(bounds), _CMP_GE_OQ);
}
OP int count16(const float *bounds, float x) {
    return __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(passed8(bounds, x), passed8(bounds + 8, x)))) >> 1;
}

OP part multiply_add(part a, part b, part c, int width) {
    if (width == 4) return (part)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)c);
    return (part)_mm256_fmadd_pd((__m256d)a, (__m256d)b, (__m256d)c);
}

OP uint64_t reaching(const part *x, part bound, int width) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 32 / width, x++)
        bits |= (uint64_t)(width == 4 ? _mm256_movemask_ps((__m256)((part_floats)*x >= (part_floats)bound))
                                      : _mm256_movemask_pd((__m256d)((part_doubles)*x >= (part_doubles)bound))) << i;
    return bits;
}

OP uint64_t not_meeting(const uint64_t *sets, int n, uint64_t other) {
    uint64_t bits = 0;
    for (int i = 0; i < n; i += 4) {
        part shared = (part)_mm256_loadu_si256((const ints *)(sets + i)) & other;
        bits |= (uint64_t)_mm256_movemask_pd((__m256d)(shared == 0)) << i;
    }
    return bits;
}
