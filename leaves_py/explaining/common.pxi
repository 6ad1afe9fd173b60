# What the SHAP kernels share: the plan as pointers, rows as bit masks, and the layout of sums.
#
# Path-dependent values come from Quadrature-TreeSHAP (arXiv 2605.04497), in the form of a derivative. Let
# each player be known with probability t. The expected score is then that of a soft tree, in which a split
# sends to its first child the fraction
#
#     R = share + lean * t / a,    a = t + (1 - t) * kept
#
# where a row's *lean* is 1 - share if it passes the first edge, -share if it passes the second, and else 0.
# With C the fraction that reaches the split and D the first child's expected score less the second's,
#
#     the player's SHAP value gains the integral over t of    W = C * D * lean * kept / a^2
#
# which Gauss-Legendre gives exactly. C goes down the tree and expected scores come back up. The interaction
# with another player of the path gains half of W * (passed / a' - 1) / (1 - t), for that player's last edge.

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from leaves_py.explaining._nodes cimport Node, pair_place

cnp.import_array()

cdef extern from "shap_lanes.h" nogil:
    # Cython takes the vectors for numbers, and so lets C apply the operators lane by lane.
    ctypedef double vec
    ctypedef double bundle
    enum:
        REAL_BYTES
        LANES
        POINTS
        BUNDLES
        BUNDLE_LANES
    vec splat(real x)
    bundle spread(real x)
    real total(bundle x)
    vec muladd(vec a, vec b, vec c)
    vec keep(uint64_t bits, int nth, vec x)
    uint64_t at_least(const real* x, real bound)
    uint64_t disjoint(const uint64_t* sets, int n, uint64_t other)
    void scatter_bits(uint64_t* sets, int n, uint64_t bits, uint64_t member)
    int lowest_bit(uint64_t bits)
    int count_bits(uint64_t bits)
    unsigned flush_denormals()
    void restore_denormals(unsigned mode)

cdef enum:
    # Short sums are added into float64 totals after this many splits, which bounds float32's error.
    SPLITS_PER_SUM = 2048


cdef struct Layout:  # see plan.py
    const Node* nodes
    const double* values
    const int64_t* split_starts
    const int64_t* players
    const int64_t* set_starts
    const int64_t* set_planes
    const int64_t* plane_column
    const double* plane_bound
    const int64_t* n_points
    const int64_t* rule_starts
    const double* rules
    const int64_t* tree_starts
    const int64_t* tree_order
    const int32_t* pair_sums
    const int64_t* pair_players
    int64_t n_splits, width, largest, n_columns, n_planes, n_edges, n_slots
    int64_t n_players, n_sums  # a sum for each player and then, for interactions, one for each pair


cdef struct Tree:
    const Node* nodes
    const double* values  # of each node's two children
    int64_t size
    int64_t n_points
    const double* rules


cdef inline void* data(cnp.ndarray array) noexcept nogil:
    return cnp.PyArray_DATA(array)


cdef class Kernel:
    """A `Plan`, ready for this build of the kernels. Interactions need its `Pairs` too."""

    cdef Layout layout
    cdef object plan, pairs
    cdef tuple steps  # made on first use; see single.pxi

    def __init__(self, plan, pairs):
        self.plan, self.pairs = plan, pairs
        self.layout = Layout(
            <Node*>data(plan.nodes), <double*>data(plan.values), <int64_t*>data(plan.split_starts),
            <int64_t*>data(plan.players), <int64_t*>data(plan.set_starts), <int64_t*>data(plan.set_planes),
            <int64_t*>data(plan.plane_column), <double*>data(plan.plane_bound), <int64_t*>data(plan.n_points),
            <int64_t*>data(plan.rule_starts), <double*>data(plan.rules), <int64_t*>data(plan.tree_starts),
            <int64_t*>data(plan.tree_order), NULL, NULL,
            plan.values.shape[1], len(plan.values), np.diff(plan.split_starts).max(initial=0), plan.n_columns,
            len(plan.plane_bound), 2 * plan.depth + 2, plan.n_slots, len(plan.players), len(plan.players),
        )
        if pairs is not None:
            self.layout.pair_sums = <int32_t*>data(pairs.sums)
            self.layout.pair_players = <int64_t*>data(pairs.players)
            self.layout.n_sums += len(pairs.players)

    @property
    def n_sums(self):
        return self.layout.n_sums


