# The sweep: scores blocks of up to 512 rows with a few bit operations per node (docs/kernels.md).
#
# Ranks become a plane per distinct test. Each tree's crown turns those into a code for each row, which
# indexes a table of values, and one of nodes to descend from. A large model is cut into stages of
# consecutive trees, each with its own tests, to bound scratch memory. It accepts every model that splits.

cdef struct Stage:
    Tests tests
    const uint64_t* steps
    const uint32_t* perfect_tests
    const SweepTree* trees  # grouped by output
    const uint32_t* exits  # by code: a leaf, or an OPEN node of the walk; NULL if oblivious
    const void* values     # by code: whole vector leaves, or else a table for each number in a leaf
    Py_ssize_t n_trees, first_tree, end_tree

cdef struct Sweep:
    const Stage* stages
    Py_ssize_t n_stages, most_pages, most_planes
    Py_ssize_t width  # of the leaves, or 0 if their sums are never in hand
    Py_ssize_t span   # rows that go through one tree before the next
    Py_ssize_t batch  # trees whose codes are made before any is used
    bint descends
    double steps_below  # that a row takes, for each split of the model

cdef struct SweepRoom:
    TestRoom tests
    uint8_t* codes  # by block, then tree of the batch
    char* sums      # a column of `span` for each output of one tree
    uint32_t* numbers
    Descent descent
    Py_ssize_t span
    int output      # whose sums are in hand, or -1


cdef inline SweepRoom take_sweep_room(char** scratch, const Sweep* sweep, const Walk* walk,
                                      Py_ssize_t n_rows) noexcept nogil:
    cdef SweepRoom room
    cdef Py_ssize_t n_blocks = (n_rows + BLOCK - 1) // BLOCK, plane = BLOCK // 8
    room.span, room.output = n_blocks * BLOCK, -1
    room.sums = take(scratch, sweep.width * room.span * 8)
    room.codes = <uint8_t*>take(scratch, n_blocks * sweep.batch * CODE_BYTES)
    room.tests.tables = <uint8_t*>take(scratch, 3 * TABLE_PLANES * plane)
    room.numbers = <uint32_t*>take(scratch, BLOCK * 4)
    room.tests.floats = <float*>take(scratch, STRIP_BYTES)
    room.tests.planes = <uint8_t*>take(scratch, sweep.most_planes * plane)
    room.tests.ranks = <uint8_t*>take(scratch, sweep.most_pages * BLOCK)
    room.descent = take_descent(scratch, walk, n_rows * sweep.descends)
    return room


cdef inline void codes_of_width(bint stepped, const Stage* stage, const SweepTree* tree, const SweepTree* end,
                                const Job* job, uint8_t* planes, uint8_t* codes, int width) noexcept nogil:
    """For those of the trees that go by steps, or for the others."""
    cdef const uint32_t* tests
    cdef int half
    while tree < end:
        tests = stage.perfect_tests + tree.first_test
        if stepped != (tree.n_steps != 0) or not is_asked(job, tree.tree):
            pass
        elif stepped:
            stepped_codes(planes, planes + stage.tests.n_planes * width, stage.steps + tree.first_step, tree,
                          codes, width)
        elif tree.depth:
            perfect_codes(planes, tests, tree.depth, codes, width)
        else:
            for half in range(1 + tree.wide):
                oblivious_codes(planes, tests + 8 * half, codes + half * BLOCK, width)
        tree, codes = tree + 1, codes + CODE_BYTES


cdef inline void make_codes(bint stepped, const Stage* stage, Py_ssize_t first, Py_ssize_t end,
                            const Job* job, uint8_t* planes, uint8_t* codes) noexcept nogil:
    if plane_width(job.n_rows) == 16:
        codes_of_width(stepped, stage, stage.trees + first, stage.trees + end, job, planes, codes, 16)
    elif plane_width(job.n_rows) == 32:
        codes_of_width(stepped, stage, stage.trees + first, stage.trees + end, job, planes, codes, 32)
    else:
        codes_of_width(stepped, stage, stage.trees + first, stage.trees + end, job, planes, codes, 64)


cdef apart code_by_steps(const Stage* stage, Py_ssize_t first, Py_ssize_t end, const Job* job,
                         uint8_t* planes, uint8_t* codes) noexcept nogil:
    make_codes(True, stage, first, end, job, planes, codes)


cdef apart code_by_levels(const Stage* stage, Py_ssize_t first, Py_ssize_t end, const Job* job,
                          uint8_t* planes, uint8_t* codes) noexcept nogil:
    make_codes(False, stage, first, end, job, planes, codes)


