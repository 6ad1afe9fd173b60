"""Prometheus metrics that forked workers keep in shared memory, so that any of them can report the total."""

import mmap
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from leaves_py.errors import InputError
from leaves_py.serving.served import Served

ENDPOINTS = ("predict", "explain", "infer")
STATUSES = (200, 400, 408, 413, 415, 499, 500, 503)
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
RESULTS = ("loaded", "failed")
MAX_COUNTERS = 1 << 20  # of a worker; only those in use take memory

# A series is its rows, its seconds, a count for each status, then a count for each bucket and one beyond.
_ROWS, _SECONDS = 0, 1
_STATUSES = {status: 2 + number for number, status in enumerate(STATUSES)}
_BUCKETS = 2 + len(STATUSES)
_WIDTH = _BUCKETS + len(BUCKETS) + 1


class Metrics(Collector):
    """Each counter has one writer: a worker's event loop, or whoever reloads. So no lock is needed.

    Every process shows the same models in the same order, and so finds the same places for their counters.
    """

    def __init__(self, n_workers: int) -> None:
        size = n_workers * MAX_COUNTERS
        counters = np.frombuffer(mmap.mmap(-1, 8 * size)) if n_workers > 1 else np.zeros(size)
        self._all = counters.reshape(n_workers, -1)
        self._places: dict[tuple[object, ...], int] = {}
        self._used = len(RESULTS)
        self._models: Mapping[str, Served] = {}
        self.become(0)

    def become(self, worker: int) -> None:
        self._own: Any = self._all[worker].data  # a memoryview of floats, which its type cannot say

    def show(self, models: Mapping[str, Served]) -> None:
        """Counts go on from where they were for any name that has been shown before."""
        widths: dict[tuple[object, ...], int] = dict.fromkeys(product(models, ENDPOINTS), _WIDTH)
        for name, served in models.items():
            widths |= {(name, "unseen", feature): 1 for feature in served.columns.labels}
        new = {key: width for key, width in widths.items() if key not in self._places}
        if self._used + sum(new.values()) > MAX_COUNTERS:
            raise InputError(f"the models need more than the limit of {MAX_COUNTERS:,} counters; serve fewer")
        for key, width in new.items():
            self._places[key] = self._used
            self._used += width
        self._models = models

    def record(self, model: str, endpoint: str, status: int, n_rows: int, seconds: float) -> None:
        own, first = self._own, self._places[model, endpoint]
        own[first + _ROWS] += n_rows
        own[first + _SECONDS] += seconds
        own[first + _STATUSES[status]] += 1
        own[first + _BUCKETS + bisect_left(BUCKETS, seconds)] += 1

    def record_unseen(self, model: str, counts: Mapping[Any, int]) -> None:
        for feature, count in counts.items():
            if (place := self._places.get((model, "unseen", feature))) is not None:
                self._own[place] += count

    def record_reload(self, result: str) -> None:
        self._own[RESULTS.index(result)] += 1

    def collect(self) -> Iterator[Metric]:
        models = self._models
        totals = self._all[:, : self._used].sum(axis=0)
        labels = ["model", "endpoint"]
        requests = CounterMetricFamily("leaves_requests", "Requests answered.", labels=[*labels, "status"])
        rows = CounterMetricFamily("leaves_rows", "Rows scored.", labels=labels)
        seconds = HistogramMetricFamily("leaves_request_seconds", "Time to read and score.", labels=labels)
        for key in product(models, ENDPOINTS):
            series = totals[self._places[key] :][:_WIDTH]
            for status, place in _STATUSES.items():
                requests.add_metric([*key, str(status)], series[place])
            rows.add_metric(key, series[_ROWS])
            buckets = zip([*map(str, BUCKETS), "+Inf"], series[_BUCKETS:].cumsum(), strict=True)
            seconds.add_metric(key, list(buckets), series[_SECONDS])
        info = InfoMetricFamily("leaves_model", "The content that each name serves.", labels=["model"])
        unseen = CounterMetricFamily(
            "leaves_unseen_labels", "Labels that were not seen in training.", labels=["model", "feature"]
        )
        for name, served in models.items():
            info.add_metric([name], {"sha256": served.sha256})
            for feature in served.columns.labels:
                unseen.add_metric([name, str(feature)], totals[self._places[name, "unseen", feature]])
        reloads = CounterMetricFamily(
            "leaves_reloads", "Attempts to load a changed model.", labels=["result"]
        )
        for result, count in zip(RESULTS, totals, strict=False):
            reloads.add_metric([result], count)
        yield from (requests, rows, seconds, info, unseen, reloads)
