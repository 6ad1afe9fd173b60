# Path-dependent values for one row at a time, with the points in the lanes. Short loops over a tree test
# the row, find R, take C down and bring expected scores up. None branches on the shape of the tree.

cdef struct Visit:
    part[PARTS] fraction  # R
    part[PARTS] weight  # W / D
    part[PARTS] integrand  # W


cdef struct Step:  # a split's numbers, ready to be spread over the lanes
    real lean, share, kept
    int32_t passed  # the edge that leads to the split


cdef struct Single:
    const Layout* layout
    const double* row
    Rule rule
    Path path
    uint8_t* passed  # by edge
    Step* steps  # by node
    part* buffers  # by edge. No split has edge 1, which stays 0 and stands for the leaves
    Visit* visits  # by node
    part* sums  # (lanes, players)


cdef inline bint in_set(const Layout* layout, int64_t number, double x) noexcept nogil:
    cdef const int64_t* planes = layout.set_planes + layout.set_starts[number]
    cdef int64_t half, below = 0, n = layout.set_starts[number + 1] - layout.set_starts[number]
    while n > 1:
        half = n >> 1
        below += half * (x >= layout.plane_bound[planes[below + half - 1]])
        n -= half
    return n and (below + (x >= layout.plane_bound[planes[below]])) & 1


cdef void find_steps(const Single* single, const Tree* tree) noexcept nogil:
    cdef const Node* node = tree.nodes
    cdef const double* row = single.row
    cdef uint8_t* passed = single.passed
    cdef Step* step = single.steps
    cdef real[2] number = [0, 1]
    cdef int right, before, takes_first
    cdef double x
    for _ in range(tree.size):
        x, before = row[node.column], passed[node.earlier]
        right = x >= node.threshold if node.set < 0 else in_set(single.layout, node.set, x)
        takes_first = before & ((right | (node.nan_right & (x != x))) == node.turned)
        step.passed, step.share, step.kept = passed[node.edge], <real>node.share, <real>node.kept
        step.lean = number[takes_first] - number[before] * step.share
        passed[first_edge(node)], passed[first_edge(node) + 1] = takes_first, before ^ takes_first
        node, step = node + 1, step + 1


