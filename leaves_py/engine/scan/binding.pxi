# Points the scan's struct at the arrays of a `ScanPlan`. The caller keeps those alive.

cdef int bind_scan(Scan* scan, plan) except -1:
    scan.columns, scan.bounds = <const ScanColumn*>data_of(plan.columns), <const double*>data_of(plan.bounds)
    scan.slot_starts = <const int32_t*>data_of(plan.slot_starts)
    scan.slots, scan.flips = <const part*>data_of(plan.slots), <const part*>data_of(plan.flips)
    scan.trees, scan.exits = <const ScanTree*>data_of(plan.trees), <const uint32_t*>data_of(plan.exits)
    scan.by_output = <const ScanTree*>data_of(plan.by_output)
    scan.output_starts = <const int64_t*>data_of(plan.output_starts)
    scan.values, scan.descends, scan.perfect = data_of(plan.values), plan.descends, plan.perfect
    scan.numbers = <const int32_t*>data_of(plan.numbers)
    scan.n_ranked, scan.n_columns, scan.n_groups = plan.n_ranked, len(plan.columns), plan.n_groups
    scan.flip_parts = plan.flips.shape[1] * 8 // PART_BYTES
    return 0
