# The ladder: takes pairs of a tree and a row down a level at a time, a byte each, by shuffles alone. It needs
# a model without sets, whose ranks fit in 256 columns.
#
# A *tile* of 16 vectors has 16 rows of one tree in each lane. A shuffle then looks the rows' nodes up in
# that tree's tables for the level. Transposed, a lane has 16 trees of one row, and a shuffle looks up the
# ranks that they test. The *broad* form, for large trees, gives each a whole vector, where shuffles span it.
#
# A pair's *state* is two bytes: a chunk of the level's tables, and a place in it. A node's entry holds its
# column, its highest rank that goes left, and the state of its left child. At a leaf, the high byte turns
# negative, so that no chunk matches it again, and the other 15 bits are the leaf's code.

cdef enum:
    GROUPS = 2 + PART_BYTES // 64 * 2  # of rows, which share each load of a table: as registers allow

cdef struct Ladder:
    Ranker ranker
    const LadderColumn* columns  # in pieces of 16
    const int64_t* level_starts
    const int64_t* chunk_starts
    const part* tables  # by level, vector of the tile, and chunk
    const LadderTree* trees
    const uint32_t* exits  # by code
    const void* values     # likewise, if leaves are single numbers
    Py_ssize_t n_pieces, n_trees, span
    bint broad

cdef struct Rung:  # the pairs of one vector, and the entry of each
    part tested  # the column, and then the rank there
    part limit, low, high

cdef struct LadderRoom:
    float* floats
    uint8_t* ranks
    part* rows  # by group of rows, piece of the columns, and row in a lane


cdef inline int group_rows(bint broad) noexcept nogil:
    return PART_BYTES if broad else LANE


cdef inline int trees_of_vector(bint broad) noexcept nogil:
    return 1 if broad else LANES


cdef inline LadderRoom take_ladder_room(char** scratch, const Ladder* ladder,
                                        Py_ssize_t n_rows) noexcept nogil:
    cdef LadderRoom room
    cdef Py_ssize_t n_groups = min(n_rows, ladder.span) // group_rows(ladder.broad) + 1
    room.rows = <part*>take(scratch, n_groups * ladder.n_pieces * LANE * PART_BYTES)
    room.floats = <float*>take(scratch, STRIP_BYTES)
    room.ranks = <uint8_t*>take(scratch, ladder.ranker.n_pages * BLOCK)
    return room


cdef apart turn_ranks(const Ladder* ladder, const uint8_t* ranks, part* rows) noexcept nogil:
    """From a group's ranks by page, to lanes of 16 columns for each row, XORed with the 16 before."""
    cdef const LadderColumn* column = ladder.columns
    cdef Py_ssize_t piece
    cdef part tile[LANE]
    cdef part before[LANE]
    cdef part rank
    cdef int j
    for j in range(LANE):
        before[j] = filled(0)
    for piece in range(ladder.n_pieces):
        for j in range(LANE):
            rank = load_lanes(<const char*>ranks + column[j].page * BLOCK, LANE * ladder.broad)
            rank = where(equal(rank, bytes_of(column[j].top)), bytes_of(column[j].nan_rank), rank)
            tile[j] = rank ^ bytes_of(0x80)  # compared as signed
        interleave(tile, LANE)
        for j in range(LANE):
            rows[LANE * piece + j] = tile[j] ^ before[j] if piece & 7 else tile[j]
            before[j] = tile[j]
        column += LANE


cdef inline part next_low(const Rung* rung) noexcept nogil:
    return where(above(rung.tested, rung.limit), rung.low | bytes_of(1), rung.low)


cdef inline bint find_entries(Rung* tile, const part* tables, const int64_t* starts, int n_groups,
                              bint broad) noexcept nogil:
    """Steps down, and looks up the new level. Says whether any pair has more than one step to go."""
    cdef Rung found[GROUPS]
    cdef part low[GROUPS]
    cdef part high[GROUPS]
    cdef part done = ~filled(0), chunk, seed
    cdef flags here
    cdef Py_ssize_t _chunk
    cdef int j, g, size = 1 + broad
    tables += starts[0] * 4 * size
    for j in range(LANE):
        for g in range(n_groups):
            low[g], high[g] = next_low(tile + LANE * g + j), tile[LANE * g + j].high
            here, seed = above(filled(0), high[g]), low[g] if broad else filled(0)
            found[g].tested, found[g].limit = seed, where(here, bytes_of(127), seed)
            found[g].low, found[g].high = where(here, low[g], seed), where(here, high[g], seed)
        chunk = filled(0)
        for _chunk in range(starts[j + 1] - starts[j]):
            for g in range(n_groups):
                here = equal(high[g], chunk)
                found[g].tested = pick(here, tables, low[g], found[g].tested, broad)
                found[g].limit = pick(here, tables + size, low[g], found[g].limit, broad)
                found[g].low = pick(here, tables + 2 * size, low[g], found[g].low, broad)
                found[g].high = pick(here, tables + 3 * size, low[g], found[g].high, broad)
            tables, chunk = tables + 4 * size, chunk + bytes_of(1)
        for g in range(n_groups):
            tile[LANE * g + j] = found[g]
            done &= found[g].high
    return bits_of(above(done, bytes_of(0xFF))) != 0


