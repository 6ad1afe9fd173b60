# Points the sweep's structs at the arrays of a `SweepPlan`. The caller keeps those alive.

cdef int bind_tests(Tests* tests, plan) except -1:
    tests.ranker, tests.by_page = ranker_in(plan.ranker), <const PageTests*>data_of(plan.by_page)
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
    cdef Py_ssize_t i, j, n_turns
    cdef Sweep bound
    memset(&bound, 0, sizeof(bound))
    bound.stages, bound.n_stages, bound.batch = stages, len(plan.stages), HELD
    bound.width, bound.descends, bound.span = plan.width, plan.descends, plan.span
    bound.steps_below = plan.steps_below / n_splits
    for i in range(bound.n_stages):
        bind_stage(stages + i, plan.stages[i])
        bound.most_pages = max(bound.most_pages, stages[i].tests.ranker.n_pages)
        bound.batch = max(bound.batch, stages[i].n_trees * bound.descends)
        for j in range(stages[i].n_trees):
            n_turns = stages[i].trees[j].n_steps * 9 // 8 + 7  # with their groups
            bound.most_planes = max(bound.most_planes, stages[i].tests.n_planes + n_turns)
    sweep[0] = bound
    return kept
