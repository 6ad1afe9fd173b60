# The scan: a tree in each byte lane of a vector, for a few rows. It needs byte shuffles, and a model whose
# columns of ranks fit in four vectors: 256 with AVX-512, 128 with AVX2.
#
# A row is ranked once, a byte per column. Each tree keeps a byte: the lowest exit of its crown that is
# still possible. A slot holds one node of each tree of a group, parents first. Where a tree stands at the
# node's first exit and the test goes right, it moves to the node's middle exit. Set splits fail the
# comparison, and are turned right by masks that are ready-made for each rank of their feature.
# A column ranks NaN lowest or highest; where two columns a page would be too many, masks turn NaN too.

cdef enum:
    SCAN_ROWS = 4  # scanned together, so that a slot is loaded once for all
    SCAN_BOUNDS = 16 + 256  # of a column: every 16th boundary, then all

cdef struct ScanColumn:
    int32_t used, nan_rank
    int32_t nan_flip  # its row of masks for NaN, or -1; a column of set splits has those for its ranks next

cdef struct ScanTree:
    uint32_t lane, first_exit

cdef struct Scan:
    const ScanColumn* columns
    const double* bounds
    const int32_t* slot_starts  # by group of trees
    const part* slots
    const part* flips
    const ScanTree* trees
    const uint32_t* exits
    const void* values
    Py_ssize_t n_ranked, n_columns, n_groups
    Py_ssize_t flip_parts  # in a row of masks
    bint walks

cdef struct ScanRoom:
    uint8_t* ranks
    part* flips
    part* lanes  # the exits, by row and then group
    Pairs pairs


cdef inline ScanRoom take_scan_room(char** scratch, const Scan* scan, const Walk* walk,
                                    Py_ssize_t n_rows) noexcept nogil:
    cdef ScanRoom room
    room.ranks = <uint8_t*>take(scratch, n_rows * 4 * PART_BYTES)
    room.flips = <part*>take(scratch, n_rows * scan.flip_parts * PART_BYTES)
    room.lanes = <part*>take(scratch, (n_rows * scan.n_groups + SCAN_ROWS) * PART_BYTES)
    room.pairs = take_pairs(scratch, walk, n_rows * scan.walks)
    return room


cdef inline int scan_rank(const Scan* scan, Py_ssize_t column, double x) noexcept nogil:
    cdef const double* bounds = scan.bounds + column * SCAN_BOUNDS
    cdef int coarse = 16 * count16(bounds, x)
    return coarse + count16(bounds + 16 + coarse, x)


cdef inline void flip(const Scan* scan, Py_ssize_t row, part* flips, bint first) noexcept nogil:
    cdef const part* masks = scan.flips + row * scan.flip_parts
    cdef Py_ssize_t j, n = scan.flip_parts
    for j in range(n):
        flips[j] = masks[j] if first else flips[j] ^ masks[j]


cdef void rank_row(const Scan* scan, const double* values, uint8_t* ranks, part* flips) noexcept nogil:
    cdef const ScanColumn* columns = scan.columns
    cdef Py_ssize_t i, n_ranked = scan.n_ranked
    cdef double x
    for i in range(n_ranked):
        x = values[columns[i].used]
        ranks[i] = scan_rank(scan, i, x) | (columns[i].nan_rank & -(x != x))
    for i in range(n_ranked, scan.n_columns):
        x = values[columns[i].used]
        flip(scan, columns[i].nan_flip + (x == x) + scan_rank(scan, i, x), flips, i == n_ranked)
    if n_ranked and columns[0].nan_flip >= 0:
        if n_ranked == scan.n_columns:
            memset(flips, 0, scan.flip_parts * PART_BYTES)
        for i in range(n_ranked):
            if values[columns[i].used] != values[columns[i].used]:
                flip(scan, columns[i].nan_flip, flips, False)


