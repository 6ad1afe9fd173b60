from leaves_py.forest.arrays import Array

def lay_out(
    split_starts: Array,
    leaf_starts: Array,
    children: Array,
    column: Array,
    threshold: Array,
    set_of: Array,
    default_left: Array,
    player_of: Array,
    leaf_cover: Array,
    leaf_value: Array,
) -> tuple[Array, Array, Array, Array, Array]: ...
def mark_pairs(node_bytes: Array, n_slots: int, marks: Array) -> None: ...
