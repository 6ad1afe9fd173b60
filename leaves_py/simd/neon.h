/* The operations of portable.h with NEON, which every 64-bit Arm processor has. */
#include <arm_neon.h>

#define SHUFFLES 1
#define TABLE_STEP 16
#define CHAINED 0
#define WIDE_TABLE 0
#define MOST_FLOATS 64
#define MOST_DOUBLES 32
#define FAST_CHOOSE 1

typedef part flags;
typedef uint8x16_t bytes;

#define OWN_BIT ((bytes)vdupq_n_u64(0x8040201008040201)) /* of each byte, among the eight of its half */

OP part choose(part mask, part ones, part zeros) { return (part)vbslq_u8((bytes)mask, (bytes)ones, (bytes)zeros); }

OP part load_first(const void *address, int width) { return *(const loose_part *)address; }
OP void store_first(void *address, part vector, int width) { *(loose_part *)address = vector; }
OP part load_lanes(const char *first, intptr_t stride) { return (part)vld1q_u8((const uint8_t *)first); }
OP void trade_lanes(part *vectors) {}

#define ZIP(bits, type) (part)(high ? vzip2q_u##bits((type)a, (type)b) : vzip1q_u##bits((type)a, (type)b))
OP part zip(part a, part b, int width, int high) {
    return width == 1 ? ZIP(8, uint8x16_t) : width == 2 ? ZIP(16, uint16x8_t) : ZIP(32, uint32x4_t);
}

OP part deal(part codes, int width) { return codes; }

/* Up to 64 entries at once. An index beyond them gives zero, or with `found` keeps that byte. */
#define PIECE(count, load) (found ? vqtbx##count##q_u8(*found, load(table), index) : vqtbl##count##q_u8(load(table), index))
OP bytes look_up64(const uint8_t *table, int size, bytes index, const bytes *found) {
    return size <= 16 ? PIECE(1, vld1q_u8) : size <= 32 ? PIECE(2, vld1q_u8_x2)
         : size <= 48 ? PIECE(3, vld1q_u8_x3) : PIECE(4, vld1q_u8_x4);
}
OP part look_up(const uint8_t *table, int size, part index) {
    bytes found = look_up64(table, size, (bytes)index, 0);
#pragma GCC unroll 3
    for (int first = 64; first < size; first += 64)
        found = look_up64(table + first, size - first, vsubq_u8((bytes)index, vdupq_n_u8(first)), &found);
    return (part)found;
}

OP part shuffled(part table, part index) { return (part)vqtbl1q_u8((bytes)table, (bytes)index & 0x8F); }
OP part less_a_lane(part index) { return (part)vqsubq_s8((int8x16_t)index, vdupq_n_s8(16)); }

/* A byte decides by being greater, or by being equal where the lower bytes were greater (-1). */
OP part search_step(part rank, const part *key, const part *pivot, part *apart) {
    bytes greater = vcgtq_s8((int8x16_t)key[0], (int8x16_t)pivot[0]);
    part differs = key[0] ^ pivot[0];
    for (int b = 1; b < 4; b++) {
        int8x16_t difference = vqsubq_s8((int8x16_t)key[b], (int8x16_t)pivot[b]);
        greater = vcgtq_s8(difference, (int8x16_t)greater), differs |= (part)difference;
    }
    if (apart) *apart = (part)vminq_u8((bytes)*apart, (bytes)differs);
    return (part)vsubq_u8(vaddq_u8((bytes)rank, (bytes)rank), greater);
}

OP flags above(part a, part b) { return (flags)vcgtq_s8((int8x16_t)a, (int8x16_t)b); }
OP flags equal(part a, part b) { return (flags)vceqq_u8((bytes)a, (bytes)b); }
OP flags equal_among(flags among, part a, part b) { return among & equal(a, b); }
OP part where(flags chosen, part yes, part no) { return choose(chosen, yes, no); }
OP part pick(flags chosen, const part *table, part index, part others, int broad) {
    return (part)vqtbx1q_u8((bytes)others, (bytes)*table, (bytes)(index | ~chosen));
}

OP flags flipped(flags some, const uint8_t *bits) {
    return some ^ (flags)vtstq_u8(vcombine_u8(vld1_dup_u8(bits), vld1_dup_u8(bits + 1)), OWN_BIT);
}
OP uint64_t bits_of(flags chosen) {
    bytes own = vandq_u8((bytes)chosen, OWN_BIT);
    return vaddvq_u16((uint16x8_t)vzip1q_u8(own, vextq_u8(own, own, 8)));
}

OP int count16(const float *bounds, float x) {
    uint32x4_t count = vdupq_n_u32(0);
    for (int i = 0; i < 16; i += 4) count = vsubq_u32(count, vcleq_f32(vld1q_f32(bounds + i), vdupq_n_f32(x)));
    return vaddvq_u32(count);
}

OP part multiply_add(part a, part b, part c, int width) {
    if (width == 4) return (part)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
    return (part)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

/* NEON has no movemask: masks are narrowed to bytes, each keeps its own bit, and the bytes are added up. */
OP uint32x4_t narrow64(uint64x2_t a, uint64x2_t b) { return vuzp1q_u32((uint32x4_t)a, (uint32x4_t)b); }
OP uint16x8_t narrow32(uint32x4_t a, uint32x4_t b) { return vuzp1q_u16((uint16x8_t)a, (uint16x8_t)b); }

OP uint32x4_t four_reaching(const part *x, int nth, part bound, int width) {
    if (width == 4) return vcgeq_f32((float32x4_t)x[nth], (float32x4_t)bound);
    return narrow64(vcgeq_f64((float64x2_t)x[2 * nth], (float64x2_t)bound),
                    vcgeq_f64((float64x2_t)x[2 * nth + 1], (float64x2_t)bound));
}
OP uint64_t reaching(const part *x, part bound, int width) {
    bytes own[4];
    for (int v = 0; v < 4; v++, x += width) {
        uint16x8_t low = narrow32(four_reaching(x, 0, bound, width), four_reaching(x, 1, bound, width));
        uint16x8_t high = narrow32(four_reaching(x, 2, bound, width), four_reaching(x, 3, bound, width));
        own[v] = vuzp1q_u8((bytes)low, (bytes)high) & OWN_BIT;
    }
    bytes sums = vpaddq_u8(vpaddq_u8(own[0], own[1]), vpaddq_u8(own[2], own[3]));
    return ((uint64x2_t)vpaddq_u8(sums, sums))[0];
}

OP uint64_t not_meeting(const uint64_t *sets, int n, uint64_t other) {
    uint64_t bits = 0;
    for (int i = 0; i < n; i += 8) {
        uint64x2_t met[4];
        for (int v = 0; v < 4; v++) met[v] = vtstq_u64(vld1q_u64(sets + i + 2 * v), vdupq_n_u64(other));
        uint16x8_t apart = ~narrow32(narrow64(met[0], met[1]), narrow64(met[2], met[3]));
        bits |= (uint64_t)vaddvq_u16(apart & (uint16x8_t){1, 2, 4, 8, 16, 32, 64, 128}) << i;
    }
    return bits;
}
