from libc.stdint cimport int32_t, int64_t, uint8_t

# One split. A tree's splits lie in preorder, turned so that a lone leaf is the second child.
#
# The kernels keep their state by *edge* of the current path. Edge 0 leads to the root, and a split at
# depth d has the edges 2d + 2 to its first child and 2d + 3 to its second. A row *passes* an edge if it
# takes that edge and every edge above it that tests the same player.
cdef struct Node:
    double threshold
    double share  # of the split's cover that goes to its first child
    double kept  # the product of the shares of the edges above that test the same player
    float narrow_threshold  # narrowed here, since the kernels would flush a denormal result
    int32_t column
    int32_t player
    int32_t set  # -1 for a threshold
    int32_t edge  # the one that leads here
    int32_t earlier  # the nearest edge above that tests the same player, or 0
    int32_t slot  # the player's place among the distinct players of the path
    int32_t n_slots  # how many those are, this one included
    int32_t size  # splits in the subtree, this one included
    uint8_t n_inner  # children that are splits
    uint8_t turned  # the first child is the right one
    uint8_t nan_right


cdef inline int64_t pair_place(int64_t one, int64_t other) noexcept nogil:
    """The place of two different numbers in the list (1, 0), (2, 0), (2, 1), (3, 0), ..."""
    cdef int64_t high = max(one, other)
    return (high * (high - 1) >> 1) + min(one, other)
