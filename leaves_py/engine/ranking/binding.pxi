# Points a ranker's struct at the arrays of a `Ranker`. The caller keeps those alive.

cdef Search search_in(plan) except *:
    return Search(<const double*>data_of(plan.bounds), <const uint32_t*>data_of(plan.pivots))


cdef Ranker ranker_in(plan) except *:
    return Ranker(<const Page*>data_of(plan.pages), search_in(plan.exact), search_in(plan.flushing),
                  <const int32_t*>data_of(plan.first_page), len(plan.pages))


cdef RowRanker row_ranker_in(plan) except *:
    return RowRanker(<const int32_t*>data_of(plan.used), <const int32_t*>data_of(plan.first_bounds),
                     <const part*>data_of(plan.nan_ranks), <const part*>data_of(plan.coarse),
                     <const float*>data_of(plan.bounds),
                     <const double*>data_of(plan.exact_bounds), plan.n_columns, plan.coarse.shape[1])
