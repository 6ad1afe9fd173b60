/* The operations in plain C, which defines them. A lane is 16 bytes of a vector. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define SHUFFLES 0           /* whether `look_up` is fast; if not, the kernels use scalar loads in its place */
#define TABLE_STEP 16        /* `look_up` reads tables in pieces of this many bytes */
#define CHAINED 0            /* whether it wants each piece XORed with the one before, anew at entry 128 */
#define WIDE_TABLE 0         /* the bytes of a table of `look_up_items`, if that is fast */
#define MOST_FLOATS 0        /* the most float32 leaves of a tree for which `look_up` beats loads */
#define MOST_DOUBLES 0       /* the same for float64 */
#define FAST_CHOOSE 0        /* whether `choose` is one instruction */

typedef int8_t bytes __attribute__((vector_size(PART_BYTES)));
typedef part flags; /* a yes or no for each byte, in any form */
#define EACH_BYTE(value) bytes out; for (int i = 0; i < PART_BYTES; i++) out[i] = (value); return (part)out

/* Bit by bit. */
OP part choose(part mask, part ones, part zeros) { return zeros ^ ((zeros ^ ones) & mask); }

/* The first `width` bytes of a vector, at any address: 16, 32 or 64, or all if it has fewer. */
OP part load_first(const void *address, int width) { return *(const loose_part *)address; }
OP void store_first(void *address, part vector, int width) { *(loose_part *)address = vector; }

/* Lane i comes from `first + i * stride`, at any alignment. */
OP part load_lanes(const char *first, intptr_t stride) { part lane; memcpy(&lane, first, 16); return lane; }

/* As many vectors as each has lanes: lane j of vector i trades places with lane i of vector j. */
OP void trade_lanes(part *vectors) {}

/* In each lane, the items of `width` bytes (1, 2 or 4) from the low or high halves of a and b, in turn. */
OP part zip(part a, part b, int width, int high) {
    EACH_BYTE(((bytes)(i & width ? b : a))[8 * high + i / (2 * width) * width + i % width]);
}

/* Orders bytes so that zipping them up to items of `width` bytes (4 or 8) leaves those in order. */
OP part deal(part codes, int width) { return codes; }

/* table[index] for each byte. `size` is a constant up to 256, and above every index. The table may lie at
   any address, and can be read up to a multiple of TABLE_STEP, or of 128 if `size` is above 128. */
OP part look_up(const uint8_t *table, int size, part index) { EACH_BYTE(table[(uint8_t)((bytes)index)[i]]); }

/* Each lane has its own table. An index gives zero if it is negative, and else counts by its low four bits. */
OP part shuffled(part table, part index) { EACH_BYTE(((bytes)index)[i] < 0 ? 0 : ((bytes)table)[((bytes)index)[i] & 15]); }
OP part less_a_lane(part index) { EACH_BYTE(((bytes)index)[i] < -112 ? -128 : ((bytes)index)[i] - 16); }

/* 2 * rank + (key > pivot). Those are four vectors of signed bytes each, the least significant first.
   If `apart` is given, its byte becomes zero where they are equal, and elsewhere stays zero or not, as it was. */
OP part search_step(part rank, const part *key, const part *pivot, part *apart) {
    bytes greater = {0}, differs = {0};
    for (int b = 0; b < 4; b++) {
        bytes k = (bytes)key[b], p = (bytes)pivot[b];
        greater = (k > p) | ((k == p) & greater), differs |= k != p;
    }
    if (apart) *apart &= (part)differs;
    EACH_BYTE(2 * ((bytes)rank)[i] - greater[i]);
}

OP flags above(part a, part b) { return (flags)((bytes)a > (bytes)b); } /* signed */
OP flags equal(part a, part b) { return (flags)((bytes)a == (bytes)b); }
OP flags equal_among(flags among, part a, part b) { return among & equal(a, b); }
OP part where(flags chosen, part yes, part no) { return choose(chosen, yes, no); }


/* table[index] where chosen, each lane having its own table; elsewhere `others`, which is 0 where chosen.
   `broad` is for sets with a TABLE_STEP of 64: two vectors are then one table, and `others` holds the index. */
OP part pick(flags chosen, const part *table, part index, part others, int broad) {
    EACH_BYTE(((bytes)chosen)[i] ? (*(const bytes *)table)[((bytes)index)[i]] : ((bytes)others)[i]);
}

/* Flag i answers to bit i. */
OP flags flipped(flags some, const uint8_t *bits) { EACH_BYTE(((bytes)some)[i] ^ -(bits[i / 8] >> i % 8 & 1)); }
OP uint64_t bits_of(flags chosen) {
    uint64_t bits = 0;
    for (int i = 0; i < PART_BYTES; i++) bits |= (uint64_t)(((bytes)chosen)[i] & 1) << i;
    return bits;
}

/* How many of 16 boundaries are at or below x. None is if either is NaN. */
OP int count16(const float *bounds, float x) {
    int count = 0;
    for (int i = 0; i < 16; i++) count += bounds[i] <= x;
    return count;
}

/* The rest serve SHAP values, on floats of `width` bytes (4 or 8). */

/* a * b + c, fused or not. */
OP part multiply_add(part a, part b, part c, int width) {
    if (width == 4) return (part)((part_floats)a * (part_floats)b + (part_floats)c);
    return (part)((part_doubles)a * (part_doubles)b + (part_doubles)c);
}

/* Bit i says whether x[i] >= bound, for 64 floats. */
OP uint64_t reaching(const part *x, part bound, int width) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 16 / width, x++) {
        part yes = width == 4 ? (part)((part_floats)*x >= (part_floats)bound)
                              : (part)((part_doubles)*x >= (part_doubles)bound);
#ifdef __SSE2__
        bits |= (uint64_t)(width == 4 ? _mm_movemask_ps((__m128)yes) : _mm_movemask_pd((__m128d)yes)) << i;
#else
        for (int lane = 0; lane < 16 / width; lane++) bits |= (uint64_t)(((bytes)yes)[lane * width] & 1) << (i + lane);
#endif
    }
    return bits;
}

/* Bit i says whether sets[i] & other is zero, for i below n. May go on to the next multiple of 8. */
OP uint64_t not_meeting(const uint64_t *sets, int n, uint64_t other) {
    uint64_t bits = 0;
    for (int i = 0; i < n; i++) bits |= (uint64_t)!(sets[i] & other) << i;
    return bits;
}
