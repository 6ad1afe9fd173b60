"""The loops over nodes that building plans needs."""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from leaves_py.simd.lanes cimport double_key, float_key, root_offset


cdef enum:
    CROWN = 255  # splits, so that an exit is a byte

CROWN_SPLITS = CROWN


cdef struct Splits:
    const int32_t* feature
    const double* threshold
    const uint8_t* default_left
    const int32_t* used_numbers
    uint64_t n_used


cdef inline void put_split(uint64_t* node, const Splits* splits, int64_t split, uint64_t child) noexcept:
    cdef uint64_t cell = splits.used_numbers[splits.feature[split]] - 1
    node[0] = (cell + (0 if splits.default_left[split] else splits.n_used)) | child << 32
    node[2] = double_key(splits.threshold[split]) - 1


def fill_nodes(forest, uint64_t[::1] nodes, uint32_t[::1] node_of_split):
    """Write the walk's nodes (see walk/kernel.pxi), as if no split were a set, and say where each split went.

    Returns the depth of the deepest leaf.
    """
    trees = forest.trees
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[::1] feature = trees.feature, used_numbers = forest.used_numbers
    cdef const double[::1] threshold = trees.threshold
    cdef const uint8_t[::1] default_left = trees.default_left.view(np.uint8)
    cdef Splits splits = Splits(&feature[0], &threshold[0], &default_left[0], &used_numbers[0],
                                len(forest.used_features))
    cdef int64_t tree, first, split, slot, child, n_splits = feature.shape[0]
    if trees.children is None:
        for split in range(n_splits):
            node_of_split[split] = 4 * split
            put_split(&nodes[4 * split], &splits, split, 0)
        return 0

    cdef const int32_t[::1] children = trees.children.reshape(-1)
    cdef const uint8_t[:, ::1] values = trees.value.view(np.uint8)
    cdef bint wide = trees.value.itemsize == 8
    cdef int32_t[::1] depths = np.zeros(np.diff(starts).max(initial=0), np.int32)
    cdef int32_t depth = 0, deepest = 0
    cdef uint64_t node
    for tree in range(starts.shape[0] - 1):
        first = starts[tree]
        for slot in range(2 * first - 1, 2 * starts[tree + 1]):  # the root, then every child
            if slot < 2 * first:
                node, child = 4 * n_splits + root_offset(tree), 0 if starts[tree + 1] > first else ~0
                depth = 0
            else:
                node, child, depth = root_offset(slot), children[slot], depths[(slot >> 1) - first] + 1
            deepest = max(deepest, depth)
            if child >= 0:
                depths[child] = depth
                node_of_split[first + child] = node
                put_split(&nodes[node], &splits, first + child, 4 * (first + child))
            else:
                nodes[node] = 2 * splits.n_used | node << 32
                if wide:
                    memcpy(&nodes[node + 2], &values[first + tree + ~child, 0], 8)
                else:
                    memcpy(&nodes[node + 2], &values[first + tree + ~child, 0], 4)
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


def distinct(const int32_t[::1] group, const double[::1] bound):
    """Number the distinct (group, boundary) pairs: each item's number, and each pair's first item."""
    cdef Py_ssize_t n = group.shape[0], i, n_found = 0
    cdef int bits = int(2 * n + 1).bit_length()
    numbers, firsts = np.empty(n, np.int32), np.empty(n, np.int32)
    cdef int32_t[::1] number = numbers, first = firsts, table = np.zeros(<int64_t>1 << bits, np.int32)
    cdef uint64_t key, place, mask = (<uint64_t>1 << bits) - 1
    cdef int32_t other
    for i in range(n):
        key = double_key(bound[i])
        place = ((key ^ key >> 29) + <uint64_t>group[i] * 0xD6E8FEB86659FD93ULL) * 0x9E3779B97F4A7C15ULL
        place >>= 64 - bits
        while table[place]:
            other = first[table[place] - 1]
            if group[other] == group[i] and double_key(bound[other]) == key:
                break
            place = (place + 1) & mask
        else:
            first[n_found] = i
            n_found += 1
            table[place] = n_found
        number[i] = table[place] - 1
    return numbers, firsts[:n_found]


