# The sweep: scores blocks of up to 512 rows with a few bit operations per node (docs/kernels.md).
#
# Ranks become a plane per distinct test. Each tree's crown turns those into a code for each row, which
# indexes a table of values, or gives the node from which the row descends. A large model is cut into stages
# of consecutive trees, each with its own tests, to bound scratch memory. It accepts every model that splits.

cdef struct Stage:
    Tests tests
    const uint64_t* steps
    const uint32_t* perfect_tests
    const SweepTree* trees  # grouped by output
    const uint32_t* exits  # by code: a leaf, or in a tree that goes on a node of the walk; NULL if oblivious
    const void* values     # by code: whole vector leaves, or else a table for each number in a leaf
    Py_ssize_t n_trees, first_tree, end_tree

cdef struct Sweep:
    const Stage* stages
    Py_ssize_t n_stages, most_pages, most_planes
    Py_ssize_t width  # of the leaves, or 0 if their sums are never in hand
    Py_ssize_t batch  # trees whose codes are made before any is used
    bint descends
    double steps_below  # that a row takes, for each split of the model
    const SmallNode* small_nodes
    const void* distinct_values
    int cell_bits

cdef struct SweepRoom:
    float* floats
    uint8_t* ranks
    uint8_t* tables
    uint8_t* planes  # of the tests, then of one tree's bars
    uint8_t* codes  # by block, then tree of the batch
    char* sums      # a column of `span` for each output of one tree
    char* cells
    uint32_t* numbers
    Pending* pending
    Py_ssize_t span
    int output      # whose sums are in hand, or -1


cdef inline SweepRoom take_sweep_room(char** scratch, const Sweep* sweep, const Walk* walk,
                                      Py_ssize_t n_rows) noexcept nogil:
    cdef SweepRoom room
    cdef Py_ssize_t n_blocks = (n_rows + BLOCK - 1) // BLOCK, plane = BLOCK // 8
    room.span, room.output = n_blocks * BLOCK, -1
    room.sums = take(scratch, sweep.width * room.span * 8)
    room.codes = <uint8_t*>take(scratch, n_blocks * sweep.batch * CODE_BYTES)
    room.tables = <uint8_t*>take(scratch, 3 * TABLE_PLANES * plane)
    room.numbers = <uint32_t*>take(scratch, BLOCK * 4)
    room.pending = <Pending*>take(scratch, (BLOCK + IN_TURN) * sizeof(Pending))
    room.floats = <float*>take(scratch, (CHUNK * STRIP + 4) * 4)
    room.planes = <uint8_t*>take(scratch, sweep.most_planes * plane)
    room.ranks = <uint8_t*>take(scratch, sweep.most_pages * BLOCK)
    room.cells = take(scratch, sweep.descends * n_rows * walk.n_cells * (4 if sweep.small_nodes else 8))
    return room


cdef inline bint is_asked(const Job* job, const SweepTree* tree) noexcept nogil:
    return job.first_tree <= tree.tree < job.end_tree


cdef inline void codes_of_width(const Stage* stage, Py_ssize_t first, Py_ssize_t end, const Job* job,
                                uint8_t* planes, uint8_t* codes, int width) noexcept nogil:
    cdef uint8_t* bars = planes + stage.tests.n_planes * width
    cdef const SweepTree* tree
    cdef const uint32_t* tests
    cdef Py_ssize_t i
    cdef int half
    for i in range(first, end):
        tree = stage.trees + i
        tests = stage.perfect_tests + tree.first_test
        if is_asked(job, tree) and tree.n_steps:
            stepped_codes(planes, bars, stage.steps + tree.first_step, tree, codes, width)
        elif is_asked(job, tree) and tree.depth:
            perfect_codes(planes, tests, tree.depth, codes, width)
        elif is_asked(job, tree):
            for half in range(1 + tree.wide):
                oblivious_codes(planes, tests + 8 * half, codes + half * BLOCK, width)
        codes += CODE_BYTES


cdef void code_block(const Stage* stage, Py_ssize_t first, Py_ssize_t end, const Job* job,
                     const SweepRoom* room, uint8_t* codes) noexcept nogil:
    """The codes of a batch of trees. The first batch of a stage makes the planes."""
    cdef int width = plane_width(job.n_rows)
    if first == 0:
        if job.matrix.indptr:
            rank_sparse(&stage.tests.ranker, job, room.ranks)
        else:
            rank_dense(&stage.tests.ranker, job, room.ranks, room.floats)
        make_planes(&stage.tests, room.ranks, room.tables, room.planes, width)
    if width == 16:
        codes_of_width(stage, first, end, job, room.planes, codes, 16)
    elif width == 32:
        codes_of_width(stage, first, end, job, room.planes, codes, 32)
    else:
        codes_of_width(stage, first, end, job, room.planes, codes, 64)


