"""Runs the app on uvicorn, in this process or in forked workers, and reloads its models in place.

The supervisors of uvicorn, Granian and gunicorn reload by replacing workers, which can fail requests on the
connections that clients keep alive.
"""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection as Pipe
from multiprocessing.process import BaseProcess
from queue import Empty, SimpleQueue
from typing import Any

import uvicorn

from leaves_py.errors import InputError
from leaves_py.model import Model
from leaves_py.serving import logs
from leaves_py.serving.app import Service
from leaves_py.serving.connection import Connection
from leaves_py.serving.files import ModelFiles
from leaves_py.serving.limits import Limits
from leaves_py.serving.reloading import Changes, Reloader, apply
from leaves_py.serving.served import Served

BACKLOG = 2048
_STOPS = (signal.SIGTERM, signal.SIGINT)
_HANGUP = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []


def serve(
    models: Mapping[str, Model] | ModelFiles,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    watch: bool = False,
    access_log: bool = False,
    predict_route: str | None = None,
    health_route: str | None = None,
    **limits: Any,
) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in hand and return. Port 0 picks a free one.

    `limits` are the fields of `Limits`. Models given as `ModelFiles` are reloaded on SIGHUP.
    """
    if workers < 1 or (workers > 1 and not hasattr(os, "fork")):
        raise InputError(f"cannot run {workers} workers: there must be at least one, and only one on Windows")
    bounds, ipv6 = Limits(**limits), ":" in host
    reloader = Reloader(models if isinstance(models, ModelFiles) else None, watch)
    with logs.to_standard_error(), _handling(_HANGUP, reloader.ask):
        service = Service(
            reloader.load()
            if isinstance(models, ModelFiles)
            else {name: Served(name, model) for name, model in models.items()},
            bounds,
            n_workers=workers,
            access_log=access_log,
            predict_route=predict_route,
            health_route=health_route,
        )
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        with socket.create_server((host, port), family=family, backlog=BACKLOG) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            url = f"http://{f'[{host}]' if ipv6 else host}:{listener.getsockname()[1]}"
            announce = partial(print, f"Serving {', '.join(service.models)} on {url}", file=sys.stderr)
            worker = _Worker(service, bounds, listener)
            gc.freeze()  # the collector would write to, and so copy, every page of shared objects
            try:
                if workers > 1:
                    _Supervisor(worker, workers, reloader).run(announce)
                else:
                    worker.work(partial(_reload_alone, reloader, worker), announce)
            finally:
                gc.unfreeze()


@contextmanager
def _handling(signals: Any, handler: Callable[..., object]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


class _Worker(uvicorn.Server):
    def __init__(self, service: Service, limits: Limits, listener: socket.socket) -> None:
        self.service, self.limits, self.listener = service, limits, listener
        self._events: SimpleQueue[None] = SimpleQueue()  # which a signal's handler may safely add to
        config = uvicorn.Config(
            service,
            http=partial(Connection, limits),  # type: ignore[arg-type]
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=BACKLOG,
            # What is left of the time is for stopping work and telling its clients.
            timeout_graceful_shutdown=max(limits.drain_seconds - 1, limits.drain_seconds / 2),  # type: ignore[arg-type]
        )
        config.load()
        super().__init__(config)

    def handle_exit(self, sig: int = signal.SIGTERM, frame: object = None) -> None:
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        if not self.should_exit:
            self.should_exit = True
            self._events.put(None)

    def work(self, follow_reloads: Callable[[], None], announce: Callable[[], object]) -> None:
        with _handling(_STOPS, self.handle_exit):
            announce()
            for task in (follow_reloads, self._keep_deadline):
                threading.Thread(target=task, daemon=True).start()
            try:
                self.run([self.listener])
            finally:
                self.handle_exit()
                self.service.lanes.close()
                self._events.put(None)

    def _keep_deadline(self) -> None:
        self._events.get()
        with suppress(Empty):
            return self._events.get(timeout=self.limits.drain_seconds)
        os._exit(0)


def _reload_alone(reloader: Reloader, worker: _Worker) -> None:
    while not worker.should_exit:
        reloader.step(worker.service, lambda changes: None)


class _Ended(BaseException):
    """Raised by the handler of SIGTERM, so that it cuts a reload short."""


class _Supervisor:
    """Keeps the workers alive. It holds the current models, so that a new worker starts with them."""

    def __init__(self, worker: _Worker, n_workers: int, reloader: Reloader) -> None:
        self._worker, self._n_workers, self._reloader = worker, n_workers, reloader
        self._running: dict[int, tuple[BaseProcess, Pipe]] = {}
        self._ending = False

    def run(self, announce: Callable[[], object]) -> None:
        with _handling(_STOPS, self._end):
            try:
                announce()
                while True:
                    self._replace_dead()
                    self._reloader.step(self._worker.service, self._hand_out)
            except _Ended:
                pass
            finally:
                self._ending = True
                self._drain()

    def _end(self, *_: object) -> None:
        if not self._ending:
            self._ending = True
            raise _Ended

    def _replace_dead(self) -> None:
        for number in range(self._n_workers):
            if number in self._running:
                process, pipe = self._running[number]
                if process.is_alive():
                    continue
                logs.log(logging.ERROR, "worker_ended", pid=process.pid, status=process.exitcode)
                pipe.close()
            context = multiprocessing.get_context("fork")
            pipe, theirs = context.Pipe()
            process = context.Process(target=self._work, args=(number, theirs))
            # Until the worker has handlers of its own, it would act on a signal as its supervisor does.
            signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
            try:
                self._running[number] = process, pipe
                process.start()
            finally:
                theirs.close()
                signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)

    def _work(self, number: int, pipe: Pipe) -> None:
        def follow() -> None:
            """A worker that is orphaned, or that cannot take a change, drains and ends."""
            try:
                with suppress(EOFError, OSError):
                    while True:
                        apply(self._worker.service, pipe.recv())
                        pipe.send(None)
            finally:
                self._worker.handle_exit()

        self._ending = True
        for _, supervisors in self._running.values():
            supervisors.close()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        self._worker.service.metrics.become(number)
        self._worker.work(follow, partial(signal.pthread_sigmask, signal.SIG_UNBLOCK, _STOPS))
        logs.flush()

    def _hand_out(self, changes: Changes) -> None:
        """Returns once every worker serves the changes, or has died, to be replaced by one that does."""
        pipes = [pipe for _, pipe in self._running.values()]
        message = pickle.dumps(changes)
        for pipe in pipes:
            with suppress(OSError):
                pipe.send_bytes(message)
        for pipe in pipes:
            with suppress(EOFError, OSError):
                pipe.recv()

    def _drain(self) -> None:
        self._worker.listener.close()
        deadline = time.monotonic() + self._worker.limits.drain_seconds
        started = [process for process, _ in self._running.values() if process.pid]
        for process in started:
            process.terminate()
        for process in started:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
