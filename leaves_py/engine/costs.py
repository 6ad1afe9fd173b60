"""The dispatcher's cost model: counts of things, times their rates. Only the ratios steer a choice."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine._plans import (
    BLOCK,
    BY_DESCENT,
    BY_LOADS,
    BY_SHUFFLES,
    BY_VECTORS,
    BYTE_CROWN,
    LARGEST_CROWN,
    SHORTEST_VECTOR,
)
from leaves_py.engine.layout import Abilities, pieces_of
from leaves_py.engine.pages import PAGE_BOUNDS
from leaves_py.engine.scan.plan import ScanPlan
from leaves_py.engine.sweep.plan import Stage, SweepPlan
from leaves_py.engine.walk.plan import WalkPlan
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest

FIRST_CACHE, CACHE, LAST_CACHE = 32 << 10, 512 << 10, 8 << 20  # bytes, on the small side
CROWNS = [(1 << bits) - 1 for bits in range(BYTE_CROWN.bit_length(), LARGEST_CROWN.bit_length() + 1)]
SAMPLED_TREES = 8
LINEAR_LEAF = 4.0  # the same for every kernel, so that it steers no choice
PLANNING, PLANNED_NODE, PLANNED_OPEN_NODE = 700e3, 200.0, 60.0  # for the plans, a crown's node, another node


class Cost(NamedTuple):
    """Of a block and of each row in it. The `_trees` parts shrink with the range of trees.

    The scan pays its `block` parts for each row that is left over from its groups of four.
    """

    block: float
    block_trees: float
    row: float
    row_trees: float


NEVER = Cost(0, 0, math.inf, 0)


def _doublings(n_bytes: float, cache: int = CACHE) -> float:
    return math.log2(max(1, n_bytes / cache))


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
        step += rates.farthest_step * _doublings(walk.nodes.nbytes, LAST_CACHE)
        tree = step * walk.mean_depth + rates.walk_tree + rates.walk_number * (self._width - 1)
        tree += rates.walk_outputs * (forest.n_outputs > 1)
        n_columns = self._n_used * (1 + (forest.linear_model is not None) * forest.n_outputs)
        row = rates.walk_row + rates.walk_column * n_columns + rates.walk_set_column * len(walk.set_features)
        block = rates.walk_block * self._n_trees * walk.mean_depth
        block += rates.late_level * (walk.deepest - walk.lockstep)
        return Cost(0, block, row, self._n_trees * tree + self._linear_leaves)

    def least_scan(self) -> Cost:
        steps_below = self._n_open * max(self._walk.mean_depth - 12, 0)
        n_slots = self._n_nodes / self._abilities.part_bytes
        return self._scan(self._n_used, self._rates.perfect_slot * n_slots, 0, steps_below)

    def scan(self, plan: ScanPlan) -> Cost:
        rates, n_slots = self._rates, len(plan.slots)
        look_up = rates.slot_piece * pieces_of(plan.n_ranked, self._abilities)
        lone = rates.far_line * plan.slots.nbytes / 64 * _doublings(plan.slots.nbytes, FIRST_CACHE)
        if plan.perfect:
            n_levels = np.log2(np.diff(plan.slot_starts) + 1).sum()
            slots = rates.perfect_slot * n_slots + (rates.scan_level + look_up) * n_levels
        else:
            n_flips = len(plan.columns) - plan.n_ranked + 4 * (plan.flips.size > 0)
            slots = (rates.slot + look_up + rates.slot_flip * n_flips) * n_slots
            lone += rates.lone_slot * n_slots + rates.waited_slot * np.diff(plan.slot_starts)[::4].sum()
        return self._scan(int(plan.columns["n_searches"].sum()), slots, lone, plan.steps_below)

    def _scan(self, n_searches: int, slots: float, lone: float, steps_below: float) -> Cost:
        rates = self._rates
        tree, n_bytes = rates.scan_tree, self._width * self._forest.base.itemsize
        if n_bytes >= SHORTEST_VECTOR and not self._n_open:
            tree = tree + rates.vector_byte * n_bytes
        elif self._forest.n_outputs > 1:
            tree = tree + rates.scan_outputs * self._width
        tree = tree + rates.scan_descent * (self._n_open > 0)
        step = rates.scan_step + rates.far_scan_step * _doublings(self._walk.nodes.nbytes)
        trees = self._n_trees * tree + step * steps_below + self._linear_leaves
        row = rates.scan_row + rates.scan_search * n_searches + slots
        return Cost(lone, rates.lone_tree * self._n_trees + rates.lone_descent * self._n_open, row, trees)

    def least_sweep(self) -> Cost:
        rates = self._rates
        nodes = rates.perfect_node * self._n_nodes + rates.sweep_tree * self._n_trees
        below = self._n_open * rates.descent_step * max(self._walk.mean_depth - 12, 0)
        trees = self._n_trees * rates.shuffled_byte * 4 * self._width + below + self._linear_leaves
        return Cost(rates.page * self._n_used, nodes, rates.sweep_row + rates.rank * self._n_used, trees)

    def sweep(self, plan: SweepPlan) -> Cost:
        rates = self._rates
        row = rates.sweep_row + rates.sweep_output * self._forest.n_outputs
        row += rates.walk_column * self._n_used * plan.descends
        cold = rates.cold_step * plan.steps_below * _doublings(self._walk.nodes.nbytes, LAST_CACHE)
        once = Cost(0, cold, row, rates.descent_step * plan.steps_below + self._linear_leaves)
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
        counts = np.bincount(ending, minlength=BY_DESCENT + 1).tolist()
        shuffled, loaded, descended = counts[BY_SHUFFLES], counts[BY_LOADS], counts[BY_DESCENT]
        n_pieces = int(stage.trees["n_codes"][ending == BY_SHUFFLES].sum()) / self._abilities.table_step
        numbers = (
            rates.shuffled_byte * shuffled + rates.shuffled_piece * n_pieces
        ) * self._forest.base.itemsize
        numbers += rates.loaded_number * loaded
        numbers += rates.vector_byte * self._forest.base.itemsize * counts[BY_VECTORS]
        numbers += rates.wide_number * (len(ending) - shuffled - loaded - counts[BY_VECTORS])
        return Cost(block, nodes, row, self._width * numbers + rates.descent * descended)

    def cheapest_crown(self, reach: Array) -> int:
        """How many splits the sweep's crowns should have at most, judging by a sample of the trees."""
        rates, trees = self._rates, self._forest.trees
        sizes, starts = np.diff(trees.split_starts), trees.split_starts
        sample = np.argsort(sizes)[:: -max(1, len(sizes) // SAMPLED_TREES)]
        orders = [starts[tree] + np.argsort(-reach[starts[tree] : starts[tree + 1]]) for tree in sample]
        scale = len(sizes) / len(sample)
        test = rates.plane + (rates.page + BLOCK * (rates.rank + 8 * rates.rank_level)) / PAGE_BOUNDS

        def n_tests(some: list[Array], most: int) -> int:
            splits = np.concatenate([order[:most] for order in some])
            return len(_plans.distinct(trees.feature[splits], trees.threshold[splits])[1])

        def cost(most: int) -> float:
            # Trees share tests. How many more a doubling of the trees brings is seen within the sample.
            in_sample, n_open = n_tests(orders, most), np.count_nonzero(sizes > most)
            in_all = in_sample * min(in_sample / n_tests(orders[::2], most), 2) ** math.log2(scale)
            far = _doublings(in_all * BLOCK // 8)
            block = (rates.stepped_node + rates.far_node * far) * np.minimum(sizes, most).sum()
            block += (test + rates.far_plane * far) * in_all
            steps_below = scale * sum(reach[order[most:]].sum() for order in orders)
            row = rates.descent * n_open + rates.descent_step * steps_below
            return float(block + BLOCK * (row + rates.walk_column * self._n_used * (n_open > 0)))

        return min((most for most in CROWNS if most // 2 < sizes.max()), key=cost)