cdef void* take(list owner, size_t n_bytes, bint zeroed=True) except NULL:
    """Memory on a cache line's start that lives as long as `owner`."""
    cdef cnp.npy_intp size = n_bytes + 64
    if zeroed:
        array = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, False)
    else:
        array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, False)
    owner.append(array)
    return <void*>((<size_t>data(array) + 63) & ~<size_t>63)


cdef struct Call:
    const Layout* layout
    const double* rows
    int64_t n_rows, n_features, n_outputs, n_sums
    int64_t first_tree, end_tree
    double factor
    bint interactions, narrow
    void* out


cdef Call describe(Kernel kernel, cnp.ndarray rows, trees, double factor, cnp.ndarray out) except *:
    """`rows` is float64 (n, columns), and `out` zeroed (n, F, K) or (n, F, F, K); both are in C order."""
    return Call(
        &kernel.layout, <double*>data(rows), rows.shape[0], out.shape[1], out.shape[out.ndim - 1],
        kernel.layout.n_sums, trees.start, trees.stop, factor,
        kernel.pairs is not None, cnp.PyArray_TYPE(out) == cnp.NPY_FLOAT32, data(out),
    )


cdef inline bint find_tree(const Call* call, int64_t place, int64_t lane, Tree* tree) noexcept nogil:
    """Describe a tree of `tree_order` with one lane of its leaves, and say whether the call includes it."""
    cdef const Layout* layout = call.layout
    cdef int64_t number = layout.tree_order[place], first = layout.split_starts[number]
    tree.nodes, tree.size = layout.nodes + first, layout.split_starts[number + 1] - first
    tree.values = layout.values + 2 * (lane * layout.n_splits + first)
    tree.n_points = layout.n_points[number]
    tree.rules = layout.rules + 2 * POINTS * layout.rule_starts[number]
    return call.first_tree <= number < call.end_tree


cdef inline int64_t n_lanes(const Layout* layout, int64_t output) noexcept nogil:
    """How many outputs, from this one on, are fed by the trees that start at it."""
    return layout.width if layout.tree_starts[output + 1] > layout.tree_starts[output] else 0


cdef inline int64_t pair_sum(const Layout* layout, int64_t one, int64_t other) noexcept nogil:
    return layout.pair_sums[pair_place(one, other)]


cdef inline void add(const Call* call, int64_t index, double value) noexcept nogil:
    if call.narrow:
        (<float*>call.out)[index] += <float>(value * call.factor)
    else:
        (<double*>call.out)[index] += value * call.factor


cdef void move_sums(
    const Call* call, int64_t first_row, int64_t n_rows, int64_t output, double* sums, int64_t step,
) noexcept nogil:
    """Add one output's `sums` (sums, step) to some rows of the result, and clear them."""
    cdef const Layout* layout = call.layout
    cdef const int64_t* pair
    cdef int64_t group, row, end, at, one, other, start
    cdef int64_t across = call.n_outputs, down = across * call.n_features * call.interactions
    cdef int64_t row_step = call.n_features * (down or across)
    cdef double half
    for group in range((n_rows + 7) >> 3):  # a cache line of each sum at a time
        end, start = min(8 * group + 8, n_rows), first_row * row_step + output
        for at in range(layout.n_players, call.n_sums):
            pair = layout.pair_players + 2 * (at - layout.n_players)
            one, other = layout.players[pair[0]], layout.players[pair[1]]
            for row in range(8 * group, end):
                half = 0.5 * sums[at * step + row]
                add(call, start + row * row_step + one * down + other * across, half)
                add(call, start + row * row_step + other * down + one * across, half)
                sums[pair[0] * step + row] -= half
                sums[pair[1] * step + row] -= half
        for at in range(layout.n_players):
            one = layout.players[at]
            for row in range(8 * group, end):
                add(call, start + row * row_step + one * (down + across), sums[at * step + row])
    memset(sums, 0, call.n_sums * step * 8)


# Rows by column, in *words* of 64. A mask has a bit for each row of a word.
cdef struct Columns:
    int64_t n_words
    real* values  # (columns, words, 64)
    uint64_t* missing  # (columns, words)
    uint64_t* planes  # (planes, words): the rows at or above the plane's boundary


cdef Columns new_columns(list owner, const Layout* layout, int64_t n_words) except *:
    return Columns(
        n_words, <real*>take(owner, layout.n_columns * n_words * 64 * sizeof(real)),
        <uint64_t*>take(owner, layout.n_columns * n_words * 8),
        <uint64_t*>take(owner, layout.n_planes * n_words * 8),
    )


