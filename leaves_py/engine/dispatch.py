"""Estimates what each kernel would cost on a model, and makes the plans that calls turn out to need."""

import math
from typing import NamedTuple

import numpy as np

from leaves_py.engine.crowns import CROWN_SPLITS, crown_sizes
from leaves_py.engine.scan_plan import ScanPlan, scan_plan, slot_starts_of
from leaves_py.engine.sweep_plan import Stage, sweep_plan
from leaves_py.engine.walk_plan import walk_plan
from leaves_py.forest import Forest

METHODS = ("walk", "scan", "sweep")
SCAN_LANES = {"avx512": 64, "avx2": 32}

# A kernel that models made from now on must use, where it accepts them. For tests and benchmarks.
forced: str | None = None


def methods(instruction_set: str) -> tuple[str, ...]:
    """The kernels that an instruction set has."""
    return METHODS if instruction_set in SCAN_LANES else ("walk", "sweep")


class Cost(NamedTuple):
    """Nanoseconds for a block and for each row in it; the `_trees` parts shrink with the range of trees."""

    block: float
    block_trees: float
    row: float
    row_trees: float


NEVER = Cost(math.inf, 0, 0, 0)


class Planner:
    def __init__(self, forest: Forest, instruction_set: str) -> None:
        self._forest, self._instruction_set = forest, instruction_set
        trees = forest.trees
        self.walk = walk_plan(forest)
        self.walks_below_crowns = bool(np.diff(trees.split_starts).max(initial=0) > CROWN_SPLITS)
        self.costs = self._costs()
        self.planning_nanoseconds = 300e3 + 150.0 * crown_sizes(trees).sum()
        if forced is not None:
            self.planning_nanoseconds = 0.0
            chosen = self.costs[METHODS.index(forced)]
            self.costs = [NEVER] * 3
            self.costs[0] = Cost(chosen.block + 1, *chosen[1:])
            self.costs[METHODS.index(forced)] = chosen
            if chosen is NEVER:
                self.costs[0] = self._costs()[0]
            elif forced == "sweep":
                self.costs[0] = NEVER

    def plan(self, method: int) -> ScanPlan | list[Stage] | None:
        if METHODS[method] == "scan":
            return scan_plan(self._forest, SCAN_LANES[self._instruction_set])
        return sweep_plan(self._forest, byte_tables=self._instruction_set == "avx512")

    def _costs(self) -> list[Cost]:
        forest, trees = self._forest, self._forest.trees
        n_trees, n_used = len(trees), len(forest.used_features)
        walk = Cost(0, 0, n_used + 10, n_trees * (self.walk.mean_depth + 1) * 0.5)
        if not len(trees.feature):
            return [walk, NEVER, NEVER]
        sizes = crown_sizes(trees)
        scan = NEVER
        if self._instruction_set in SCAN_LANES and trees.children is not None:
            scan = Cost(0, 0, n_used * 2 + 0.5 * slot_starts_of(sizes, 64)[-1], n_trees * 0.4)
        sweep = Cost(n_used * 100, 0.8 * sizes.sum(), n_used * 0.5, n_trees * 0.05)
        return [walk, scan, sweep]
