"""The grid: model x rows a call x instruction set x kernel, against every peer, on one thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest

from bench import answers, charts, engine, grid_tables, peers, zoo
from bench.peers import Predict, Unfit
from bench.report import PAGE, Publish
from bench.results import CHOICE, MAIN_SIZES, Curve, Result
from bench.timing import Race, batches, latencies
from leaves_py.engine import dispatch
from leaves_py.runtime import cpu

SIZES = sorted({*MAIN_SIZES, 2, 4, 8, 32, 64, 256, 600, 4_000})
CHECKED_ROWS = 2_000
LEAST_AGREEMENT = 0.99  # a peer that rounds thresholds to float32 sends a few rows the wrong way
LATENCY_ROWS = 5_000
ROUTES = [(name, kernel) for name in cpu.SUPPORTED for kernel in (CHOICE, *dispatch.methods(name))]

Rivals = dict[str, tuple[Predict, Any]]  # by name: the function, and the rows in the type that it likes


def _peers(result: Result, rows: Any, expected: Any) -> Rivals:
    rivals = {}
    for peer in peers.for_model(result.entry):
        own_rows = rows.astype(peer.dtype, copy=False)
        try:
            predict = peer.load(result.entry)
            share = answers.agreement(predict(own_rows[: len(expected)]), expected)
            if share < LEAST_AGREEMENT:
                raise Unfit(f"gives other answers than the trainer for {1 - share:.0%} of rows")
            rivals[peer.name] = predict, own_rows
        except Unfit as excuse:
            result.excuses[peer.name] = str(excuse)
    return rivals


def _ours(entry: zoo.Entry, rows: Any, expected: Any, sizes: Sequence[int]) -> Rivals:
    raw = answers.raw_scores(entry, rows[: max(sizes)])
    rivals = {}
    for instruction_set, kernel in ROUTES:
        name = f"{instruction_set} {kernel}"
        model = engine.prepared(entry, instruction_set, None if kernel == CHOICE else kernel)
        for size in sizes:
            where = f"{entry.name}, {name}, {size} rows"
            np.testing.assert_array_equal(model.predict(rows[:size], raw=True), raw[:size], where)
        if answers.agreement(model.predict(rows[: len(expected)]), expected) < 1:
            pytest.fail(f"{entry.name}, {name}: the transformed scores are not the trainer's")
        rivals[name] = engine.predictor(model), rows
    return rivals


def measure(race: Race, entry: zoo.Entry, sizes: Sequence[int]) -> Result:
    """All rivals run one call size before the next, so that drift in the machine's speed hits all alike."""
    result, rows = Result(entry), entry.rows()
    expected = peers.trainer(entry)(rows[:CHECKED_ROWS])
    others = _peers(result, rows, expected)
    rivals = others | _ours(entry, rows, expected, sizes)
    curves: dict[str, Curve] = {name: {} for name in rivals}
    for size in sizes:
        calls = {name: (predict, batches(own_rows, size)) for name, (predict, own_rows) in rivals.items()}
        times = race(f"{entry.name}, {size} rows", calls, seconds=0.08 if size in MAIN_SIZES else 0.025)
        for name, seconds in times.items():
            curves[name][size] = seconds / size
    result.peers = {name: curves[name] for name in others}
    result.ours = {route: curves[" ".join(route)] for route in ROUTES}

    if 1 in sizes:
        contenders = {name: rivals[f"{name} {CHOICE}"] for name in cpu.SUPPORTED}
        contenders[result.fastest_peer(1)] = rivals[result.fastest_peer(1)]
        for name, (predict, own_rows) in contenders.items():
            p50, p99 = np.percentile(latencies(predict, batches(own_rows[:LATENCY_ROWS], 1)), [50, 99])
            result.percentiles[name] = p50, p99
    return result


def test_grid(race: Race, publish: Publish, pick: zoo.Pick, pytestconfig: pytest.Config) -> None:
    results = []
    for entry in pick():
        print(entry.name, end=" ", flush=True)
        results.append(measure(race, entry, pytestconfig.option.sizes or SIZES))

    shown = pytestconfig.option.sizes or MAIN_SIZES
    publish(PAGE, "summary", grid_tables.summary(results, shown))
    for name, text in {
        "lead-chart": publish.image("lead", "Speed against the fastest peer", charts.leads(results)),
        "leads": grid_tables.leads(results, shown),
        "size-chart": publish.image("sizes", "Time a row against rows a call", charts.engines(results)),
        "times": grid_tables.times(results, shown),
        "latency": grid_tables.latency(results),
        "kernel-chart": publish.image("kernels", "Time a row of each kernel", charts.kernels(results)),
        "dispatch": grid_tables.dispatch(results),
        "models": grid_tables.models(results),
        "peers": grid_tables.peers(results),
    }.items():
        publish(PAGE, name, text, credit=False)
