"""The dispatcher's cost model, in nanoseconds of the benchmark's machine. Only the ratios steer a choice."""

import math
from typing import NamedTuple

import numpy as np

from leaves_py.engine.crowns import CROWN_SPLITS
from leaves_py.engine.scan.plan import ScanPlan
from leaves_py.engine.sweep.plan import Stage
from leaves_py.engine.walk.plan import WalkPlan
from leaves_py.forest.forest import Forest


class Cost(NamedTuple):
    """Of a block and of each row in it. The `_trees` parts shrink with the range of trees.

    The scan pays its `block` parts for each row that is left over from its groups of four.
    """

    block: float
    block_trees: float
    row: float
    row_trees: float


NEVER = Cost(0, 0, math.inf, 0)


class Rates(NamedTuple):
    """What one of each thing costs. The first five are for a full block of the sweep."""

    page: float
    plane: float
    term: float
    step: float
    listed: float
    rank: float  # of one value in one page
    look_up: float  # of one leaf value
    slot: tuple[float, float, float] = (0, 0, 0)  # of the scan, with ranks in one, two and four vectors
    lone_slot: float = 0  # on top of that, for a row that is scanned alone


RATES = {
    "avx512": Rates(60, 0.6, 0.3, 1.45, 0.33, 0.6, 0.04, (0.62, 0.65, 1.2), 0.9),
    "avx2": Rates(90, 1.0, 0.5, 1.5, 0.55, 1.3, 0.17, (0.58, 1.0, 1.6), 0.15),
    "portable": Rates(150, 1.8, 0.8, 2.6, 1.1, 2.4, 0.18),
}


class Costs:
    def __init__(self, forest: Forest, walk: WalkPlan, below_crowns: bool, instruction_set: str) -> None:
        trees = forest.trees
        self._walk, self._rates = walk, RATES[instruction_set]
        self._n_trees, self._n_used = len(trees), len(forest.used_features)
        self._n_nodes = min(len(trees.feature), CROWN_SPLITS * len(trees))
        self._n_outputs, self._width = forest.n_outputs, trees.value.shape[1]
        self._linear_model = forest.linear_model is not None
        # One step of the walk, which is dearer where trees are uneven, hold sets or overflow the cache.
        even = walk.deepest <= walk.lockstep + 1
        self._step = (0.65 if even else 1.1) * (1 if walk.sets is None else 1.5)
        self._step *= 1 + 0.1 * math.log2(max(1, walk.nodes.nbytes / 2**19))
        self._below = len(trees) * below_crowns * (0.8 + 0.6 * self._step * max(walk.mean_depth - 8, 0))
        self._terms = 0.0 if forest.linear_leaves is None else 4.0 * len(trees)

    def planning(self) -> float:
        """Of making the plans, of which choosing the crowns of large trees is the dearest part."""
        return 500e3 + (600.0 if self._below else 200.0) * self._n_nodes

    def walk(self) -> Cost:
        trees = self._n_trees * (self._step * self._walk.mean_depth + 0.25 * (self._width + 2)) + self._terms
        row = (
            10 + self._n_used * (1 + self._linear_model * self._n_outputs) + 8 * len(self._walk.set_features)
        )
        return Cost(0, 0.12 * trees, row, trees)

    def hoped_scan(self, n_lanes: int) -> Cost:
        return self._scan(self._n_used, self._n_nodes / n_lanes, self._rates.slot[0])

    def scan(self, plan: ScanPlan) -> Cost:
        n_slots, _, n_lanes = plan.slots.shape
        n_set_columns = len(plan.columns) - plan.n_ranked
        slot = self._rates.slot[(plan.n_ranked > n_lanes) + (plan.n_ranked > 2 * n_lanes)]
        return self._scan(
            len(plan.columns), n_slots, slot + 0.25 * (plan.flips.size > 0) + 0.04 * n_set_columns
        )

    def _scan(self, n_columns: int, n_slots: float, slot: float) -> Cost:
        look_up = 0.2 if self._n_outputs == 1 else 0.6 if self._width == 1 else 2 + 0.25 * self._width
        row = 10 + 3.0 * n_columns + slot * n_slots
        trees = self._n_trees * look_up + 2 * self._below + self._terms
        return Cost(self._rates.lone_slot * n_slots, 0.4 * self._n_trees, row, trees)

    def hoped_sweep(self) -> Cost:
        return self._sweep(self._n_used, 0, self._rates.listed * self._n_nodes)

    def sweep(self, stages: list[Stage]) -> Cost:
        rates = self._rates
        counts = [(len(s.tests.pages), s.tests.n_planes, len(s.tests.terms)) for s in stages]
        n_pages, n_planes, n_terms = np.sum(counts, axis=0).tolist()
        nodes = sum(rates.step * len(s.steps) + rates.listed * s.listed.shape[1] for s in stages)
        return self._sweep(n_pages, rates.plane * n_planes + rates.term * n_terms, nodes)

    def _sweep(self, n_pages: int, planes: float, nodes: float) -> Cost:
        rates = self._rates
        trees = self._n_trees * rates.look_up * self._width + self._below + self._terms
        block_trees = nodes + self._n_trees * rates.page / 5
        return Cost(rates.page * n_pages + planes, block_trees, 1 + rates.rank * n_pages, trees)
