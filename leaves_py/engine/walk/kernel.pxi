# The walk: follows links, for a few rows or below the crowns of large trees. It accepts every model.
#
# A row becomes cells of ordered integer keys: each used feature with NaN lowest, each again with NaN
# highest, a zero, then each set feature's interval number. A node is a link (cell, left child) and a
# key, and a step is `child + (key < cell)`, with no branch. A leaf links to itself through the zero
# cell, and its key holds its value. Siblings share four words: link, link, key, key. At a set split
# the key is the position of a bitset, past any interval number, and the step adds the cell's bit.
# A few sets that recur, as a one-hot encoder's do, get a cell each instead, and need no bitsets.
#
# Many (tree, row) pairs take their steps side by side, so that their loads overlap: all in lockstep
# to the depth that most rows reach, then only those that are not yet at a leaf.

cdef enum:
    PAIRS = 512  # in flight at once
    IN_TURN = 8  # whose steps alternate
    WALK_ROWS = 32

cdef struct Walk:
    const uint64_t* nodes
    const uint32_t* sets  # NULL if there are none
    const SetFeature* set_features
    const double* set_bounds
    Py_ssize_t n_used, n_set_features, n_cells
    int lockstep_rounds, deepest

cdef struct Pairs:
    uint64_t* cells
    uint32_t* node
    uint32_t* row_cells  # where each pair's row starts in `cells`
    uint32_t* open       # the pairs that are not yet at a leaf, and the same two facts of each
    uint32_t* open_node
    uint32_t* open_cells