cdef inline void add_tables(real* sums, const Stage* stage, const SweepTree* tree, int n_trees,
                            const Job* job, const SweepRoom* room, const uint8_t* codes) noexcept nogil:
    cdef const real* tables[HELD]
    cdef Py_ssize_t k, width = job.leaves.width
    cdef int j
    for k in range(width):
        for j in range(1 if tree.ending == BY_SHUFFLES else n_trees):
            tables[j] = <const real*>stage.values + tree[j].first_value + k * tree[j].n_codes
        if tree.ending == BY_SHUFFLES:
            add_by_shuffles(sums, codes, tables[0], width * tree.n_codes, n_trees, tree.n_codes, job.n_rows)
        elif tree.ending == BY_LOADS:
            add_by_loads(sums, codes, tables, n_trees, job.n_rows)
        else:
            add_numbered(sums, tables[0], 1, room.numbers, job.n_rows)
        sums += room.span


cdef inline void add_vector_tables(const Stage* stage, const SweepTree* tree, int n_trees, const Job* job,
                                   const uint8_t* codes) noexcept nogil:
    cdef Coded coded
    cdef int j
    coded.n_trees, coded.code_stride, coded.output = n_trees, 1, tree.output
    for j in range(n_trees):
        coded.leaves[j] = <const char*>stage.values + (tree[j].first_value << 2 << job.leaves.wide)
        coded.codes[j] = codes + j * CODE_BYTES
    add_coded(&coded, job)


cdef void find_exits(const Stage* stage, const SweepTree* tree, const Job* job,
                     uint32_t* numbers) noexcept nogil:
    cdef Py_ssize_t row, n_rows = job.n_rows
    cdef uint32_t first_leaf = job.leaves.leaf_starts[tree.tree]
    cdef const uint32_t* exits = stage.exits + tree.first_exit if stage.exits else NULL
    for row in range(n_rows):
        numbers[row] = exits[numbers[row]] if exits else first_leaf + numbers[row]


cdef inline void look_ahead(const Sweep* sweep, Descent* descent, Py_ssize_t tree) noexcept nogil:
    """Has the nodes of a tree prefetched, if the rows will touch much of it."""
    cdef const int64_t* starts = descent.job.leaves.leaf_starts
    cdef double lines_per_step = 2 * sizeof(Node) / (LINE * descent.job.n_rows * sweep.steps_below + 1e-9)
    descent.ahead = <const char*>(descent.walk.nodes + 2 * starts[tree])
    descent.end = <const char*>(descent.walk.nodes + 2 * starts[tree + (lines_per_step <= 1.5)])
    descent.pace = min(<size_t>(lines_per_step * IN_TURN * LINE) + 16, 2 * LINE)


cdef apart descend_open(real* sums, const Stage* stage, const SweepTree* tree, Py_ssize_t done,
                        Py_ssize_t n_rows, SweepRoom* room) noexcept nogil:
    """Takes the rows whose exits are open to their leaves. `room.numbers` has each row's code.

    Adds those leaves to the sums in hand or, if there are none, puts every row's leaf in `room.numbers`.
    """
    cdef Descent* descent = &room.descent
    cdef const Leaves* leaves = descent.job.leaves
    cdef const uint32_t* exits = stage.exits + tree.first_exit
    cdef const real* values = <const real*>descent.walk.values
    cdef const Node* nodes = descent.walk.nodes
    cdef uint32_t* numbers = room.numbers
    cdef uint32_t* node = descent.all.node
    cdef uint32_t* rows = descent.all.cells
    cdef Pairs pairs = descent.open
    cdef Py_ssize_t i, k, n = 0, width = leaves.width, n_cells = descent.walk.n_cells
    for i in range(n_rows):
        rows[n] = i
        n += exits[numbers[i]] // OPEN
    for i in range(n):
        pairs.node[i] = exits[numbers[rows[i]]] - OPEN
        prefetch(nodes + pairs.node[i])
    for i in range(n):
        pairs.cells[i], pairs.place[i] = (done + rows[i]) * n_cells, i
    descend(descent, n)
    for k in range(width if sums else 0):
        for i in range(n):
            sums[k * room.span + rows[i]] += value_in(values, nodes + node[i], width, k)
    for i in range(0 if sums else n_rows):
        numbers[i] = exits[numbers[i]]
    for i in range(0 if sums else n):
        numbers[rows[i]] = leaf_at(leaves, tree.tree, node[i])


