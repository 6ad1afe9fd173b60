"""The ASGI application: routes, limits, and the choice between the event loop and a thread."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from leaves_py.errors import InputError, LeavesError
from leaves_py.model import Model
from leaves_py.runtime.release import release
from leaves_py.serving import inference, rows
from leaves_py.serving.metrics import Metrics
from leaves_py.serving.served import Served
from leaves_py.serving.wire import Reply, encode

MAX_BODY_BYTES = 32 << 20
LARGE_BYTES = 1 << 20
LARGE_AT_ONCE = 4  # further large bodies wait unread, which bounds memory
READ_SECONDS = 60


def create_app(models: Mapping[str, Model], *, max_body_bytes: int = MAX_BODY_BYTES) -> Starlette:
    """An ASGI app that serves each model under its name. docs/server.md lists the routes."""
    return Service(models, max_body_bytes).app()


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


async def _refusal(request: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


async def _health(request: Request) -> Response:
    return _json({"live": True, "ready": True})


async def _server_metadata(request: Request) -> Response:
    return _json({"name": "leaves-py", "version": release(), "extensions": ["binary_tensor_data"]})


class Service:
    def __init__(self, models: Mapping[str, Model], max_body_bytes: int, n_workers: int = 1) -> None:
        if not models or not all(name and "/" not in name for name in models):
            raise InputError(
                "the server needs at least one model, and names that are not empty and hold no '/'"
            )
        self.metrics = Metrics(models, n_workers)
        self._models = {name: Served(name, model) for name, model in models.items()}
        self._max_body_bytes = max_body_bytes
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)

    def app(self) -> Starlette:
        routes = [
            Route(f"/models/{{name}}/{name}", _Scoring(self, name), methods=["POST"])
            for name in ("predict", "explain")
        ]
        for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
            routes += [
                Route(f"{model}/infer", _Scoring(self, "infer"), methods=["POST"]),
                Route(f"{model}/ready", self._model_ready),
                Route(model, self._model_metadata),
            ]
        routes += [
            Route("/v2/health/live", _health),
            Route("/v2/health/ready", _health),
            Route("/v2", _server_metadata),
            Route("/models", self._names),
            Route("/metrics", self._metrics),
        ]
        return Starlette(routes=routes, exception_handlers={HTTPException: _refusal})

    async def score(self, endpoint: str, request: Request) -> Response:
        started, served = perf_counter(), self._find(request)
        status, n_rows = 500, 0
        try:
            reply = await self._reply(served, endpoint, request)
            status, n_rows = 200, reply.n_rows
            return Response(reply.content, status, reply.headers, reply.media_type)
        except (LeavesError, ClientDisconnect) as error:
            status = 400
            return _json({"error": str(error)}, status)
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            self.metrics.record(served.name, endpoint, status, n_rows, perf_counter() - started)

    async def _reply(self, served: Served, endpoint: str, request: Request) -> Reply:
        headers = dict(request.scope["headers"])
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HTTPException(415, "the body must not be compressed")
        length = headers.get(b"content-length", b"")
        size = int(length[:20]) if length.isdigit() else None
        self._check_size(size or 0)
        work: Callable[[Served, bytes], Reply] = rows.predict if endpoint == "predict" else rows.explain
        if endpoint == "infer":
            work = partial(inference.infer, header_length=request.headers.get(inference.HEADER_LENGTH))
        chunks: list[bytes] = []
        if await self._read(request.receive, chunks, until=LARGE_BYTES):
            body = b"".join(chunks)
            explains = endpoint == "explain" or (endpoint == "infer" and b'"shap"' in body)
            quick = len(body) <= served.quick_bytes["explain" if explains else "predict"]
            return work(served, body) if quick else await run_in_threadpool(work, served, body)
        async with self._large:
            try:
                async with asyncio.timeout(READ_SECONDS):
                    await self._read(request.receive, chunks, until=self._max_body_bytes)
            except TimeoutError:
                raise HTTPException(408, f"the body did not arrive within {READ_SECONDS} seconds") from None
            return await run_in_threadpool(lambda: work(served, b"".join(chunks)))

    async def _read(self, receive: Receive, chunks: list[bytes], until: int) -> bool:
        """Add to `chunks` until the body ends, which gives True, or they hold more than `until` bytes."""
        size = sum(map(len, chunks))
        while size <= until:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            self._check_size(size)
            if not message.get("more_body"):
                return True
        return False

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            limit = f"the limit of {self._max_body_bytes:,} bytes"
            raise HTTPException(413, f"the body is larger than {limit}. Send fewer rows at a time")

    def _find(self, request: Request) -> Served:
        path = request.scope["path_params"]
        if (served := self._models.get(path["name"])) is None:
            raise HTTPException(404, f"there is no model {path['name']!r}; GET /models lists them")
        if path.get("version", inference.VERSION) != inference.VERSION:
            raise HTTPException(404, f"the model {served.name!r} has only version {inference.VERSION}")
        return served

    async def _model_ready(self, request: Request) -> Response:
        return _json({"name": self._find(request).name, "ready": True})

    async def _model_metadata(self, request: Request) -> Response:
        return _json(inference.metadata(self._find(request)))

    async def _names(self, request: Request) -> Response:
        return _json({"models": list(self._models)})

    async def _metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.metrics), media_type=CONTENT_TYPE_LATEST)


class _Scoring:
    """A bare ASGI endpoint: Starlette adds no wrappers of its own to one that is not a function."""

    def __init__(self, service: Service, endpoint: str) -> None:
        self._score = partial(service.score, endpoint)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._score(Request(scope, receive))
        await response(scope, receive, send)
