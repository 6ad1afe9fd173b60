# From the planes of a tree's tests to a *code* for each row, which names the exit that it takes.
#
# A tree of any shape goes by *steps*, each the OR of two planes. Exit i is *barred* for a row if some node
# that has it on the left sends the row right, and the row takes the first exit that is not barred. The lowest
# such node lies between exits i and i + 1, so "barred" is its test OR what bars the node itself. That is a
# *bar*: the same plane of the last node at which its path turns left. The bars are made first, parents first.
#
# A nearly perfect tree is padded to a perfect one, and its tests select the bits of each row's path in
# registers. An oblivious tree's tests are those bits already.

cdef enum:
    CODE_BITS = 16


cdef inline part either(const uint8_t* planes, uint64_t step, int w, int width) noexcept nogil:
    return get(planes, <uint32_t>step, w, width) | get(planes, step >> 32, w, width)


cdef inline void make_bars(const uint8_t* planes, const uint64_t* steps, Py_ssize_t n, uint8_t* bars,
                           int width) noexcept nogil:
    cdef const uint64_t* end = steps + n
    cdef uint64_t step
    cdef int j, w
    while steps < end:
        for j in range(4):
            step = in_register(steps[j])
            for w in range(parts_of(width)):
                put(bars, 8 * j, w, width, either(planes, step, w, width))
        steps += 4
        bars += 4 * width


cdef inline void count_barred(const uint8_t* planes, const uint64_t* steps, Py_ssize_t n, part* gray,
                              int width) noexcept nogil:
    """Counts the exits that each row has passed, in Gray code, where each one flips a single bit."""
    cdef part passed[PARTS]
    cdef part low[3 * PARTS]
    cdef part first, both
    cdef uint64_t step, next_step
    cdef Py_ssize_t i
    cdef int j, w
    for w in range(parts_of(width)):
        passed[w] = ~filled(0)
        low[3 * w] = low[3 * w + 1] = low[3 * w + 2] = filled(0)
    for i in range(n >> 3):
        for j in range(4):  # two exits at a time, which halves the chain through `passed`
            step, next_step = in_register(steps[8 * i + 2 * j]), in_register(steps[8 * i + 2 * j + 1])
            for w in range(parts_of(width)):
                first = settled(either(planes, step, w, width))
                both = settled(first & either(planes, next_step, w, width))
                low[3 * w] = settled(low[3 * w] ^ (passed[w] & first))
                passed[w] = settled(passed[w] & both)
                if j < 3:
                    low[3 * w + 1 + (j & 1)] ^= passed[w]
                else:
                    gray[CODE_BITS * w + 3 + trailing_zeros(i + 1)] ^= passed[w]
    for w in range(parts_of(width)):
        for j in range(3):
            gray[CODE_BITS * w + j] = low[3 * w + j]


cdef inline void put_binary(const part* gray, part* higher, uint8_t* codes, int w, int width) noexcept nogil:
    cdef part bits[8]
    cdef int k
    for k in range(7, -1, -1):
        higher[0] ^= gray[k]
        bits[k] = higher[0]
    put_transposed(codes, w, width, bits)


cdef inline void stepped_codes(const uint8_t* planes, uint8_t* bars, const uint64_t* steps,
                               const SweepTree* tree, uint8_t* codes, int width) noexcept nogil:
    """The code is the exit's number."""
    cdef part gray[CODE_BITS * PARTS]
    cdef part higher
    cdef int w, k
    for w in range(parts_of(width)):
        for k in range(3, 9):
            gray[CODE_BITS * w + k] = filled(0)
        for k in range(9, CODE_BITS if tree.wide else 0):
            gray[CODE_BITS * w + k] = filled(0)
    make_bars(planes, steps, tree.n_bars, bars, width)
    count_barred(planes, steps + tree.n_bars, tree.n_steps, gray, width)
    for w in range(parts_of(width)):
        higher = filled(0)
        if tree.wide:
            put_binary(gray + CODE_BITS * w + 8, &higher, codes + BLOCK, w, width)
        put_binary(gray + CODE_BITS * w, &higher, codes, w, width)


cdef inline void join(part test, const part* left, part* bits, int n) noexcept nogil:
    """From the n code bits of two subtrees, the right one's being in `bits`, to those of their parent."""
    cdef int k
    for k in range(n):
        bits[k] = choose(test, bits[k], left[k])
    bits[n] = test


cdef inline void levels_2(const uint8_t* planes, int width, const uint32_t* tests, part* bits) noexcept nogil:
    bits[1] = get(planes, tests[2], 0, width)
    bits[0] = choose(bits[1], get(planes, tests[1], 0, width), get(planes, tests[0], 0, width))


cdef inline void levels_3(const uint8_t* planes, int width, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[2]
    levels_2(planes, width, tests, left)
    levels_2(planes, width, tests + 3, bits)
    join(get(planes, tests[6], 0, width), left, bits, 2)


cdef inline void levels_4(const uint8_t* planes, int width, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[3]
    levels_3(planes, width, tests, left)
    levels_3(planes, width, tests + 7, bits)
    join(get(planes, tests[14], 0, width), left, bits, 3)


cdef inline void levels_5(const uint8_t* planes, int width, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[4]
    levels_4(planes, width, tests, left)
    levels_4(planes, width, tests + 15, bits)
    join(get(planes, tests[30], 0, width), left, bits, 4)


cdef inline void levels_of(const uint8_t* planes, int width, const uint32_t* tests, int depth,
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
        tests += 31
        if not i & 1:
            for k in range(5):
                left5[k] = bits[k]
            continue
        join(get(planes, tests[0], 0, width), left5, bits, 5)
        tests += 1
        if not i & 2:
            for k in range(6):
                left6[k] = bits[k]
            continue
        join(get(planes, tests[0], 0, width), left6, bits, 6)
        tests += 1
        if not i & 4:
            for k in range(7):
                left7[k] = bits[k]
            continue
        join(get(planes, tests[0], 0, width), left7, bits, 7)


cdef inline void perfect_codes(const uint8_t* planes, const uint32_t* tests, int depth, uint8_t* codes,
                               int width) noexcept nogil:
    """For a perfect tree of depth 3 to 8, with no plane stored. `tests` are in postorder."""
    cdef const uint8_t* end = planes + width
    cdef part bits[8]
    cdef int k
    while planes < end:
        for k in range(8):
            bits[k] = filled(0)
        levels_of(planes, width, tests, depth, bits)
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
