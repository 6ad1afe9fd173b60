# The loop that writes the steps of uneven trees (see codes.pxi).

cdef inline uint64_t step_of(uint64_t plane, uint64_t other) noexcept:
    return 8 * plane | 8 * other << 32


def fill_steps(const CrownNode[::1] nodes, const int64_t[::1] firsts, const int64_t[::1] sizes,
               const int64_t[::1] plane, int64_t first_bar, uint64_t[::1] steps):
    """Each crown gets its bars, in fours, and then a step for each node, in eights. `steps` starts clear.

    Returns where each crown's bars start, and their number.
    """
    found = np.zeros((2, firsts.shape[0]), np.int64)
    cdef int64_t[:, ::1] out = found
    cdef int64_t[::1] barred = np.zeros(LARGEST_CROWN + 1, np.int64)  # by `last_left`: a plane
    cdef uint64_t[::1] own = np.empty(LARGEST_CROWN, np.uint64)
    cdef const CrownNode* node
    cdef int64_t tree, i, n_bars, done = 0
    cdef uint64_t step
    cdef bint stored
    for tree in range(firsts.shape[0]):
        n_bars = 0
        for i in range(sizes[tree]):
            node = &nodes[firsts[tree] + i]
            step = step_of(plane[firsts[tree] + i], barred[node.last_left])
            stored = (node.last_left > 0) & (node.mid - node.lo > 1)
            barred[i + 1] = first_bar + n_bars if stored else plane[firsts[tree] + i]
            own[node.mid - 1] = step_of(barred[i + 1], 0) if stored else step
            steps[done + n_bars] = step if stored else 0
            n_bars += stored
        out[0, tree], out[1, tree] = done, (n_bars + 3) & ~3
        done += out[1, tree]
        memcpy(&steps[done], &own[0], 8 * sizes[tree])
        done += (sizes[tree] + 7) & ~7
    return found[0], found[1]
