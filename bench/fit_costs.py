"""Fits the dispatcher's rates to this machine: ``python -m bench.fit_costs [--write] [instruction sets]``.

Each kernel is forced, and timed on the zoo's models at a few call sizes. The cost model is linear in its
rates, so running it on unit vectors counts the things that they price.
"""

import argparse
import re
import timeit
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import least_squares

import leaves_py
from bench import zoo
from bench.timing import batches
from leaves_py.engine import dispatch, rates
from leaves_py.engine._plans import BLOCK
from leaves_py.engine.costs import Cost, Costs
from leaves_py.engine.engine import scorer_of
from leaves_py.engine.ladder.plan import suits_ladder
from leaves_py.forest.head import Want
from leaves_py.runtime import cpu

# Left out: models that are kept out of tuning, or whose columns or leaves cost the same in every kernel.
LEFT_OUT = {"xgb_loans", "lgb_grants", "cat_strings", "hist_categorical", "lgb_linear"}
SIZES = {
    "walk": (1, 4, 32),
    "scan": (1, 4, 32),
    "sweep": (BLOCK // 4, BLOCK // 2, BLOCK, 4 * BLOCK),
    "ladder": (16, 32, 64),
    "broad ladder": (64, BLOCK, 4 * BLOCK),
}
# Large trees are timed with several sizes, which tells the costs above and below a crown apart.
CROWNS = {"scan": (255, 63, 31), "sweep": (255, 1023)}
SHARES = {BLOCK // 4: "quarter_block", BLOCK // 2: "half_block"}
NAMES = [name for name in vars(rates.RATES["portable"]) if name not in SHARES.values()]
UNITS = np.eye(len(NAMES) + 1)  # the last is the call itself
UNITS.flags.writeable = False
PRIOR = 0.2  # the weight of each present rate, which settles those that the models cannot tell apart
SECONDS = 0.004


class Sample(NamedTuple):
    label: str
    n_rows: int
    block: Any  # counts for each block,
    rest: Any  # and for the rows and the call
    nanoseconds: float


def _time(scorer: Any, calls: list[Any]) -> float:
    sample = scorer.survey(Want.RAW, None)[0]
    out = np.empty((len(calls[0]), *sample.shape[1:]), sample.dtype)

    def run(some: list[Any]) -> float:
        return timeit.timeit(lambda: [scorer.run(X, True, Want.RAW, None, None, out) for X in some], number=1)

    count = max(1, min(len(calls) // 4, int(SECONDS / run(calls[:1]))))
    return 1e9 * min(run(calls[i * count :][:count]) for i in range(4)) / count


def _samples(entry: zoo.Entry, link: Any, kernel: str, crown: int) -> Iterator[Sample]:
    if "ladder" in kernel and not suits_ladder(link.forest):
        return
    crowns = {"swept_crown": lambda *_: crown, "scanned_crowns": lambda *_: [crown]}
    with patch.object(dispatch, "forced", kernel), patch.multiple(Costs, **crowns):
        scorer = scorer_of(link)
        plans = [] if kernel == "walk" else [scorer.planner.plan(dispatch.KERNELS.index(kernel))[0]]
        scorer.prepare()
    if plans == [None]:
        return
    units = SimpleNamespace(**dict(zip(NAMES, UNITS, strict=False)))
    costs = Costs(link.forest, scorer.planner.walk, cpu.compiled(dispatch.BUILD).ABILITIES, units)
    cost: Cost = getattr(costs, kernel.split()[-1])(*plans)
    rows = entry.rows()
    for n_rows in SIZES[kernel]:
        n_blocks = {"scan": n_rows % 4, "sweep": -(-n_rows // BLOCK)}.get(kernel, 1)
        block, rest = n_blocks * (cost.block + cost.block_trees), n_rows * (cost.row + cost.row_trees)
        label = f"{entry.name}, {kernel}, crown {crown}, {n_rows} rows"
        yield Sample(label, n_rows, block, rest + UNITS[-1], _time(scorer, batches(rows, n_rows)))


def fit(samples: list[Sample], present: SimpleNamespace) -> dict[str, float]:
    """Least squares in logarithms, which keeps every rate above zero. Prints the worst misfits."""
    full = [sample for sample in samples if sample.n_rows not in SHARES]
    counts = np.array([(sample.block + sample.rest) / sample.nanoseconds for sample in full])
    prior = np.log([*(getattr(present, name) for name in NAMES), 100])
    best = least_squares(lambda logs: np.append(np.log(counts @ np.exp(logs)), PRIOR * (logs - prior)), prior)
    found = np.exp(best.x)
    errors = np.log(counts @ found)
    print(f"{cpu.active}: the median error is {np.median(np.abs(errors)):.0%}")
    for i in np.argsort(-np.abs(errors))[:8]:
        print(f"  {full[i].label}: the estimate is {np.exp(errors[i]):.2f} times the time")
    fitted = dict(zip(NAMES, found.tolist(), strict=False))
    for n_rows, name in SHARES.items():
        own = [sample for sample in samples if sample.n_rows == n_rows]
        fitted[name] = np.median([(one.nanoseconds - one.rest @ found) / (one.block @ found) for one in own])
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("instruction_sets", nargs="*", default=cpu.SUPPORTED)
    parser.add_argument("--write", action="store_true", help="put the rates in leaves_py/engine/rates.py")
    options = parser.parse_args()
    entries = [entry for name, entry in zoo.MODELS.items() if name not in LEFT_OUT]
    models: list[Any] = [leaves_py.load(entry.path) for entry in entries]
    table = rates.TABLE
    for cpu.active in options.instruction_sets:
        samples = [
            sample
            for entry, model in zip(entries, models, strict=True)
            for kernel in dispatch.kernels_of(cpu.active)
            for crown in CROWNS.get(kernel, (255,))
            if crown == 255 or model.n_leaves > model.n_trees * min(crown + 1, 500)
            for sample in _samples(entry, model._routes.predicted, kernel, crown)
        ]
        before = 16 + 9 * list(rates.RATES).index(cpu.active)
        for name, rate in fit(samples, rates.RATES[cpu.active]).items():
            table = re.sub(rf"(?m)^(?={name} )(.{{{before}}}).{{9}}", rf"\g<1>{rate:9.3g}", table)
    print(table)
    if options.write:
        source = Path(rates.__file__)
        source.write_text(source.read_text().replace(rates.TABLE, table))


if __name__ == "__main__":
    main()
