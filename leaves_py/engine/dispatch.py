"""Makes the plans that calls turn out to need, and says what each kernel costs on a model."""

import numpy as np

from leaves_py.engine.costs import NEVER, Cost, Costs
from leaves_py.engine.crowns import CROWN_SPLITS
from leaves_py.engine.linear_plan import linear_plan
from leaves_py.engine.scan.plan import ScanPlan, scan_plan
from leaves_py.engine.sweep.plan import Stage, sweep_plan
from leaves_py.engine.walk.plan import walk_plan
from leaves_py.forest.forest import Forest

METHODS = ("walk", "scan", "sweep")
SCAN_LANES = {"avx512": 64, "avx2": 32}

# A kernel that models made from now on must use, where it accepts them. For tests and benchmarks.
forced: str | None = None


def methods(instruction_set: str) -> tuple[str, ...]:
    """The kernels that an instruction set has."""
    return METHODS if instruction_set in SCAN_LANES else ("walk", "sweep")


class Planner:
    """Kernels are numbered as in `METHODS`."""

    def __init__(self, forest: Forest, instruction_set: str) -> None:
        self._forest, self._instruction_set, self._forced = forest, instruction_set, forced
        self.walk = walk_plan(forest)
        self.terms = None if forest.linear_leaves is None else linear_plan(forest, forest.linear_leaves)
        self.walks_below_crowns = bool(np.diff(forest.trees.split_starts).max(initial=0) > CROWN_SPLITS)
        self._costs = Costs(forest, self.walk, self.walks_below_crowns, instruction_set)
        self.planning_nanoseconds = 0.0 if forced else self._costs.planning()

    def first_costs(self) -> list[Cost]:
        """Hopeful costs for the kernels that have no plan yet; `plan` corrects them."""
        trees, lanes = self._forest.trees, SCAN_LANES.get(self._instruction_set)
        has_splits = len(trees.feature) > 0
        scan = self._costs.hoped_scan(lanes) if lanes and has_splits and trees.children is not None else NEVER
        sweep = self._costs.hoped_sweep() if has_splits else NEVER
        return [self._allowed(method, cost) for method, cost in enumerate([self._costs.walk(), scan, sweep])]

    def plan(self, method: int) -> tuple[ScanPlan | list[Stage] | None, Cost]:
        if METHODS[method] == "sweep":
            stages = sweep_plan(self._forest, byte_tables=self._instruction_set == "avx512")
            return stages, self._allowed(method, self._costs.sweep(stages))
        plan = scan_plan(self._forest, SCAN_LANES[self._instruction_set])
        return plan, NEVER if plan is None else self._allowed(method, self._costs.scan(plan))

    def _allowed(self, method: int, cost: Cost) -> Cost:
        """A forced kernel is made the cheapest; the walk stays, for a model that it declines."""
        if self._forced is None or cost is NEVER or METHODS[method] == "walk":
            return cost
        return Cost(0, 0, 1, 0.5 * self._costs.walk().row_trees) if METHODS[method] == self._forced else NEVER
