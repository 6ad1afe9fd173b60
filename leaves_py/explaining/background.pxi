# Background (interventional) values, after Woodelf (arXiv 2604.10569).
#
# A row's *pattern* at a leaf is the set of the path's players whose edges it fails. Mix a row that fails c
# players with a background row that fails a: the mix can reach the leaf only if the two sets are disjoint.
# Each of the a players then gains the leaf's value times (a - 1)! c! / (a + c)!, and each of the c loses it
# times (c - 1)! a! / (a + c)!. So rows and background rows are each grouped by pattern, and only groups
# meet: the cost grows with their sum once patterns repeat. A subtree that no mix reaches is skipped.
#
# A split serves both of its leaves at once. There a row's *key* is its pattern above the split, with slot s
# in bit s + 1, and in bit 0 whether it passes the second edge.

from leaves_py.runtime.threads import check_stop

from cpython.exc cimport PyErr_CheckSignals

cdef extern from * nogil:
    bint unlikely(bint condition)

cdef enum:
    WORK_PER_CHECK = 1 << 23  # for Ctrl-C or a stop; in rows, and in pairs of groups


cdef struct Side:  # the rows, or the background rows
    Columns columns
    int64_t n_rows, n_words, key_step
    uint64_t* passed  # (edges, words)
    uint64_t* alive  # (depth, words): rows that may still be part of a mix
    uint64_t* keys  # (words of a key, rows); current for the rows that are alive
    # The living rows of the current split, in groups with equal keys.
    int64_t n_groups
    int32_t* first_row  # by group
    int32_t* cell_of  # by group
    int32_t* cells  # a hash table of groups, counted from 1
    int cell_bits


cdef struct Crowd:  # a group of background rows, at each child of the current split
    int32_t[2] n_failed
    double[2] fails  # the split's own player: 0 or 1
    double[2] weight  # the leaf's value times the size of the group


cdef struct Mixer:
    const Layout* layout
    Side rows, background
    Path path
    bint interactions, lone
    const double* weights  # [a, c] is (a - 1)! c! / (a + c)!, and 0 for a = 0
    int64_t step, weight_step, pair_step
    Crowd* crowds
    uint64_t* patterns  # (words of a key, crowds), without bit 0
    int32_t* met  # the crowds that mix with the current group of rows
    double* gain  # for each of those, what its failed players gain
    vec* entries  # by group of rows: lane 0 for the split's own player, lane s + 1 for slot s
    vec* pending  # (vectors of an entry, rows): sums by slot, until the slot's player changes
    double* pair_entries  # by group of rows, then by the `pair_place` of two slots
    int32_t* failed  # slots
    double* totals  # (sums, rows)
    double base
    int64_t work  # since the last check


