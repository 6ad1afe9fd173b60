# Points the walk's struct at the arrays of a `WalkPlan`. The caller keeps those alive.

cdef int bind_walk(Walk* walk, plan, forest) except -1:
    walk.nodes, walk.far = <const Node*>data_of(plan.nodes), <const uint32_t*>data_of(plan.far)
    walk.sets, walk.values = <const uint32_t*>data_of(plan.sets), data_of(plan.values)
    walk.set_features = <const SetFeature*>data_of(plan.set_features)
    walk.set_bounds = <const double*>data_of(plan.set_bounds)
    walk.thresholds, walk.n_trees = <const double*>data_of(forest.trees.threshold), len(forest.trees)
    walk.n_used, walk.n_set_features = len(forest.used_features), len(plan.set_features)
    walk.n_cells, walk.cell_bits, walk.lockstep = plan.n_cells, plan.cell_bits, plan.lockstep
    walk.deepest = plan.deepest
    return 0
