"""Runs work over ranges of rows on plain threads, within the CPUs that the process may use."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path

import numpy as np

from leaves_py.errors import InputError
from leaves_py.runtime import cgroups

MAX_THREADS = 256
SECONDS_PER_THREAD = 250e-6  # less work than this does not pay for waking a thread
SECONDS_PER_RANGE = 20e-3  # so that Ctrl-C is heard
BYTES_PER_RANGE = 8 << 20


class Stopped(Exception):
    """The call's `Stop` was set."""


class Stop:
    """One flag that ends a call on all its threads.

    Calls made inside ``with stop:`` raise `Stopped` soon after any thread has called `set`.
    """

    def __init__(self) -> None:
        self.is_set = False

    def set(self) -> None:
        self.is_set = True

    def __enter__(self) -> "Stop":
        self._token = _stop.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _stop.reset(self._token)


_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


def check_stop() -> None:
    """Long work calls this now and then."""
    if (stop := _stop.get()) is not None and stop.is_set:
        raise Stopped


@cache
def cgroup_cpus(root: Path = cgroups.ROOT, membership: Path = cgroups.MEMBERSHIP) -> int:
    """The whole CPUs that the container's quota allows."""
    return max(1, math.floor(min(cgroups.cpu_quotas(root, membership), default=MAX_THREADS)))


def available_cpus() -> int:
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(affinity, cgroup_cpus())


def count(threads: int | None, seconds: float) -> int:
    """How many threads to use for about `seconds` of work, given the caller's `threads` argument."""
    if threads is None:
        worthwhile = int(seconds / SECONDS_PER_THREAD)
        return min(worthwhile, available_cpus()) if worthwhile > 1 else 1
    return checked(threads)


def checked(threads: int) -> int:
    if isinstance(threads, bool) or not isinstance(threads, int | np.integer) or threads < 1:
        raise InputError(f"threads must be a positive integer or None, not {threads!r}")
    return min(int(threads), MAX_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="leaves_py")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # the parent's threads do not exist there


def over_rows(
    work: Callable[[int, int], None],
    n_rows: int,
    *,
    threads: int | None,
    seconds_per_row: float,
    bytes_per_row: int = 0,
    multiple: int = 1,
) -> None:
    """Call ``work(start, stop)`` on ranges that cover the rows.

    If calls fail, the caller gets the exception of the first rows, once no thread is still at work.
    Ranges are short in time and in memory, and hold a `multiple` of rows where memory allows.
    """
    n_threads = count(threads, n_rows * seconds_per_row)
    longest = SECONDS_PER_RANGE / max(seconds_per_row, 1e-9)
    n_ranges = n_threads * max(1, math.ceil(n_rows / longest / n_threads))
    size = multiple * math.ceil(n_rows / n_ranges / multiple)
    fitting = BYTES_PER_RANGE // max(bytes_per_row, 1)
    size = max(1, min(size, fitting - fitting % multiple or fitting))
    starts = range(0, n_rows, size)

    def take(start: int) -> None:
        check_stop()
        work(start, min(start + size, n_rows))

    if n_threads == 1 or len(starts) <= 1:
        for start in starts:
            take(start)
    else:
        _share(take, starts, min(n_threads, len(starts)) - 1)


def _share(work: Callable[[int], None], items: range, n_helpers: int) -> None:
    """The caller works too, and waits only for helpers that have begun: later ones find nothing to take."""
    pending = iter(items)
    failures: dict[int, BaseException] = {}
    locks = [threading.Lock() for _ in range(n_helpers)]

    def abandon() -> None:
        for _ in pending:
            pass

    def drain(caught: type[BaseException]) -> None:
        for item in pending:
            try:
                work(item)
            except caught as failure:
                failures[item] = failure
                abandon()

    def assist(busy: threading.Lock) -> None:
        with busy:
            drain(BaseException)

    def wait() -> None:
        abandon()
        for busy in locks:
            with busy:
                pass

    token = _stop.set(stop := _stop.get() or Stop())
    try:
        with suppress(RuntimeError):  # the interpreter is shutting down, or the system has no thread to spare
            for busy in locks:
                _pool().submit(copy_context().run, assist, busy)
        drain(Exception)
        wait()
    except BaseException:  # Ctrl-C, which only this thread hears
        stop.set()
        wait()
        raise
    finally:
        _stop.reset(token)
    try:
        if failures:
            raise failures[min(failures)]
    finally:
        failures.clear()  # their tracebacks lead back here, and would keep the rows until the collector runs
