# Points the scan's struct at the arrays of a `ScanPlan`. The caller keeps those alive.

cdef int bind_scan(Scan* scan, plan) except -1:
    scan.thresholds, scan.sets = row_ranker_in(plan.thresholds), row_ranker_in(plan.sets)
    scan.first_flips = <const int64_t*>data_of(plan.first_flips)
    scan.slot_starts = <const int32_t*>data_of(plan.slot_starts)
    scan.slots, scan.flips = <const part*>data_of(plan.slots), <const part*>data_of(plan.flips)
    scan.trees, scan.exits = <const ScanTree*>data_of(plan.trees), <const uint32_t*>data_of(plan.exits)
    scan.by_output = <const ScanTree*>data_of(plan.by_output)
    scan.output_starts = <const int64_t*>data_of(plan.output_starts)
    scan.values, scan.descends, scan.perfect = data_of(plan.values), plan.descends, plan.perfect
    scan.numbers = <const int32_t*>data_of(plan.numbers)
    scan.n_nan_rows, scan.n_pieces, scan.n_groups = plan.n_nan_rows, plan.n_pieces, plan.n_groups
    scan.flip_parts = plan.flips.shape[1] * 8 // PART_BYTES
    return 0