cdef inline Pairs take_pairs(char** scratch, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef Pairs pairs
    pairs.cells = <uint64_t*>take(scratch, n_rows * walk.n_cells * 8)
    pairs.node = <uint32_t*>take(scratch, (PAIRS + IN_TURN) * 4)
    pairs.row_cells = <uint32_t*>take(scratch, (PAIRS + IN_TURN) * 4)
    pairs.open = <uint32_t*>take(scratch, (PAIRS + IN_TURN) * 4)
    pairs.open_node = <uint32_t*>take(scratch, (PAIRS + IN_TURN) * 4)
    pairs.open_cells = <uint32_t*>take(scratch, (PAIRS + IN_TURN) * 4)
    return pairs


cdef inline size_t interval_of(const Walk* walk, Py_ssize_t i, const double* values) noexcept nogil:
    """For the ith set feature: 0 for NaN, else 1 + the number of its boundaries that the value passes.

    Without bitsets each is a single set, and this is 1 if that sends the value right.
    """
    cdef const SetFeature* feature = walk.set_features + i
    cdef double x = values[feature.used]
    cdef size_t passed = count_bounds(walk.set_bounds + feature.first_bound, feature.n_bounds, x)
    if walk.sets:
        return (x == x) + passed
    return passed & 1 | (x != x) & feature.nan_right


cdef void fill_cells(const Walk* walk, const double* values, uint64_t* cells) noexcept nogil:
    cdef Py_ssize_t i, n = walk.n_used
    cdef uint64_t key
    for i in range(n):
        key = double_key(values[i])
        cells[i] = key + (values[i] != values[i])
        cells[n + i] = key
    cells[2 * n] = 0
    for i in range(walk.n_set_features):
        cells[2 * n + 1 + i] = interval_of(walk, i, values)


cdef inline size_t step(const uint64_t* nodes, const uint32_t* sets, size_t zero_cell,
                        const uint64_t* cells, size_t node) noexcept nogil:
    cdef size_t cell = <uint32_t>nodes[node], child = nodes[node] >> 32, bit
    cdef uint64_t key = nodes[node + 2], x = cells[cell]
    if sets:
        bit = (key + x) & -<size_t>(cell > zero_cell)
        child += (sets[bit >> 5] >> (bit & 31)) & 1
    return child + (key < x)


cdef inline bint is_open(const uint64_t* nodes, size_t node) noexcept nogil:
    return nodes[node] >> 32 != node


cdef inline void step_all(const Walk* walk, const uint32_t* sets, const uint64_t* cells,
                          const uint32_t* row_cells, uint32_t* node, Py_ssize_t n) noexcept nogil:
    """Two steps each. The arrays are padded to a multiple of IN_TURN. No `row_cells` means one row."""
    cdef const uint64_t* nodes = walk.nodes
    cdef size_t at[IN_TURN]
    cdef size_t zero_cell = 2 * walk.n_used
    cdef Py_ssize_t i = 0
    cdef int j, _step
    while i < n:
        for j in range(IN_TURN):
            at[j] = node[i + j]
        for _step in range(2):
            for j in range(IN_TURN):
                at[j] = step(nodes, sets, zero_cell, cells + row_cells[i + j] if row_cells else cells, at[j])
        for j in range(IN_TURN):
            node[i + j] = at[j]
            prefetch(nodes + at[j])
        i += IN_TURN


cdef void advance(const Walk* walk, const uint64_t* cells, uint32_t* row_cells, uint32_t* node, Py_ssize_t n,
                  int n_rounds) noexcept nogil:
    """Take two steps a round. A leaf stays where it is."""
    cdef int j, _round
    if n & (IN_TURN - 1):
        for j in range(IN_TURN):
            node[n + j] = node[0]
            if row_cells:
                row_cells[n + j] = 0
    for _round in range(n_rounds):
        if walk.sets and row_cells:
            step_all(walk, walk.sets, cells, row_cells, node, n)
        elif walk.sets:
            step_all(walk, walk.sets, cells, NULL, node, n)
        elif row_cells:
            step_all(walk, NULL, cells, row_cells, node, n)
        else:
            step_all(walk, NULL, cells, NULL, node, n)


cdef void descend(const Walk* walk, Pairs pairs, Py_ssize_t n, int n_rounds, bint one_row) noexcept nogil:
    """Move each of n pairs from its node down to a leaf, all of them together for `n_rounds`."""
    cdef const uint64_t* nodes = walk.nodes
    cdef Py_ssize_t i, n_open = 0
    cdef uint32_t pair, node
    advance(walk, pairs.cells, NULL if one_row else pairs.row_cells, pairs.node, n, n_rounds)
    if 2 * n_rounds >= walk.deepest:
        return
    for i in range(n):
        pairs.open[n_open], pairs.open_node[n_open] = i, pairs.node[i]
        n_open += is_open(nodes, pairs.node[i])
    while n_open:
        if not one_row:
            for i in range(n_open):
                pairs.open_cells[i] = pairs.row_cells[pairs.open[i]]
        advance(walk, pairs.cells, NULL if one_row else pairs.open_cells, pairs.open_node, n_open, 1)
        n, n_open = n_open, 0
        for i in range(n):
            pair, node = pairs.open[i], pairs.open_node[i]
            pairs.node[pair] = node
            pairs.open[n_open], pairs.open_node[n_open] = pair, node
            n_open += is_open(nodes, node)


cdef inline void add_keys(real* sums, const Job* job, const uint64_t* keys, const uint32_t* node,
                          Py_ssize_t first_tree, Py_ssize_t n_trees) noexcept nogil:
    cdef Py_ssize_t tree, row, n_rows = job.n_rows, stride = job.stride
    cdef real total
    cdef real* column
    if job.leaves.n_outputs == 1 and n_rows < 8:
        for row in range(n_rows):
            total = sums[row]
            for tree in range(n_trees):
                total += (<const real*>(keys + node[tree * n_rows + row]))[0]
            sums[row] = total
    elif n_rows == 1:
        for tree in range(n_trees):
            sums[job.leaves.output[first_tree + tree]] += (<const real*>(keys + node[tree]))[0]
    else:
        for tree in range(n_trees):
            column = sums + job.leaves.output[first_tree + tree]
            for row in range(n_rows):
                column[row * stride] += (<const real*>(keys + node[row]))[0]
            node += n_rows


cdef void use_nodes(const Walk* walk, const Job* job, uint32_t* node, Py_ssize_t first_tree,
                    Py_ssize_t n_trees) noexcept nogil:
    """`node` holds, tree by tree, the leaf node of each row."""
    cdef const Leaves* leaves = job.leaves
    cdef Py_ssize_t tree, row, first_leaf, leaf
    cdef int32_t* numbers = <int32_t*>job.out - job.first_tree
    cdef bint stump
    if job.plain and leaves.wide:
        add_keys(<double*>job.out, job, walk.nodes + 2, node, first_tree, n_trees)
    elif job.plain:
        add_keys(<float*>job.out, job, walk.nodes + 2, node, first_tree, n_trees)
    elif job.numbers and job.n_rows == 1:  # one tight loop, so that the trees' cache misses overlap
        for tree in range(first_tree, first_tree + n_trees):
            first_leaf = leaves.leaf_starts[tree]
            stump = leaves.leaf_starts[tree + 1] == first_leaf + 1
            leaf = 0 if stump else ~leaves.children[slot_of(node[tree - first_tree])]
            numbers[tree] = leaves.leaf_id[first_leaf + leaf] if leaves.leaf_id else leaf
    else:
        for tree in range(first_tree, first_tree + n_trees):
            first_leaf = leaves.leaf_starts[tree]
            stump = leaves.leaf_starts[tree + 1] == first_leaf + 1
            for row in range(job.n_rows):
                node[row] = first_leaf + (0 if stump else ~leaves.children[slot_of(node[row])])
            use_leaves(job, tree, node)
            node += job.n_rows


cdef inline void place_rows(const Walk* walk, Pairs pairs, Py_ssize_t n_trees,
                            Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t tree, row
    for tree in range(n_trees):
        for row in range(n_rows):
            pairs.row_cells[tree * n_rows + row] = row * walk.n_cells


cdef void walk_trees(const Walk* walk, const Job* job, Pairs pairs) noexcept nogil:
    cdef Py_ssize_t n_rows = job.n_rows, first = job.first_tree, most = PAIRS // n_rows, n, tree, row
    cdef uint32_t root
    if n_rows > 1:
        place_rows(walk, pairs, min(most, job.end_tree - first), n_rows)
    while first < job.end_tree:
        n, root = min(most, job.end_tree - first), 2 * job.leaves.n_splits
        if n_rows == 1:
            for tree in range(n):
                pairs.node[tree] = node_in(root + first + tree)
        else:
            for tree in range(n):
                for row in range(n_rows):
                    pairs.node[tree * n_rows + row] = node_in(root + first + tree)
        descend(walk, pairs, n * n_rows, walk.lockstep_rounds, n_rows == 1)
        use_nodes(walk, job, pairs.node, first, n)
        first += n


cdef inline size_t oblivious_leaf(const Walk* walk, const uint32_t* sets, const Leaves* leaves,
                                  Py_ssize_t tree, const uint64_t* cells) noexcept nogil:
    """Each split of an oblivious tree is a node whose children are 0 and 1."""
    cdef size_t code = 0
    cdef int64_t split
    for split in range(leaves.split_starts[tree + 1] - 1, leaves.split_starts[tree] - 1, -1):
        code = 2 * code + step(walk.nodes, sets, 2 * walk.n_used, cells, 4 * split)
    return leaves.leaf_starts[tree] + code


cdef inline void add_oblivious(real* sums, const Walk* walk, const Job* job, Pairs pairs) noexcept nogil:
    """One output and no sets. The leaves are found first, so that their cache misses overlap."""
    cdef const real* values = <const real*>job.leaves.value
    cdef const uint64_t* cells = pairs.cells
    cdef Py_ssize_t row, i, n, first
    cdef real total
    for row in range(job.n_rows):
        total, first = sums[row], job.first_tree
        while first < job.end_tree:
            n = min(PAIRS, job.end_tree - first)
            for i in range(n):
                pairs.node[i] = oblivious_leaf(walk, NULL, job.leaves, first + i, cells)
                prefetch(values + pairs.node[i])
            for i in range(n):
                total += values[pairs.node[i]]
            first += n
        sums[row] = total
        cells += walk.n_cells


cdef void walk_oblivious(const Walk* walk, const Job* job, Pairs pairs) noexcept nogil:
    cdef Py_ssize_t tree, row
    if job.plain and job.leaves.wide and job.stride == 1 and not walk.sets:
        add_oblivious(<double*>job.out, walk, job, pairs)
        return
    for tree in range(job.first_tree, job.end_tree):
        for row in range(job.n_rows):
            pairs.node[row] = oblivious_leaf(walk, walk.sets, job.leaves, tree,
                                             pairs.cells + row * walk.n_cells)
        use_leaves(job, tree, pairs.node)


cdef Py_ssize_t walk_room(const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_pairs(&end, walk, min(n_rows, WALK_ROWS))
    return <Py_ssize_t>end


cdef void run_walk(const Walk* walk, const Job* job) noexcept nogil:
    cdef char* scratch = job.scratch
    cdef Pairs pairs = take_pairs(&scratch, walk, min(job.n_rows, WALK_ROWS))
    cdef Py_ssize_t row, done = 0
    cdef Job rows
    while done < job.n_rows:
        rows = rows_of(job, done, WALK_ROWS)
        for row in range(rows.n_rows):
            fill_cells(walk, read_values(&rows, row), pairs.cells + row * walk.n_cells)
        if job.leaves.children:
            walk_trees(walk, &rows, pairs)
        else:
            walk_oblivious(walk, &rows, pairs)
        done += rows.n_rows
