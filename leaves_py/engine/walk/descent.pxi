# Takes pairs of a tree and a row from some node down to a leaf, for the walk and below crowns.
#
# A row becomes *cells*: the ordered key of each used feature, rounded down to float32, with NaN lowest; each
# again with NaN highest; a zero; then each set feature's interval number. A `Node` names a cell and its left
# child, and a step is `child + (key < cell)`, with no branch. A rounded value whose cell equals the key is
# compared again in full. A leaf is its own child, through the zero cell.
#
# At a set split the key is half the position of a bitset, and the step adds the cell's bit. A few
# sets that recur, as a one-hot encoder's do, get a cell each instead, and need no bitsets.

cdef enum:
    IN_TURN = 8  # pairs in one turn of the loop
    ROUND = 2    # steps between two siftings of the pairs that have reached a leaf

cdef enum Steps:
    EXACT, WITH_SETS, WITH_TIES, GENERAL  # the last has both, and far children

cdef struct Walk:
    const Node* nodes
    const uint32_t* far   # how far each node's child is, if links cannot say; else NULL
    const uint32_t* sets  # NULL if there are none
    const SetFeature* set_features
    const double* set_bounds
    const double* thresholds
    const void* values  # which leaves' keys number from 1; NULL if the keys are the values
    size_t n_used, n_set_features, n_cells, cell_bits, n_trees
    int lockstep, deepest

cdef struct Pairs:  # each array has room for BLOCK, and to round that up
    uint32_t* node
    uint32_t* cells  # where the pair's row starts among the cells
    uint32_t* place  # of an open pair, among all pairs

cdef struct Descent:
    const Walk* walk
    const Job* job
    uint32_t* cells  # of the job's rows
    Pairs all, open
    bint rounded  # some value was
    # What remains to be prefetched, and how many bytes of it with each step of IN_TURN pairs.
    const char* ahead
    const char* end
    size_t pace


