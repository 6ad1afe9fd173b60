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
from leaves_py import cpu
from leaves_py.engine import dispatch

SIZES = sorted({*MAIN_SIZES, 2, 4, 8, 32, 64, 256, 600, 4_000})
CHECKED_ROWS = 2_000
LEAST_AGREEMENT = 0.99  # a peer that rounds thresholds to float32 sends a few rows the wrong way
LATENCY_ROWS = 5_000


def _curve(race: Race, result: Result, name: str, predict: Predict, rows: Any, sizes: Sequence[int]) -> Curve:
    curve = {}
    for size in sizes:
        label, rival = f"{result.entry.name}, {size} rows", (predict, batches(rows, size))
        curve[size] = race(label, {name: rival}, seconds=0.08 if size in MAIN_SIZES else 0.025)[name] / size
    return curve


def _percentiles(predict: Predict, rows: Any) -> tuple[float, float]:
    p50, p99 = np.percentile(latencies(predict, batches(rows[:LATENCY_ROWS], 1)), [50, 99])
    return p50, p99


def time_peers(race: Race, result: Result, sizes: Sequence[int]) -> None:
    entry = result.entry
    rows = entry.rows()
    expected = peers.trainer(entry)(rows[:CHECKED_ROWS])
    for peer in peers.for_model(entry):
        own_rows = rows.astype(peer.dtype)
        try:
            predict = peer.load(entry)
            share = answers.agreement(predict(own_rows[:CHECKED_ROWS]), expected)
            if share < LEAST_AGREEMENT:
                raise Unfit(f"gives other answers than the trainer for {1 - share:.0%} of rows")
        except Unfit as excuse:
            result.excuses[peer.name] = str(excuse)
            continue
        result.peers[peer.name] = _curve(race, result, peer.name, predict, own_rows, sizes)
        if 1 in sizes and result.fastest_peer(1) == peer.name:
            result.percentiles[peer.name] = _percentiles(predict, own_rows)


def time_ours(race: Race, result: Result, sizes: Sequence[int]) -> None:
    entry = result.entry
    rows = entry.rows()
    raw, expected = answers.raw_scores(entry, rows), peers.trainer(entry)(rows[:CHECKED_ROWS])
    for instruction_set in cpu.SUPPORTED:
        for kernel in (CHOICE, *dispatch.methods(instruction_set)):
            name = f"{instruction_set} {kernel}"
            model = engine.prepared(entry, instruction_set, None if kernel == CHOICE else kernel)
            predict = engine.on_one_thread(model)
            for size in sizes:
                where = f"{entry.name}, {name}, {size} rows"
                np.testing.assert_array_equal(model.predict(rows[:size], raw=True), raw[:size], where)
            assert answers.agreement(predict(rows[:CHECKED_ROWS]), expected) == 1, f"{entry.name}, {name}"
            result.ours[instruction_set, kernel] = _curve(race, result, name, predict, rows, sizes)
            if 1 in sizes and kernel == CHOICE:
                result.percentiles[instruction_set] = _percentiles(predict, rows)


def test_grid(race: Race, publish: Publish, pick: zoo.Pick, pytestconfig: pytest.Config) -> None:
    sizes = pytestconfig.option.sizes or SIZES
    results = [Result(entry) for entry in pick()]
    for result in results:
        print(result.entry.name, end=" ", flush=True)
        time_peers(race, result, sizes)
        time_ours(race, result, sizes)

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
