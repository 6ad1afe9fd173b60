"""The loop over nodes that lays trees out for the SHAP kernels."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from leaves_py.explaining._nodes cimport Node, pair_place


cdef struct Pending:
    int64_t split
    int32_t edge
    double kept  # the product of the shares on the parent's player, down to here
    double reach  # the product of all shares down to here


def lay_out(
    const int64_t[::1] split_starts, const int64_t[::1] leaf_starts, const int32_t[:, ::1] children,
    const int32_t[::1] column, const double[::1] threshold, const int32_t[::1] set_of,
    const uint8_t[::1] default_left, const int32_t[::1] player_of,
    const double[::1] leaf_cover, const double[:, ::1] leaf_value,
):
    """Returns the nodes as bytes; the values of their children (width, S, 2), 0 for a split; and for each
    tree its mean (T, width), its depth and the most distinct players on a path."""
    cdef Py_ssize_t n_trees = split_starts.shape[0] - 1, width = leaf_value.shape[1]
    cdef Py_ssize_t largest = np.diff(split_starts).max(initial=0) + 1
    arrays = (
        np.zeros((children.shape[0] + 1) * sizeof(Node), np.uint8), np.zeros((width, children.shape[0], 2)),
        np.zeros((n_trees, width)), np.zeros(n_trees, np.int32), np.zeros(n_trees, np.int32),
    )
    cdef uint8_t[::1] node_bytes = arrays[0], stack_bytes = np.empty(largest * sizeof(Pending), np.uint8)
    cdef double[:, :, ::1] values = arrays[1]
    cdef double[:, ::1] means = arrays[2], covers = np.empty((largest, 2))
    cdef int32_t[::1] depths = arrays[3], distinct = arrays[4]
    cdef int32_t[::1] latest = np.zeros(player_of.shape[0], np.int32)  # by player: its last edge
    cdef int64_t[::1] path = np.empty(largest, np.int64)  # by depth: the node
    cdef double[::1] kept = np.ones(largest + 1)  # by depth: `Pending.kept`
    cdef Node* nodes = <Node*>&node_bytes[0]
    cdef Node* node
    cdef Pending* stack = <Pending*>&stack_bytes[0]
    cdef Pending here
    cdef int64_t tree, first, leaves, split, child, at, height, level, depth, side, lane
    cdef double total, share

    with nogil:
        for tree in range(n_trees):
            first, leaves = split_starts[tree], leaf_starts[tree]
            if first == split_starts[tree + 1]:
                for lane in range(width):
                    means[tree, lane] = leaf_value[leaves, lane]
                continue
            for split in range(split_starts[tree + 1] - first - 1, -1, -1):
                for side in range(2):
                    child = children[first + split, side]
                    total = leaf_cover[leaves + ~child] if child < 0 else covers[child, 0] + covers[child, 1]
                    covers[split, side] = total

            stack[0], height, at, depth = Pending(0, 0, 1.0, 1.0), 1, first, 0
            while True:
                level = stack[height - 1].edge >> 1 if height else 0
                while depth > level:
                    depth -= 1
                    node = nodes + path[depth]
                    latest[node.player], node.size = node.earlier, at - path[depth]
                if not height:
                    break
                height -= 1
                here, node = stack[height], nodes + at
                split, path[level], kept[level], depth = first + here.split, at, here.kept, level + 1
                if level:
                    latest[nodes[path[level - 1]].player] = here.edge
                    node.n_slots = nodes[path[level - 1]].n_slots

                node.column, node.threshold, node.set = column[split], threshold[split], set_of[split]
                node.narrow_threshold = <float>node.threshold
                node.nan_right, node.player = not default_left[split], player_of[node.column]
                node.edge, node.earlier = here.edge, latest[node.player]
                node.kept = kept[node.earlier >> 1]
                node.slot = nodes[path[(node.earlier >> 1) - 1]].slot if node.earlier else node.n_slots
                node.n_slots += not node.earlier
                node.n_inner = (children[split, 0] >= 0) + (children[split, 1] >= 0)
                node.turned = children[split, 0] < 0 <= children[split, 1]
                total = covers[here.split, 0] + covers[here.split, 1]
                node.share = covers[here.split, node.turned] / total if total > 0 else 0.5
                depths[tree], distinct[tree] = max(depths[tree], depth), max(distinct[tree], node.n_slots)

                for side in range(1, -1, -1):
                    child, share = children[split, side ^ node.turned], 1 - node.share if side else node.share
                    if child >= 0:
                        stack[height].split, stack[height].edge = child, 2 * depth + side
                        stack[height].kept, stack[height].reach = node.kept * share, here.reach * share
                        height += 1
                        continue
                    for lane in range(width):
                        values[lane, at, side] = leaf_value[leaves + ~child, lane]
                        means[tree, lane] += here.reach * share * values[lane, at, side]
                at += 1
    return arrays


def mark_pairs(const uint8_t[::1] node_bytes, Py_ssize_t n_slots, int32_t[::1] marks):
    """Set to 1 the `pair_place` of every two players that share a path."""
    cdef const Node* nodes = <const Node*>&node_bytes[0]
    cdef int32_t[::1] players = np.zeros(n_slots + 1, np.int32)
    cdef Py_ssize_t at, slot
    with nogil:
        for at in range(node_bytes.shape[0] // <Py_ssize_t>sizeof(Node)):
            players[nodes[at].slot] = nodes[at].player
            for slot in range(0 if nodes[at].earlier else nodes[at].slot):
                marks[pair_place(nodes[at].player, players[slot])] = 1
