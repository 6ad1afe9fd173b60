"""Times rivals one after another in one process, on pytest-benchmark's clock."""

import copy
import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rival = Callable[[], object] | tuple[Callable[[Any], object], Sequence[Any]]

SHORTEST_ROUND = 1e-3  # far above the clock's grain, and short enough for the median to drop interruptions
WARM_UP = 0.04  # one row a call takes about this long to bring a large model into the caches
SLOW_CALL = 0.25  # a call this long is steady enough to be timed once


def batches(rows: Any, size: int) -> list[Any]:
    """Consecutive slices of `size` rows, so that no call finds the last one's branches predicted."""
    return [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]


def latencies(call: Callable[[Any], object], inputs: Sequence[Any]) -> NDArray[np.float64]:
    """The seconds that each call took, with the cost of reading the clock once."""
    clock, ticks = time.perf_counter_ns, []
    for argument in inputs:
        start = clock()
        call(argument)
        ticks.append(clock() - start)
    return np.array(ticks) * 1e-9


class Race:
    """The `race` fixture."""

    def __init__(self, benchmark: Any, patience: float) -> None:
        self._benchmark = benchmark
        self._patience = patience

    def __call__(self, label: str, rivals: Mapping[str, Rival], *, seconds: float = 0.2) -> dict[str, float]:
        """Each rival's median seconds a call, over about `seconds` of calls after a warm-up.

        A rival is a function without arguments, or a function and the inputs that it takes in turn.
        """
        return {
            name: self._time(label, name, rival, seconds * self._patience) for name, rival in rivals.items()
        }

    def _time(self, label: str, name: str, rival: Rival, seconds: float) -> float:
        calls: Iterator[object]
        if isinstance(rival, tuple):
            calls = map(rival[0], itertools.cycle(rival[1]))
        else:
            calls = itertools.starmap(rival, itertools.repeat(()))

        def run(n_calls: int) -> None:
            deque(itertools.islice(calls, n_calls), maxlen=0)

        def trial(n_calls: int) -> float:
            start = time.perf_counter()
            run(n_calls)
            return time.perf_counter() - start

        warm_at = time.perf_counter() + min(WARM_UP, seconds / 2)
        n_calls, took = 1, trial(1)
        if took < WARM_UP:
            while (took := trial(n_calls)) < SHORTEST_ROUND or time.perf_counter() < warm_at:
                n_calls *= 2 if took < SHORTEST_ROUND else 1
        rounds = max(3 if took < SLOW_CALL else 1, math.floor(seconds / took))

        benchmark = copy.copy(self._benchmark)
        benchmark.group, benchmark.name = label, name
        benchmark.fullname = f"{benchmark.fullname}[{label}: {name}]"
        benchmark.pedantic(run, (n_calls,), rounds=rounds)
        stats = benchmark.stats.stats
        stats.data[:] = [duration / n_calls for duration in stats.data]
        return float(stats.median)
