# From the planes of a tree's tests to a *code* for each row, which names the exit that it takes.
#
# A tree of any shape goes by *steps*, one for each node from left to right. A step makes the node's *turn*:
# its test AND the turn of the last node at which its path goes right. Number the nodes from 1: the last one
# whose turn holds a row is then the number of the row's exit.
#
# A nearly perfect tree is padded to a perfect one, and its tests select the bits of each row's path in
# registers. An oblivious tree's tests are those bits already.

cdef enum:
    CODE_BITS = 18  # in threes
    FAR_BYTES = 768 << 10  # of planes; with more, they are prefetched


cdef inline void overrule(part earlier, part later, part* bit, part* both) noexcept nogil:
    bit[0] = settled(bit[0] & ~earlier | later)
    both[0] = earlier | later


cdef inline void two_turns(bint stepping, const uint8_t* planes, const uint64_t* steps, uint8_t* turns,
                           part* bit, part* both, int width) noexcept nogil:
    cdef part turn[2 * PARTS]
    cdef uint64_t step
    cdef int j, w
    for j in range(2):
        step = in_register(steps[j]) if stepping else 0
        for w in range(parts_of(width)):
            if stepping:
                turn[2 * w + j] = get(planes, <uint32_t>step, w, width) & get(planes, step >> 32, w, width)
                put(turns, 8 * j, w, width, turn[2 * w + j])
            else:
                turn[2 * w + j] = get(turns, 8 * j, w, width)
    for w in range(parts_of(width)):
        overrule(turn[2 * w], turn[2 * w + 1], bit + w, both + w)


cdef inline void four_turns(bint stepping, const uint8_t* planes, const uint64_t* steps, uint8_t* turns,
                            part* bits, part* both, int width) noexcept nogil:
    cdef part earlier[PARTS]
    cdef int w
    two_turns(stepping, planes, steps, turns, bits, earlier, width)
    two_turns(stepping, planes, steps + 2, turns + 2 * width, bits, both, width)
    for w in range(parts_of(width)):
        overrule(earlier[w], both[w], bits + PARTS + w, both + w)


cdef inline void last_turns(bint stepping, const uint8_t* planes, const uint64_t* steps, uint8_t* turns,
                            Py_ssize_t n, uint8_t* groups, part* bits, int width) noexcept nogil:
    """The low three bits of the last of n turns that holds each row, and the OR of each group of eight.

    If `stepping`, it makes the turns as it goes.
    """
    cdef part low[3 * PARTS]
    cdef part earlier[PARTS]
    cdef part both[PARTS]
    cdef const uint8_t* end = turns + n * width
    cdef bint far = turns - planes > FAR_BYTES
    cdef int k, w
    for k in range(3 * PARTS):
        low[k] = filled(0)
    while turns < end:
        for k in range(8 if stepping and far else 0):
            prefetch(planes + <uint32_t>steps[STEPS_AHEAD + k] * <size_t>(width >> 3))
        four_turns(stepping, planes, steps, turns, low, earlier, width)
        four_turns(stepping, planes, steps + 4, turns + 4 * width, low, both, width)
        for w in range(parts_of(width)):
            overrule(earlier[w], both[w], low + 2 * PARTS + w, both + w)
            put(groups, 0, w, width, both[w])
        steps, turns, groups = steps + 8, turns + 8 * width, groups + width
    for w in range(parts_of(width)):
        for k in range(3):
            bits[CODE_BITS * w + k] = low[PARTS * k + w]


cdef inline void stepped_codes(const uint8_t* planes, uint8_t* turns, const uint64_t* steps,
                               const SweepTree* tree, uint8_t* codes, int width) noexcept nogil:
    """The code is the exit's number. Its higher bits come from the groups, as if those were turns."""
    cdef part bits[CODE_BITS * PARTS]
    cdef Py_ssize_t n = tree.n_steps, n_bits = 3
    cdef uint8_t* groups = turns + n * width
    cdef int w, k
    for w in range(parts_of(width)):
        for k in range(3, 8):
            bits[CODE_BITS * w + k] = filled(0)
        for k in range(9, 16 if tree.wide else 0):
            bits[CODE_BITS * w + k] = settled(filled(0))
    last_turns(True, planes, steps, turns, n, groups, bits, width)
    while n > 8:
        n = (n + 7) >> 3
        for k in range(-n & 7):
            for w in range(parts_of(width)):
                put(groups, 8 * (n + k), w, width, settled(filled(0)))  # or it calls memset
        last_turns(False, planes, steps, groups, n, groups, bits + n_bits, width)
        n_bits += 3
    for w in range(parts_of(width)):
        put_transposed(codes, w, width, bits + CODE_BITS * w)
        if tree.wide:
            put_transposed(codes + BLOCK, w, width, bits + CODE_BITS * w + 8)