cdef inline void add_tables(real* sums, const Stage* stage, const SweepTree* tree, int n_trees,
                            const Job* job, const SweepRoom* room, const uint8_t* codes) noexcept nogil:
    cdef const real* tables[HELD]
    cdef Py_ssize_t k, width = job.leaves.width
    cdef int j
    if tree.wide:
        widen(codes, True, job.n_rows, room.numbers)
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


cdef void find_exits(const Stage* stage, const SweepTree* tree, const Job* job, const uint8_t* codes,
                     uint32_t* numbers) noexcept nogil:
    cdef Py_ssize_t row, n_rows = job.n_rows
    cdef uint32_t first_leaf = job.leaves.leaf_starts[tree.tree]
    cdef const uint32_t* exits = stage.exits + tree.first_exit if stage.exits else NULL
    widen(codes, tree.wide, n_rows, numbers)
    for row in range(n_rows):
        numbers[row] = exits[numbers[row]] if exits else first_leaf + numbers[row]


cdef inline Descent begin_descent(const Sweep* sweep, const Walk* walk, const Job* job, Py_ssize_t tree,
                                  Py_ssize_t following) noexcept nogil:
    """The following tree is prefetched if the rows will touch much of it."""
    cdef const int64_t* starts = job.leaves.split_starts
    cdef Py_ssize_t pair_bytes = 2 * sizeof(SmallNode) if sweep.small_nodes else 32
    cdef const char* nodes = <const char*>sweep.small_nodes if sweep.small_nodes else <const char*>walk.nodes
    cdef double lines_per_step = pair_bytes / (LINE * job.n_rows * sweep.steps_below + 1e-9)
    cdef Descent descent
    descent.nodes = nodes + (starts[tree] * pair_bytes if sweep.small_nodes else 0)
    descent.sets, descent.cell_bits = walk.sets, sweep.cell_bits
    descent.n_cells, descent.zero_cell = walk.n_cells, 2 * walk.n_used
    descent.ahead = nodes + starts[following] * pair_bytes
    descent.end = nodes + starts[following + 1] * pair_bytes
    descent.pace = min(<size_t>(lines_per_step * IN_TURN * LINE) + 16, 2 * LINE)
    if lines_per_step > 1.5:
        descent.end = descent.ahead
    return descent


cdef inline void descend_tree(real* sums, const Sweep* sweep, Descent* descent, Py_ssize_t tree,
                              const Job* job, const SweepRoom* room, Py_ssize_t done) noexcept nogil:
    """From the nodes in `room.numbers`: add to the sums in hand, or if there are none use the leaves."""
    cdef const Leaves* leaves = job.leaves
    cdef const SmallNode* small = <const SmallNode*>descent.nodes
    cdef const real* values = <const real*>sweep.distinct_values
    cdef uint32_t* numbers = room.numbers
    cdef Py_ssize_t row, k, n_rows = job.n_rows, first_slot = 2 * leaves.split_starts[tree]
    if sweep.small_nodes:
        for row in range(n_rows):
            numbers[row] = slot_of(numbers[row]) - first_slot
        descend_block(descent, <const uint32_t*>room.cells + done * descent.n_cells, numbers, n_rows,
                      room.pending)
    else:
        descend_block(descent, <const uint64_t*>room.cells + done * descent.n_cells, numbers, n_rows,
                      room.pending)

    if sums and values:
        for row in range(n_rows):
            numbers[row] = small[numbers[row]].key
    elif sums and sweep.small_nodes:
        add_numbered(sums, <const real*>&small.key, 2, numbers, n_rows)
        return
    elif sums and leaves.width == 1:
        add_numbered(sums, <const real*>(<const uint64_t*>descent.nodes + 2), 8 // sizeof(real), numbers,
                     n_rows)
        return
    else:
        values = <const real*>leaves.value
        for row in range(n_rows):
            k = first_slot + numbers[row] if sweep.small_nodes else slot_of(numbers[row])
            numbers[row] = leaves.leaf_starts[tree] + ~leaves.children[k]
    if not sums:
        use_leaves(job, tree, numbers)
    for k in range(leaves.width if sums else 0):
        add_numbered(sums + k * room.span, values + k, leaves.width, numbers, n_rows)