cdef Side new_side(list owner, const Layout* layout, int64_t n_rows) except *:
    cdef Side side
    side.n_rows, side.n_words = n_rows, (n_rows + 63) >> 6
    side.key_step, side.columns = 64 * side.n_words, new_columns(owner, layout, side.n_words)
    side.passed = <uint64_t*>take(owner, layout.n_edges * side.n_words * 8)
    side.alive = <uint64_t*>take(owner, layout.n_edges * side.n_words * 8)
    side.keys = <uint64_t*>take(owner, (layout.n_slots // 64 + 1) * side.key_step * 8)
    side.first_row, side.cell_of = <int32_t*>take(owner, n_rows * 4), <int32_t*>take(owner, n_rows * 4)
    side.n_groups, side.cell_bits = 0, max(13, int(2 * n_rows).bit_length())
    side.cells = <int32_t*>take(owner, <size_t>4 << side.cell_bits)
    memset(side.passed, 0xFF, side.n_words * 8)
    memset(side.alive, 0xFF, side.n_words * 8)
    side.alive[side.n_words - 1] >>= side.key_step - n_rows
    return side


cdef inline void set_key_bit(
    Side* side, int64_t depth, int64_t bit, int64_t edge, uint64_t flip,
) noexcept nogil:
    """Copy an edge's mask, XOR `flip`, into one bit of the keys of the rows alive at a depth."""
    cdef int64_t word
    for word in range(side.n_words):
        if side.alive[depth * side.n_words + word]:
            scatter_bits(
                side.keys + (bit >> 6) * side.key_step + 64 * word, min(64, side.n_rows - 64 * word),
                side.passed[edge * side.n_words + word] ^ flip, <uint64_t>1 << (bit & 63),
            )


cdef inline bint any_pass(const Side* side, const Node* node) noexcept nogil:
    cdef const uint64_t* above = side.alive + ((node.edge >> 1) - 1) * side.n_words
    cdef int64_t word
    for word in range(side.n_words):
        if above[word] & side.passed[node.edge * side.n_words + word]:
            return True
    return False


cdef inline void descend(Side* side, const Node* node, int64_t slot, bint others_pass) noexcept nogil:
    """Take the edge to a node. A row that fails it lives on only if a row of the other side passes."""
    cdef uint64_t* alive = side.alive + (node.edge >> 1) * side.n_words
    cdef const uint64_t* passed = side.passed + node.edge * side.n_words
    cdef int64_t word
    for word in range(side.n_words):
        alive[word] = alive[word - side.n_words] & (passed[word] | -<uint64_t>others_pass)
    set_key_bit(side, node.edge >> 1, slot + 1, node.edge, ~<uint64_t>0)


cdef inline void split_side(Side* side, const Layout* layout, const Node* node) noexcept nogil:
    cdef int64_t word
    for word in range(side.n_words):
        if side.alive[(node.edge >> 1) * side.n_words + word]:
            pass_rows(&side.columns, layout, node, word, side.passed)


cdef inline void start_groups(Side* side, const Node* node) noexcept nogil:
    cdef int64_t group
    for group in range(side.n_groups):
        side.cells[side.cell_of[group]] = 0
    side.n_groups = 0
    set_key_bit(side, node.edge >> 1, 0, first_edge(node) + 1, 0)


cdef int64_t find_group(Side* side, const Node* node, int64_t row) noexcept nogil:
    """The row's group, made if it is the first. A short key is its own cell; one past a word gets none."""
    cdef uint64_t key = side.keys[row], cell = 0
    if node.n_slots < 64:
        cell = key if node.n_slots < side.cell_bits else key * 0x9E3779B97F4A7C15ULL >> 64 - side.cell_bits
        while side.cells[cell]:
            if side.keys[side.first_row[side.cells[cell] - 1]] == key:
                return side.cells[cell] - 1
            cell = (cell + 1) & ((<uint64_t>1 << side.cell_bits) - 1)
    side.first_row[side.n_groups], side.cell_of[side.n_groups] = row, cell
    side.n_groups += 1
    side.cells[cell] = side.n_groups
    return side.n_groups - 1


cdef inline int key_bit(const Side* side, int64_t row, int64_t bit) noexcept nogil:
    return side.keys[(bit >> 6) * side.key_step + row] >> (bit & 63) & 1


cdef inline int read_key(const Side* side, const Node* node, int64_t row, int* fails) noexcept nogil:
    """Say if the row fails the node's player at each child, and return how many other players it fails."""
    cdef int word, before = key_bit(side, row, node.slot + 1), second = side.keys[row] & 1
    cdef int n_failed = -before - second
    for word in range((node.n_slots >> 6) + 1):
        n_failed += count_bits(side.keys[word * side.key_step + row])
    fails[0], fails[1] = before | second, not second
    return n_failed


cdef void describe_crowds(Mixer* mixer, const Node* node, const double* leaf) noexcept nogil:
    cdef Side* side = &mixer.background
    cdef Crowd* crowd
    cdef int64_t group, word, row
    cdef uint64_t alive
    cdef int[2] fails, reached = [0, 0]
    cdef int child, n_failed
    cdef int32_t* sizes = mixer.met
    start_groups(side, node)
    for word in range(side.n_words):
        alive = side.alive[(node.edge >> 1) * side.n_words + word]
        while alive:
            row = 64 * word + lowest_bit(alive)
            alive &= alive - 1
            group = side.cells[side.keys[row]] - 1 if node.n_slots < side.cell_bits else -1
            if group < 0:
                sizes[side.n_groups] = 0
                group = find_group(side, node, row)
            sizes[group] += 1
    for group in range(side.n_groups):
        crowd, n_failed = mixer.crowds + group, read_key(side, node, side.first_row[group], fails)
        for word in range((node.n_slots >> 6) + 1):
            row = word * side.key_step + side.first_row[group]
            mixer.patterns[word * side.key_step + group] = side.keys[row] ^ (side.keys[row] & (word == 0))
        for child in range(2):
            crowd.n_failed[child], crowd.fails[child] = n_failed + fails[child], fails[child]
            crowd.weight[child] = leaf[child] * sizes[group]
            reached[child] += sizes[group] * (crowd.n_failed[child] == 0)
    mixer.base += leaf[0] * reached[0] + leaf[1] * reached[1]


cdef inline int64_t find_met(Mixer* mixer, const Node* node, int64_t row) noexcept nogil:
    """List the crowds whose patterns above the split share no player with the row's."""
    cdef const Side* rows = &mixer.rows
    cdef const Side* background = &mixer.background
    cdef int64_t block, first, crowd, word, n_met = 0
    cdef uint64_t found, shared
    for block in range((background.n_groups + 63) >> 6):
        first = 64 * block
        found = disjoint(mixer.patterns + first, min(64, background.n_groups - first), rows.keys[row])
        while found:
            crowd, shared = first + lowest_bit(found), 0
            found &= found - 1
            for word in range(1, (node.n_slots >> 6) + 1):
                shared |= (rows.keys[word * rows.key_step + row]
                           & mixer.patterns[word * background.key_step + crowd])
            mixer.met[n_met] = crowd
            n_met += not shared
    return n_met


cdef inline int64_t entry_vectors(const Node* node) noexcept nogil:
    return (node.n_slots - (not node.earlier)) // LANES + 1


cdef void fill_entry(Mixer* mixer, const Node* node, int64_t group) noexcept nogil:
    """What the players of a group of rows gain from the split's leaves, summed over the background."""
    cdef const Crowd* crowd
    cdef const double* weights = mixer.weights
    cdef const uint64_t* patterns
    cdef vec* entry = mixer.entries + group * entry_vectors(node)
    cdef vec lanes
    cdef int64_t i, vector, word, bit, row = mixer.rows.first_row[group], step = mixer.weight_step
    cdef int64_t n_met = find_met(mixer, node, row)
    cdef int[2] fails
    cdef int child, n_failed = read_key(&mixer.rows, node, row, fails)
    cdef double[2] lost = [0, 0], own = [0, 0], clash = [fails[0], fails[1]]
    cdef double weight, gain, gains
    for i in range(n_met):
        crowd, gains = mixer.crowds + mixer.met[i], 0
        for child in range(2):
            weight = crowd.weight[child] * (1 - clash[child] * crowd.fails[child])
            gain = weight * weights[crowd.n_failed[child] * step + n_failed + fails[child]]
            lost[child] += weight * weights[(n_failed + fails[child]) * step + crowd.n_failed[child]]
            own[child] += gain * crowd.fails[child]
            gains += gain
        mixer.gain[i] = gains
    for vector in range(entry_vectors(node)):
        word, bit = vector * LANES >> 6, vector * LANES & 63
        patterns = mixer.patterns + word * mixer.background.key_step
        lanes = keep(mixer.rows.keys[word * mixer.rows.key_step + row] >> bit, 0, splat(-lost[0] - lost[1]))
        for i in range(n_met):
            lanes += keep(patterns[mixer.met[i]] >> bit, 0, splat(mixer.gain[i]))
        entry[vector] = lanes
    if node.earlier:
        (<double*>entry)[node.slot + 1] = 0
    (<double*>entry)[0] = own[0] + own[1] - clash[0] * lost[0] - clash[1] * lost[1]
    if mixer.interactions:
        fill_pair_entry(mixer, node, group, n_met)


cdef inline int list_failed(
    const Side* side, const Node* node, int64_t row, int own, int32_t* slots,
) noexcept nogil:
    cdef int slot, n = 0
    for slot in range(node.n_slots):
        slots[n] = slot
        n += own if slot == node.slot else key_bit(side, row, slot + 1)
    return n


cdef void fill_pair_entry(Mixer* mixer, const Node* node, int64_t group, int64_t n_met) noexcept nogil:
    cdef double* entry = mixer.pair_entries + group * mixer.pair_step
    cdef const double* weights = mixer.weights
    cdef const Crowd* crowd
    cdef int32_t* slots = mixer.failed
    cdef int64_t met, other, row = mixer.rows.first_row[group], step = mixer.weight_step
    cdef int[2] fails
    cdef int child, a, c, i, j
    cdef double weight
    memset(entry, 0, node.n_slots * (node.n_slots - 1) * 4)
    read_key(&mixer.rows, node, row, fails)
    for child in range(node.n_inner, 2):
        c = list_failed(&mixer.rows, node, row, fails[child], slots)
        for met in range(n_met):
            crowd = mixer.crowds + mixer.met[met]
            if fails[child] and crowd.fails[child]:
                continue
            other = mixer.background.first_row[mixer.met[met]]
            a = list_failed(&mixer.background, node, other, crowd.fails[child] > 0, slots + c)
            for i in range(1, a + c):
                for j in range(i):
                    if i < c:
                        weight = weights[(c - 1) * step + a]
                    else:
                        weight = -weights[a * step + c - 1] if j < c else weights[(a - 1) * step + c]
                    entry[pair_place(slots[i], slots[j])] += weight * crowd.weight[child]


cdef void add_pair_entry(Mixer* mixer, const Node* node, int64_t row, int64_t group) noexcept nogil:
    cdef const double* entry = mixer.pair_entries + group * mixer.pair_step
    cdef int64_t i, j, pair
    for i in range(node.n_slots):
        for j in range(i):
            pair = pair_sum(mixer.layout, mixer.path.player[i], mixer.path.player[j])
            mixer.totals[pair * mixer.step + row] += entry[j]
        entry += i


cdef void mix_groups(Mixer* mixer, const Node* node, const double* leaf) noexcept nogil:
    cdef Side* side = &mixer.rows
    cdef const int32_t* cells = side.cells
    cdef const uint64_t* keys = side.keys
    cdef const vec* entries = mixer.entries
    cdef const vec* entry
    cdef vec* pending = mixer.pending
    cdef double* totals = mixer.totals + node.player * mixer.step
    cdef int64_t word, row, group, vector, n_vectors = entry_vectors(node), step = mixer.step
    cdef uint64_t alive
    cdef bint direct = node.n_slots < side.cell_bits, interactions = mixer.interactions
    describe_crowds(mixer, node, leaf)
    start_groups(side, node)
    for word in range(side.n_words):
        alive = side.alive[(node.edge >> 1) * side.n_words + word]
        while alive:
            row = 64 * word + lowest_bit(alive)
            alive &= alive - 1
            group = cells[keys[row]] - 1 if direct else -1
            if unlikely(group < 0):
                group = find_group(side, node, row)
                if side.first_row[group] == row:
                    fill_entry(mixer, node, group)
            entry = entries + group * n_vectors
            totals[row] += (<const double*>entry)[0]
            pending[row] += entry[0]
            for vector in range(1, n_vectors):
                pending[vector * step + row] += entry[vector]
            if unlikely(interactions):
                add_pair_entry(mixer, node, row, group)


cdef void mix_one(Mixer* mixer, const Node* node, const double* leaf) noexcept nogil:
    """`mix_groups` for a lone row and keys of one word. Each living background row mixes with it."""
    cdef const Side* side = &mixer.background
    cdef const double* gains
    cdef const double* losses
    cdef uint64_t own = <uint64_t>2 << node.slot, others = mixer.rows.keys[0] & ~own & ~<uint64_t>1
    cdef uint64_t pattern, alive, passed, key
    cdef int64_t child, edge, vector, word, bit, a, c, n_whole
    cdef double lost
    cdef vec lanes
    for child in range(node.n_inner, 2):
        edge = first_edge(node) + child
        pattern = others | (~mixer.rows.passed[edge] & 1)  # bit 0 stands for the split's own player
        c = count_bits(pattern)
        gains, losses = mixer.weights + c, mixer.weights + c * mixer.weight_step
        for vector in range(entry_vectors(node)):
            lanes, lost, n_whole = splat(0), 0, 0
            for word in range(side.n_words):
                passed = side.passed[edge * side.n_words + word]
                alive = side.alive[(node.edge >> 1) * side.n_words + word] & (passed | ((pattern & 1) - 1))
                while alive:
                    bit = lowest_bit(alive)
                    alive &= alive - 1
                    key = (side.keys[64 * word + bit] & ~(own | 1)) | (~passed >> bit & 1)
                    a = count_bits(key)
                    lanes += keep(key >> vector * LANES, 0, splat(gains[a * mixer.weight_step]))
                    lost += losses[a]
                    n_whole += a == 0
            lanes = (lanes - keep(pattern >> vector * LANES, 0, splat(lost))) * splat(leaf[child])
            mixer.pending[vector] += lanes
            if not vector:
                mixer.totals[node.player] += (<double*>&lanes)[0]
                mixer.base += leaf[child] * n_whole


cdef void leave_mixed(Mixer* mixer, const Node* node) noexcept nogil:
    """Undo what the edges to a split's inner children did to the keys, and settle a slot that ends here."""
    cdef Side* rows = &mixer.rows
    cdef int64_t word, row, depth = node.edge >> 1, lane = node.slot + 1, step = mixer.step
    cdef double* pending = <double*>(mixer.pending + lane // LANES * step) + lane % LANES
    cdef double* totals = mixer.totals + node.player * step
    set_key_bit(rows, depth, lane, node.earlier, ~<uint64_t>0)
    set_key_bit(&mixer.background, depth, lane, node.earlier, ~<uint64_t>0)
    for word in range(0 if node.earlier else rows.n_words):
        if rows.alive[depth * rows.n_words + word]:
            for row in range(64 * word, min(64 * word + 64, rows.n_rows)):
                totals[row] += pending[row * LANES]
                pending[row * LANES] = 0


cdef int mix_tree(Mixer* mixer, const Tree* tree) except -1 nogil:
    cdef const Node* node
    cdef int64_t slot, at = 0, depth = 0
    cdef bint rows_pass, background_passes
    while True:
        node = tree.nodes + at  # past the last node lies another root, or zeros
        while depth > node.edge >> 1:
            depth -= 1
            leave_mixed(mixer, mixer.path.nodes[depth])
        if at == tree.size:
            return 0
        mixer.work += mixer.rows.n_rows + mixer.background.n_rows
        if mixer.work > WORK_PER_CHECK:
            mixer.work = 0
            with gil:
                PyErr_CheckSignals()
                check_stop()
        if depth:
            rows_pass, background_passes = any_pass(&mixer.rows, node), any_pass(&mixer.background, node)
            if not (rows_pass or background_passes):
                at += node.size
                continue
            slot = mixer.path.nodes[depth - 1].slot
            descend(&mixer.rows, node, slot, background_passes)
            descend(&mixer.background, node, slot, rows_pass)
        enter(&mixer.path, node)
        split_side(&mixer.rows, mixer.layout, node)
        split_side(&mixer.background, mixer.layout, node)
        if node.n_inner < 2:
            if mixer.lone and node.n_slots < 64:
                mix_one(mixer, node, tree.values + 2 * at)
            else:
                mix_groups(mixer, node, tree.values + 2 * at)
                mixer.work += mixer.rows.n_groups * mixer.background.n_groups
        depth += node.n_inner > 0
        at += 1


def explain_against(
    Kernel kernel, cnp.ndarray rows, trees, double factor, cnp.ndarray out,
    cnp.ndarray background, cnp.ndarray weights, bint together,
):
    """Like `explain_batch`, summed over the rows of `background`. Returns the sum of their scores (K,).

    Rows go `together`, in groups, or else one at a time, which skips more of a tree.
    """
    cdef Call call = describe(kernel, rows, trees, factor, out)
    cdef const Layout* layout = call.layout
    cdef int64_t size = call.n_rows if together else 1, n_background = background.shape[0]
    cdef list owner = []
    cdef Mixer mixer
    mixer.layout, mixer.path = layout, new_path(owner, layout)
    mixer.rows, mixer.background = new_side(owner, layout, size), new_side(owner, layout, n_background)
    mixer.interactions, mixer.lone = call.interactions, not (together or call.interactions)
    mixer.weights, mixer.weight_step = <double*>data(weights), weights.shape[1]
    mixer.pair_step = call.interactions * layout.n_slots * (layout.n_slots - 1) // 2
    cdef int64_t step = size | 1, n_vectors = layout.n_slots // LANES + 1
    mixer.step, mixer.work = step, 0
    mixer.crowds = <Crowd*>take(owner, n_background * sizeof(Crowd))
    mixer.patterns = <uint64_t*>take(owner, (layout.n_slots // 64 + 1) * mixer.background.key_step * 8)
    mixer.met = <int32_t*>take(owner, (n_background + 1) * 4)
    mixer.gain = <double*>take(owner, n_background * 8)
    mixer.entries = <vec*>take(owner, size * n_vectors * sizeof(vec))
    mixer.pending = <vec*>take(owner, step * n_vectors * sizeof(vec))
    mixer.pair_entries = <double*>take(owner, size * mixer.pair_step * 8)
    mixer.failed = <int32_t*>take(owner, (layout.n_slots + 1) * 4)
    mixer.totals = <double*>take(owner, call.n_sums * step * 8)
    sums = np.zeros(call.n_outputs)
    cdef double* base = <double*>data(sums)
    cdef Tree tree
    cdef int64_t first = 0, output, lane, place

    with nogil:
        fill_columns(&mixer.background.columns, layout, <double*>data(background), n_background)
        while first < call.n_rows:
            fill_columns(&mixer.rows.columns, layout, call.rows + first * layout.n_columns, size)
            for output in range(call.n_outputs):
                for lane in range(n_lanes(layout, output)):
                    mixer.base = 0
                    for place in range(layout.tree_starts[output], layout.tree_starts[output + 1]):
                        if find_tree(&call, place, lane, &tree):
                            mix_tree(&mixer, &tree)
                    base[output + lane] += 0 if first else mixer.base
                    move_sums(&call, first, size, output + lane, mixer.totals, step)
            first += size
    return sums
