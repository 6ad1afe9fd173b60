# Points the sweep's structs at the arrays of a `SweepPlan`. The caller keeps those alive.

cdef Search search_in(plan) except *:
    return Search(<const double*>data_of(plan.bounds), <const uint32_t*>data_of(plan.pivots))


cdef int bind_tests(Tests* tests, plan) except -1:
    tests.ranker.pages, tests.ranker.n_pages = <const Page*>data_of(plan.pages), len(plan.pages)
    tests.ranker.exact, tests.ranker.flushing = search_in(plan.exact), search_in(plan.flushing)
    tests.ranker.first_page = <const int32_t*>data_of(plan.first_page)
    tests.comparisons = <const Test*>data_of(plan.comparisons)
    tests.set_tables = <const uint8_t*>data_of(plan.set_tables)
    tests.term_starts, tests.n_xors = <const int32_t*>data_of(plan.term_starts), len(plan.term_starts) - 1
    tests.terms, tests.n_planes = <const uint32_t*>data_of(plan.terms), plan.n_planes
    return 0


cdef int bind_stage(Stage* stage, plan) except -1:
    bind_tests(&stage.tests, plan.tests)
    stage.steps = <const uint64_t*>data_of(plan.steps)
    stage.perfect_tests = <const uint32_t*>data_of(plan.perfect_tests)
    stage.trees, stage.n_trees = <const SweepTree*>data_of(plan.trees), len(plan.trees)
    stage.exits, stage.values = <const uint32_t*>data_of(plan.exits), data_of(plan.values)
    stage.first_tree, stage.end_tree = plan.first_tree, plan.end_tree
    return 0


cdef object bind_sweep(Sweep* sweep, plan, Py_ssize_t n_splits):
    """Returns the memory that holds the stages."""
    kept = bytearray(len(plan.stages) * sizeof(Stage))
    cdef Stage* stages = <Stage*><char*>kept
    cdef Py_ssize_t i, j
    cdef Sweep bound
    memset(&bound, 0, sizeof(bound))
    bound.stages, bound.n_stages, bound.batch = stages, len(plan.stages), HELD
    bound.width, bound.descends = plan.width, plan.descends
    bound.steps_below = plan.steps_below / n_splits
    for i in range(bound.n_stages):
        bind_stage(stages + i, plan.stages[i])
        bound.most_pages = max(bound.most_pages, stages[i].tests.ranker.n_pages)
        bound.batch = max(bound.batch, stages[i].n_trees * bound.descends)
        for j in range(stages[i].n_trees):
            bound.most_planes = max(bound.most_planes, stages[i].tests.n_planes + stages[i].trees[j].n_bars)
    if plan.small is not None:
        bound.small_nodes, bound.cell_bits = <const SmallNode*>data_of(plan.small.nodes), plan.small.cell_bits
        bound.distinct_values = data_of(plan.small.values)
    sweep[0] = bound
    return kept
