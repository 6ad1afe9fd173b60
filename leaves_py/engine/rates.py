"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers."""

from types import SimpleNamespace

COLUMNS = ("avx512", "avx2", "neon", "portable")
TABLE: dict[str, tuple[float, ...]] = {
    # The walk, for one row.
    "walk_row": (10, 10, 10, 10),
    "walk_column": (1, 1, 1, 1),
    "walk_set_column": (8, 8, 8, 8),
    "walk_tree": (0.75, 0.75, 0.75, 0.75),
    "walk_number": (0.25, 0.25, 0.25, 0.25),  # of a vector leaf, after the first
    "step": (0.65, 0.65, 0.65, 0.65),
    "uneven_step": (0.45, 0.45, 0.45, 0.45),  # on top of that, where trees differ in depth
    "set_step": (0.4, 0.4, 0.4, 0.4),  # likewise, where they hold sets
    "far_step": (0.1, 0.1, 0.1, 0.1),  # likewise, for each doubling of the nodes beyond the cache
    "walk_block": (0.12, 0.12, 0.12, 0.12),  # for each step of one row, once a call
    # The scan, for one row.
    "scan_row": (10, 10, 10, 10),
    "scan_column": (3, 3, 3, 3),
    "scan_tree": (0.2, 0.2, 0.2, 0.2),
    "scan_outputs": (
        0.4,
        0.4,
        0.4,
        0.4,
    ),  # on top of that, for each number, if outputs are several
    "slot": (0.5, 0.4, 0.4, 0.4),
    "slot_piece": (0.15, 0.15, 0.15, 0.15),  # on top of that, for each piece of the table of ranks
    "slot_flip": (0.05, 0.05, 0.05, 0.05),  # likewise, for each column that has masks, and for having any
    "lone_slot": (0.9, 0.15, 0.15, 0.15),  # likewise, for a row that is scanned alone
    "far_slot": (0, 0, 0, 0),  # and then for each doubling of the slots beyond the cache
    "scan_descent": (1.6, 1.6, 1.6, 1.6),  # for each tree, if any is larger than its crown
    "scan_step": (1.2, 1.2, 1.2, 1.2),  # below a crown
    # The sweep, for a block.
    "page": (60, 90, 150, 150),
    "plane": (0.6, 1.0, 1.8, 1.8),
    "far_plane": (0, 0, 0, 0),  # on top of that, for each doubling of the planes beyond the cache
    "term": (0.3, 0.5, 0.8, 0.8),
    "stepped_node": (0.5, 0.7, 1.4, 1.4),
    "perfect_node": (0.33, 0.55, 1.1, 1.1),
    "far_node": (0, 0, 0, 0),  # on top of either, as for planes
    "sweep_tree": (12, 18, 30, 30),
    # The sweep, for one row.
    "sweep_row": (1, 1, 1, 1),
    "rank": (0.1, 0.2, 1, 1),  # in one page
    "rank_level": (0.04, 0.08, 0.25, 0.25),
    "shuffled_byte": (0.008, 0.02, 0.04, 0.04),  # of a leaf
    "loaded_number": (0.17, 0.17, 0.18, 0.18),
    "wide_number": (0.3, 0.3, 0.3, 0.3),  # where codes take two bytes
    "descent": (1.5, 1.5, 1.5, 1.5),  # for each tree that is larger than its crown
    "descent_step": (0.7, 0.7, 0.7, 0.7),
}
RATES = {
    column: SimpleNamespace(**{name: rates[i] for name, rates in TABLE.items()})
    for i, column in enumerate(COLUMNS)
}
