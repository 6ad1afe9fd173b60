"""Admits work by its estimated cost, runs it on threads, and stops it when its client leaves."""

import asyncio
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.types import Receive

from leaves_py.runtime.threads import Stop
from leaves_py.serving.transfers import client_left
from leaves_py.serving.wire import busy

BOUNDS = (0.03, 0.3, 3.0)  # in seconds of work, between the lanes

T = TypeVar("T")


class Lanes:
    """Each lane is a thread with a queue, so that work waits only behind work of about its own size."""

    def __init__(self, max_wait_seconds: float) -> None:
        self._max_wait_seconds = max_wait_seconds
        self._threads = [ThreadPoolExecutor(1, "leaves_py_lane") for _ in range(len(BOUNDS) + 1)]
        self._admitted = [0.0] * len(self._threads)  # seconds of work, running or queued

    async def run(self, work: Callable[[], T], seconds: float, receive: Receive) -> T:
        """The request's body has been read, so `receive` next tells that the client has left."""
        lane, stop = bisect(BOUNDS, seconds), Stop()
        if (excess := self._admitted[lane] - self._max_wait_seconds) > 0:
            raise busy("the server has too much work of this size", excess)

        def stoppable() -> T:
            with stop:
                return work()

        done = asyncio.wrap_future(self._threads[lane].submit(stoppable))
        left = asyncio.ensure_future(_departure(receive))
        self._admitted[lane] += seconds
        try:
            await asyncio.wait((done, left), return_when=asyncio.FIRST_COMPLETED)
            if not done.done():
                raise client_left()
            return done.result()
        finally:
            self._admitted[lane] -= seconds
            done.cancel()
            left.cancel()
            stop.set()

    def close(self) -> None:
        for thread in self._threads:
            thread.shutdown(cancel_futures=True)


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        await asyncio.sleep(0.1)  # some middleware hands out the body again and again
