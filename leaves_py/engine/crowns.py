"""The top of each tree, which the sweep and the scan decide without following links."""

from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine.layout import DTYPES
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.trees import Trees


class Crowns(NamedTuple):
    """A crown is a whole tree, or the splits of it that most rows reach. Rows leave it by *exits*, numbered
    left to right. Of an oblivious tree, only each node's split and depth are given."""

    starts: Array  # of each tree's nodes; its exits start at `starts[t] + t`
    nodes: Array  # `CrownNode`s (see crowns.pxi), each after its parent
    exits: Array  # `CrownExit`s
    is_open: Array  # for each tree, whether it is larger than its crown
    steps_below: float = 0  # that a row takes in all trees together


def depths_of(crowns: Crowns) -> Array:
    """Of each crown's deepest exit."""
    found = np.maximum.reduceat(np.pad(crowns.nodes["depth"] + 1, (0, 1)), crowns.starts[:-1])
    depths: Array = found.astype(np.int64) * (np.diff(crowns.starts) > 0)
    return depths


def reach_of(trees: Trees) -> Array:
    """The share of rows that reach each split."""
    with np.errstate(over="ignore"):
        cover = None if trees.split_cover is None else np.asarray(trees.split_cover, np.float32)
    return _plans.reach_of(trees, cover)


def crowns_of(trees: Trees, most: int, reach: Array | None) -> Crowns:
    """Crowns of up to `most` splits. `reach` is needed if a tree has more."""
    sizes = np.diff(trees.split_starts)
    starts = starts_of(np.minimum(sizes, most))
    nodes = np.zeros(starts[-1], DTYPES["CrownNode"])
    if trees.children is None:
        nodes["split"] = np.arange(len(nodes))
        nodes["depth"] = nodes["split"] - starts[owners(starts)]
        return Crowns(starts, nodes, np.zeros(0, DTYPES["CrownExit"]), sizes > most)
    exits = np.zeros(len(nodes) + len(trees), DTYPES["CrownExit"])
    _plans.fill_crowns(trees, reach, starts, nodes, exits)
    below = 0 if reach is None else reach.sum(dtype=np.float64) - reach[nodes["split"]].sum(dtype=np.float64)
    return Crowns(starts, nodes, exits, sizes > most, float(below))
