# Below a crown: the walk's steps, for a block of rows in one tree.
#
# A large forest is bound by cache misses. So many blocks go through one tree before the next, which is
# prefetched meanwhile, in order. A model that compares in float32 also gets `SmallNode`s, numbered by slot,
# and 32-bit cells: half the bytes of the walk's own, which the other models use.

cdef enum:
    ROUND = 3  # steps between two siftings of the rows that have reached a leaf

ctypedef fused cell:
    uint32_t
    uint64_t

cdef struct Descent:
    const void* nodes  # small ones count from the tree's first slot
    const uint32_t* sets
    size_t n_cells, zero_cell, cell_bits
    # What remains to be prefetched, and how many bytes of it with every IN_TURN steps.
    const char* ahead
    const char* end
    size_t pace

cdef struct Pending:
    uint32_t node, cells, row


cdef void fill_small_cells(const Walk* walk, const double* values, uint32_t* cells) noexcept nogil:
    """As `fill_cells` does."""
    cdef Py_ssize_t i, n = walk.n_used
    cdef uint32_t key
    for i in range(n):
        key = float_key(<float>values[i])
        cells[i] = key + (key == 0xFFFFFFFFU)
        cells[n + i] = key
    cells[2 * n] = 0
    for i in range(walk.n_set_features):
        cells[2 * n + 1 + i] = interval_of(walk, i, values)


cdef inline size_t small_step(const Descent* descent, bint sets, const uint32_t* cells,
                              size_t node) noexcept nogil:
    cdef const SmallNode* small = <const SmallNode*>descent.nodes + node
    cdef size_t number = small.link & ((<size_t>1 << descent.cell_bits) - 1), bit
    cdef size_t child = <size_t>small.link >> descent.cell_bits
    if sets:
        bit = (small.key + cells[number]) & -<size_t>(number > descent.zero_cell)
        child += (descent.sets[bit >> 5] >> (bit & 31)) & 1
    return child + (small.key < cells[number])


cdef inline size_t step_down(const Descent* descent, bint sets, const cell* cells,
                             size_t node) noexcept nogil:
    if cell is uint64_t:
        return step(<const uint64_t*>descent.nodes, descent.sets if sets else NULL, descent.zero_cell, cells,
                    node)
    else:
        return small_step(descent, sets, cells, node)


cdef inline bint goes_on(const Descent* descent, const cell* _cells, size_t node) noexcept nogil:
    if cell is uint64_t:
        return is_open(<const uint64_t*>descent.nodes, node)
    else:
        return <size_t>(<const SmallNode*>descent.nodes)[node].link >> descent.cell_bits != node


cdef inline void step_pending(Descent* descent, bint sets, const cell* cells, Pending* pending,
                              Py_ssize_t n) noexcept nogil:
    """One step for each row. A pass gives time for the nodes of the next to arrive."""
    cdef Pending* end = pending + n
    cdef size_t node
    cdef int j
    while pending < end:
        if descent.ahead < descent.end:
            prefetch_far(descent.ahead)
            prefetch_far(descent.ahead + (descent.pace >> 1))
            descent.ahead += descent.pace
        for j in range(IN_TURN):
            node = step_down(descent, sets, cells + pending[j].cells, pending[j].node)
            pending[j].node = node
            prefetch(<const uint64_t*>descent.nodes + node)
        pending += IN_TURN


cdef inline void descend_rows(Descent* state, bint sets, const cell* cells, uint32_t* node, Py_ssize_t n_rows,
                              Pending* pending) noexcept nogil:
    cdef Descent descent = state[0]  # a copy that can stay in registers
    cdef Pending taken
    cdef Py_ssize_t i, n = 0, n_left
    cdef int j, _step
    for i in range(n_rows):
        pending[n] = Pending(node[i], i * descent.n_cells, i)
        n += goes_on(&descent, cells, node[i])
    while n:
        for j in range(IN_TURN):
            pending[n + j] = pending[n - 1]
        for _step in range(ROUND):
            step_pending(&descent, sets, cells, pending, n)
        n_left = 0
        for i in range(n):
            taken = pending[i]
            node[taken.row], pending[n_left] = taken.node, taken
            n_left += goes_on(&descent, cells, taken.node)
        n = n_left
    state.ahead = descent.ahead


cdef void descend_block(Descent* descent, const cell* cells, uint32_t* node, Py_ssize_t n_rows,
                        Pending* pending) noexcept nogil:
    """Move each row from its node down to a leaf."""
    if descent.sets:
        descend_rows(descent, True, cells, node, n_rows, pending)
    else:
        descend_rows(descent, False, cells, node, n_rows, pending)
