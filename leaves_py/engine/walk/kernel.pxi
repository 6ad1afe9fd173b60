# The walk: follows links from the roots (see descent.pxi), for a few rows. It accepts every model.
#
# Many pairs of a tree and a row take their steps side by side: all in lockstep to the depth that most rows
# reach, then only those that are not yet at a leaf.

cdef enum:
    WALK_ROWS = 32


cdef inline void add_nodes(real* sums, const Descent* descent, Py_ssize_t first_tree, Py_ssize_t n_trees,
                           Py_ssize_t width) noexcept nogil:
    cdef const Job* job = descent.job
    cdef const real* values = <const real*>descent.walk.values
    cdef const Node* nodes = descent.walk.nodes
    cdef const uint32_t* node = descent.all.node
    cdef Py_ssize_t tree, row, k, n_rows = job.n_rows, stride = job.stride
    cdef real total
    cdef real* column
    if stride == width <= 4 and n_rows < 8:
        for row in range(n_rows):
            for k in range(width):
                total = sums[row * width + k]
                for tree in range(n_trees):
                    total += value_in(values, nodes + node[tree * n_rows + row], width, k)
                sums[row * width + k] = total
    elif n_rows == width == 1:
        for tree in range(n_trees):
            sums[job.leaves.output[first_tree + tree]] += value_in(values, nodes + node[tree], 1, 0)
    else:
        for tree in range(n_trees):
            column = sums + job.leaves.output[first_tree + tree]
            for row in range(n_rows):
                for k in range(width):
                    column[row * stride + k] += value_in(values, nodes + node[row], width, k)
            node += n_rows


cdef apart add_leaves(real* sums, const Descent* descent, Py_ssize_t first_tree,
                      Py_ssize_t n_trees) noexcept nogil:
    if descent.job.plain:
        add_nodes(sums, descent, first_tree, n_trees, 1)
    else:
        add_nodes(sums, descent, first_tree, n_trees, descent.job.leaves.width)


cdef void use_nodes(const Descent* descent, Py_ssize_t first_tree, Py_ssize_t n_trees) noexcept nogil:
    """The pairs have reached their leaves. Their places go tree by tree, and row by row."""
    cdef const Job* job = descent.job
    cdef const Leaves* leaves = job.leaves
    cdef uint32_t* node = descent.all.node
    cdef int32_t* numbers = <int32_t*>job.out - job.first_tree
    cdef Py_ssize_t tree, row, leaf
    if job.numbers and job.n_rows == 1:  # one tight loop, so that the trees' cache misses overlap
        for tree in range(first_tree, first_tree + n_trees):
            leaf = leaf_at(leaves, tree, node[tree - first_tree])
            numbers[tree] = number_of(leaves.leaf_id, leaves.leaf_starts[tree], leaf)
    elif job.numbers or leaves.constant:
        for tree in range(first_tree, first_tree + n_trees):
            for row in range(job.n_rows):
                node[row] = leaf_at(leaves, tree, node[row])
            use_leaves(job, tree, node)
            node += job.n_rows
    elif leaves.wide:
        add_leaves(<double*>job.out, descent, first_tree, n_trees)
    else:
        add_leaves(<float*>job.out, descent, first_tree, n_trees)


cdef apart walk_trees(Descent* descent, const Job* job) noexcept nogil:
    cdef Py_ssize_t n_rows = job.n_rows, first = job.first_tree, most = BLOCK // n_rows, n, n_open, i, row
    cdef Walk walk = descent.walk[0]
    cdef Pairs pairs = descent.all, rest = descent.open
    cdef const int64_t* starts
    while first < job.end_tree:
        n, n_open, starts = min(most, job.end_tree - first), 0, job.leaves.leaf_starts + first
        if n_rows == 1:
            for i in range(n):
                pairs.node[i], pairs.cells[i] = 2 * starts[i], 0
        else:
            for i in range(n):
                for row in range(n_rows):
                    pairs.node[i * n_rows + row] = 2 * starts[i]
                    pairs.cells[i * n_rows + row] = row * walk.n_cells
        advance(descent, &descent.all, n * n_rows, walk.lockstep)
        for i in range(n * n_rows if walk.lockstep < walk.deepest else 0):
            rest.place[n_open] = i
            n_open += is_open(&walk, pairs.node[i])
        for i in range(n_open):
            rest.node[i], rest.cells[i] = pairs.node[rest.place[i]], pairs.cells[rest.place[i]]
        descend(descent, n_open)
        use_nodes(descent, first, n)
        first += n


cdef inline size_t oblivious_leaf(const Descent* descent, const Walk* walk, Steps steps, Py_ssize_t tree,
                                  Py_ssize_t row) noexcept nogil:
    """An oblivious tree has a node for each split, and nothing else."""
    cdef const Leaves* leaves = descent.job.leaves
    cdef const uint32_t* cells = descent.cells + row * walk.n_cells
    cdef size_t code = 0
    cdef int64_t split
    for split in range(leaves.split_starts[tree + 1] - 1, leaves.split_starts[tree] - 1, -1):
        code = step(descent, walk, steps, cells, split, 2 * code)
    return leaves.leaf_starts[tree] + code


cdef inline void add_oblivious(double* sums, const Descent* descent, const Job* job) noexcept nogil:
    """One output and exact steps. The leaves are found first, so that their cache misses overlap."""
    cdef const double* values = <const double*>job.leaves.value
    cdef Walk walk = descent.walk[0]
    cdef uint32_t* leaf = descent.all.node
    cdef Py_ssize_t row, i, n, first
    cdef double total
    for row in range(job.n_rows):
        total, first = sums[row], job.first_tree
        while first < job.end_tree:
            n = min(BLOCK, job.end_tree - first)
            for i in range(n):
                leaf[i] = oblivious_leaf(descent, &walk, EXACT, first + i, row)
                prefetch(values + leaf[i])
            for i in range(n):
                total += values[leaf[i]]
            first += n
        sums[row] = total


cdef apart walk_oblivious(const Descent* descent, const Job* job) noexcept nogil:
    cdef Walk walk = descent.walk[0]
    cdef Py_ssize_t tree, row
    if job.plain and job.leaves.wide and job.stride == 1 and steps_of(descent) == EXACT:
        add_oblivious(<double*>job.out, descent, job)
        return
    for tree in range(job.first_tree, job.end_tree):
        for row in range(job.n_rows):
            descent.all.node[row] = oblivious_leaf(descent, &walk, GENERAL, tree, row)
        use_leaves(job, tree, descent.all.node)


cdef Py_ssize_t walk_room(const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_descent(&end, walk, min(n_rows, WALK_ROWS))
    return <Py_ssize_t>end


cdef apart run_walk(const Walk* walk, const Job* job) noexcept nogil:
    cdef char* scratch = job.scratch
    cdef Descent descent = take_descent(&scratch, walk, min(job.n_rows, WALK_ROWS))
    cdef Py_ssize_t done = 0
    cdef Job rows
    while done < job.n_rows:
        rows = rows_of(job, done, WALK_ROWS)
        read_cells(&descent, &rows)
        if job.leaves.children:
            walk_trees(&descent, &rows)
        else:
            walk_oblivious(&descent, &rows)
        done += rows.n_rows
