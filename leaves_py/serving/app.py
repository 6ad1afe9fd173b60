"""The ASGI application: takes each request through reading, admission, scoring, and the records of it."""

import asyncio
import logging
import traceback
from collections.abc import Mapping
from functools import partial
from time import perf_counter

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from leaves_py.errors import InputError, LeavesError
from leaves_py.inputs.values import BadValue
from leaves_py.model import Model
from leaves_py.runtime.threads import available_cpus
from leaves_py.serving.lanes import Lanes
from leaves_py.serving.limits import Limits
from leaves_py.serving.logs import log
from leaves_py.serving.metrics import Metrics
from leaves_py.serving.routes import Routes, Scoring
from leaves_py.serving.served import Served
from leaves_py.serving.transfers import CUT_OFF, Memory, Transfer
from leaves_py.serving.wire import Refusal, busy

# Work of less than about a millisecond runs on the event loop: a thread would cost more.
BRIEF_SECONDS = 1e-3


def create_app(models: Mapping[str, Model], *, max_body_bytes: int = Limits.max_body_bytes) -> Starlette:
    """An ASGI app that serves each model under its name. docs/server.md lists the routes."""
    served = {name: Served(name, model) for name, model in models.items()}
    app = Starlette()
    app.router.default = Service(served, Limits(max_body_bytes=max_body_bytes))
    return app


class Service:
    def __init__(
        self,
        models: Mapping[str, Served],
        limits: Limits,
        *,
        n_workers: int = 1,
        access_log: bool = False,
        predict_route: str | None = None,
        health_route: str | None = None,
    ) -> None:
        if not models:
            raise InputError("the server needs at least one model")
        self.metrics, self.lanes = Metrics(n_workers), Lanes(limits.max_wait_seconds)
        self._memory, self._access_log = Memory(limits), access_log
        self._threads = max(1, available_cpus() // n_workers)
        self._new_routes = partial(Routes, self.metrics, predict_route, health_route)
        self.show(models)

    def show(self, models: Mapping[str, Served]) -> None:
        """Serve these from now on. Any thread may call it: a request keeps the model that it found."""
        routes = self._new_routes(models)
        self.metrics.show(models)
        self.models, self._routes = models, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        started, transfer = perf_counter(), Transfer(self._memory)
        scoring, status, n_rows, answering = None, 200, 0, False
        try:
            headers = dict(scope["headers"])
            found = self._routes.find(scope, headers)
            if isinstance(found, Scoring):
                scoring, served = found, found.served
                body = await transfer.read(receive, headers)
                if (seconds := len(body) * found.seconds_per_byte) < BRIEF_SECONDS:
                    job = found.read(served, body, headers)
                else:
                    job = await self.lanes.run(partial(found.read, served, body, headers), seconds, receive)
                del body
                if job.seconds < BRIEF_SECONDS:
                    reply = job.run(1)
                else:
                    reply = await self.lanes.run(partial(job.run, self._threads), job.seconds, receive)
                n_rows = job.n_rows
                if job.unseen:
                    self.metrics.record_unseen(served.name, job.unseen)
                del job
                self.metrics.record(served.name, found.endpoint, 200, n_rows, perf_counter() - started)
            else:
                reply = found()
            answering = True
            await transfer.write(send, reply)
        except (Exception, asyncio.CancelledError) as error:
            reply = self._refusal(scope.get(CUT_OFF, error), scope, scoring).reply()
            status, n_rows = reply.status, 0
            traceback.clear_frames(error.__traceback__)  # or cycles keep the rows until the collector runs
            if not answering:
                if scoring is not None:
                    self.metrics.record(
                        scoring.served.name, scoring.endpoint, status, 0, perf_counter() - started
                    )
                await transfer.write(send, reply)
            if not isinstance(error, Exception):
                raise
        finally:
            transfer.release()
            if self._access_log:
                took = round(1000 * (perf_counter() - started), 3)
                log(logging.INFO, "request", status=status, **_about(scope), rows=n_rows, milliseconds=took)

    def _refusal(self, error: BaseException, scope: Scope, scoring: Scoring | None) -> Refusal:
        """Logs the error too, but never its message, which may quote a row."""
        about = _about(scope) | {"model": scoring and scoring.served.name}
        if isinstance(error, Refusal):
            refusal = error
        elif isinstance(error, asyncio.CancelledError):
            refusal = busy("the server is stopping", 1)
        elif isinstance(error, LeavesError):
            refusal = Refusal(400, "the request does not fit the model", message=str(error))
        else:
            refusal = Refusal(500, f"the server failed with {type(error).__name__}")
            frames = reversed(traceback.extract_tb(error.__traceback__))
            about["at"] = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)
        if isinstance(error, InputError):
            about |= {"row": error.row, "feature": error.feature, "option": error.option}
            if scoring and isinstance(bad := error.__context__, BadValue) and bad.reason in ("unseen", "new"):
                self.metrics.record_unseen(scoring.served.name, {error.feature: 1})
        level = logging.ERROR if refusal.status == 500 else logging.WARNING
        log(level, "refused", status=refusal.status, cause=refusal.cause, **about)
        return refusal


def _about(scope: Scope) -> dict[str, object]:
    """Without the query, where a client may have put a row."""
    return {"method": scope["method"], "path": scope["path"], "client": (scope.get("client") or [None])[0]}
