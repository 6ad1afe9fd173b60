"""Makes the plans that calls turn out to need, and says what each kernel costs on a model."""

import numpy as np

from leaves_py.engine._plans import BLOCK, BYTE_CROWN
from leaves_py.engine.costs import NEVER, Cost, Costs
from leaves_py.engine.crowns import Crowns, crowns_of, reach_of
from leaves_py.engine.layout import Abilities
from leaves_py.engine.linear_plan import linear_plan
from leaves_py.engine.rates import RATES
from leaves_py.engine.scan.plan import ScanPlan, scan_plan
from leaves_py.engine.sweep.plan import SweepPlan, sweep_plan
from leaves_py.engine.walk.plan import walk_plan
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.runtime import cpu

BUILD = "leaves_py.engine._kernels"
KERNELS = ("walk", "scan", "sweep")
ROW_BYTES = 16 << 20  # for the rows that a block holds as cells, values and sums

# A kernel that models made from now on must use, where it accepts them. For tests and benchmarks.
forced: str | None = None


def kernels_of(instruction_set: str) -> tuple[str, ...]:
    scans = cpu.compiled(BUILD, instruction_set).ABILITIES.most_scan_columns
    return tuple(name for name in KERNELS if name != "scan" or scans)


class Planner:
    """Kernels are numbered as in `KERNELS`."""

    def __init__(self, forest: Forest, abilities: Abilities) -> None:
        self._forest, self._abilities, self._forced = forest, abilities, forced
        self.walk = walk_plan(forest)
        self.terms = None if forest.linear_leaves is None else linear_plan(forest, forest.linear_leaves)
        self._largest = int(np.diff(forest.trees.split_starts).max(initial=0))
        rates = RATES[cpu.active]
        self._costs = Costs(forest, self.walk, abilities, rates)
        self.small_blocks = [rates.quarter_block, rates.half_block]
        self.planning_nanoseconds = 0.0 if forced else self._costs.planning()
        self._shared: tuple[Crowns, Array | None] | None = None  # from the first plan, for the second

    def first_costs(self) -> list[Cost]:
        """The least that each kernel can cost; `plan` corrects it."""
        scan = self._costs.least_scan() if self._largest and self._abilities.most_scan_columns else NEVER
        sweep = self._costs.least_sweep() if self._largest else NEVER
        return [self._allowed(kernel, cost) for kernel, cost in enumerate([self._costs.walk(), scan, sweep])]

    def plan(self, kernel: int) -> tuple[ScanPlan | SweepPlan | None, Cost]:
        crowns, reach = self._byte_crowns()
        if KERNELS[kernel] == "sweep":
            sweep = sweep_plan(self._forest, self._cheapest_crowns(crowns, reach), self.walk, self._abilities)
            return sweep, self._allowed(kernel, self._costs.sweep(sweep))
        scan = scan_plan(self._forest, crowns, self._abilities)
        return scan, NEVER if scan is None else self._allowed(kernel, self._costs.scan(scan))

    def block_rows(self, sweep: SweepPlan | None) -> int:
        """The most rows that a kernel is given at once."""
        row_bytes = 8 * (self._forest.n_outputs + len(self._forest.used_features) * (self.terms is not None))
        if sweep is not None and sweep.descends:
            row_bytes += self.walk.n_cells * (8 if sweep.small is None else 4)
        fitting = ROW_BYTES // row_bytes
        return max(1, min(BLOCK if sweep is None else sweep.span, fitting - fitting % BLOCK or fitting))

    def _byte_crowns(self) -> tuple[Crowns, Array | None]:
        found, self._shared = self._shared, None
        if found is None:
            trees = self._forest.trees
            reach = reach_of(trees) if self._largest > BYTE_CROWN else None
            found = self._shared = crowns_of(trees, BYTE_CROWN, reach), reach
        return found

    def _cheapest_crowns(self, crowns: Crowns, reach: Array | None) -> Crowns:
        most = BYTE_CROWN if reach is None else self._costs.cheapest_crown(reach)
        return crowns if most == BYTE_CROWN else crowns_of(self._forest.trees, most, reach)

    def _allowed(self, kernel: int, cost: Cost) -> Cost:
        """A forced kernel is made the cheapest; the walk stays, for a model that it declines."""
        if self._forced is None or cost is NEVER or KERNELS[kernel] == "walk":
            return cost
        cheapest = Cost(0, 0, 0.01, 0.01 * self._costs.walk().row_trees)
        return cheapest if KERNELS[kernel] == self._forced else NEVER
