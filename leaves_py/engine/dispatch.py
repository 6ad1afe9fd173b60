"""Makes the plans that calls turn out to need, and says what each kernel costs on a model."""

import numpy as np

from leaves_py.engine._plans import BLOCK, BYTE_CROWN, LANE
from leaves_py.engine.costs import NEVER, SCANNED_CROWNS, Cost, Costs
from leaves_py.engine.crowns import Crowns, crowns_of, reach_of
from leaves_py.engine.ladder.plan import LadderPlan, ladder_plan, suits_ladder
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
KERNELS = ("walk", "scan", "sweep", "ladder", "broad ladder")
ROW_BYTES = 16 << 20  # for the rows that a block holds as cells, values and sums

# A kernel that models made from now on must use, where it accepts them. For tests and benchmarks.
forced: str | None = None


def kernels_of(instruction_set: str) -> tuple[str, ...]:
    return _kernels_with(cpu.compiled(BUILD, instruction_set).ABILITIES)


def _kernels_with(abilities: Abilities) -> tuple[str, ...]:
    if not abilities.shuffles:
        return "walk", "sweep"
    return KERNELS if abilities.table_step > LANE else KERNELS[:-1]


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
        self.block_rows = 1  # the most that a kernel is given at once
        self._allow_span(BLOCK)

    def first_costs(self) -> list[Cost]:
        """The least that each kernel can cost; `plan` corrects it."""
        costs, found = self._costs, {"walk": self._costs.walk()}
        if self._largest:
            found |= {"scan": costs.least_scan(), "sweep": costs.least_sweep()}
        if suits_ladder(self._forest):
            found |= {"ladder": costs.least_ladder(False), "broad ladder": costs.least_ladder(True)}
        able = found.keys() & _kernels_with(self._abilities)
        return [self._allowed(name, found[name]) if name in able else NEVER for name in KERNELS]

    def plan(self, kernel: int) -> tuple[ScanPlan | SweepPlan | LadderPlan | None, Cost]:
        name = KERNELS[kernel]
        if name == "sweep":
            sweep = self._sweep_plan()
            self._allow_span(sweep.span, 4 * self.walk.n_cells * sweep.descends)
            return sweep, self._allowed(name, self._costs.sweep(sweep))
        if name == "scan":
            scan = self._scan_plan()
            return scan, self._allowed(name, self._costs.scan(scan)) if scan else NEVER
        ladder = ladder_plan(self._forest, name == "broad ladder", self._abilities)
        self._allow_span(ladder.span if ladder else BLOCK)
        return ladder, self._allowed(name, self._costs.ladder(ladder)) if ladder else NEVER

    def _scan_plan(self) -> ScanPlan | None:
        crowns, reach = self._byte_crowns()
        for most in [BYTE_CROWN] if reach is None else self._costs.scanned_crowns(crowns, reach):
            if scan := scan_plan(self._forest, self._resized(crowns, most, reach), self._abilities):
                return scan
        return None

    def _sweep_plan(self) -> SweepPlan:
        crowns, reach = self._byte_crowns()
        most = BYTE_CROWN if reach is None or self._largest <= BYTE_CROWN else self._costs.swept_crown(reach)
        return sweep_plan(self._forest, self._resized(crowns, most, reach), self.walk, self._abilities)

    def _allow_span(self, span: int, row_bytes: int = 0) -> None:
        """Lets blocks be as long as a plan would like, where memory allows."""
        row_bytes += 8 * (self._forest.n_outputs + len(self._forest.used_features) * (self.terms is not None))
        fitting = ROW_BYTES // row_bytes
        self.block_rows = max(1, min(max(span, self.block_rows), fitting - fitting % BLOCK or fitting))

    def _byte_crowns(self) -> tuple[Crowns, Array | None]:
        found, self._shared = self._shared, None
        if found is None:
            trees = self._forest.trees
            may_open = trees.children is not None and self._largest > SCANNED_CROWNS[0]
            reach = reach_of(trees) if may_open else None
            found = self._shared = crowns_of(trees, BYTE_CROWN, reach), reach
        return found

    def _resized(self, crowns: Crowns, most: int, reach: Array | None) -> Crowns:
        same = min(most, self._largest) == min(BYTE_CROWN, self._largest)
        return crowns if same else crowns_of(self._forest.trees, most, reach)

    def _allowed(self, name: str, cost: Cost) -> Cost:
        """A forced kernel is made the cheapest; the walk stays, for a model that it declines."""
        if self._forced is None or name == "walk":
            return cost
        return Cost(0, 0, 1e-4, 1e-4 * self._costs.walk().row_trees) if name == self._forced else NEVER
