"""The top of each tree, which the sweep and the scan decide without following links."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.trees import Trees

CROWN_SPLITS = _plans.CROWN_SPLITS


class Crowns(NamedTuple):
    """A crown is a whole tree, or the 255 splits of it that most rows reach. Rows leave it by *exits*,
    numbered left to right. A node parts the exits [lo, hi) at mid, and comes after its parent."""

    starts: Array  # of each tree's nodes; its exits start at `starts[t] + t`
    split: Array
    lo: Array
    mid: Array
    hi: Array
    depth: Array
    path: Array  # the last eight turns from the root, as bits
    exit_node: Array  # in the walk
    exit_leaf: Array  # or -1, if the tree goes on
    exit_path: Array  # the same, from bit 7 down, for an exit at most eight levels deep


def crown_sizes(trees: Trees) -> Array:
    sizes: Array = np.minimum(np.diff(trees.split_starts), CROWN_SPLITS)
    return sizes


def crowns_of(trees: Trees) -> Crowns:
    starts = starts_of(crown_sizes(trees))
    if trees.children is None:  # only the splits and their levels mean anything
        split = np.arange(starts[-1])
        return Crowns(starts, split, *[split - starts[owners(starts)]] * 8)
    nodes = np.zeros((6, starts[-1]), np.int32)
    exits = np.zeros((3, starts[-1] + len(trees)), np.int64)
    cover = trees.split_cover if starts[-1] < len(trees.feature) else None
    _plans.fill_crowns(trees, cover if cover is None else np.asarray(cover, np.float64), starts, nodes, exits)
    return Crowns(starts, *nodes, *exits)
