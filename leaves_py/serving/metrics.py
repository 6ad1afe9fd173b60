"""Prometheus metrics that forked workers keep in shared memory, so that any of them can report the total."""

import mmap
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

ENDPOINTS = ("predict", "explain", "infer")
STATUSES = (200, 400, 408, 413, 415, 500)
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

# A series is its rows, its seconds, a count for each status, then a count for each bucket and one beyond.
_ROWS, _SECONDS, _STATUSES = 0, 1, 2
_BUCKETS = _STATUSES + len(STATUSES)
_WIDTH = _BUCKETS + len(BUCKETS) + 1


class Metrics(Collector):
    """Each worker writes only its own part, from its event loop, so no lock is needed."""

    def __init__(self, models: Iterable[str], n_workers: int = 1) -> None:
        self._series = {key: number * _WIDTH for number, key in enumerate(product(models, ENDPOINTS))}
        size = 8 * n_workers * len(self._series) * _WIDTH
        memory = mmap.mmap(-1, size) if n_workers > 1 else bytearray(size)
        self._all = np.frombuffer(memory, np.float64).reshape(n_workers, -1)
        self.become(0)

    def become(self, worker: int) -> None:
        self._own: Any = self._all[worker].data  # a memoryview of floats, which its type cannot say

    def record(self, model: str, endpoint: str, status: int, n_rows: int, seconds: float) -> None:
        own, first = self._own, self._series[model, endpoint]
        own[first + _ROWS] += n_rows
        own[first + _SECONDS] += seconds
        own[first + _STATUSES + STATUSES.index(status)] += 1
        own[first + _BUCKETS + bisect_left(BUCKETS, seconds)] += 1

    def collect(self) -> Iterator[Metric]:
        labels = ["model", "endpoint"]
        requests = CounterMetricFamily("leaves_requests", "Requests answered.", labels=[*labels, "status"])
        rows = CounterMetricFamily("leaves_rows", "Rows scored.", labels=labels)
        seconds = HistogramMetricFamily("leaves_request_seconds", "Time to read and score.", labels=labels)
        for key, series in zip(self._series, self._all.sum(axis=0).reshape(-1, _WIDTH), strict=True):
            for status, count in zip(STATUSES, series[_STATUSES:_BUCKETS], strict=True):
                requests.add_metric([*key, str(status)], count)
            rows.add_metric(key, series[_ROWS])
            buckets = zip([*map(str, BUCKETS), "+Inf"], series[_BUCKETS:].cumsum(), strict=True)
            seconds.add_metric(key, list(buckets), series[_SECONDS])
        yield from (requests, rows, seconds)
