# Path-dependent values with rows in the lanes. Every row visits every split, so only the leans differ.
#
# A *tile* is 4 vectors of rows, which stay in registers while the points go by. Each edge of the path has
# a buffer (tiles, points, 4). It holds C on the way down, and the subtree's expected score on the way up.

cdef enum:
    TILE = 4 * LANES
    BLOCK_BYTES = 1024  # of one number for each row of a block
    LARGE_SUMS = 1 << 19  # more bytes of sums than this call for a narrower block


cdef struct Slopes:
    bundle[BUNDLES] fraction  # t / a
    bundle[BUNDLES] value  # kept / a^2


cdef struct Batch:
    const Layout* layout
    Rule rule
    Columns columns
    Path path
    int64_t n_tiles, n_words  # in use
    int64_t sum_step, buffer_step  # in vectors
    uint64_t* passed  # (edges, words)
    vec* buffers
    Slopes* slopes  # by depth
    bundle* gains  # by edge: 1 / (a' (1 - t))
    vec* sums


cdef inline uint64_t tile_bits(const Batch* batch, int64_t edge, int64_t tile) noexcept nogil:
    return batch.passed[edge * batch.columns.n_words + (tile * TILE >> 6)] >> (tile * TILE & 63)


cdef inline vec* buffer(const Batch* batch, int64_t edge, int64_t tile) noexcept nogil:
    return batch.buffers + edge * batch.buffer_step + 4 * tile * batch.rule.n_points


cdef inline void find_leans(const Batch* batch, const Node* node, int64_t tile, vec* lean) noexcept nogil:
    cdef uint64_t first = tile_bits(batch, first_edge(node), tile)
    cdef uint64_t second = tile_bits(batch, first_edge(node) + 1, tile)
    cdef int u
    for u in range(4):
        lean[u] = keep(first, u, splat(<real>(1 - node.share))) - keep(second, u, splat(<real>node.share))


cdef inline void go_down(Batch* batch, const Node* node, const Slopes* slopes) noexcept nogil:
    cdef vec[4] lean
    cdef vec slope, reach, taken, share = splat(<real>node.share)
    cdef vec *own
    cdef vec *first
    cdef int64_t tile, step = batch.buffer_step
    cdef int point, u, n_points = batch.rule.n_points
    cdef bint both = node.n_inner == 2
    for tile in range(batch.n_tiles):
        find_leans(batch, node, tile, lean)
        own, first = buffer(batch, node.edge, tile), buffer(batch, first_edge(node), tile)
        for point in range(n_points):
            slope = splat((<real*>slopes.fraction)[point])
            for u in range(4):
                reach = own[4 * point + u]
                taken = reach * muladd(lean[u], slope, share)
                first[4 * point + u] = taken
                if both:
                    first[step + 4 * point + u] = reach - taken


cdef inline void come_up(
    Batch* batch, const Node* node, const Slopes* slopes, const double* leaf,
) noexcept nogil:
    cdef vec[4] lean, gained
    cdef vec slope, gain, gap, second = splat(<real>leaf[1]), share = splat(<real>node.share)
    cdef vec *own
    cdef vec *first
    cdef vec *sums = batch.sums + node.player * batch.sum_step
    cdef int64_t tile, step = batch.buffer_step
    cdef int point, u, n_points = batch.rule.n_points
    cdef bint both = node.n_inner == 2
    for tile in range(batch.n_tiles):
        find_leans(batch, node, tile, lean)
        own, first = buffer(batch, node.edge, tile), buffer(batch, first_edge(node), tile)
        for u in range(4):
            gained[u] = splat(0)
        for point in range(n_points):
            slope, gain = splat((<real*>slopes.fraction)[point]), splat((<real*>slopes.value)[point])
            for u in range(4):
                if both:
                    second = first[step + 4 * point + u]
                gap = first[4 * point + u] - second
                gained[u] = muladd(own[4 * point + u] * gain, gap, gained[u])
                own[4 * point + u] = muladd(muladd(lean[u], slope, share), gap, second)
        for u in range(4):
            sums[4 * tile + u] = muladd(lean[u], gained[u], sums[4 * tile + u])