cdef inline int run_from(const SweepTree* tree, Py_ssize_t most, const Job* job) noexcept nogil:
    """How many trees from this one on can be added in one pass."""
    cdef int n = 1
    if job.numbers or tree.is_open or tree.ending not in (BY_SHUFFLES, BY_LOADS, BY_VECTORS):
        return 1
    while (n < min(most, HELD) and tree[n].ending == tree.ending and tree[n].output == tree.output
           and is_asked(job, tree[n].tree) and not tree[n].is_open
           and (tree.ending != BY_SHUFFLES or tree[n].n_codes == tree.n_codes)):
        n += 1
    return n


cdef void use_codes(real* sums, const Sweep* sweep, const Stage* stage, Py_ssize_t first, Py_ssize_t end,
                    const Walk* walk, const Job* job, SweepRoom* room) noexcept nogil:
    """Tree by tree, for all the job's blocks."""
    cdef const SweepTree* tree
    cdef const uint8_t* codes
    cdef Py_ssize_t i = first, done, n_trees
    cdef bint in_hand
    cdef Job block
    while i < end:
        tree, codes, done = stage.trees + i, room.codes + (i - first) * CODE_BYTES, 0
        if not is_asked(job, tree.tree):
            i += 1
            continue
        in_hand = sweep.width and not job.numbers and tree.ending != BY_LEAVES
        if room.output != (tree.output if in_hand else -1):
            trade_sums(sums, room.span, job, room.output, tree.output if in_hand else -1)
            room.output = tree.output if in_hand else -1
        n_trees = run_from(tree, end - i, job)
        if tree.is_open:
            look_ahead(sweep, &room.descent, tree[i + 1 < end].tree)
        while done < job.n_rows:
            block = rows_of(job, done, BLOCK)
            block.values += done * walk.n_used if job.leaves.constant else 0
            if tree.wide or tree.is_open or job.numbers or tree.ending == BY_LEAVES:
                widen(codes, tree.wide, block.n_rows, room.numbers)
            if tree.is_open:
                descend_open(sums + done if in_hand else <real*>NULL, stage, tree, done, block.n_rows, room)
            if in_hand:
                add_tables(sums + done, stage, tree, n_trees, &block, room, codes)
            elif tree.ending == BY_VECTORS and not job.numbers:
                add_vector_tables(stage, tree, n_trees, &block, codes)
            else:
                if not tree.is_open:
                    find_exits(stage, tree, &block, room.numbers)
                use_leaves(&block, tree.tree, room.numbers)
            codes += sweep.batch * CODE_BYTES
            done += BLOCK
        i += n_trees


cdef inline void sweep_stages(real* sums, const Sweep* sweep, const Walk* walk, const Job* job,
                              SweepRoom* room) noexcept nogil:
    cdef const Stage* stage
    cdef Py_ssize_t i, b, first, end
    cdef uint8_t* codes
    cdef Job block
    for i in range(sweep.n_stages):
        stage, first = sweep.stages + i, 0
        while first < stage.n_trees and job.first_tree < stage.end_tree and stage.first_tree < job.end_tree:
            end = min(first + sweep.batch, stage.n_trees)
            for b in range(room.span // BLOCK):
                block = rows_of(job, b * BLOCK, BLOCK)
                codes = room.codes + b * sweep.batch * CODE_BYTES
                if first == 0:
                    make_planes(&stage.tests, &block, &room.tests)
                code_by_steps(stage, first, end, &block, room.tests.planes, codes)
                code_by_levels(stage, first, end, &block, room.tests.planes, codes)
            use_codes(sums, sweep, stage, first, end, walk, job, room)
            first = end
    trade_sums(sums, room.span, job, room.output, -1)


cdef Py_ssize_t sweep_room(const Sweep* sweep, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_sweep_room(&end, sweep, walk, min(n_rows, sweep.span))
    return <Py_ssize_t>end


cdef void sweep_span(const Sweep* sweep, const Walk* walk, const Job* job) noexcept nogil:
    """Planes last for one block, so the job has more than one only if a batch is a whole stage."""
    cdef char* scratch = job.scratch
    cdef SweepRoom room = take_sweep_room(&scratch, sweep, walk, job.n_rows)
    cdef Py_ssize_t row
    if sweep.descends:
        read_cells(&room.descent, job)
    for row in range(job.n_rows if job.leaves.constant and not sweep.descends else 0):
        read_values(job, row)
    if job.leaves.wide:
        sweep_stages(<double*>room.sums, sweep, walk, job, &room)
    else:
        sweep_stages(<float*>room.sums, sweep, walk, job, &room)


cdef apart run_sweep(const Sweep* sweep, const Walk* walk, const Job* job) noexcept nogil:
    cdef Py_ssize_t done = 0
    cdef Job rows
    while done < job.n_rows:
        rows = rows_of(job, done, sweep.span)
        sweep_span(sweep, walk, &rows)
        done += rows.n_rows