cdef inline int n_parts(const Rule* rule) noexcept nogil:
    return min(PARTS, (rule.n_points - 1) // PART_LANES + 1) if PARTS > 1 else 1


cdef void single_down(const Single* single, const Tree* tree) noexcept nogil:
    """The way down, for the points of `single.rule`. It serves every lane of the leaves."""
    cdef Rule rule = single.rule
    cdef const Node* nodes = tree.nodes
    cdef const Step* steps = single.steps
    cdef part* buffers = single.buffers
    cdef Visit* visits = single.visits
    cdef part inverse, lean, reach, fraction
    cdef int64_t at, own, first, size = tree.size
    cdef int i
    for i in range(PARTS):
        buffers[i] = rule.weight[i]

    for at in range(size):
        for i in range(n_parts(&rule)):
            inverse = spread(1) / (rule.point[i] + rule.rest[i] * spread(steps[at].kept))
            lean = spread(steps[at].lean) * inverse
            visits[at].fraction[i] = spread(steps[at].share) + lean * rule.point[i]
            visits[at].weight[i] = lean * (inverse * spread(steps[at].kept))

    for at in range(size):
        own, first = nodes[at].edge, first_edge(nodes + at)
        for i in range(n_parts(&rule)):
            reach, fraction = buffers[PARTS * own + i], visits[at].fraction[i]
            visits[at].weight[i] *= reach
            buffers[PARTS * first + i] = reach * fraction
            buffers[PARTS * (first + 1) + i] = reach * (spread(1) - fraction)


cdef void single_up(const Single* single, const Tree* tree, part* sums) noexcept nogil:
    cdef const Node* nodes = tree.nodes
    cdef const Node* node
    cdef const double* leaves = tree.values
    cdef part* buffers = single.buffers
    cdef Visit* visits = single.visits
    cdef part gap, other, gained
    cdef int64_t at, first, second
    cdef int i, n = n_parts(&single.rule)
    for at in range(tree.size - 1, -1, -1):
        node = nodes + at
        first = 1 + (first_edge(node) - 1) * (node.n_inner > 0)
        second = 1 + first_edge(node) * (node.n_inner >> 1)
        gained = sums[node.player]
        for i in range(n):
            other = buffers[PARTS * second + i] + spread(<real>leaves[2 * at + 1])
            gap = buffers[PARTS * first + i] + spread(<real>leaves[2 * at]) - other
            buffers[PARTS * node.edge + i] = other + visits[at].fraction[i] * gap
            visits[at].integrand[i] = visits[at].weight[i] * gap
            gained += visits[at].integrand[i]
        sums[node.player] = gained


cdef void single_pairs(Single* single, const Tree* tree, double* totals) noexcept nogil:
    """Add the interactions of the tree that `single_up` has just been through."""
    cdef const Rule* rule = &single.rule
    cdef const Node* node
    cdef part* gains = single.buffers
    cdef part gained, passed
    cdef int64_t at, slot, depth = 0
    cdef int i
    cdef double kept
    for at in range(tree.size):
        node = tree.nodes + at
        while depth > node.edge >> 1:
            depth -= 1
            leave(&single.path, single.path.nodes[depth])
        depth += 1
        kept, passed = enter(&single.path, node), spread(single.steps[at].passed)
        for i in range(n_parts(rule)):
            gains[PARTS * node.edge + i] = (passed * over_a(rule, i, kept) - spread(1)) * rule.over_rest[i]
        for slot in range(node.n_slots):
            if slot != node.slot:
                gained = spread(0)
                for i in range(n_parts(rule)):
                    gained += single.visits[at].integrand[i] * gains[PARTS * single.path.edge[slot] + i]
                totals[pair_sum(single.layout, node.player, single.path.player[slot])] += total(gained)


cdef void single_output(Single* single, const Call* call, int64_t output, double* totals) noexcept nogil:
    """Add to `totals` (lanes, sums) the trees that start at an output."""
    cdef const Layout* layout = call.layout
    cdef Tree tree
    cdef int64_t place, i, lane, n_splits = 0, end = layout.tree_starts[output + 1]
    for place in range(layout.tree_starts[output], end):
        if find_tree(call, place, 0, &tree):
            find_steps(single, &tree)
            for i in range(n_passes(&tree)):
                read_rule(&single.rule, &tree, i)
                single_down(single, &tree)
                for lane in range(layout.width):
                    find_tree(call, place, lane, &tree)
                    single_up(single, &tree, single.sums + lane * layout.n_players)
                    if call.interactions:
                        single_pairs(single, &tree, totals + lane * call.n_sums)
            n_splits += tree.size
        if n_splits > SPLITS_PER_SUM + layout.n_players or place == end - 1:
            for lane in range(layout.width):
                for i in range(layout.n_players):
                    totals[lane * call.n_sums + i] += total(single.sums[lane * layout.n_players + i])
            memset(single.sums, 0, layout.width * layout.n_players * sizeof(part))
            n_splits = 0


def explain_singly(Kernel kernel, cnp.ndarray rows, trees, double factor, cnp.ndarray out):
    """Like `explain_batch`, and faster for a few rows."""
    cdef Call call = describe(kernel, rows, trees, factor, out)
    cdef const Layout* layout = call.layout
    cdef list owner = []
    cdef Single single
    single.layout, single.path = layout, new_path(owner, layout)
    single.passed = <uint8_t*>take(owner, layout.n_edges)
    single.steps = <Step*>take(owner, layout.largest * sizeof(Step), False)
    single.buffers = <part*>take(owner, layout.n_edges * POINTS * sizeof(real))
    single.visits = <Visit*>take(owner, layout.largest * sizeof(Visit), False)
    single.sums = <part*>take(owner, layout.width * layout.n_players * sizeof(part))
    cdef double* totals = <double*>take(owner, layout.width * call.n_sums * 8)
    cdef int64_t row, output, lane
    cdef unsigned mode
    single.passed[0] = True

    with nogil:
        for row in range(call.n_rows):
            single.row = call.rows + row * layout.n_columns
            for output in range(call.n_outputs):
                mode = flush_denormals()
                single_output(&single, &call, output, totals)
                restore_denormals(mode)
                for lane in range(n_lanes(layout, output)):
                    move_sums(&call, row, 1, output + lane, totals + lane * call.n_sums, 1)
