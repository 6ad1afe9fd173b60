# The loop that lists the entries of the ladder's tables (see kernel.pxi).

cdef struct Entry:
    int32_t tree, level, place
    int32_t split  # or -1, for a leaf
    int32_t below  # the place of its left child in the next level, or the complement of a code


def fill_entries(trees, Entry[::1] entries, uint32_t[::1] exits):
    """Returns their number. `exits` gets each code's leaf; a tree's codes start where its leaves do."""
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[:, ::1] children = trees.children
    cdef int32_t[:, ::1] room = np.empty((3, np.diff(starts).max() + 1), np.int32)
    cdef int32_t* levels = &room[0, 0]
    cdef int32_t* places = &room[1, 0]
    cdef int32_t* widths = &room[2, 0]
    cdef uint32_t* own_exits
    cdef int64_t first, n = 0
    cdef int32_t tree, split, child, level, side, n_paired, lone
    cdef bint paired
    for tree in range(starts.shape[0] - 1):
        first, own_exits = starts[tree], &exits[starts[tree] + tree]
        levels[0] = places[0] = n_paired = 0
        lone = starts[tree + 1] - first  # codes of leaves beside a split count down from the last
        memset(widths, 0, 4 * (lone + 1))
        if not lone:
            entries[n], own_exits[0] = Entry(tree, 0, 0, -1, ~0), first + tree
            n += 1
        for split in range(starts[tree + 1] - first):
            level, paired = levels[split] + 1, (children[first + split, 0] & children[first + split, 1]) < 0
            entries[n] = Entry(tree, level - 1, places[split], first + split,
                               ~n_paired if paired else widths[level])
            n += 1
            for side in range(2):
                child = children[first + split, side]
                if paired:
                    own_exits[n_paired + side] = first + tree + ~child
                elif child < 0:
                    entries[n] = Entry(tree, level, widths[level] + side, -1, ~lone)
                    own_exits[lone] = first + tree + ~child
                    n, lone = n + 1, lone - 1
                else:
                    levels[child], places[child] = level, widths[level] + side
            n_paired += 2 * paired
            widths[level] += 2 * (not paired)
    return n
