# Path-dependent values for one row at a time, with the points in the lanes. One loop takes C down a tree and
# another brings expected scores up. Neither branches on the row or on the shape of the tree, so their speed
# is their count of instructions: they read `Step`s, in which all that can be is worked out beforehand.

cdef enum:
    EDGE_BYTES = POINTS * REAL_BYTES


cdef struct Step:  # edges are given as byte offsets into `Single.buffers` and `Single.passed`
    real threshold
    real kept
    real[3] leans  # if the row passes neither edge, the second, or the first
    int32_t place  # in `Single.values`; -1 if a comparison cannot decide the split
    int32_t keeps_order  # 1 if the first child is the left one
    int32_t edge, first_edge, earlier
    int32_t[2] children  # their edges; edge 1 for a leaf, since no split has it and it stays 0
    int32_t player


cdef struct Visit:
    bundle[BUNDLES] fraction  # R
    bundle[BUNDLES] weight  # W / D


cdef struct Single:
    const Layout* layout
    const Step* steps  # of the current tree
    const double* row
    real* values  # by column: the row's value, and the same with infinity for NaN
    Rule rule
    Path path
    char* passed
    char* buffers
    Visit* visits  # by node, like the next three
    real* leans
    bundle* integrands  # W
    char* entered  # whether the row passed the edge that leads to the node
    bundle* sums  # (lanes, sums)


cdef tuple make_steps(Kernel kernel):
    """The memory's owner, the address of the steps, and the values of the plan as `real`."""
    cdef list owner = []
    cdef Step* steps = <Step*>take(owner, kernel.layout.n_splits * sizeof(Step), False)
    cdef const Node* node
    cdef int64_t at
    cdef Step* step
    cdef bint plain
    for at in range(kernel.layout.n_splits):
        node, step = kernel.layout.nodes + at, steps + at
        step.threshold, step.kept, step.player = <real>node.threshold, <real>node.kept, node.player
        step.leans[0], step.leans[1], step.leans[2] = 0, <real>-node.share, <real>(1 - node.share)
        plain = node.set < 0 and node.threshold == node.threshold
        step.place, step.keeps_order = 2 * node.column + node.nan_right if plain else -1, not node.turned
        step.edge, step.earlier = node.edge * EDGE_BYTES, node.earlier * EDGE_BYTES
        step.first_edge = first_edge(node) * EDGE_BYTES
        step.children[0] = step.first_edge if node.n_inner else EDGE_BYTES
        step.children[1] = step.first_edge + EDGE_BYTES if node.n_inner == 2 else EDGE_BYTES
    dtype = np.float32 if sizeof(real) == 4 else np.float64
    return owner, <size_t>steps, np.asarray(kernel.plan.values, dtype)


cdef bint goes_right(const Single* single, const Node* node) noexcept nogil:
    """For a set, or a threshold of NaN."""
    cdef const Layout* layout = single.layout
    cdef double x = single.row[node.column]
    if x != x or node.set < 0:
        return x != x and node.nan_right
    cdef const int64_t* planes = layout.set_planes + layout.set_starts[node.set]
    cdef int64_t half, below = 0, n = layout.set_starts[node.set + 1] - layout.set_starts[node.set]
    while n > 1:
        half = n >> 1
        below += half * (x >= layout.plane_bound[planes[below + half - 1]])
        n -= half
    return n and (below + (x >= layout.plane_bound[planes[below]])) & 1


cdef void decide(const Single* single, const Tree* tree) noexcept nogil:
    cdef const Step* step = single.steps
    cdef const real* values = single.values
    cdef char* passed = single.passed
    cdef char* entered = single.entered
    cdef real* leans = single.leans
    cdef int64_t at
    cdef int right, before, first
    for at in range(tree.size):
        if step.place >= 0:
            right = values[step.place] >= step.threshold
        else:
            right = goes_right(single, tree.nodes + at)
        before = passed[step.earlier]
        first = before & (right ^ step.keeps_order)
        leans[at], entered[at] = step.leans[before + first], passed[step.edge]
        passed[step.first_edge], passed[step.first_edge + EDGE_BYTES] = first, before ^ first
        step += 1


