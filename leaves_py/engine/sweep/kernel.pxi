# The sweep: scores a block of up to 512 rows with one bit operation per node (docs/architecture.md).
#
# Ranks become a plane per distinct test. Each tree's crown turns those into a byte per row, the code of
# the exit that the row takes: by steps, or in registers if it is nearly perfect. The code indexes a table
# of values, or gives the node from which the walk goes on. A large model is cut into stages of
# consecutive trees, each with its own tests, to bound scratch memory. It accepts every model.

cdef enum:
    HELD = 8  # trees whose values are added in one pass over the rows, where there are no byte tables

cdef struct SweepTree:
    int32_t tree, output
    int32_t n_steps  # to run first: they make the planes of this tree and of a few after it
    int32_t first_served, last_served  # the lowest and highest numbers among those trees
    int32_t first_plane, n_planes  # if it is swept by steps
    int32_t first_listed, depth  # if it is swept as a perfect or oblivious tree
    int32_t first_code, n_codes  # in `exits` and `values`
    int32_t whole  # every exit is a leaf

cdef struct Stage:
    Ranker ranker
    const int32_t* test_starts  # by page
    const Test* tests
    const int32_t* term_starts  # by set
    const uint32_t* terms
    const Step* steps
    const uint32_t* listed  # byte offsets of planes: a list for planes of 16, of 32 and of 64 bytes
    const SweepTree* trees  # grouped by output
    const uint32_t* exits  # nodes of the walk, with the top bit set where the tree goes on
    const uint8_t* values  # a table for each number in a leaf; -0.0, which changes no sum, at open exits
    Py_ssize_t n_listed, n_sets, n_trees, first_tree, end_tree, first_test_plane, n_planes

cdef struct Sweep:
    const Stage* stages
    Py_ssize_t n_stages, most_pages, most_planes
    Py_ssize_t width  # of the leaves, or 0 if they are too wide for tables
    bint walks  # some tree is larger than its crown

cdef struct SweepRoom:
    uint8_t* ranks
    part* planes  # zeros, ones, the trees' work planes, tests, sets
    part* tables
    uint8_t* codes
    char* sums  # a block for each output of one tree
    uint32_t* open_rows
    Pairs pairs


