# Points the walk's struct at the arrays of a `WalkPlan`. The caller keeps those alive.

cdef int bind_walk(Walk* walk, plan, Py_ssize_t n_used) except -1:
    walk.nodes, walk.sets = <const uint64_t*>data_of(plan.nodes), <const uint32_t*>data_of(plan.sets)
    walk.set_features = <const SetFeature*>data_of(plan.set_features)
    walk.set_bounds = <const double*>data_of(plan.set_bounds)
    walk.n_used, walk.n_set_features = n_used, len(plan.set_features)
    walk.lockstep_rounds, walk.deepest = (plan.lockstep + 1) // 2, plan.deepest
    walk.n_cells = plan.n_cells
    return 0