cdef inline void join(part test, const part* left, part* bits, int n) noexcept nogil:
    """From the n code bits of two subtrees, the right one's being in `bits`, to those of their parent."""
    cdef int k
    for k in range(n):
        bits[k] = choose(test, bits[k], left[k])
    bits[n] = test


cdef inline size_t levels_2(const uint8_t* planes, int width, const uint64_t* tests,
                            part* bits) noexcept nogil:
    """Loads limit this, so each fetches two tests. Like the others, it returns the test that follows."""
    cdef uint64_t first = in_register(tests[0]), second = in_register(tests[1])
    bits[1] = get(planes, first >> 32, 0, width)
    bits[0] = choose(bits[1], get(planes, <uint32_t>second, 0, width), get(planes, <uint32_t>first, 0, width))
    return second >> 32


cdef inline size_t levels_3(const uint8_t* planes, int width, const uint64_t* tests,
                            part* bits) noexcept nogil:
    cdef part left[2]
    cdef size_t root = levels_2(planes, width, tests, left)
    cdef size_t after = levels_2(planes, width, tests + 2, bits)
    join(get(planes, root, 0, width), left, bits, 2)
    return after


cdef inline size_t levels_4(const uint8_t* planes, int width, const uint64_t* tests,
                            part* bits) noexcept nogil:
    cdef part left[3]
    cdef size_t root = levels_3(planes, width, tests, left)
    cdef size_t after = levels_3(planes, width, tests + 4, bits)
    join(get(planes, root, 0, width), left, bits, 3)
    return after


cdef inline size_t levels_5(const uint8_t* planes, int width, const uint64_t* tests,
                            part* bits) noexcept nogil:
    cdef part left[4]
    cdef size_t root = levels_4(planes, width, tests, left)
    cdef size_t after = levels_4(planes, width, tests + 8, bits)
    join(get(planes, root, 0, width), left, bits, 4)
    return after


cdef inline void levels_of(const uint8_t* planes, int width, const uint64_t* tests, int depth,
                           part* bits) noexcept nogil:
    """The path that each row takes down a perfect tree, a plane for each turn, the last turn first.

    A deeper tree is a row of subtrees of depth 5, joined as a binary counter carries.
    """
    cdef part left5[5]
    cdef part left6[6]
    cdef part left7[7]
    cdef int i, k
    for k in range(5):
        left5[k] = left6[k] = left7[k] = filled(0)
    left6[5] = left7[5] = left7[6] = filled(0)
    if depth == 3:
        levels_3(planes, width, tests, bits)
    elif depth == 4:
        levels_4(planes, width, tests, bits)
    for i in range((1 << depth) >> 5):
        levels_5(planes, width, tests, bits)
        tests += 16
        if not i & 1:
            for k in range(5):
                left5[k] = bits[k]
            continue
        join(get(planes, (<const uint32_t*>tests - 33)[0], 0, width), left5, bits, 5)
        if not i & 2:
            for k in range(6):
                left6[k] = bits[k]
            continue
        join(get(planes, (<const uint32_t*>tests - 65)[0], 0, width), left6, bits, 6)
        if not i & 4:
            for k in range(7):
                left7[k] = bits[k]
            continue
        join(get(planes, (<const uint32_t*>tests - 129)[0], 0, width), left7, bits, 7)


cdef inline void perfect_codes(const uint8_t* planes, const uint32_t* tests, int depth, uint8_t* codes,
                               int width) noexcept nogil:
    """For a perfect tree of depth 3 to 8, with no plane stored. `tests` go from left to right."""
    cdef const uint8_t* end = planes + width
    cdef part bits[8]
    cdef int k
    while planes < end:
        for k in range(8):
            bits[k] = filled(0)
        levels_of(planes, width, <const uint64_t*>tests, depth, bits)
        put_transposed(codes, 0, width, bits)
        planes += PART_BYTES
        codes += PART_BYTES


cdef inline void oblivious_codes(const uint8_t* planes, const uint32_t* tests, uint8_t* codes,
                                 int width) noexcept nogil:
    cdef part bits[8]
    cdef int w, k
    for w in range(parts_of(width)):
        for k in range(8):
            bits[k] = get(planes, tests[k], w, width)
        put_transposed(codes, w, width, bits)
