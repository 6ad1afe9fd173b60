"""The dispatcher's cost model: counts of things, times their rates. Only the ratios steer a choice."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine._plans import BLOCK, BY_DESCENT, BY_LOADS, BY_SHUFFLES, BYTE_CROWN
from leaves_py.engine.crowns import Crowns
from leaves_py.engine.layout import Abilities
from leaves_py.engine.pages import PAGE_BOUNDS
from leaves_py.engine.scan.plan import ScanPlan
from leaves_py.engine.sweep.plan import Stage, SweepPlan
from leaves_py.engine.walk.plan import WalkPlan
from leaves_py.forest.forest import Forest

CACHE_BYTES = 1 << 19
LINEAR_LEAF = 4.0  # the same for every kernel, so that it steers no choice
PLANNING, PLANNED_NODE, PLANNED_OPEN_NODE = 700e3, 200.0, 30.0  # for the plans, a crown's node, another node


class Cost(NamedTuple):
    """Of a block and of each row in it. The `_trees` parts shrink with the range of trees.

    The scan pays its `block` parts for each row that is left over from its groups of four.
    """

    block: float
    block_trees: float
    row: float
    row_trees: float


NEVER = Cost(0, 0, math.inf, 0)


def _doublings(n_bytes: float) -> float:
    return math.log2(max(1, n_bytes / CACHE_BYTES))


class Costs:
    """A kernel's cost from its plan, or before it has one the least that the model's shape allows."""

    def __init__(self, forest: Forest, walk: WalkPlan, abilities: Abilities, rates: SimpleNamespace) -> None:
        trees = forest.trees
        self._forest, self._walk, self._abilities, self._rates = forest, walk, abilities, rates
        self._n_trees, self._n_used = len(trees), len(forest.used_features)
        sizes = np.diff(trees.split_starts)
        self._n_nodes = int(np.minimum(sizes, BYTE_CROWN).sum())
        self._n_open = int(np.count_nonzero(sizes > BYTE_CROWN))
        self._width = trees.value.shape[1]
        self._linear_leaves = 0.0 if forest.linear_leaves is None else LINEAR_LEAF * len(trees)

    def planning(self) -> float:
        n_others = len(self._forest.trees.feature) - self._n_nodes
        return PLANNING + PLANNED_NODE * self._n_nodes + PLANNED_OPEN_NODE * n_others

    def walk(self) -> Cost:
        rates, walk, forest = self._rates, self._walk, self._forest
        step = rates.step + rates.uneven_step * (walk.deepest > walk.lockstep + 1)
        step += rates.set_step * (walk.sets is not None) + rates.far_step * _doublings(walk.nodes.nbytes)
        tree = step * walk.mean_depth + rates.walk_tree + rates.walk_number * (self._width - 1)
        n_columns = self._n_used * (1 + (forest.linear_model is not None) * forest.n_outputs)
        row = rates.walk_row + rates.walk_column * n_columns + rates.walk_set_column * len(walk.set_features)
        block = rates.walk_block * self._n_trees * walk.mean_depth
        return Cost(0, block, row, self._n_trees * tree + self._linear_leaves)

    def least_scan(self) -> Cost:
        steps_below = self._n_open * max(self._walk.mean_depth - 12, 0)
        n_slots = self._n_nodes / self._abilities.part_bytes
        return self._scan(self._n_used, self._n_used, n_slots, 0, steps_below)

    def scan(self, plan: ScanPlan) -> Cost:
        n_flips = len(plan.columns) - plan.n_ranked + 4 * (plan.flips.size > 0)
        return self._scan(len(plan.columns), plan.n_ranked, len(plan.slots), n_flips, plan.steps_below)

    def _scan(self, n_columns: int, n_ranked: int, n_slots: float, n_flips: int, steps_below: float) -> Cost:
        rates, abilities = self._rates, self._abilities
        n_pieces = 1 << (max(n_ranked - 1, 0) // abilities.table_step).bit_length()
        slot = rates.slot + rates.slot_piece * n_pieces + rates.slot_flip * n_flips
        lone_slot = rates.lone_slot + rates.far_slot * _doublings(3 * abilities.part_bytes * n_slots)
        tree = rates.scan_tree + rates.scan_outputs * self._width * (self._forest.n_outputs > 1)
        tree += rates.scan_descent * (self._n_open > 0)
        step = rates.scan_step * (1 + _doublings(self._walk.nodes.nbytes) / 4)
        trees = self._n_trees * tree + step * steps_below + self._linear_leaves
        return Cost(
            lone_slot * n_slots, 0, rates.scan_row + rates.scan_column * n_columns + slot * n_slots, trees
        )

    def least_sweep(self) -> Cost:
        rates = self._rates
        nodes = rates.perfect_node * self._n_nodes + rates.sweep_tree * self._n_trees
        below = self._n_open * rates.descent_step * max(self._walk.mean_depth - 12, 0)
        trees = self._n_trees * rates.shuffled_byte * 4 * self._width + below + self._linear_leaves
        return Cost(rates.page * self._n_used, nodes, rates.sweep_row + rates.rank * self._n_used, trees)

    def sweep(self, plan: SweepPlan) -> Cost:
        rates = self._rates
        row = rates.sweep_row + rates.walk_column * self._n_used * plan.descends
        once = Cost(0, 0, row, rates.descent_step * plan.steps_below + self._linear_leaves)
        return Cost(*map(sum, zip(once, *map(self._stage, plan.stages), strict=True)))

    def _stage(self, stage: Stage) -> Cost:
        rates, tests, ending = self._rates, stage.tests, stage.trees["ending"]
        far = _doublings(tests.n_planes * BLOCK // 8)
        block = rates.page * len(tests.pages) + rates.term * len(tests.terms)
        block += (rates.plane + rates.far_plane * far) * tests.n_planes
        n_stepped, n_perfect = len(stage.steps), len(stage.perfect_tests)
        nodes = rates.stepped_node * n_stepped + rates.perfect_node * n_perfect
        nodes += rates.far_node * far * (n_stepped + n_perfect) + rates.sweep_tree * len(ending)
        row = rates.rank * len(tests.pages) + rates.rank_level * int(tests.pages["levels"].sum())
        shuffled, loaded, descended = (
            np.count_nonzero(ending == end) for end in (BY_SHUFFLES, BY_LOADS, BY_DESCENT)
        )
        numbers = rates.shuffled_byte * self._forest.base.itemsize * shuffled + rates.loaded_number * loaded
        numbers += rates.wide_number * (len(ending) - shuffled - loaded)
        return Cost(block, nodes, row, float(self._width * numbers + rates.descent * descended))

    def crowns(self, crowns: Crowns) -> tuple[float, float]:
        """Of sweeping a block with these crowns: the part that grows with them, and the part that shrinks."""
        rates, trees, splits = self._rates, self._forest.trees, crowns.nodes["split"]
        n_tests = len(_plans.distinct(trees.feature[splits], trees.threshold[splits])[1])
        page = rates.page + BLOCK * (rates.rank + 8 * rates.rank_level)
        grows = rates.stepped_node * len(splits) + (rates.plane + page / PAGE_BOUNDS) * n_tests
        below = rates.descent * np.count_nonzero(crowns.is_open) + rates.descent_step * crowns.steps_below
        return grows, BLOCK * float(below + rates.walk_column * self._n_used * crowns.is_open.any())