cdef inline void ranks_in(Rung* tile, const part* rows, Py_ssize_t n_pieces) noexcept nogil:
    """A shuffle gives zero once its index has gone negative, so the XOR of the pieces telescopes."""
    cdef part columns[LANE]
    cdef part rest, found
    cdef Py_ssize_t piece
    cdef int j
    for j in range(LANE):
        columns[j] = tile[j].tested
    interleave(columns, LANE)
    for j in range(LANE):
        rest, found = columns[j], filled(0)
        for piece in range(n_pieces):
            rest = columns[j] ^ bytes_of(0x80) if piece == 8 else rest
            found ^= shuffled(rows[LANE * piece + j], rest)
            rest = less_a_lane(rest)
        columns[j] = found
    interleave(columns, LANE)
    for j in range(LANE):
        tile[j].tested = columns[j]


cdef apart find_ranks(Rung* tile, const part* rows, Py_ssize_t n_pieces) noexcept nogil:
    """See PIECES, in layout.py."""
    if n_pieces == 1:
        ranks_in(tile, rows, 1)
    elif n_pieces == 2:
        ranks_in(tile, rows, 2)
    elif n_pieces == 3:
        ranks_in(tile, rows, 3)
    elif n_pieces == 4:
        ranks_in(tile, rows, 4)
    elif n_pieces == 6:
        ranks_in(tile, rows, 6)
    elif n_pieces == 8:
        ranks_in(tile, rows, 8)
    elif n_pieces == 12:
        ranks_in(tile, rows, 12)
    else:
        ranks_in(tile, rows, 16)


cdef inline void climb_down(const Ladder* ladder, Py_ssize_t number, Rung* tile, const part* rows,
                            int n_groups, bint broad) noexcept nogil:
    """Leaves the 16-bit codes of a lane's first eight rows in `low`, and those of the others in `high`."""
    cdef const int64_t* starts = ladder.chunk_starts + LANE * ladder.level_starts[number]
    cdef bint goes_on = True
    cdef part low, high
    cdef int j
    for j in range(LANE * n_groups):
        tile[j].tested = tile[j].limit = tile[j].low = tile[j].high = settled(filled(0))
    while goes_on:
        goes_on = find_entries(tile, ladder.tables, starts, n_groups, broad)
        for j in range(n_groups):
            find_ranks(tile + LANE * j, rows + j * LANE * ladder.n_pieces, ladder.n_pieces)
        starts += LANE
    for j in range(LANE * n_groups):
        low, high = next_low(tile + j), tile[j].high & bytes_of(0x7F)
        tile[j].low, tile[j].high = zip_lanes(low, high, 1, False), zip_lanes(low, high, 1, True)


cdef apart find_codes(const Ladder* ladder, Py_ssize_t number, Rung* tile, const part* rows,
                      int n_groups) noexcept nogil:
    if TABLE_STEP > LANE and ladder.broad:
        if n_groups == GROUPS:
            climb_down(ladder, number, tile, rows, GROUPS, True)
        else:
            climb_down(ladder, number, tile, rows, 1, True)
    elif n_groups == GROUPS:
        climb_down(ladder, number, tile, rows, GROUPS, False)
    else:
        climb_down(ladder, number, tile, rows, 1, False)


