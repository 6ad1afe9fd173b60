# The loops that find crowns (see crowns.py).

cdef struct CrownNode:
    int32_t split
    int32_t lo, mid  # the first exits of its left and right sides
    int32_t depth, path  # the number of turns that lead to it, and the last eight as bits
    int32_t last_right  # 1 + the place in the crown of the last turn to the right, or 0

cdef struct CrownExit:
    int32_t node  # of the walk, marked OPEN unless it is a leaf
    int32_t leaf  # or -1, if the tree goes on
    int32_t path  # its turns from bit 7 down, if there are at most eight

cdef struct Waiting:
    float reach
    int32_t split
    int32_t link  # 2 * its parent's place in the crown, plus the side


def reach_of(trees, const float[::1] cover):
    """The share of rows that reach each split. Where `cover` cannot say, a split halves them."""
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[:, ::1] children = trees.children
    found = np.ones(children.shape[0] + 1, np.float32)
    cdef float[::1] reach = found
    cdef int64_t tree, split, child, spare = children.shape[0]
    cdef float share = 0.5
    cdef int side
    for tree in range(starts.shape[0] - 1):
        for split in range(starts[tree], starts[tree + 1]):
            for side in range(2):
                child = starts[tree] + children[split, side] if children[split, side] >= 0 else spare
                if cover is not None:
                    share = cover[min(child, spare - 1)] / cover[split]
                reach[child] = reach[split] * (share if 0 <= share <= 1 else 0.5)
    return found[:spare]


cdef inline void push(Waiting* heap, int size, Waiting item) noexcept:
    while size and heap[(size - 1) >> 1].reach < item.reach:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = item


cdef inline Waiting pop(Waiting* heap, int size) noexcept:
    """The gap at the top sinks to the bottom, and the last item rises from there."""
    cdef Waiting top = heap[0]
    cdef int gap = 0, child = 1
    while child < size - 1:
        child += heap[child + 1].reach > heap[child].reach
        heap[gap] = heap[child]
        gap, child = child, 2 * child + 1
    push(heap, gap, heap[size - 1])
    return top


def fill_crowns(trees, const float[::1] reach, const int64_t[::1] crown_starts, CrownNode[::1] nodes,
                CrownExit[::1] exits):
    """A crown that is not the whole tree grows by the split of greatest `reach`."""
    cdef const int64_t[::1] starts = trees.split_starts
    cdef const int32_t[:, ::1] children = trees.children
    cdef int32_t[:, ::1] room = np.empty((4, 3 * np.diff(crown_starts).max(initial=0) + 6), np.int32)
    cdef Waiting* queue = <Waiting*>&room[0, 0]
    cdef int32_t* links = &room[1, 0]
    cdef int32_t* inside = &room[2, 0]  # by link: the child's place in the crown, or 0
    cdef int32_t* n_exits = &room[3, 0]  # by link
    cdef CrownNode* crown
    cdef CrownExit* own_exits
    cdef Waiting taken
    cdef int64_t tree, first, child
    cdef int n, i, j, end, side, path, position
    cdef bint whole
    for tree in range(starts.shape[0] - 1):
        first, n = starts[tree], crown_starts[tree + 1] - crown_starts[tree]
        crown, own_exits = &nodes[crown_starts[tree]], &exits[crown_starts[tree] + tree]
        own_exits[0] = CrownExit(2 * (first + tree), first + tree, 0)
        queue[0], end, whole = Waiting(1, 0, 0), 1, n == starts[tree + 1] - first
        for i in range(n):
            taken = queue[i] if whole else pop(queue, end - i)
            crown[i].split, links[i], inside[taken.link] = first + taken.split, taken.link, i
            for side in range(2):
                inside[2 * i + side], n_exits[2 * i + side] = 0, 1
                child = children[first + taken.split, side]
                if child >= 0 and whole:
                    queue[end] = Waiting(0, child, 2 * i + side)
                elif child >= 0:
                    push(queue, end - i - 1, Waiting(reach[first + child], child, 2 * i + side))
                end += child >= 0
        for i in range(n - 1, 0, -1):
            n_exits[links[i]] = n_exits[2 * i] + n_exits[2 * i + 1]
        for i in range(n):
            crown[i].mid = crown[i].lo + n_exits[2 * i]
            for side in range(2):
                position, j = crown[i].mid if side else crown[i].lo, inside[2 * i + side]
                path = (2 * crown[i].path + side) & 255
                if j:
                    crown[j].lo, crown[j].path = position, path
                    crown[j].depth = crown[i].depth + 1
                    crown[j].last_right = i + 1 if side else crown[i].last_right
                else:
                    child = children[crown[i].split, side]
                    own_exits[position] = CrownExit(
                        node_in(tree, 2 * crown[i].split + side) | (0 if child < 0 else OPEN),
                        first + tree + ~child if child < 0 else -1,
                        (path << 8 >> min(crown[i].depth + 1, 8)) & 255)
