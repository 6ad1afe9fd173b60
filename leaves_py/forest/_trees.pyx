"""The loops over nodes that checking and building `Trees` need."""

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.limits import MAX_LEAVES
from leaves_py.runtime._pages import paged_in

from libc.stdint cimport int32_t, int64_t, uint8_t


def check_links(const int64_t[::1] starts, const int32_t[:, ::1] children):
    """Prove that each tree is a tree: n splits have 2n distinct children, and links point forward."""
    cdef uint8_t[::1] seen = np.zeros(2 * children.shape[0] + 1, np.uint8)
    cdef int64_t tree, first, n, split, child, slot
    cdef int side
    for tree in range(starts.shape[0] - 1):
        first, n = starts[tree], starts[tree + 1] - starts[tree]
        for split in range(n):
            for side in range(2):
                child = children[first + split, side]
                if (child >= n) | (child < ~n) | (<size_t>child <= <size_t>split):
                    raise ModelError(f"tree {tree}: split {split} has an impossible child, {child}")
                slot = 2 * first + n + child + (child < 0)
                if seen[slot]:
                    raise ModelError(f"tree {tree}: split {split} shares its child {child} with another")
                seen[slot] = True


def check_sets(const int64_t[::1] starts, const double[::1] bounds):
    cdef int64_t j, i
    for j in range(starts.shape[0] - 1):
        for i in range(starts[j], starts[j + 1]):
            if bounds[i] != bounds[i] or (i > starts[j] and bounds[i] <= bounds[i - 1]):
                raise ModelError(f"the boundaries of category set {j} do not ascend")


def from_nodes(const int64_t[::1] starts, const int32_t[::1] left, const int32_t[::1] right):
    cdef Py_ssize_t n_trees = starts.shape[0] - 1, n_nodes = left.shape[0]
    if n_nodes > 2 * MAX_LEAVES:
        raise ModelError(f"the model has {n_nodes:,} nodes; the limit is {2 * MAX_LEAVES:,}")
    sizes = np.diff(starts)
    if right.shape[0] != n_nodes or starts[0] != 0 or starts[n_trees] != n_nodes or (sizes < 1).any():
        raise ModelError("the trees' node counts do not match their lists of children")

    # A walk that fails midway can have met more splits than leaves.
    cdef Py_ssize_t largest = sizes.max(initial=0), room = (n_nodes + n_trees) // 2 + largest
    arrays = (
        np.zeros(n_trees + 1, np.int64), np.zeros(n_trees + 1, np.int64), np.empty((room, 2), np.int32),
        np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32),
    )
    for array in arrays:
        paged_in(array)
    cdef int64_t[::1] split_starts = arrays[0], leaf_starts = arrays[1]
    cdef int32_t[::1] links = arrays[2].reshape(-1)
    cdef int32_t[::1] splits = arrays[3], leaves = arrays[4], leaf_id = arrays[5]
    cdef int32_t[:, ::1] stack = np.empty((largest + 2, 2), np.int32)  # a node, and the link to it
    cdef uint8_t[::1] seen = np.zeros(n_nodes, np.uint8)
    cdef int64_t tree, first, n, node, link, number, height, n_splits = 0, n_leaves = 0
    for tree in range(n_trees):
        first, n = starts[tree], starts[tree + 1] - starts[tree]
        stack[0, 0], stack[0, 1], height = 0, -1, 1
        while height:
            height -= 1
            node, link = stack[height, 0], stack[height, 1]
            if not 0 <= node < n:
                raise ModelError(f"tree {tree} has {n} nodes, but a link to node {node}")
            if seen[first + node]:
                raise ModelError(f"tree {tree}: node {node} is linked to twice")
            seen[first + node] = True
            if left[first + node] == -1:
                leaves[n_leaves], leaf_id[n_leaves] = first + node, node
                number = ~(n_leaves - leaf_starts[tree])
                n_leaves += 1
            else:
                splits[n_splits] = first + node
                number = n_splits - split_starts[tree]
                stack[height, 0], stack[height, 1] = right[first + node], 2 * n_splits + 1
                stack[height + 1, 0], stack[height + 1, 1] = left[first + node], 2 * n_splits
                height += 2
                n_splits += 1
            if link >= 0:
                links[link] = number
        split_starts[tree + 1], leaf_starts[tree + 1] = n_splits, n_leaves
    return (*arrays[:2], *[a[:n_splits] for a in arrays[2:4]], *[a[:n_leaves] for a in arrays[4:]])