cdef inline const uint16_t* codes_in(const Rung* tile, size_t tree, size_t row, bint broad) noexcept nogil:
    """Those of eight rows of a group, for one of the tile's trees."""
    cdef const Rung* rung = tile + (tree if broad else tree // LANES)
    return <const uint16_t*>(&rung.low + (row >> 3 & 1)) + 8 * (row // LANE if broad else tree % LANES)


cdef apart add_codes(real* sums, const Ladder* ladder, const LadderTree* trees, size_t first, size_t end,
                     const Rung* tile, const Job* job) noexcept nogil:
    """Some trees of one output, for eight rows at a time. Rows past the last stand in for it."""
    cdef Py_ssize_t row, last, stride = job.stride
    cdef const uint64_t* codes
    cdef const real* values
    cdef real totals[8]
    cdef bint broad = ladder.broad
    cdef size_t i
    cdef int k
    for row in range(0, job.n_rows, 8):
        last = job.n_rows - row - 1
        for k in range(8):
            totals[k] = sums[min(k, last) * stride]
        for i in range(first, end):
            values = <const real*>ladder.values + trees[i].first_exit
            codes = <const uint64_t*>codes_in(tile, i, row, broad)
            for k in range(8):
                totals[k] += values[in_register(codes[k >> 2]) >> 16 * (k & 3) & 0xFFFF]
                SETTLE(totals[k])
        for k in range(7, -1, -1):
            sums[min(k, last) * stride] = totals[k]
        sums += 8 * stride


cdef void use_tile(const Ladder* ladder, const LadderTree* trees, Py_ssize_t n_trees, const Rung* tile,
                   Job* group) noexcept nogil:
    cdef uint32_t leaf[PART_BYTES]
    cdef Py_ssize_t row, first = 0, end, output
    for row in range(group.n_rows if group.leaves.constant else 0):
        read_values(group, row)
    while first < n_trees:
        end, output = first + 1, trees[first].output
        if is_asked(group, trees[first].tree) and group.plain:
            while end < n_trees and trees[end].output == output and trees[end].tree < group.end_tree:
                end += 1
            if group.leaves.wide:
                add_codes(<double*>group.out + output, ladder, trees, first, end, tile, group)
            else:
                add_codes(<float*>group.out + output, ladder, trees, first, end, tile, group)
        elif is_asked(group, trees[first].tree):
            for row in range(group.n_rows):
                leaf[row] = codes_in(tile, first, row, ladder.broad)[row & 7]
                leaf[row] = ladder.exits[trees[first].first_exit + leaf[row]]
            use_leaves(group, trees[first].tree, leaf)
        first = end


cdef void ladder_span(const Ladder* ladder, const Job* job, const LadderRoom* room) noexcept nogil:
    """All the rows go through one tile before the next, whose tables then stay in the cache."""
    cdef Py_ssize_t size = group_rows(ladder.broad), most = LANE * trees_of_vector(ladder.broad)
    cdef Py_ssize_t g, i, done, n_trees, n_asked, pitch = LANE * ladder.n_pieces
    cdef Py_ssize_t n_groups = (job.n_rows + size - 1) // size, number
    cdef const LadderTree* trees
    cdef Rung tile[GROUPS * LANE]
    cdef int together
    cdef Job rows
    for g in range(n_groups):
        rows, i = rows_of(job, g * size, BLOCK), 0
        while i < ladder.ranker.n_pages and not g * size % BLOCK:
            i = rank_panel(&ladder.ranker, &rows, i, room.ranks + i * BLOCK, room.floats)
        turn_ranks(ladder, room.ranks + g * size % BLOCK, room.rows + g * pitch)
    for number in range((ladder.n_trees + most - 1) // most):
        trees, n_trees = ladder.trees + number * most, min(most, ladder.n_trees - number * most)
        done = n_asked = 0
        for i in range(n_trees):
            n_asked += is_asked(job, trees[i].tree)
        while n_asked and done < n_groups:
            together = GROUPS if n_groups - done >= GROUPS else 1
            find_codes(ladder, number, tile, room.rows + done * pitch, together)
            for g in range(together):
                rows = rows_of(job, (done + g) * size, size)
                use_tile(ladder, trees, n_trees, tile + LANE * g, &rows)
            done += together


cdef Py_ssize_t ladder_room(const Ladder* ladder, Py_ssize_t n_rows) noexcept nogil:
    cdef char* end = NULL
    take_ladder_room(&end, ladder, n_rows)
    return <Py_ssize_t>end


cdef void run_ladder(const Ladder* ladder, const Job* job) noexcept nogil:
    cdef char* scratch = job.scratch
    cdef LadderRoom room = take_ladder_room(&scratch, ladder, job.n_rows)
    cdef Py_ssize_t done = 0
    cdef Job rows
    while SHUFFLES and done < job.n_rows:
        rows = rows_of(job, done, ladder.span)
        ladder_span(ladder, &rows, &room)
        done += rows.n_rows