cdef inline int n_parts(const Rule* rule) noexcept nogil:
    return min(BUNDLES, (rule.n_points - 1) // BUNDLE_LANES + 1) if BUNDLES > 1 else 1


cdef void single_down(const Single* single, int64_t size) noexcept nogil:
    """The way down, for the points of `single.rule`. It serves every lane of the leaves."""
    cdef Rule rule = single.rule
    cdef const Step* steps = single.steps
    cdef const real* leans = single.leans
    cdef char* buffers = single.buffers
    cdef Visit* visits = single.visits
    cdef const bundle* own
    cdef bundle* below
    cdef bundle inverse, lean, reach, fraction
    cdef int64_t at
    cdef int i
    for i in range(BUNDLES):
        (<bundle*>buffers)[i] = rule.weight[i]
    for at in range(size):
        own, below = <bundle*>(buffers + steps[at].edge), <bundle*>(buffers + steps[at].first_edge)
        for i in range(n_parts(&rule)):
            inverse = spread(1) / (rule.point[i] + rule.rest[i] * spread(steps[at].kept))
            lean, reach = spread(leans[at]) * inverse, own[i]
            fraction = lean * rule.point[i] - spread(steps[at].leans[1])
            visits[at].weight[i] = lean * (inverse * spread(steps[at].kept)) * reach
            visits[at].fraction[i] = fraction
            below[i], below[BUNDLES + i] = reach * fraction, reach * (spread(1) - fraction)


cdef void single_up(const Single* single, int64_t size, const real* leaves, bundle* sums) noexcept nogil:
    cdef const Step* steps = single.steps
    cdef const Visit* visits = single.visits
    cdef char* buffers = single.buffers
    cdef bundle* integrands = single.integrands
    cdef bundle* own
    cdef const bundle* first
    cdef const bundle* second
    cdef bundle* gained
    cdef bundle gap, other, integrand
    cdef int64_t at
    cdef int i, n = n_parts(&single.rule)
    for at in range(size - 1, -1, -1):
        first, second = <bundle*>(buffers + steps[at].children[0]), <bundle*>(buffers + steps[at].children[1])
        own, gained = <bundle*>(buffers + steps[at].edge), sums + steps[at].player
        for i in range(n):
            other = second[i] + spread(leaves[2 * at + 1])
            gap = first[i] + spread(leaves[2 * at]) - other
            integrand = visits[at].weight[i] * gap
            own[i] = other + visits[at].fraction[i] * gap
            integrands[BUNDLES * at + i] = integrand
            gained[0] += integrand


cdef void single_pairs(Single* single, const Tree* tree, bundle* sums) noexcept nogil:
    """Add the interactions of the tree that `single_up` has just been through."""
    cdef Rule rule = single.rule
    cdef Path path = single.path
    cdef const Node* node
    cdef const bundle* integrand
    cdef bundle* gains = <bundle*>single.buffers
    cdef bundle gained, passed
    cdef int64_t at, other, slot, depth = 0
    cdef int i
    cdef double kept
    for at in range(tree.size):
        node, integrand = tree.nodes + at, single.integrands + BUNDLES * at
        while depth > node.edge >> 1:
            depth -= 1
            leave(&path, path.nodes[depth])
        depth += 1
        kept, passed = enter(&path, node), spread(single.entered[at])
        for i in range(n_parts(&rule)):
            gains[BUNDLES * node.edge + i] = (passed * over_a(&rule, i, kept) - spread(1)) * rule.over_rest[i]
        for other in range(node.n_slots - 1):
            slot = other + (other >= node.slot)
            gained = integrand[0] * gains[BUNDLES * path.edge[slot]]
            for i in range(1, n_parts(&rule)):
                gained += integrand[i] * gains[BUNDLES * path.edge[slot] + i]
            sums[pair_sum(single.layout, node.player, path.player[slot])] += gained


cdef void single_output(
    Single* single, const Call* call, const Step* steps, const real* leaves, int64_t output, double* totals,
) noexcept nogil:
    """Add to `totals` (lanes, sums) the trees that start at an output."""
    cdef const Layout* layout = call.layout
    cdef Tree tree
    cdef int64_t place, first, i, lane, n_splits = 0, end = layout.tree_starts[output + 1]
    cdef bundle* sums
    for place in range(layout.tree_starts[output], end):
        if find_tree(call, place, 0, &tree):
            first = tree.nodes - layout.nodes
            single.steps = steps + first
            decide(single, &tree)
            for i in range(n_passes(&tree)):
                read_rule(&single.rule, &tree, i)
                single_down(single, tree.size)
                for lane in range(layout.width):
                    sums = single.sums + lane * call.n_sums
                    single_up(single, tree.size, leaves + 2 * (lane * layout.n_splits + first), sums)
                    if call.interactions:
                        single_pairs(single, &tree, sums)
            n_splits += tree.size
        if n_splits > SPLITS_PER_SUM + call.n_sums or place == end - 1:
            for i in range(layout.width * call.n_sums):
                totals[i] += total(single.sums[i])
                single.sums[i] = spread(0)
            n_splits = 0


def explain_singly(Kernel kernel, cnp.ndarray rows, trees, double factor, cnp.ndarray out):
    """Like `explain_batch`, and faster for a few rows."""
    cdef Call call = describe(kernel, rows, trees, factor, out)
    cdef const Layout* layout = call.layout
    cdef tuple made = kernel.steps or make_steps(kernel)
    kernel.steps = made
    cdef const Step* steps = <Step*><size_t>made[1]
    cdef const real* leaves = <real*>data(made[2])
    cdef list owner = []
    cdef Single single
    single.layout, single.path = layout, new_path(owner, layout)
    single.values = <real*>take(owner, 2 * layout.n_columns * sizeof(real), False)
    single.passed = <char*>take(owner, layout.n_edges * EDGE_BYTES, False)
    single.buffers = <char*>take(owner, layout.n_edges * EDGE_BYTES)
    single.visits = <Visit*>take(owner, layout.largest * sizeof(Visit), False)
    single.integrands = <bundle*>take(owner, layout.largest * EDGE_BYTES, False)
    single.leans = <real*>take(owner, layout.largest * sizeof(real), False)
    single.entered = <char*>take(owner, layout.largest, False)
    single.sums = <bundle*>take(owner, layout.width * call.n_sums * sizeof(bundle))
    cdef double* totals = <double*>take(owner, layout.width * call.n_sums * 8)
    cdef int64_t row, column, output, lane
    cdef real x
    cdef unsigned mode
    single.passed[0] = True

    with nogil:
        for row in range(call.n_rows):
            single.row = call.rows + row * layout.n_columns
            for column in range(layout.n_columns):
                x = <real>single.row[column]
                single.values[2 * column], single.values[2 * column + 1] = x, x if x == x else INFINITY
            for output in range(call.n_outputs):
                mode = flush_denormals()
                single_output(&single, &call, steps, leaves, output, totals)
                restore_denormals(mode)
                for lane in range(n_lanes(layout, output)):
                    move_sums(&call, row, 1, output + lane, totals + lane * call.n_sums, 1)