cdef inline part scan_slot(const part* slots, const part* flips, Py_ssize_t slot, const part* ranks, int size,
                           part lanes, bint sets) noexcept nogil:
    return scan_step(lanes, <const uint8_t*>ranks, size, slots + 4 * slot,
                     <const uint8_t*>flips + slot * (PART_BYTES // 8) if sets else NULL)


cdef inline void scan_groups(const Scan* scan, const ScanRoom* room, int n_rows, int size,
                             bint sets) noexcept nogil:
    """Each step waits for the last on its lanes, so four run in turn: of four rows, or of four groups."""
    cdef part ranks[SCAN_ROWS * 4]  # a copy that can stay in registers
    cdef part lanes[SCAN_ROWS]
    cdef const int32_t* starts = scan.slot_starts  # padded with empty groups
    cdef Py_ssize_t group = 0, slot
    cdef int j, k
    for j in range(n_rows):
        for k in range(size // PART_BYTES):
            ranks[4 * j + k] = (<const part*>room.ranks)[4 * j + k]
    while group < scan.n_groups:
        for j in range(SCAN_ROWS):
            lanes[j] = filled(0)
        for slot in range(starts[group + 1] - starts[group]):
            for j in range(SCAN_ROWS):
                if n_rows > 1:
                    lanes[j] = scan_slot(scan.slots, room.flips + j * scan.flip_parts, starts[group] + slot,
                                         ranks + 4 * j, size, lanes[j], sets)
                elif slot < starts[group + j + 1] - starts[group + j]:
                    lanes[j] = scan_slot(scan.slots, room.flips, starts[group + j] + slot, ranks, size,
                                         lanes[j], sets)
        for j in range(SCAN_ROWS):
            room.lanes[group + (j * scan.n_groups if n_rows > 1 else j)] = lanes[j]
        group += 1 if n_rows > 1 else SCAN_ROWS


cdef inline void scan_sized(const Scan* scan, const ScanRoom* room, int n_rows, bint sets) noexcept nogil:
    if scan.n_ranked <= PART_BYTES:
        scan_groups(scan, room, n_rows, PART_BYTES, sets)
    elif scan.n_ranked <= 2 * PART_BYTES:
        scan_groups(scan, room, n_rows, 2 * PART_BYTES, sets)
    else:
        scan_groups(scan, room, n_rows, 4 * PART_BYTES, sets)


cdef inline void add_exits(real* sums, const Scan* scan, const Job* job, const uint8_t* lanes,
                           int n_rows) noexcept nogil:
    cdef const real* values
    cdef const uint8_t* lane
    cdef real totals[SCAN_ROWS]
    cdef Py_ssize_t tree, stride = job.stride, row_lanes = PART_BYTES * scan.n_groups
    cdef int row
    if stride == 1:
        for row in range(n_rows):
            totals[row] = sums[row]
        for tree in range(job.first_tree, job.end_tree):
            values = <const real*>scan.values + scan.trees[tree].first_exit
            lane = lanes + scan.trees[tree].lane
            for row in range(n_rows):
                totals[row] += values[lane[row * row_lanes]]
        for row in range(n_rows):
            sums[row] = totals[row]
    else:
        for tree in range(job.first_tree, job.end_tree):
            values = <const real*>scan.values + scan.trees[tree].first_exit
            lane = lanes + scan.trees[tree].lane
            for row in range(n_rows):
                sums[row * stride + job.leaves.output[tree]] += values[lane[row * row_lanes]]


cdef void walk_from_exits(const Scan* scan, const Walk* walk, const Job* job,
                          const ScanRoom* room) noexcept nogil:
    cdef Py_ssize_t n_rows = job.n_rows, first = job.first_tree, most = PAIRS // n_rows, n, i, row
    cdef const ScanTree* tree
    cdef const uint8_t* lanes
    if scan.walks and n_rows > 1:
        place_rows(walk, room.pairs, min(most, job.end_tree - first), n_rows)
    while first < job.end_tree:
        n = min(most, job.end_tree - first)
        for row in range(n_rows):
            lanes = <const uint8_t*>(room.lanes + row * scan.n_groups)
            for i in range(n):
                tree = scan.trees + first + i
                room.pairs.node[i * n_rows + row] = scan.exits[tree.first_exit + lanes[tree.lane]]
        if scan.walks:
            descend(walk, room.pairs, n * n_rows, 0, n_rows == 1)
        use_nodes(walk, job, room.pairs.node, first, n)
        first += n


cdef inline void scan_rows(const Scan* scan, const Walk* walk, const Job* job, const ScanRoom* room,
                           int n_rows) noexcept nogil:
    cdef double* values
    cdef int row
    for row in range(n_rows):
        values = job.values + (row * walk.n_used if job.leaves.constant else 0)
        read_row(job.source, job.start + row, values)
        rank_row(scan, values, room.ranks + 4 * PART_BYTES * row, room.flips + row * scan.flip_parts)
        if scan.walks:
            fill_cells(walk, values, room.pairs.cells + row * walk.n_cells)
    if scan.flip_parts:
        scan_sized(scan, room, n_rows, True)
    else:
        scan_sized(scan, room, n_rows, False)
    if scan.walks or not job.plain:
        walk_from_exits(scan, walk, job, room)
    elif job.leaves.wide:
        add_exits(<double*>job.out, scan, job, <const uint8_t*>room.lanes, n_rows)
    else:
        add_exits(<float*>job.out, scan, job, <const uint8_t*>room.lanes, n_rows)


cdef Py_ssize_t scan_room(const Scan* scan, const Walk* walk, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_scan_room(&end, scan, walk, min(n_rows, SCAN_ROWS))
    return <Py_ssize_t>end


cdef void run_scan(const Scan* scan, const Walk* walk, const Job* job) noexcept nogil:
    cdef char* scratch = job.scratch
    cdef ScanRoom room = take_scan_room(&scratch, scan, walk, min(job.n_rows, SCAN_ROWS))
    cdef Py_ssize_t done = 0
    cdef Job rows
    while SHUFFLES and done < job.n_rows:
        if job.n_rows - done >= SCAN_ROWS:
            rows = rows_of(job, done, SCAN_ROWS)
            scan_rows(scan, walk, &rows, &room, SCAN_ROWS)
        else:
            rows = rows_of(job, done, 1)
            scan_rows(scan, walk, &rows, &room, 1)
        done += rows.n_rows
