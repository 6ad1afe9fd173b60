"""The grid: model x rows a call x instruction set, on one thread, against peers and an earlier release."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from bench import answers, charts, earlier, engine, grid_tables, peers, zoo
from bench.peers import Predict, Unfit
from bench.report import PAGE, Publish
from bench.results import SIZES, Curve, Result
from bench.timing import Race, latencies
from leaves_py.runtime import cpu

CHECKED_ROWS = 2_000
LEAST_AGREEMENT = 0.99  # a peer that rounds thresholds to float32 sends a few rows the wrong way
LEAST_CORRELATION = 0.9  # for oneDAL's likenesses of scikit-learn's models
LATENCY_ROWS = 2_000
SECONDS = 0.04  # of calls for each rival, in each heat


@dataclass(frozen=True)
class Rival:
    predict: Predict
    inputs: Callable[[int], list[Any]]  # of successive calls, by their size
    curve: Curve  # where its times go


def _peers(result: Result, rows: Any, expected: Any) -> dict[str, Rival]:
    entry, rivals, typed = result.entry, {}, cache(partial(rows.astype, copy=False))
    for peer in peers.for_model(entry):
        inputs = partial(peer.inputs, entry, typed(peer.dtype))
        try:
            predict = peer.load(entry)
            given = predict(inputs(CHECKED_ROWS)[0])
            if entry.trainer == "scikit-learn" and peer.module == "daal4py":
                assert np.corrcoef(given[:, -1], expected)[0, 1] > LEAST_CORRELATION
            elif (share := answers.agreement(given, expected)) < LEAST_AGREEMENT:
                raise Unfit(f"gives other answers than the trainer for {1 - share:.0%} of rows")
            rivals[peer.name] = Rival(predict, inputs, result.peers.setdefault(peer.name, {}))
        except Unfit as excuse:
            result.excuses[peer.name] = str(excuse)
    return rivals


def _ours(
    result: Result, rows: Any, expected: Any, sizes: Sequence[int], old: Path | None
) -> dict[str, Rival]:
    entry, rivals = result.entry, {}
    inputs = cache(partial(peers.plain_inputs, entry, rows))
    raw = answers.raw_scores(entry, inputs(max(2, *sizes))[0])
    for name in cpu.SUPPORTED:
        model = engine.prepared(entry, name)
        for size in sizes:
            given = np.ravel(model.predict(inputs(size)[0], raw=True))
            np.testing.assert_array_equal(given, raw[:size].ravel(), f"{entry.name}, {name}, {size} rows")
        if answers.agreement(expected, model.predict(inputs(CHECKED_ROWS)[0])) < 1:
            pytest.fail(f"{entry.name}, {name}: the transformed scores are not the trainer's")
        rivals[name] = Rival(engine.predictor(model), inputs, result.ours.setdefault(name, {}))
        if old and (before := earlier.prepared(old, entry.path, name, inputs(2)[0])):
            curve = result.earlier.setdefault(name, {})
            rivals[f"{name} {earlier.RELEASE}"] = Rival(engine.predictor(before), inputs, curve)
    result.shape = model.n_features, model.n_trees, model.n_leaves
    return rivals


def _heat(race: Race, label: str, rivals: dict[str, Rival], size: int) -> None:
    calls = {name: (rival.predict, rival.inputs(size)) for name, rival in rivals.items()}
    for name, seconds in race(label, calls, seconds=SECONDS).items():
        curve = rivals[name].curve
        curve[size] = min(curve.get(size, np.inf), seconds / size)


def measure(race: Race, entry: zoo.Entry, sizes: Sequence[int], old: Path | None) -> Result:
    """All rivals run one call size before the next, so that drift in the machine's speed hits all alike."""
    result, rows = Result(entry), entry.rows()
    expected = peers.trainer(entry)(peers.plain_inputs(entry, rows, CHECKED_ROWS)[0])
    others, ours = _peers(result, rows, expected), _ours(result, rows, expected, sizes, old)
    for size in sizes:
        _heat(race, f"{entry.name}, {size} rows", others | ours, size)
        close = {
            name: peer for name, peer in others.items() if peer.curve[size] < 1.3 * result.peer_time(size)
        }
        _heat(race, f"{entry.name}, {size} rows, again", close | ours, size)

    if 1 in sizes:
        for name in (*cpu.SUPPORTED, result.fastest_peer(1)):
            rival = (others | ours)[name]
            p50, p99 = np.percentile(latencies(rival.predict, rival.inputs(1)[:LATENCY_ROWS]), [50, 99])
            result.percentiles[name] = p50, p99
    return result


def test_grid(race: Race, publish: Publish, pick: zoo.Pick, pytestconfig: pytest.Config) -> None:
    option, results = pytestconfig.option, []
    for entry in pick():
        print(entry.name, end=" ", flush=True)
        entry.booster()  # loads the trainer's OpenMP, whose limit alone holds scikit-learn to one thread
        with threadpool_limits(1):
            results.append(measure(race, entry, option.sizes or SIZES, option.earlier))

    publish(PAGE, "summary", grid_tables.summary(results))
    boosters = [result for result in results if result.entry in zoo.GROUPS[zoo.BOOSTERS]] or results
    for name, text in {
        "weakest": grid_tables.weakest(boosters),
        "weakest-of-all": grid_tables.weakest(results),
        "leads": grid_tables.leads(results),
        "times": grid_tables.times(results),
        "latency": grid_tables.latency(results),
        "models": grid_tables.models(results),
        "peers": grid_tables.peers(results),
        "lead-chart": publish.image("lead", "Speed against the fastest peer", charts.leads(results)),
        "size-chart": publish.image("sizes", "Time a row against rows a call", charts.engines(boosters)),
    }.items():
        publish(PAGE, name, text, credit=False)