cdef inline int run_from(const SweepTree* tree, Py_ssize_t most, const Job* job) noexcept nogil:
    """How many trees from this one on can be added in one pass."""
    cdef int n = 1
    if job.numbers or tree.ending not in (BY_SHUFFLES, BY_LOADS, BY_VECTORS):
        return 1
    while (n < min(most, HELD) and tree[n].ending == tree.ending and tree[n].output == tree.output
           and is_asked(job, tree + n) and (tree.ending != BY_SHUFFLES or tree[n].n_codes == tree.n_codes)):
        n += 1
    return n


cdef void use_codes(real* sums, const Sweep* sweep, const Stage* stage, Py_ssize_t first, Py_ssize_t end,
                    const Walk* walk, const Job* job, SweepRoom* room) noexcept nogil:
    """Tree by tree, for all the job's blocks."""
    cdef const SweepTree* tree
    cdef const uint8_t* codes
    cdef Py_ssize_t i = first, done, n_trees
    cdef Descent descent
    cdef bint in_hand
    cdef Job block
    while i < end:
        tree, codes, done = stage.trees + i, room.codes + (i - first) * CODE_BYTES, 0
        if not is_asked(job, tree):
            i += 1
            continue
        in_hand = sweep.width and not job.numbers and tree.ending != BY_LEAVES
        if room.output != (tree.output if in_hand else -1):
            trade_sums(sums, room.span, job, room.output, tree.output if in_hand else -1)
            room.output = tree.output if in_hand else -1
        n_trees = run_from(tree, end - i, job)
        if tree.ending == BY_DESCENT:
            descent = begin_descent(sweep, walk, job, tree.tree, tree[i + 1 < end].tree)
        while done < job.n_rows:
            block = rows_of(job, done, BLOCK)
            block.values += done * walk.n_used if job.leaves.constant else 0
            if tree.ending == BY_DESCENT:
                find_exits(stage, tree, &block, codes, room.numbers)
                descend_tree(sums + done if in_hand else <real*>NULL, sweep, &descent, tree.tree, &block,
                             room, done)
            elif in_hand:
                add_tables(sums + done, stage, tree, n_trees, &block, room, codes)
            elif tree.ending == BY_VECTORS and not job.numbers:
                add_vector_tables(stage, tree, n_trees, &block, codes)
            else:
                find_exits(stage, tree, &block, codes, room.numbers)
                use_leaves(&block, tree.tree, room.numbers)
            codes += sweep.batch * CODE_BYTES
            done += BLOCK
        i += n_trees


cdef inline void sweep_stages(real* sums, const Sweep* sweep, const Walk* walk, const Job* job,
                              SweepRoom* room) noexcept nogil:
    cdef const Stage* stage
    cdef Py_ssize_t i, b, first, end
    cdef Job block
    for i in range(sweep.n_stages):
        stage, first = sweep.stages + i, 0
        while first < stage.n_trees and job.first_tree < stage.end_tree and stage.first_tree < job.end_tree:
            end = min(first + sweep.batch, stage.n_trees)
            for b in range(room.span // BLOCK):
                block = rows_of(job, b * BLOCK, BLOCK)
                code_block(stage, first, end, &block, room, room.codes + b * sweep.batch * CODE_BYTES)
            use_codes(sums, sweep, stage, first, end, walk, job, room)
            first = end
    trade_sums(sums, room.span, job, room.output, -1)


cdef Py_ssize_t sweep_room(const Sweep* sweep, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_sweep_room(&end, sweep, walk, n_rows)
    return <Py_ssize_t>end


cdef void run_sweep(const Sweep* sweep, const Walk* walk, const Job* job) noexcept nogil:
    """Planes last for one block, so the job has more than one only if a batch is a whole stage."""
    cdef char* scratch = job.scratch
    cdef SweepRoom room = take_sweep_room(&scratch, sweep, walk, job.n_rows)
    cdef double* values
    cdef Py_ssize_t row
    for row in range(job.n_rows if sweep.descends or job.leaves.constant else 0):
        values = read_values(job, row)
        if sweep.small_nodes:
            fill_small_cells(walk, values, <uint32_t*>room.cells + row * walk.n_cells)
        elif sweep.descends:
            fill_cells(walk, values, <uint64_t*>room.cells + row * walk.n_cells)
    if job.leaves.wide:
        sweep_stages(<double*>room.sums, sweep, walk, job, &room)
    else:
        sweep_stages(<float*>room.sums, sweep, walk, job, &room)
