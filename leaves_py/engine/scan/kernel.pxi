# The scan: a tree in each byte lane of a vector, for a few rows. It needs byte shuffles, and a model whose
# columns of ranks fit in one table for them.
#
# A row is ranked once, a byte per column. A *slot* holds one node of each tree of a group, parents first.
# Each tree keeps a byte, its *turn*: 1 + the slot in which the row last went right, or 0. The row is at a
# node if it has the same turn as the path to that node, and its last turn names the exit that it takes.
# Set splits fail the comparison, and are turned right by masks that are ready-made for each rank of their
# feature. In an oblivious tree, a node that goes right adds its bit to the byte.
# Nearly perfect trees are padded to perfect ones, whose byte is the path so far. That selects one of each
# level's slots, so ranks are looked up once a level.
# A column has a rank for NaN (see `Columns`); where two columns a page would be too many, masks turn NaN too.

cdef enum:
    SCAN_ROWS = 4  # scanned together, so that a slot is loaded once for all

cdef enum Tested:
    PLAIN, WITH_FLIPS, OBLIVIOUS, PERFECT

cdef struct Scan:
    RowRanker thresholds, sets
    const int64_t* first_flips  # by column of sets: its row of masks for NaN; those for its ranks follow
    const int32_t* slot_starts  # by group of trees
    const part* slots
    const part* flips
    const ScanTree* trees
    const ScanTree* by_output
    const int64_t* output_starts
    const uint32_t* exits  # by byte, nodes of the walk; NULL for oblivious trees, whose bytes are leaves
    const void* values     # by byte
    const int32_t* numbers  # by byte, the trainer's number of the leaf
    Py_ssize_t n_nan_rows  # of masks for the columns of thresholds: one each, or none
    Py_ssize_t n_pieces, n_groups
    Py_ssize_t flip_parts  # in a row of masks
    bint descends, perfect

cdef struct ScanRoom:
    float* floats  # by column
    uint8_t* set_ranks
    uint8_t* ranks
    part* flips
    part* lanes  # by row and then group
    Descent descent


cdef inline ScanRoom take_scan_room(char** scratch, const Scan* scan, const Walk* walk,
                                    Py_ssize_t n_rows) noexcept nogil:
    cdef ScanRoom room
    room.floats = <float*>take(scratch, 8 * padded(max(scan.thresholds.n_columns, scan.sets.n_columns)))
    room.set_ranks = <uint8_t*>take(scratch, scan.sets.n_columns)
    room.ranks = <uint8_t*>take(scratch, n_rows * MOST_COLUMNS)
    room.flips = <part*>take(scratch, n_rows * scan.flip_parts * PART_BYTES)
    room.lanes = <part*>take(scratch, (n_rows * scan.n_groups + SCAN_ROWS) * PART_BYTES)
    room.descent = take_descent(scratch, walk, n_rows * scan.descends)
    return room


cdef inline void flip(const Scan* scan, Py_ssize_t row, part* flips, bint first) noexcept nogil:
    cdef const part* masks = scan.flips + row * scan.flip_parts
    cdef Py_ssize_t j, n = scan.flip_parts
    for j in range(n):
        flips[j] = masks[j] if first else flips[j] ^ masks[j]


cdef apart rank_row(const Scan* scan, const Row* row, const ScanRoom* room, uint8_t* ranks,
                    part* flips) noexcept nogil:
    cdef float* x = room.floats
    cdef Py_ssize_t i, j
    if scan.sets.n_columns:
        rank_one_row(&scan.sets, row, x, room.set_ranks)
    elif scan.n_nan_rows:
        memset(flips, 0, scan.flip_parts * PART_BYTES)
    for i in range(scan.sets.n_columns):
        flip(scan, scan.first_flips[i] + (x[i] == x[i]) + (room.set_ranks[i] ^ 0x80), flips, i == 0)
    rank_one_row(&scan.thresholds, row, x, ranks)
    for i in range(scan.n_nan_rows):
        if x[i] != x[i]:
            flip(scan, i, flips, False)
    if CHAINED:
        for i in range(scan.n_pieces - 1, 0, -1):
            for j in range(TABLE_STEP if i & 7 else 0):
                ranks[i * TABLE_STEP + j] ^= ranks[(i - 1) * TABLE_STEP + j]