cdef void fill_columns(
    Columns* columns, const Layout* layout, const double* rows, int64_t n_rows,
) noexcept nogil:
    cdef int64_t word, row, column, plane, at, n_words = columns.n_words, n_columns = layout.n_columns
    for word in range((n_rows + 63) >> 6):
        for column in range(n_columns):
            at = column * n_words + word
            for row in range(min(64, n_rows - 64 * word)):
                columns.values[64 * at + row] = <real>rows[(64 * word + row) * n_columns + column]
            columns.missing[at] = ~at_least(columns.values + 64 * at, -INFINITY)
        for plane in range(layout.n_planes):
            at = layout.plane_column[plane] * n_words + word
            columns.planes[plane * n_words + word] = at_least(
                columns.values + 64 * at, <real>layout.plane_bound[plane]
            )


cdef inline void pass_rows(
    const Columns* columns, const Layout* layout, const Node* node, int64_t word, uint64_t* passed,
) noexcept nogil:
    """Find the rows of one word that pass the node's two edges. `passed` is (edges, words)."""
    cdef int64_t i, n_words = columns.n_words, at = node.column * n_words + word
    cdef uint64_t right = 0, second, before = passed[node.earlier * n_words + word]
    cdef real threshold = <real>node.narrow_threshold if sizeof(real) == 4 else <real>node.threshold
    if node.set < 0:
        right = at_least(columns.values + 64 * at, threshold)
    else:
        for i in range(layout.set_starts[node.set], layout.set_starts[node.set + 1]):
            right ^= columns.planes[layout.set_planes[i] * n_words + word]
    second = (right | (columns.missing[at] & -<uint64_t>node.nan_right)) ^ -<uint64_t>node.turned
    passed[first_edge(node) * n_words + word] = before & ~second
    passed[(first_edge(node) + 1) * n_words + word] = before & second


cdef inline int64_t first_edge(const Node* node) noexcept nogil:
    return (node.edge | 1) + 1


# The splits from the root to the current one, and for each of their slots the player and its last edge.
cdef struct Path:
    const Node** nodes
    int32_t* player
    int32_t* edge


cdef Path new_path(list owner, const Layout* layout) except *:
    return Path(
        <const Node**>take(owner, layout.n_edges * sizeof(Node*)),
        <int32_t*>take(owner, layout.n_slots * 4), <int32_t*>take(owner, layout.n_slots * 4),
    )


cdef inline double enter(Path* path, const Node* node) noexcept nogil:
    """Extend the path. Returns the product of the shares on the parent's player, down to this node."""
    cdef const Node* parent
    path.nodes[node.edge >> 1], path.player[node.slot] = node, node.player
    if not node.edge:
        return 1
    parent = path.nodes[(node.edge >> 1) - 1]
    path.edge[parent.slot] = node.edge
    return parent.kept * (1 - parent.share if node.edge & 1 else parent.share)


cdef inline void leave(Path* path, const Node* node) noexcept nogil:
    path.edge[node.slot] = node.earlier


# Up to POINTS points of a quadrature rule.
cdef struct Rule:
    bundle[BUNDLES] point
    bundle[BUNDLES] rest  # 1 - point
    bundle[BUNDLES] weight
    bundle[BUNDLES] over_rest  # 1 / rest
    int n_points


cdef inline int64_t n_passes(const Tree* tree) noexcept nogil:
    return (tree.n_points + POINTS - 1) // POINTS


cdef inline void read_rule(Rule* rule, const Tree* tree, int64_t nth_pass) noexcept nogil:
    cdef int64_t first_point = nth_pass * POINTS
    cdef int i
    rule.n_points = min(POINTS, tree.n_points - first_point)
    for i in range(POINTS):
        (<real*>rule.point)[i] = <real>tree.rules[2 * first_point + i]
        (<real*>rule.rest)[i] = <real>(1 - tree.rules[2 * first_point + i])
        (<real*>rule.weight)[i] = <real>tree.rules[2 * first_point + POINTS + i]
    for i in range(BUNDLES):
        rule.over_rest[i] = spread(1) / rule.rest[i]


cdef inline bundle over_a(const Rule* rule, int i, double kept) noexcept nogil:
    return spread(1) / (rule.point[i] + rule.rest[i] * spread(<real>kept))
