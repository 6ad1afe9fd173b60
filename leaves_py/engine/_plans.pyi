import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.forest.trees import Trees

BLOCK: int
LANE: int
STEPS_AHEAD: int
BYTE_CROWN: int
LARGEST_CROWN: int
LOW_BITS: int
TABLE_PLANES: int
MOST_COLUMNS: int
SHORTEST_VECTOR: int
BY_SHUFFLES: int
BY_LOADS: int
BY_WIDE_LOADS: int
BY_VECTORS: int
BY_LEAVES: int

def struct_dtypes() -> dict[str, np.dtype[np.void]]: ...
def fill_nodes(
    forest: Forest,
    leaf_keys: Array | None,
    cell_bits: int,
    nodes: Array,
    far: Array | None,
    node_of_split: Array,
) -> int: ...
def leaf_depths(starts: Array, children: Array, every: int) -> tuple[Array, Array]: ...
def distinct_rows(words: Array) -> tuple[Array, Array]: ...
def distinct(group: Array, bound: Array) -> tuple[Array, Array]: ...
def first_equal(kind: Array, firsts: Array, sizes: Array, bounds: Array) -> Array: ...
def fill_bitsets(starts: Array, number: Array, bit: Array, word_starts: Array, words: Array) -> None: ...
def fill_pivots(pages: Array, bounds: Array, sliced: int, piece: int, pivots: Array) -> None: ...
def fill_entries(trees: Trees, entries: Array, exits: Array) -> int: ...
def reach_of(trees: Trees, cover: Array | None) -> Array: ...
def fill_crowns(
    trees: Trees, reach: Array | None, crown_starts: Array, nodes: Array, exits: Array
) -> None: ...