cdef inline void turn_round(
    Batch* batch, const Node* node, const Slopes* slopes, const double* leaf,
) noexcept nogil:
    """`come_up` for a split with two leaves, whose gap is the same for all rows."""
    cdef vec[4] lean, gained
    cdef vec slope, gain, mean = splat(<real>(leaf[1] + node.share * (leaf[0] - leaf[1])))
    cdef vec *own
    cdef vec *sums = batch.sums + node.player * batch.sum_step
    cdef Slopes scaled
    cdef int64_t tile
    cdef int point, u, n_points = batch.rule.n_points
    for u in range(BUNDLES):
        scaled.fraction[u] = slopes.fraction[u] * spread(<real>(leaf[0] - leaf[1]))
        scaled.value[u] = slopes.value[u] * spread(<real>(leaf[0] - leaf[1]))
    for tile in range(batch.n_tiles):
        find_leans(batch, node, tile, lean)
        own = buffer(batch, node.edge, tile)
        for u in range(4):
            gained[u] = splat(0)
        for point in range(n_points):
            slope, gain = splat((<real*>scaled.fraction)[point]), splat((<real*>scaled.value)[point])
            for u in range(4):
                gained[u] = muladd(own[4 * point + u], gain, gained[u])
                own[4 * point + u] = muladd(lean[u], slope, mean)
        for u in range(4):
            sums[4 * tile + u] = muladd(lean[u], gained[u], sums[4 * tile + u])


cdef void add_pairs(Batch* batch, const Node* node, const Slopes* slopes, const double* leaf) noexcept nogil:
    """Add the split's interactions with the other players of its path. Precedes `come_up`."""
    cdef vec[4] lean, failed, gained
    cdef vec[4 * POINTS] integrand
    cdef vec gain, first, second
    cdef vec *own
    cdef vec *below
    cdef vec *sums
    cdef uint64_t passed
    cdef int64_t tile, slot, edge
    cdef int point, u, at, n_points = batch.rule.n_points, n_inner = node.n_inner
    first, second = splat(<real>leaf[0]), splat(<real>leaf[1])
    for tile in range(batch.n_tiles):
        find_leans(batch, node, tile, lean)
        own, below = buffer(batch, node.edge, tile), buffer(batch, first_edge(node), tile)
        for u in range(4):
            failed[u] = splat(0)
        for point in range(n_points):
            gain = splat((<real*>slopes.value)[point])
            for u in range(4):
                at = 4 * point + u
                if n_inner:
                    first = below[at]
                if n_inner == 2:
                    second = below[batch.buffer_step + at]
                integrand[at] = own[at] * gain * ((first - second) * lean[u])
                failed[u] = muladd(integrand[at], splat((<real*>batch.rule.over_rest)[point]), failed[u])
        for slot in range(node.n_slots):
            if slot == node.slot:
                continue
            edge = batch.path.edge[slot]
            for u in range(4):
                gained[u] = splat(0)
            for point in range(n_points):
                gain = splat((<real*>batch.gains)[POINTS * edge + point])
                for u in range(4):
                    gained[u] = muladd(integrand[4 * point + u], gain, gained[u])
            passed = tile_bits(batch, edge, tile)
            sums = batch.sums + pair_sum(batch.layout, node.player, batch.path.player[slot]) * batch.sum_step
            for u in range(4):
                sums[4 * tile + u] += keep(passed, u, gained[u]) - failed[u]


