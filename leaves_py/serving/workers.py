"""Runs the app on uvicorn. Workers are forked after the models are loaded, so they share one copy."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import uvicorn

from leaves_py.errors import InputError
from leaves_py.model import Model
from leaves_py.serving.app import MAX_BODY_BYTES, Service

DRAIN_SECONDS = 30
_STOPS = (signal.SIGTERM, signal.SIGINT)


def serve(
    models: Mapping[str, Model],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in hand and return. Port 0 picks a free one."""
    if workers < 1 or (workers > 1 and not hasattr(os, "fork")):
        raise InputError(f"cannot run {workers} workers: there must be at least one, and only one on Windows")
    service = Service(models, max_body_bytes, workers)
    config = uvicorn.Config(
        service.app(),
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_notify=1,
    )
    config.load()
    server, parent = uvicorn.Server(config), os.getpid()

    def stop(*_: object) -> None:
        server.should_exit = True

    async def stop_if_orphaned() -> None:
        if os.getppid() != parent:
            stop()

    def work(number: int) -> None:
        service.metrics.become(number)
        config.callback_notify = stop_if_orphaned
        server.run([listener])

    ipv6 = ":" in host
    with socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET) as listener:
        listener.listen(config.backlog)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Uvicorn raises the signal again once it has drained, which by default would kill the process.
        before = {number: signal.signal(number, stop) for number in _STOPS}
        gc.freeze()  # the collector would write to, and so copy, every page of shared objects
        try:
            url = f"http://{f'[{host}]' if ipv6 else host}:{listener.getsockname()[1]}"
            print(f"Serving {', '.join(models)} on {url}", file=sys.stderr, flush=True)
            if workers == 1:
                server.run([listener])
            else:
                _supervise(work, workers, listener, lambda: server.should_exit)
        finally:
            gc.unfreeze()
            for number, handler in before.items():
                signal.signal(number, handler)


def _supervise(
    work: Callable[[int], None], n_workers: int, listener: socket.socket, stopping: Callable[[], bool]
) -> None:
    """Keep `n_workers` processes alive until it is time to stop, then let each of them drain."""
    running: dict[int, BaseProcess] = {}
    try:
        while not stopping():
            for number in range(n_workers):
                if number not in running:
                    process = multiprocessing.get_context("fork").Process(target=work, args=(number,))
                    process.start()
                    running[number] = process
            wait([worker.sentinel for worker in running.values()], timeout=0.1)
            for number, worker in list(running.items()):
                if not worker.is_alive() and not stopping():
                    print(
                        f"Worker {worker.pid} ended with status {worker.exitcode}",
                        file=sys.stderr,
                        flush=True,
                    )
                    del running[number]
                    time.sleep(0.2)  # one that fails at once must not be forked in a tight loop
    finally:
        listener.close()
        for worker in running.values():
            worker.terminate()
        for worker in running.values():
            worker.join()
