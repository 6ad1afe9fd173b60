# From the planes of a tree's tests to a *code* for each row, which names the exit that it takes.
#
# A tree of any shape goes by steps. Exit i is *barred* for a row if some node that has it on the left sends
# the row right, and the row takes the first exit that is not barred. The lowest such node lies between exits
# i and i + 1, so barred[i] is its test OR what bars the node itself. From the last exit to the first, that is
# on a stack, at the level that counts the left turns to the node.
#
# A nearly perfect tree is padded to a perfect one, and its tests select the bits of each row's path in
# registers. An oblivious tree's tests are those bits already.

cdef enum:
    CODE_BITS = 16


cdef inline void store_bytes(part* bits, part* codes, int parts) noexcept nogil:
    cdef int k
    transpose(bits)
    for k in range(8):
        codes[k * parts] = bits[k]


cdef inline part pair_up(part first, part second, part* bit) noexcept nogil:
    """Where both are barred. Elsewhere `bit` comes to say whether the first is, whatever later pairs said."""
    bit[0] = first & ~(second & ~bit[0])
    return first & second


cdef inline part first_of_eight(const part* barred, part* bits) noexcept nogil:
    """The same for eight exits, the last first, and three bits."""
    cdef part pairs[4]
    cdef int j
    for j in range(4):
        pairs[j] = pair_up(barred[2 * j + 1], barred[2 * j], bits)
    cdef part second = pair_up(pairs[1], pairs[0], bits + 1)
    return pair_up(pair_up(pairs[3], pairs[2], bits + 1), second, bits + 2)


cdef inline void run_steps(part* planes, const Steps* steps, Py_ssize_t n, part* stack, part* groups,
                           part* code, int parts) noexcept nogil:
    """The low three bits of the code, and for each group of eight exits a plane: all are barred."""
    cdef part bits[3 * PARTS]
    cdef part barred[8 * PARTS]
    cdef part* level
    cdef const part* test
    cdef Py_ssize_t i
    cdef int j, w
    for j in range(3 * parts):
        bits[j] = filled(0)
    for i in range(n):
        for j in range(8):
            test, level = plane_at(planes, steps[i].test[j], parts), plane_at(stack, steps[i].level[j], parts)
            for w in range(parts):
                barred[8 * w + j] = test[w] | level[w]
                level[parts + w] = barred[8 * w + j]
        for w in range(parts):
            groups[(n - 1 - i) * parts + w] = first_of_eight(barred + 8 * w, bits + 3 * w)
    for w in range(parts):
        for j in range(3):
            code[CODE_BITS * w + j] = bits[3 * w + j]


cdef inline void first_group(part* groups, Py_ssize_t n, part* code, int parts) noexcept nogil:
    """The higher bits, three at a time. The last exit is never barred, so what lies past it is unheard."""
    cdef part bits[3]
    cdef part barred[8]
    cdef part* higher = groups + (n + 7) * parts
    cdef Py_ssize_t i
    cdef int j
    while n > 1:
        n, code = (n + 7) >> 3, code + 3
        for j in range(3):
            bits[j] = filled(0)
        for i in range(n - 1, -1, -1):
            for j in range(8):
                barred[j] = groups[(8 * i + 7 - j) * parts]
            higher[i * parts] = first_of_eight(barred, bits)
        for j in range(3):
            code[j] = bits[j]
        groups, higher = higher, groups


cdef inline void stepped_codes(part* planes, const Steps* steps, Py_ssize_t n, part* stack, part* groups,
                               part* codes, int parts) noexcept nogil:
    """The code is the exit's number. If there are more than 256, a second block holds the high bytes."""
    cdef part code[CODE_BITS * PARTS]
    cdef part bits[8]
    cdef int w, k
    run_steps(planes, steps, n, stack, groups, code, parts)
    for w in range(parts):
        for k in range(3, 8):
            code[CODE_BITS * w + k] = filled(0)
        if n > 32:
            for k in range(8, CODE_BITS):
                code[CODE_BITS * w + k] = filled(0)
        first_group(groups + w, n, code + CODE_BITS * w, parts)
        for k in range(8):
            bits[k] = code[CODE_BITS * w + k]
        store_bytes(bits, codes + w, parts)
        if n > 32:
            store_bytes(code + CODE_BITS * w + 8, codes + BLOCK // PART_BYTES + w, parts)


cdef inline part test_at(const char* planes, const uint32_t* test) noexcept nogil:
    return (<const part*>(planes + test[0]))[0]


cdef inline void join(part test, const part* left, part* bits, int n) noexcept nogil:
    """From the n code bits of two subtrees, the right one's being in `bits`, to those of their parent."""
    cdef int k
    for k in range(n):
        bits[k] = choose(test, bits[k], left[k])
    bits[n] = test


cdef inline void levels_2(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    bits[1] = test_at(planes, tests + 2)
    bits[0] = choose(bits[1], test_at(planes, tests + 1), test_at(planes, tests))


cdef inline void levels_3(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[2]
    levels_2(planes, tests, left)
    levels_2(planes, tests + 3, bits)
    join(test_at(planes, tests + 6), left, bits, 2)


cdef inline void levels_4(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[3]
    levels_3(planes, tests, left)
    levels_3(planes, tests + 7, bits)
    join(test_at(planes, tests + 14), left, bits, 3)


cdef inline void levels_5(const char* planes, const uint32_t* tests, part* bits) noexcept nogil:
    cdef part left[4]
    levels_4(planes, tests, left)
    levels_4(planes, tests + 15, bits)
    join(test_at(planes, tests + 30), left, bits, 4)


cdef inline void levels_of(const char* planes, const uint32_t* tests, int depth, part* bits) noexcept nogil:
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
        levels_3(planes, tests, bits)
    elif depth == 4:
        levels_4(planes, tests, bits)
    for i in range((1 << depth) >> 5):
        levels_5(planes, tests, bits)
        tests += 31
        if not i & 1:
            for k in range(5):
                left5[k] = bits[k]
            continue
        join(test_at(planes, tests), left5, bits, 5)
        tests += 1
        if not i & 2:
            for k in range(6):
                left6[k] = bits[k]
            continue
        join(test_at(planes, tests), left6, bits, 6)
        tests += 1
        if not i & 4:
            for k in range(7):
                left7[k] = bits[k]
            continue
        join(test_at(planes, tests), left7, bits, 7)


cdef void perfect_codes(const part* planes, const uint32_t* tests, int depth, part* codes,
                        int parts) noexcept nogil:
    """For a perfect tree of depth 3 to 8, with no plane stored. `tests` are in postorder.

    Depth 0 stands for eight tests that are the bits of the code already, as an oblivious tree's are.
    """
    cdef part bits[8]
    cdef int w, k
    for w in range(parts):
        for k in range(8):
            bits[k] = filled(0) if depth else test_at(<const char*>(planes + w), tests + k)
        levels_of(<const char*>(planes + w), tests, depth, bits)
        store_bytes(bits, codes + w, parts)
