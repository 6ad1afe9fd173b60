"""The dispatcher's cost model: counts of things, times their rates. Only the ratios steer a choice."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from leaves_py.engine import _plans
from leaves_py.engine._plans import (
    BLOCK,
    BY_LEAVES,
    BY_LOADS,
    BY_SHUFFLES,
    BY_VECTORS,
    BYTE_CROWN,
    LANE,
    LARGEST_CROWN,
    MOST_COLUMNS,
    SHORTEST_VECTOR,
)
from leaves_py.engine.crowns import Crowns
from leaves_py.engine.ladder.plan import LadderPlan
from leaves_py.engine.layout import Abilities, pieces_of
from leaves_py.engine.pages import PAGE_BOUNDS
from leaves_py.engine.scan.plan import ScanPlan
from leaves_py.engine.sweep.plan import Stage, SweepPlan
from leaves_py.engine.walk.plan import WalkPlan
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.forest import Forest

FIRST_CACHE, CACHE, LAST_CACHE = 32 << 10, 512 << 10, 8 << 20  # bytes, on the small side
SCANNED_CROWNS = [(1 << bits) - 1 for bits in range(4, BYTE_CROWN.bit_length() + 1)]
SWEPT_CROWNS = [(1 << bits) - 1 for bits in range(BYTE_CROWN.bit_length(), LARGEST_CROWN.bit_length() + 1)]
SAMPLED_TREES = 8
LINEAR_LEAF = 7.0  # and half of that in the sweep, whose many rows find a tree's terms in the cache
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
        n_slots = min(self._n_nodes, SCANNED_CROWNS[0] * self._n_trees) / self._abilities.part_bytes
        return self._scan(min(self._n_used, MOST_COLUMNS), self._rates.perfect_slot * n_slots, 0, steps_below)

    def scan(self, plan: ScanPlan) -> Cost:
        n_flips = plan.sets.n_columns + 4 * (plan.flips.size > 0)
        slots, lone = self._slots(np.diff(plan.slot_starts), plan.n_pieces, n_flips, plan.perfect)
        return self._scan(plan.thresholds.n_columns + plan.sets.n_columns, slots, lone, plan.steps_below)

    def _slots(self, groups: Array, n_pieces: int, n_flips: int, perfect: bool) -> tuple[float, float]:
        """For any row, and on top of that for a lone one. `groups` has the number of slots in each."""
        rates, n_slots = self._rates, int(groups.sum())
        look_up, n_bytes = rates.slot_piece * n_pieces, n_slots * (3 - perfect) * self._abilities.part_bytes
        lone = rates.far_line * n_bytes / 64 * _doublings(n_bytes, FIRST_CACHE)
        if perfect:
            n_levels = np.log2(groups + 1).sum()
            return rates.perfect_slot * n_slots + (rates.scan_level + look_up) * n_levels, lone
        lone += rates.lone_slot * n_slots + rates.waited_slot * groups[::4].sum()
        return (rates.slot + look_up + rates.slot_flip * n_flips) * n_slots, lone

    def _scan(self, n_columns: int, slots: float, lone: float, steps_below: float) -> Cost:
        rates, descends = self._rates, steps_below > 0
        tree, n_bytes = rates.scan_tree, self._width * self._forest.base.itemsize
        if n_bytes >= SHORTEST_VECTOR and not descends:
            tree = tree + rates.vector_byte * n_bytes
        elif self._forest.n_outputs > 1:
            tree = tree + rates.scan_outputs * self._width
        tree = tree + rates.scan_descent * descends
        step = rates.scan_step + rates.far_scan_step * _doublings(self._walk.nodes.nbytes)
        trees = self._n_trees * tree + step * steps_below + self._linear_leaves
        row = rates.scan_row + rates.scan_column * n_columns + slots
        if descends:  # the last levels wait for each other, for one row as for a group
            late = rates.late_level * (self._walk.deepest - self._walk.lockstep)
            row, lone = row + rates.walk_column * self._n_used + late / 4, lone + late * 3 / 4
        return Cost(lone, (rates.lone_tree + rates.lone_descent * descends) * self._n_trees, row, trees)

    def scanned_crowns(self, crowns: Crowns, reach: Array) -> list[int]:
        """The sizes that the scan's crowns could have, from the cheapest on. These crowns are the largest."""
        trees, sizes, splits = self._forest.trees, np.diff(crowns.starts), crowns.nodes["split"]
        splits = splits[np.argsort(2.0 * owners(crowns.starts) - reach[splits], kind="stable")]
        rank = np.arange(len(splits)) - np.repeat(crowns.starts[:-1], sizes)
        feature = trees.feature[splits]
        costs: dict[int, float] = {}
        new = np.zeros(len(splits), np.bool_)  # the threshold is in no smaller crown
        by_rank = np.argsort(rank.astype(np.uint8), kind="stable")
        new[by_rank[_plans.distinct(feature[by_rank], trees.threshold[splits[by_rank]])[1]]] = True
        largest = np.sort(sizes)[:: -self._abilities.part_bytes]  # of each group
        n_flips = 8 * bool(len(trees.set_split))
        for most in (most for most in SCANNED_CROWNS if most // 2 < sizes.max()):
            n_bounds = np.unique(feature[new & (rank < most)], return_counts=True)[1]
            if (n_columns := int((-(-n_bounds // PAGE_BOUNDS)).sum())) > MOST_COLUMNS:
                break
            below = crowns.steps_below + reach[splits[rank >= most]].sum(dtype=np.float64)
            shapes = [(np.minimum(largest, most), False)]
            if self._walk.deepest <= 8 and not below and not n_flips:
                shapes.append((np.full(len(largest), (1 << self._walk.deepest) - 1), True))
            n_pieces = pieces_of(n_columns, self._abilities.table_step)
            for groups, perfect in shapes:
                cost = self._scan(n_columns, *self._slots(groups, n_pieces, n_flips, perfect), below)
                two_rows = sum(cost) + cost.row + cost.row_trees  # a lone one, and one of a group
                costs[most] = min(costs.get(most, math.inf), two_rows)
        return sorted(costs, key=costs.__getitem__)

    def least_ladder(self, broad: bool) -> Cost:
        per_vector = 1 if broad else self._abilities.part_bytes // LANE
        n_vectors = -(-self._n_trees // (LANE * per_vector)) * LANE
        n_rungs = n_vectors * (self._walk.mean_depth + self._walk.deepest) / 2
        n_chunks = len(self._forest.trees.feature) / (self._abilities.part_bytes * (1 + broad))
        n_chunks = max(n_chunks, n_rungs - LANE * self._walk.deepest)
        return self._ladder(broad, self._n_used, self._n_used / LANE, n_rungs, n_chunks)

    def ladder(self, plan: LadderPlan) -> Cost:
        n_rungs, n_chunks = LANE * int(plan.level_starts[-1]), int(plan.chunk_starts[-1])
        return self._ladder(plan.broad, len(plan.ranker.pages), len(plan.columns) / LANE, n_rungs, n_chunks)

    def _ladder(self, broad: bool, n_pages: int, n_pieces: float, n_rungs: float, n_chunks: float) -> Cost:
        rates, part_bytes = self._rates, self._abilities.part_bytes
        group = (rates.rung + rates.rung_piece * n_pieces) * n_rungs
        group += (rates.broad_chunk if broad else rates.chunk) * n_chunks
        n_bytes = 4 * n_chunks * part_bytes * (1 + broad)
        tables = n_bytes / 64 * (rates.ladder_line + rates.far_ladder_line * _doublings(n_bytes))
        tree = rates.ladder_tree + rates.far_ladder_tree * _doublings(self._forest.trees.value.nbytes)
        tree += rates.ladder_output * self._width * (self._width > 1)
        trees = group / (part_bytes if broad else LANE) + self._n_trees * tree + self._linear_leaves
        row = rates.sweep_row + rates.ladder_rank * n_pages + rates.ladder_output * self._forest.n_outputs
        return Cost(rates.ladder_page * n_pages, tables, row, trees)

    def least_sweep(self) -> Cost:
        rates = self._rates
        nodes = rates.perfect_node * self._n_nodes + rates.sweep_tree * self._n_trees
        below = self._n_open * rates.descent_step * max(self._walk.mean_depth - 12, 0)
        trees = self._n_trees * rates.shuffled_byte * 4 * self._width + below + self._linear_leaves / 2
        return Cost(rates.page * self._n_used, nodes, rates.sweep_row + rates.rank * self._n_used, trees)

    def sweep(self, plan: SweepPlan) -> Cost:
        rates = self._rates
        row = rates.sweep_row + rates.sweep_output * self._forest.n_outputs
        row += rates.walk_column * self._n_used * plan.descends
        cold = rates.cold_step * plan.steps_below * _doublings(self._walk.nodes.nbytes, LAST_CACHE)
        once = Cost(0, cold, row, rates.descent_step * plan.steps_below + self._linear_leaves / 2)
        return Cost(*map(sum, zip(once, *map(self._stage, plan.stages), strict=True)))

    def _stage(self, stage: Stage) -> Cost:
        rates, tests, ending = self._rates, stage.tests, stage.trees["ending"]
        pages = tests.ranker.pages
        far = _doublings(tests.n_planes * BLOCK // 8)
        block = rates.page * len(pages) + rates.term * len(tests.terms)
        block += (rates.plane + rates.far_plane * far) * tests.n_planes
        n_stepped, n_perfect = len(stage.steps), len(stage.perfect_tests)
        nodes = rates.stepped_node * n_stepped + rates.perfect_node * n_perfect
        nodes += rates.far_node * far * (n_stepped + n_perfect) + rates.sweep_tree * len(ending)
        row = rates.rank * len(pages) + rates.rank_level * int(pages["levels"].sum())
        counts = np.bincount(ending, minlength=BY_LEAVES + 1).tolist()
        shuffled, loaded, descended = counts[BY_SHUFFLES], counts[BY_LOADS], int(stage.trees["is_open"].sum())
        n_pieces = int(stage.trees["n_codes"][ending == BY_SHUFFLES].sum()) / self._abilities.table_step
        numbers = (
            rates.shuffled_byte * shuffled + rates.shuffled_piece * n_pieces
        ) * self._forest.base.itemsize
        numbers += rates.loaded_number * loaded
        numbers += rates.vector_byte * self._forest.base.itemsize * counts[BY_VECTORS]
        numbers += rates.wide_number * (len(ending) - shuffled - loaded - counts[BY_VECTORS])
        return Cost(block, nodes, row, self._width * numbers + rates.descent * descended)

    def swept_crown(self, reach: Array) -> int:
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

        return min((most for most in SWEPT_CROWNS if most // 2 < sizes.max()), key=cost)
