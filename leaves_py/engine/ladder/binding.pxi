# Points the ladder's struct at the arrays of a `LadderPlan`. The caller keeps those alive.

cdef int bind_ladder(Ladder* ladder, plan) except -1:
    ladder.ranker, ladder.broad = ranker_in(plan.ranker), plan.broad
    ladder.columns, ladder.n_pieces = <const LadderColumn*>data_of(plan.columns), len(plan.columns) // LANE
    ladder.level_starts = <const int64_t*>data_of(plan.level_starts)
    ladder.chunk_starts = <const int64_t*>data_of(plan.chunk_starts)
    ladder.tables, ladder.span = <const part*>data_of(plan.tables), plan.span
    ladder.trees, ladder.n_trees = <const LadderTree*>data_of(plan.trees), len(plan.trees)
    ladder.exits, ladder.values = <const uint32_t*>data_of(plan.exits), data_of(plan.values)
    return 0
