# The loops that write the walk's plan.

cdef struct Splits:
    const int32_t* feature
    const double* threshold
    const uint8_t* default_left
    const int32_t* used_numbers
    uint32_t n_used


cdef inline Node node_of(const Splits* splits, int64_t split, uint32_t link) noexcept:
    cdef uint32_t cell = splits.used_numbers[splits.feature[split]] - 1
    return Node(link | cell + (0 if splits.default_left[split] else splits.n_used),
                key_below(splits.threshold[split]))


def fill_nodes(forest, const uint32_t[::1] leaf_keys, int cell_bits, Node[::1] nodes, uint32_t[::1] far,
               uint32_t[::1] node_of_split):
    """Write the walk's nodes (see descent.pxi), as if no split were a set, and say where each split went.

    Without `leaf_keys`, leaves are numbered from 1. Returns the depth of the deepest leaf.
    """
    trees = forest.trees
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[::1] feature = trees.feature, used_numbers = forest.used_numbers
    cdef const double[::1] threshold = trees.threshold
    cdef const uint8_t[::1] default_left = trees.default_left.view(np.uint8)
    cdef Splits splits = Splits(&feature[0], &threshold[0], &default_left[0], &used_numbers[0],
                                len(forest.used_features))
    cdef int64_t tree, first, split, slot, child, node, leaf
    if trees.children is None:
        for split in range(feature.shape[0]):
            node_of_split[split], nodes[split] = split, node_of(&splits, split, 0)
        return 0

    cdef const int32_t[::1] children = trees.children.reshape(-1)
    cdef int32_t[::1] depths = np.zeros(np.diff(starts).max(initial=0), np.int32)
    cdef int32_t depth = 0, deepest = 0
    cdef uint32_t distance
    for tree in range(starts.shape[0] - 1):
        first = starts[tree]
        for slot in range(2 * first - 1, 2 * starts[tree + 1]):  # the root, then every child
            if slot < 2 * first:
                node, child, depth = 2 * (first + tree), 0 if starts[tree + 1] > first else ~0, 0
            else:
                node, child, depth = node_in(tree, slot), children[slot], depths[(slot >> 1) - first] + 1
            deepest = max(deepest, depth)
            if child >= 0:
                depths[child], node_of_split[first + child] = depth, node
                distance = node_in(tree, 2 * (first + child)) - node
                if far is not None:
                    far[node], distance = distance, 1
                nodes[node] = node_of(&splits, first + child, distance << cell_bits)
            else:
                leaf = first + tree + ~child
                nodes[node] = Node(2 * splits.n_used, leaf + 1 if leaf_keys is None else leaf_keys[leaf])
    return deepest


def leaf_depths(const int64_t[::1] starts, const int32_t[:, ::1] children, Py_ssize_t every):
    """The depth of each leaf in every nth tree, and the numbers of those leaves."""
    sizes = np.diff(starts)[::every] + 1
    found = np.zeros((2, sizes.sum()), np.int64)
    cdef int64_t[:, ::1] out = found
    cdef int32_t[::1] depths = np.zeros(sizes.max(initial=0), np.int32)
    cdef int64_t tree = 0, split, child, done = 0, first
    cdef int side
    while tree < starts.shape[0] - 1:
        first = starts[tree]
        for split in range(starts[tree + 1] - first):
            for side in range(2):
                child = children[first + split, side]
                if child >= 0:
                    depths[child] = depths[split] + 1
                else:
                    out[0, done + ~child] = depths[split] + 1
        for child in range(starts[tree + 1] - first + 1):
            out[1, done] = first + tree + child
            done += 1
        tree += every
    return found[0], found[1]


def fill_bitsets(const int64_t[::1] starts, const int32_t[::1] number, const int64_t[::1] bit,
                 const int64_t[::1] word_starts, uint32_t[::1] words):
    """Set j owns words from `word_starts[j]`. They start clear, and change at each of its boundaries' bit."""
    cdef Py_ssize_t j, i
    cdef uint32_t word, carry
    for j in range(starts.shape[0] - 1):
        for i in range(starts[j], starts[j + 1]):
            words[word_starts[j] + (bit[number[i]] >> 5)] ^= <uint32_t>1 << (bit[number[i]] & 31)
        carry = 0
        for i in range(word_starts[j], word_starts[j + 1]):
            word = words[i]
            word ^= word << 1
            word ^= word << 2
            word ^= word << 4
            word ^= word << 8
            words[i] = word ^ word << 16 ^ carry
            carry = -(words[i] >> 31)
