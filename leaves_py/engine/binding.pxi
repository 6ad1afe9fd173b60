# Points the kernels' structs at the arrays of a forest and its plans. The caller keeps those alive.

cdef Terms terms_in(plan) except *:
    return Terms(<const int64_t*>data_of(plan.starts), <const int32_t*>data_of(plan.used),
                 <const double*>data_of(plan.coefficient))


cdef int bind_leaves(Leaves* leaves, forest, terms) except -1:
    trees, linear = forest.trees, forest.linear_leaves
    leaves.split_starts = <const int64_t*>data_of(trees.split_starts)
    leaves.leaf_starts = <const int64_t*>data_of(trees.leaf_starts)
    leaves.output = <const int32_t*>data_of(trees.output)
    leaves.children = <const int32_t*>data_of(trees.children)
    leaves.leaf_id = <const int32_t*>data_of(trees.leaf_id)
    leaves.value, leaves.wide = data_of(trees.value), trees.value.itemsize == 8
    leaves.width, leaves.n_outputs = trees.value.shape[1], forest.n_outputs
    leaves.n_splits = len(trees.feature)
    if linear is not None:
        leaves.constant = <const double*>data_of(linear.constant)
        leaves.terms, leaves.padded_terms = terms_in(terms[0]), terms_in(terms[1])
    return 0


cdef int bind_walk(Walk* walk, plan, Py_ssize_t n_used) except -1:
    walk.nodes, walk.sets = <const uint64_t*>data_of(plan.nodes), <const uint32_t*>data_of(plan.sets)
    walk.set_features = <const SetFeature*>data_of(plan.set_features)
    walk.set_bounds = <const double*>data_of(plan.set_bounds)
    walk.n_used, walk.n_set_features = n_used, len(plan.set_features)
    walk.lockstep_rounds, walk.deepest = (plan.lockstep + 1) // 2, plan.deepest
    walk.n_cells = 2 * n_used + 1 + walk.n_set_features
    return 0


cdef int bind_scan(Scan* scan, plan) except -1:
    scan.columns, scan.bounds = <const ScanColumn*>data_of(plan.columns), <const double*>data_of(plan.bounds)
    scan.slot_starts = <const int32_t*>data_of(plan.slot_starts)
    scan.slots, scan.flips = <const part*>data_of(plan.slots), <const part*>data_of(plan.flips)
    scan.trees, scan.exits = <const ScanTree*>data_of(plan.trees), <const uint32_t*>data_of(plan.exits)
    scan.values = data_of(plan.values)
    scan.n_ranked, scan.n_columns, scan.n_groups = plan.n_ranked, len(plan.columns), plan.n_groups
    scan.flip_parts = plan.flips.shape[1] * 8 // PART_BYTES
    return 0


cdef int bind_stage(Stage* stage, plan) except -1:
    tests = plan.tests
    stage.ranker.pages, stage.ranker.n_pages = <const Page*>data_of(tests.pages), len(tests.pages)
    stage.ranker.bounds = <const double*>data_of(tests.bounds)
    stage.ranker.pivots = <const uint32_t*>data_of(tests.pivots)
    stage.ranker.first_page = <const int32_t*>data_of(tests.first_page)
    stage.test_starts = <const int32_t*>data_of(tests.test_starts)
    stage.tests = <const Test*>data_of(tests.tests)
    stage.term_starts, stage.n_sets = <const int32_t*>data_of(tests.term_starts), len(tests.term_starts) - 1
    stage.terms, stage.steps = <const uint32_t*>data_of(tests.terms), <const Step*>data_of(plan.steps)
    stage.trees, stage.n_trees = <const SweepTree*>data_of(plan.trees), len(plan.trees)
    stage.exits, stage.values = <const uint32_t*>data_of(plan.exits), <const uint8_t*>data_of(plan.values)
    stage.listed, stage.n_listed = <const uint32_t*>data_of(plan.listed), plan.listed.shape[1]
    stage.first_tree, stage.end_tree = plan.first_tree, plan.end_tree
    stage.first_test_plane, stage.n_planes = plan.first_test_plane, tests.n_planes
    return 0


cdef object bind_sweep(Sweep* sweep, list plan, Py_ssize_t width):
    """Returns the memory that holds the stages."""
    kept = bytearray(len(plan) * sizeof(Stage))
    cdef Stage* stages = <Stage*><char*>kept
    cdef Py_ssize_t i
    for i in range(len(plan)):
        bind_stage(stages + i, plan[i])
        sweep.most_pages = max(sweep.most_pages, stages[i].ranker.n_pages)
        sweep.most_planes = max(sweep.most_planes, stages[i].n_planes)
    sweep.stages, sweep.n_stages, sweep.width = stages, len(plan), width if stages.values else 0
    return kept