cdef inline part scan_slot(const part* slots, const part* flips, Py_ssize_t slot, const uint8_t* ranks,
                           int size, part lanes, part turn, Tested tested) noexcept nogil:
    """A slot is three vectors: each node's column, the highest rank that goes left, and its turn or bit."""
    cdef const part* node = slots + 3 * slot
    cdef flags right = above(look_up(ranks, size, node[0]), node[1])
    if tested == WITH_FLIPS:
        right = flipped(right, <const uint8_t*>flips + slot * (PART_BYTES // 8))
    if tested == OBLIVIOUS:
        return where(right, lanes | node[2], lanes)
    return where(equal_among(right, lanes, node[2]), turn, lanes)


cdef inline void scan_levels(const Scan* scan, Py_ssize_t group, const uint8_t* ranks, int size, part* lanes,
                             int n_rows) noexcept nogil:
    """A slot of perfect trees is two vectors, the column and the rank. They are in heap order."""
    cdef const part* slots = scan.slots + 2 * scan.slot_starts[group]
    cdef const part* end = scan.slots + 2 * scan.slot_starts[group + 1]
    cdef part one = filled(0x0101010101010101ULL), parent
    cdef part path[SCAN_ROWS]
    cdef part column[SCAN_ROWS]
    cdef part limit[SCAN_ROWS]
    cdef flags right[SCAN_ROWS]  # the last turn, which `path` does not hold yet
    cdef flags here
    cdef Py_ssize_t _siblings, n_parents = 1
    cdef int j
    for j in range(n_rows):
        path[j], column[j], limit[j] = filled(0), slots[0], slots[1]
        right[j] = above(look_up(ranks + MOST_COLUMNS * j, size, column[j]), limit[j])
    slots += 2
    while slots < end:
        parent = filled(0)
        for _siblings in range(n_parents):
            for j in range(n_rows):
                here = equal(path[j], parent)
                column[j] = where(here, where(right[j], slots[2], slots[0]), column[j])
                limit[j] = where(here, where(right[j], slots[3], slots[1]), limit[j])
            parent, slots = parent + one, slots + 4
        for j in range(n_rows):
            path[j] = where(right[j], path[j] + path[j] + one, path[j] + path[j])
            right[j] = above(look_up(ranks + MOST_COLUMNS * j, size, column[j]), limit[j])
        n_parents *= 2
    for j in range(n_rows):
        lanes[j * scan.n_groups] = where(right[j], path[j] + path[j] + one, path[j] + path[j])


cdef inline void scan_perfect(const Scan* scan, const ScanRoom* room, int n_rows, int size) noexcept nogil:
    cdef int together = min(n_rows, 2 if PART_BYTES == 32 else SCAN_ROWS)  # AVX2 has half the registers
    cdef Py_ssize_t group, i
    for group in range(scan.n_groups):
        for i in range(n_rows // together):
            scan_levels(scan, group, room.ranks + MOST_COLUMNS * together * i, size,
                        room.lanes + together * i * scan.n_groups + group, together)


cdef inline void scan_groups(const Scan* scan, const ScanRoom* room, int n_rows, int size,
                             Tested tested) noexcept nogil:
    """Each step waits for the last on its lanes, so four run in turn: of four rows, or of four groups."""
    cdef part copy[SCAN_ROWS * 4 * PARTS]  # which can stay in registers
    cdef const uint8_t* ranks = <const uint8_t*>copy if TABLE_STEP == PART_BYTES else room.ranks
    cdef part lanes[SCAN_ROWS]
    cdef part turn
    cdef const int32_t* starts = scan.slot_starts  # padded with empty groups
    cdef const part* slots = scan.slots
    cdef Py_ssize_t group = 0, slot
    cdef int j, k, pitch = MOST_COLUMNS // PART_BYTES
    if tested == PERFECT:
        scan_perfect(scan, room, n_rows, size)
        return
    for j in range(n_rows):
        for k in range(size // PART_BYTES):
            copy[pitch * j + k] = (<const part*>room.ranks)[pitch * j + k]
    while group < scan.n_groups:
        for j in range(SCAN_ROWS):
            lanes[j] = filled(0)
        turn = filled(0)
        for slot in range(starts[group + 1] - starts[group]):
            turn = turn + filled(0x0101010101010101ULL)
            for j in range(SCAN_ROWS):
                if n_rows > 1:
                    lanes[j] = scan_slot(slots, room.flips + j * scan.flip_parts, starts[group] + slot,
                                         ranks + MOST_COLUMNS * j, size, lanes[j], turn, tested)
                elif slot < starts[group + j + 1] - starts[group + j]:
                    lanes[j] = scan_slot(slots, room.flips, starts[group + j] + slot, ranks, size, lanes[j],
                                         turn, tested)
        for j in range(SCAN_ROWS):
            room.lanes[group + (j * scan.n_groups if n_rows > 1 else j)] = lanes[j]
        group += 1 if n_rows > 1 else SCAN_ROWS


cdef inline void scan_sized(const Scan* scan, const ScanRoom* room, int n_rows, Tested tested) noexcept nogil:
    """See PIECES, in layout.py."""
    if scan.n_pieces == 1:
        scan_groups(scan, room, n_rows, TABLE_STEP, tested)
    elif scan.n_pieces == 2:
        scan_groups(scan, room, n_rows, 2 * TABLE_STEP, tested)
    elif TABLE_STEP == LANE and scan.n_pieces == 3:
        scan_groups(scan, room, n_rows, 3 * TABLE_STEP, tested)
    elif TABLE_STEP > LANE or scan.n_pieces == 4:
        scan_groups(scan, room, n_rows, 4 * TABLE_STEP, tested)
    elif scan.n_pieces == 6:
        scan_groups(scan, room, n_rows, 6 * LANE, tested)
    elif scan.n_pieces == 8:
        scan_groups(scan, room, n_rows, 8 * LANE, tested)
    elif scan.n_pieces == 12:
        scan_groups(scan, room, n_rows, 12 * LANE, tested)
    else:
        scan_groups(scan, room, n_rows, 16 * LANE, tested)


cdef inline void add_exits(real* sums, const Scan* scan, const Job* job, const uint8_t* lanes,
                           int n_rows) noexcept nogil:
    """An output at a time, so that its sums stay in registers."""
    cdef const real* values
    cdef const ScanTree* tree
    cdef const ScanTree* end
    cdef real totals[SCAN_ROWS]
    cdef Py_ssize_t output, stride = job.stride, row_lanes = PART_BYTES * scan.n_groups
    cdef int row
    for output in range(stride):
        tree = scan.by_output + scan.output_starts[output]
        end = scan.by_output + scan.output_starts[output + 1]
        while tree < end and tree.tree < job.first_tree:
            tree += 1
        while tree < end and (end - 1).tree >= job.end_tree:
            end -= 1
        for row in range(n_rows):
            totals[row] = sums[row * stride + output]
        while tree < end:
            values = <const real*>scan.values + tree.first_exit
            for row in range(n_rows):
                totals[row] += values[lanes[row * row_lanes + tree.lane]]
            tree += 1
        for row in range(n_rows):
            sums[row * stride + output] = totals[row]


cdef void add_vector_exits(const Scan* scan, const Job* job, const uint8_t* lanes) noexcept nogil:
    cdef const Leaves* leaves = job.leaves
    cdef Py_ssize_t tree = job.first_tree, pitch = leaves.width << 2 << leaves.wide
    cdef Coded coded
    coded.code_stride = PART_BYTES * scan.n_groups
    while tree < job.end_tree:
        coded.n_trees, coded.output = 0, leaves.output[tree]
        while tree < job.end_tree and coded.n_trees < VECTOR_TREES and leaves.output[tree] == coded.output:
            coded.leaves[coded.n_trees] = <const char*>scan.values + scan.trees[tree].first_exit * pitch
            coded.codes[coded.n_trees] = lanes + scan.trees[tree].lane
            coded.n_trees += 1
            tree += 1
        add_coded(&coded, job)


cdef void write_exits(const Scan* scan, const Job* job, const uint8_t* lanes) noexcept nogil:
    cdef const ScanTree* trees = scan.trees + job.first_tree
    cdef const int32_t* numbers = scan.numbers
    cdef int32_t* out = <int32_t*>job.out
    cdef Py_ssize_t _row, tree, n_trees = job.stride
    for _row in range(job.n_rows):
        for tree in range(n_trees):
            out[tree] = numbers[trees[tree].first_exit + lanes[trees[tree].lane]]
        out, lanes = out + n_trees, lanes + PART_BYTES * scan.n_groups


cdef apart walk_from_exits(const Scan* scan, const Job* job, ScanRoom* room) noexcept nogil:
    cdef Py_ssize_t n_rows = job.n_rows, first = job.first_tree, n, i, row, n_open, before
    cdef const Node* nodes = room.descent.walk.nodes
    cdef const ScanTree* trees
    cdef const uint32_t* exits = scan.exits
    cdef const uint8_t* lanes
    cdef Pairs pairs = room.descent.open
    cdef uint32_t* node = room.descent.all.node
    cdef uint32_t exit
    while first < job.end_tree:
        n, n_open, trees = min(BLOCK // n_rows, job.end_tree - first), 0, scan.trees + first
        for row in range(n_rows):
            lanes, before = <const uint8_t*>(room.lanes + row * scan.n_groups), n_open
            for i in range(n):
                exit = trees[i].first_exit + lanes[trees[i].lane]
                if exits:
                    exit, pairs.place[n_open] = exits[exit], i * n_rows + row
                    prefetch(nodes + exit % OPEN)
                    n_open += exit // OPEN
                node[i * n_rows + row] = exit
            for i in range(before, n_open):
                pairs.node[i], pairs.cells[i] = node[pairs.place[i]] - OPEN, row * room.descent.walk.n_cells
        descend(&room.descent, n_open)
        if exits:
            use_nodes(&room.descent, first, n)
        for i in range(0 if exits else n):
            use_leaves(job, first + i, node + i * n_rows)
        first += n


cdef inline void scan_rows(const Scan* scan, const Job* job, ScanRoom* room, int n_rows) noexcept nogil:
    cdef Row read
    cdef int row
    room.descent.job, room.descent.rounded = job, False
    for row in range(n_rows):
        read = read_floats(job, row, scan.descends and room.descent.walk.n_set_features)
        rank_row(scan, &read, room, room.ranks + MOST_COLUMNS * row, room.flips + row * scan.flip_parts)
        if scan.descends:
            fill_cells(&room.descent, row, &read)
    if not scan.exits:
        scan_sized(scan, room, n_rows, OBLIVIOUS)
    elif scan.perfect:
        scan_sized(scan, room, n_rows, PERFECT)
    elif scan.flip_parts:
        scan_sized(scan, room, n_rows, WITH_FLIPS)
    else:
        scan_sized(scan, room, n_rows, PLAIN)
    cdef bint vectors = job.leaves.width << 2 << job.leaves.wide >= SHORTEST_VECTOR
    if job.numbers and scan.numbers:
        write_exits(scan, job, <const uint8_t*>room.lanes)
    elif job.numbers or not scan.values or (job.leaves.width > 1 and not vectors):
        walk_from_exits(scan, job, room)
    elif vectors:
        add_vector_exits(scan, job, <const uint8_t*>room.lanes)
    elif job.leaves.wide:
        add_exits(<double*>job.out, scan, job, <const uint8_t*>room.lanes, n_rows)
    else:
        add_exits(<float*>job.out, scan, job, <const uint8_t*>room.lanes, n_rows)


cdef Py_ssize_t scan_room(const Scan* scan, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_scan_room(&end, scan, walk, min(n_rows, SCAN_ROWS))
    return <Py_ssize_t>end


cdef apart run_scan(const Scan* scan, const Walk* walk, const Job* job) noexcept nogil:
    cdef char* scratch = job.scratch
    cdef ScanRoom room = take_scan_room(&scratch, scan, walk, min(job.n_rows, SCAN_ROWS))
    cdef Py_ssize_t done = 0
    cdef Job rows
    while SHUFFLES and done < job.n_rows:
        if job.n_rows - done >= SCAN_ROWS:
            rows = rows_of(job, done, SCAN_ROWS)
            scan_rows(scan, &rows, &room, SCAN_ROWS)
        else:
            rows = rows_of(job, done, 1)
            scan_rows(scan, &rows, &room, 1)
        done += rows.n_rows