cdef inline Descent take_descent(char** scratch, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef Descent descent
    descent.cells = <uint32_t*>take(scratch, (n_rows * walk.n_cells + 16) * 4)
    cdef Py_ssize_t size = BLOCK + 2 * IN_TURN
    cdef uint32_t* room = <uint32_t*>take(scratch, 5 * size * 4)
    descent.all = Pairs(room, room + size, NULL)
    descent.open = Pairs(room + 2 * size, room + 3 * size, room + 4 * size)
    descent.walk, descent.job, descent.rounded = walk, NULL, False
    descent.ahead, descent.end, descent.pace = NULL, NULL, 0
    return descent


cdef inline size_t interval_of(const Walk* walk, size_t i, const double* values) noexcept nogil:
    """For the ith set feature: 0 for NaN, else 1 + the number of its boundaries that the value passes.

    Without bitsets each is a single set, and this is 2 if that sends the value right, or 0.
    """
    cdef const SetFeature* feature = walk.set_features + i
    cdef double x = values[feature.used]
    cdef size_t passed = count_bounds(walk.set_bounds + feature.first_bound, feature.n_bounds, x)
    if walk.sets:
        return (x == x) + passed
    return 2 * (passed & 1 | (x != x) & feature.nan_right)


cdef apart fill_cells(Descent* descent, Py_ssize_t row, const Row* read) noexcept nogil:
    """Rows must come in order, as whole vectors spill into the next."""
    cdef const Walk* walk = descent.walk
    cdef const float* floats = read.floats
    cdef uint32_t* cells = descent.cells + row * walk.n_cells
    cdef size_t i, n = walk.n_used
    for i in range(padded(n)):
        cells[i] = float_key(floats[i]) + (floats[i] != floats[i])
    for i in range(padded(n)):
        cells[n + i] = float_key(floats[i])
    cells[2 * n] = 0
    for i in range(walk.n_set_features):
        cells[2 * n + 1 + i] = interval_of(walk, i, read.values)
    descent.rounded |= read.rounded


cdef void read_cells(Descent* descent, const Job* job) noexcept nogil:
    cdef Py_ssize_t row
    cdef Row read
    descent.job, descent.rounded = job, False
    for row in range(job.n_rows):
        read = read_floats(job, row, descent.walk.n_set_features)
        fill_cells(descent, row, &read)


cdef inline size_t child_of(const Walk* walk, Steps steps, size_t node) noexcept nogil:
    if steps == GENERAL and walk.far:
        return node + walk.far[node]
    return node + (walk.nodes[node].link >> walk.cell_bits)


cdef inline size_t cell_in(const Walk* walk, size_t node) noexcept nogil:
    return walk.nodes[node].link & ((<uint32_t>1 << walk.cell_bits) - 1)


cdef inline bint is_open(const Walk* walk, size_t node) noexcept nogil:
    return walk.nodes[node].link >> walk.cell_bits != 0


cdef bint settle_tie(const Descent* descent, const uint32_t* cells, size_t node) noexcept nogil:
    cdef const Walk* walk = descent.walk
    cdef const Job* job = descent.job
    cdef size_t middle, split = node, tree = 0, end = walk.n_trees
    if cell_in(walk, node) >= 2 * walk.n_used:
        return 0
    if job.leaves.children:
        while tree + 1 < end:
            middle = (tree + end) >> 1
            if 2 * <size_t>job.leaves.leaf_starts[middle] <= node:
                tree = middle
            else:
                end = middle
        split = (child_of(walk, GENERAL, node) >> 1) - tree - 1
    cdef Py_ssize_t row = job.start + (cells - descent.cells) // walk.n_cells
    return value_at(job.matrix, row, cell_in(walk, node) % walk.n_used) >= walk.thresholds[split]


cdef inline size_t step(const Descent* descent, const Walk* walk, Steps steps, const uint32_t* cells,
                        size_t node, size_t child) noexcept nogil:
    cdef size_t cell = cell_in(walk, node), bit
    cdef uint32_t key = walk.nodes[node].key, x = cells[cell]
    if steps >= WITH_TIES and seldom(key == x):
        return child + settle_tie(descent, cells, node)
    if steps == WITH_SETS or steps == GENERAL and walk.sets:
        bit = (2 * <size_t>key + x) & -<size_t>(cell > 2 * walk.n_used)
        return in_register(child + (key < x)) + (walk.sets[bit >> 5] >> (bit & 31) & 1)
    return in_register(child) + (key < x)


cdef inline void step_pairs(Descent* descent, Steps steps, const Pairs* pairs, Py_ssize_t n,
                            bint one_row) noexcept nogil:
    """One step for each pair. A pass gives time for the nodes of the next to arrive."""
    cdef Walk walk = descent.walk[0]  # a copy that can stay in registers
    cdef uint32_t* node = pairs.node
    cdef const uint32_t* end = node + n
    cdef const uint32_t* cells = descent.cells
    cdef const uint32_t* row_cells = pairs.cells
    cdef size_t at
    cdef int j
    while node < end:
        if not one_row and descent.ahead < descent.end:
            prefetch_far(descent.ahead)
            prefetch_far(descent.ahead + (descent.pace >> 1))
            descent.ahead += descent.pace
        for j in range(IN_TURN):
            at = step(descent, &walk, steps, cells if one_row else cells + row_cells[j], node[j],
                      child_of(&walk, steps, node[j]))
            node[j] = at
            prefetch(walk.nodes + at)
        node, row_cells = node + IN_TURN, row_cells + IN_TURN


cdef inline void take_steps(Descent* descent, Steps steps, const Pairs* pairs, Py_ssize_t n,
                            int n_steps) noexcept nogil:
    cdef int _step
    for _step in range(n_steps):
        if descent.job.n_rows == 1:
            step_pairs(descent, steps, pairs, n, True)
        else:
            step_pairs(descent, steps, pairs, n, False)


cdef inline Steps steps_of(const Descent* descent) noexcept nogil:
    if descent.walk.far or descent.walk.sets and descent.rounded:
        return GENERAL
    return WITH_SETS if descent.walk.sets else WITH_TIES if descent.rounded else EXACT


cdef apart advance(Descent* descent, Pairs* pairs, Py_ssize_t n, int n_steps) noexcept nogil:
    cdef Steps steps = steps_of(descent)
    cdef int j
    for j in range(IN_TURN):
        pairs.node[n + j], pairs.cells[n + j] = pairs.node[0], 0
    if steps == EXACT:
        take_steps(descent, EXACT, pairs, n, n_steps)
    elif steps == WITH_SETS:
        take_steps(descent, WITH_SETS, pairs, n, n_steps)
    elif steps == WITH_TIES:
        take_steps(descent, WITH_TIES, pairs, n, n_steps)
    else:
        take_steps(descent, GENERAL, pairs, n, n_steps)


cdef apart descend(Descent* descent, Py_ssize_t n) noexcept nogil:
    """Takes n open pairs to their leaves, and puts those in their places among all pairs."""
    cdef Walk walk = descent.walk[0]
    cdef Pairs pairs = descent.open
    cdef uint32_t* found = descent.all.node
    cdef uint32_t node, place
    cdef Py_ssize_t i, n_left
    while n:
        advance(descent, &descent.open, n, ROUND)
        n_left = 0
        for i in range(n):
            node, place = pairs.node[i], pairs.place[i]
            found[place] = node
            pairs.node[n_left], pairs.cells[n_left], pairs.place[n_left] = node, pairs.cells[i], place
            n_left += is_open(&walk, node)
        n = n_left


cdef inline uint32_t leaf_at(const Leaves* leaves, Py_ssize_t tree, size_t node) noexcept nogil:
    cdef int64_t first = leaves.leaf_starts[tree]
    return first if node == <size_t>(2 * first) else first + ~leaves.children[node - 2 * (tree + 1)]


cdef inline real value_in(const real* values, const Node* leaf, Py_ssize_t width,
                          Py_ssize_t k) noexcept nogil:
    """`values` are the walk's."""
    if real is float and not values:
        return (<const float*>&leaf.key)[0]
    return values[(<Py_ssize_t>leaf.key - 1) * width + k]