cdef inline SweepRoom take_sweep_room(char** scratch, const Sweep* sweep, const Walk* walk,
                                      Py_ssize_t n_rows) noexcept nogil:
    cdef SweepRoom room
    room.sums = take(scratch, sweep.width * BLOCK * 8)
    room.open_rows = <uint32_t*>take(scratch, (BLOCK + CHUNK) * 4)
    room.codes = <uint8_t*>take(scratch, HELD * BLOCK)
    room.tables = <part*>take(scratch, TABLE_PLANES * BLOCK // 8)
    room.planes = <part*>take(scratch, sweep.most_planes * (BLOCK // 8))
    room.ranks = <uint8_t*>take(scratch, sweep.most_pages * BLOCK)
    room.pairs = take_pairs(scratch, walk, n_rows * sweep.walks)
    return room


cdef inline void make_planes(const Stage* stage, const SweepRoom* room, int parts) noexcept nogil:
    cdef part* out = room.planes + stage.first_test_plane * parts
    cdef Py_ssize_t i, n
    cdef int w
    for w in range(parts):
        room.planes[w], room.planes[parts + w] = filled(0), ~filled(0)
    for i in range(stage.ranker.n_pages):
        n = stage.test_starts[i + 1] - stage.test_starts[i]
        fill_tables(<const part*>(room.ranks + i * BLOCK), stage.ranker.pages[i].levels, room.tables, parts)
        make_tests(room.tables, stage.tests + stage.test_starts[i], n, out, parts)
        out += n * parts
    for i in range(stage.n_sets):
        n = stage.term_starts[i + 1] - stage.term_starts[i]
        make_set(room.planes, stage.terms + stage.term_starts[i], n, out + i * parts, parts)


cdef inline void add_by_bytes(real* sums, const part* codes, const uint8_t* table, int size,
                              Py_ssize_t n_rows) noexcept nogil:
    cdef part held[32]  # a copy that the sums cannot alias, and that can stay in registers
    cdef Py_ssize_t k
    for k in range(size * <int>sizeof(real) // PART_BYTES):
        held[k] = (<const part*>table)[k]
    for k in range((n_rows + CHUNK - 1) // CHUNK):
        add_values(sums + CHUNK * k, codes[k], <const uint8_t*>held, size, sizeof(real))


cdef inline void add_by_loads(real* sums, const uint8_t* codes, const uint8_t** tables, int n_trees,
                              Py_ssize_t n_rows) noexcept nogil:
    cdef const real* table[HELD]
    cdef Py_ssize_t row
    cdef real total
    cdef int j
    for j in range(n_trees):
        table[j] = <const real*>tables[j]
    for row in range(n_rows):
        total = sums[row]
        for j in range(n_trees):
            total += table[j][codes[j * BLOCK + row]]
        sums[row] = total


cdef void add_tables(real* sums, const uint8_t* codes, const uint8_t** tables, int n_trees, int size,
                     Py_ssize_t n_rows) noexcept nogil:
    cdef int j = 0
    if BYTE_TABLES:
        if size == 64:
            add_by_bytes(sums, <const part*>codes, tables[0], 64, n_rows)
        elif size == 128:
            add_by_bytes(sums, <const part*>codes, tables[0], 128, n_rows)
        else:
            add_by_bytes(sums, <const part*>codes, tables[0], 256, n_rows)
    elif n_trees == HELD:
        add_by_loads(sums, codes, tables, HELD, n_rows)
    else:
        if n_trees >= 4:
            add_by_loads(sums, codes, tables, 4, n_rows)
            j = 4
        for j in range(j, n_trees):
            add_by_loads(sums, codes + j * BLOCK, tables + j, 1, n_rows)


cdef struct Adder:
    # Adds tables of values to the sums in hand, in the order in which they come.
    const uint8_t* tables[HELD]
    int sizes[HELD]
    int n_held, output


cdef inline void add_held(Adder* adder, const Job* job, const SweepRoom* room) noexcept nogil:
    cdef Py_ssize_t k
    cdef int j, n_held = adder.n_held, size = adder.sizes[0]
    for k in range(job.leaves.width if adder.n_held else 0):
        if job.leaves.wide:
            add_tables(<double*>room.sums + k * BLOCK, room.codes, adder.tables, n_held, size, job.n_rows)
        else:
            add_tables(<float*>room.sums + k * BLOCK, room.codes, adder.tables, n_held, size, job.n_rows)
        for j in range(adder.n_held):
            adder.tables[j] += adder.sizes[j] * (4 << job.leaves.wide)
    adder.n_held = 0


cdef inline void trade_sums(real* sums, const Job* job, int old, int new) noexcept nogil:
    cdef real* out = <real*>job.out
    cdef Py_ssize_t row, k, stride = job.stride, n = job.n_rows
    for k in range(job.leaves.width):
        if old >= 0:
            for row in range(n):
                out[row * stride + old + k] = sums[k * BLOCK + row]
    for k in range(job.leaves.width):
        if new >= 0:
            for row in range(n):
                sums[k * BLOCK + row] = out[row * stride + new + k]
            memset(sums + k * BLOCK + n, 0, (-n & (CHUNK - 1)) * sizeof(real))  # stray subnormals are slow


cdef void turn_to(Adder* adder, const Job* job, const SweepRoom* room, int output) noexcept nogil:
    """Put the sums in hand back into the result, and take those of another output, or of none (-1)."""
    add_held(adder, job, room)
    if job.leaves.wide:
        trade_sums(<double*>room.sums, job, adder.output, output)
    else:
        trade_sums(<float*>room.sums, job, adder.output, output)
    adder.output = output


cdef inline Py_ssize_t list_open_rows(const uint32_t* exits, const uint8_t* codes, Py_ssize_t n_rows,
                                      uint32_t* rows) noexcept nogil:
    cdef part flags[16]
    cdef Py_ssize_t i, n = 0
    if BYTE_TABLES:
        for i in range(256):
            (<uint8_t*>flags)[i] = exits[i] >> 24
        for i in range((n_rows + CHUNK - 1) // CHUNK):
            n += list_flagged(rows + n, (<part*>codes)[i], <uint8_t*>flags, CHUNK * i, n_rows - CHUNK * i)
    else:
        for i in range(n_rows):
            rows[n] = i
            n += exits[codes[i]] >> 31
    return n


cdef void add_open_exits(real* sums, const uint32_t* exits, const uint8_t* codes, const Walk* walk,
                         Py_ssize_t n_rows, const SweepRoom* room) noexcept nogil:
    """Walk on with the rows whose exit is not a leaf, and add their leaves."""
    cdef Pairs pairs = room.pairs
    cdef uint32_t* rows = room.open_rows
    cdef Py_ssize_t i, n = list_open_rows(exits, codes, n_rows, rows)
    cdef uint32_t row, node, n_cells = walk.n_cells
    cdef const uint64_t* nodes = walk.nodes
    for i in range(n):
        row = rows[i]
        node = exits[codes[row]] & 0x7FFFFFFFU
        pairs.node[i], pairs.row_cells[i] = node, row * n_cells
        prefetch(nodes + node)
    descend(walk, pairs, n, 1, False)
    for i in range(n):
        sums[rows[i]] += (<const real*>(nodes + 2 + pairs.node[i]))[0]


cdef void follow_exits(const Stage* stage, const SweepTree* tree, const Walk* walk, const Job* job,
                       const SweepRoom* room) noexcept nogil:
    cdef const uint32_t* exits = stage.exits + tree.first_code
    cdef const uint8_t* codes = room.codes
    cdef uint32_t* node = room.pairs.node
    cdef uint32_t first_leaf = job.leaves.leaf_starts[tree.tree]
    cdef Py_ssize_t row, n_rows = job.n_rows
    if job.leaves.children:
        for row in range(n_rows):
            node[row] = exits[codes[row]] & 0x7FFFFFFFU
        if not tree.whole:
            place_rows(walk, room.pairs, 1, n_rows)
            descend(walk, room.pairs, n_rows, 0, False)
        use_nodes(walk, job, node, tree.tree, 1)
    else:
        for row in range(n_rows):
            node[row] = first_leaf + codes[row] + (0 if tree.whole else codes[BLOCK + row] << 8)
        use_leaves(job, tree.tree, node)


cdef inline void sweep_trees(const Stage* stage, const Walk* walk, const Job* job, const SweepRoom* room,
                             int parts) noexcept nogil:
    cdef const Step* step = stage.steps
    cdef const uint32_t* lists = stage.listed + parts * PART_BYTES // 32 * stage.n_listed
    cdef const SweepTree* tree
    cdef uint8_t* codes
    cdef Py_ssize_t i, code_bytes = job.leaves.width * (4 << job.leaves.wide)
    cdef bint by_table, tabled = stage.values != NULL and not job.numbers
    cdef Adder adder
    memset(&adder, 0, sizeof(adder))
    adder.output = -1
    for i in range(stage.n_trees):
        tree = stage.trees + i
        if tree.first_served < job.end_tree and tree.last_served >= job.first_tree:
            run_steps(room.planes, step, tree.n_steps, parts)
        step += tree.n_steps
        if not job.first_tree <= tree.tree < job.end_tree:
            continue
        by_table = tabled and (tree.whole or (job.plain and job.leaves.children != NULL))
        if adder.output != (tree.output if by_table else -1):
            turn_to(&adder, job, room, tree.output if by_table else -1)
        codes = room.codes + adder.n_held * BLOCK
        if tree.n_planes:
            gray_codes(room.planes + tree.first_plane * parts, tree.n_planes, <part*>codes, parts)
        else:
            listed_codes(room.planes, lists + tree.first_listed, tree.depth, <part*>codes, parts)
            if not tree.whole and not tree.depth:
                listed_codes(room.planes, lists + tree.first_listed + 8, 0, <part*>(codes + BLOCK), parts)
        if not by_table:
            follow_exits(stage, tree, walk, job, room)
            continue
        adder.tables[adder.n_held] = stage.values + tree.first_code * code_bytes
        adder.sizes[adder.n_held] = tree.n_codes
        adder.n_held += 1
        if BYTE_TABLES or adder.n_held == HELD or not tree.whole:
            add_held(&adder, job, room)
        if not tree.whole and job.leaves.wide:
            add_open_exits(<double*>room.sums, stage.exits + tree.first_code, codes, walk, job.n_rows, room)
        elif not tree.whole:
            add_open_exits(<float*>room.sums, stage.exits + tree.first_code, codes, walk, job.n_rows, room)
    turn_to(&adder, job, room, -1)


cdef inline void sweep_stage(const Stage* stage, const Walk* walk, const Job* job, const SweepRoom* room,
                             int parts) noexcept nogil:
    make_planes(stage, room, parts)
    sweep_trees(stage, walk, job, room, parts)


cdef Py_ssize_t sweep_room(const Sweep* sweep, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_sweep_room(&end, sweep, walk, n_rows)
    return <Py_ssize_t>end


cdef void run_sweep(const Sweep* sweep, const Walk* walk, const Job* job) noexcept nogil:
    """The job has at most BLOCK rows."""
    cdef char* scratch = job.scratch
    cdef SweepRoom room = take_sweep_room(&scratch, sweep, walk, job.n_rows)
    cdef const Stage* stage
    cdef Py_ssize_t i
    if sweep.walks:
        read_cells(walk, job, room.pairs.cells)
    elif job.leaves.constant:
        for i in range(job.n_rows):
            read_row(job.source, job.start + i, job.values + i * walk.n_used)
    for i in range(sweep.n_stages):
        stage = sweep.stages + i
        if stage.end_tree <= job.first_tree or stage.first_tree >= job.end_tree:
            continue
        if job.source.indptr:
            rank_sparse(&stage.ranker, job, room.ranks)
        else:
            rank_dense(&stage.ranker, job, room.ranks)
        if PARTS > 1 and job.n_rows <= 8 * PART_BYTES:
            sweep_stage(stage, walk, job, &room, 1)
        elif PARTS > 2 and job.n_rows <= 16 * PART_BYTES:
            sweep_stage(stage, walk, job, &room, 2)
        else:
            sweep_stage(stage, walk, job, &room, PARTS)