cdef void batch_pass(Batch* batch, const Tree* tree, bint interactions) noexcept nogil:
    """One tree, for the points of `batch.rule`."""
    cdef const Node* node
    cdef const Node* above
    cdef Slopes* slopes
    cdef bundle inverse
    cdef int64_t at, tile, word, depth, next_depth
    cdef int i
    cdef double kept
    for tile in range(batch.n_tiles):
        for i in range(4 * batch.rule.n_points):
            buffer(batch, 0, tile)[i] = splat((<real*>batch.rule.weight)[i >> 2])

    for at in range(tree.size):
        node = tree.nodes + at
        depth = node.edge >> 1
        slopes, batch.path.nodes[depth] = batch.slopes + depth, node
        for i in range(BUNDLES):
            inverse = over_a(&batch.rule, i, node.kept)
            slopes.fraction[i] = batch.rule.point[i] * inverse
            slopes.value[i] = spread(<real>node.kept) * inverse * inverse
        for word in range(batch.n_words):
            pass_rows(&batch.columns, batch.layout, node, word, batch.passed)
        if interactions:
            kept = enter(&batch.path, node)
            for i in range(BUNDLES):
                batch.gains[BUNDLES * node.edge + i] = over_a(&batch.rule, i, kept) * batch.rule.over_rest[i]
        if node.n_inner:
            go_down(batch, node, slopes)
            continue

        if interactions:
            add_pairs(batch, node, slopes, tree.values + 2 * at)
        turn_round(batch, node, slopes, tree.values + 2 * at)
        next_depth = node[1].edge >> 1  # past the last node lies another root, or zeros
        while depth > next_depth:
            depth -= 1
            above = batch.path.nodes[depth]
            if interactions:
                leave(&batch.path, above)
                add_pairs(batch, above, batch.slopes + depth, tree.values + 2 * (above - tree.nodes))
            come_up(batch, above, batch.slopes + depth, tree.values + 2 * (above - tree.nodes))


cdef void batch_output(
    Batch* batch, const Call* call, int64_t output, int64_t lane, double* totals,
) noexcept nogil:
    cdef Tree tree
    cdef real* sums = <real*>batch.sums
    cdef int64_t place, i, n_splits = 0, end = call.layout.tree_starts[output + 1]
    cdef int64_t n_numbers = call.n_sums * batch.sum_step * LANES
    for place in range(call.layout.tree_starts[output], end):
        if find_tree(call, place, lane, &tree):
            for i in range(n_passes(&tree)):
                read_rule(&batch.rule, &tree, i)
                batch_pass(batch, &tree, call.interactions)
            n_splits += tree.size
        if sizeof(real) == 4 and (n_splits > SPLITS_PER_SUM + call.n_sums or place == end - 1):
            for i in range(n_numbers):
                totals[i] += sums[i]
                sums[i] = 0
            n_splits = 0


def explain_batch(Kernel kernel, cnp.ndarray rows, trees, double factor, cnp.ndarray out):
    """Fill `out` with `factor` times the values over a range of trees."""
    cdef Call call = describe(kernel, rows, trees, factor, out)
    cdef const Layout* layout = call.layout
    cdef int64_t size = BLOCK_BYTES // sizeof(real), first, n_rows, output, lane
    while size > TILE and (size >= 2 * call.n_rows or size * call.n_sums * sizeof(real) > LARGE_SUMS):
        size //= 2
    cdef list owner = []
    cdef Batch batch
    batch.layout, batch.path = layout, new_path(owner, layout)
    batch.columns = new_columns(owner, layout, (size + 63) >> 6)
    batch.sum_step, batch.buffer_step = size // LANES, size // LANES * POINTS + 4
    batch.passed = <uint64_t*>take(owner, layout.n_edges * batch.columns.n_words * 8)
    batch.buffers = <vec*>take(owner, layout.n_edges * batch.buffer_step * sizeof(vec), False)
    batch.slopes = <Slopes*>take(owner, layout.n_edges * sizeof(Slopes))
    batch.gains = <bundle*>take(owner, layout.n_edges * POINTS * sizeof(real))
    batch.sums = <vec*>take(owner, call.n_sums * size * sizeof(real))
    cdef double* totals = <double*>(take(owner, call.n_sums * size * 8) if sizeof(real) == 4 else batch.sums)
    cdef unsigned mode
    memset(batch.passed, 0xFF, batch.columns.n_words * 8)

    with nogil:
        first = 0
        while first < call.n_rows:
            n_rows = min(size, call.n_rows - first)
            batch.n_tiles, batch.n_words = (n_rows + TILE - 1) // TILE, (n_rows + 63) >> 6
            fill_columns(&batch.columns, layout, call.rows + first * layout.n_columns, n_rows)
            for output in range(call.n_outputs):
                for lane in range(n_lanes(layout, output)):
                    mode = flush_denormals()
                    batch_output(&batch, &call, output, lane, totals)
                    restore_denormals(mode)
                    move_sums(&call, first, n_rows, output + lane, totals, size)
            first += size