def first_equal(const int64_t[::1] kind, const int64_t[::1] firsts, const int64_t[::1] sizes,
                const double[::1] bounds):
    """For each set, the first one of the same kind with the same boundaries."""
    found = np.empty(kind.shape[0], np.int64)
    cdef int64_t[::1] out = found
    cdef dict seen = {}
    cdef Py_ssize_t i
    for i in range(kind.shape[0]):
        content = PyBytes_FromStringAndSize(<char*>&bounds[firsts[i]], 8 * sizes[i])
        out[i] = seen.setdefault((kind[i], content), i)
    return found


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


def pivot_keys(const double[::1] bounds):
    """For each boundary, the highest float32 key that is below it."""
    found = np.empty(bounds.shape[0], np.uint32)
    cdef uint32_t[::1] keys = found
    cdef Py_ssize_t i
    for i in range(bounds.shape[0]):
        keys[i] = float_key(<float>bounds[i]) + (<double><float>bounds[i] < bounds[i]) - 1
    return found


cdef struct Waiting:
    int32_t split, link  # link: 2 * its parent's place in the crown, plus the side


def fill_crowns(trees, const double[::1] cover, const int64_t[::1] crown_starts, int32_t[:, ::1] nodes,
                int64_t[:, ::1] exits):
    """Write the arrays of `Crowns`. A large tree's crown grows by its split of greatest cover."""
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[:, ::1] children = trees.children
    cdef Waiting queue[2 * CROWN + 1]
    cdef int32_t inside[2 * CROWN]  # by link: the child's place in the crown, or 0
    cdef int32_t n_exits[2 * CROWN]  # by link
    cdef int64_t tree, first, at, node, child, position, path
    cdef int n, i, j, best, end, side
    for tree in range(starts.shape[0] - 1):
        first, at, n = starts[tree], crown_starts[tree], crown_starts[tree + 1] - crown_starts[tree]
        exits[0, at + tree], exits[1, at + tree] = 4 * children.shape[0] + root_offset(tree), first + tree
        queue[0], end = Waiting(0, 0), 1
        for i in range(n):
            if cover is not None and starts[tree + 1] - first > n:
                best = i
                for j in range(i + 1, end):
                    if cover[first + queue[j].split] > cover[first + queue[best].split]:
                        best = j
                queue[i], queue[best] = queue[best], queue[i]
            inside[queue[i].link] = i
            for side in range(2):
                inside[2 * i + side], n_exits[2 * i + side] = 0, 1
                if children[first + queue[i].split, side] >= 0:
                    queue[end] = Waiting(children[first + queue[i].split, side], 2 * i + side)
                    end += 1
        for i in range(n - 1, 0, -1):
            n_exits[queue[i].link] = n_exits[2 * i] + n_exits[2 * i + 1]
        for i in range(n):  # rows: split, lo, mid, hi, depth, path
            node = at + i
            nodes[0, node] = first + queue[i].split
            nodes[2, node] = nodes[1, node] + n_exits[2 * i]
            nodes[3, node] = nodes[2, node] + n_exits[2 * i + 1]
            for side in range(2):
                position, j = nodes[1 + side, node], inside[2 * i + side]
                path = (2 * nodes[5, node] + side) & 255
                if j:
                    nodes[5, at + j] = path
                    nodes[1, at + j], nodes[4, at + j] = position, nodes[4, node] + 1
                else:
                    child = children[nodes[0, node], side]
                    exits[0, at + tree + position] = 4 * nodes[0, node] + side
                    exits[1, at + tree + position] = first + tree + ~child if child < 0 else -1
                    exits[2, at + tree + position] = (path << 8 >> min(nodes[4, node] + 1, 8)) & 255
