"""Every path of the server, for one set of models."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, TypeAlias

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Scope

from leaves_py.runtime.release import VERSION
from leaves_py.serving import inference, openapi, rows, tables
from leaves_py.serving.metrics import Metrics
from leaves_py.serving.served import Served
from leaves_py.serving.wire import Headers, Job, Refusal, Reply, encode

ATTRIBUTES = b"x-amzn-sagemaker-custom-attributes"  # the one header that SageMaker lets its callers fill
_MODEL_PATH = re.compile(r"(?:/v[12])?/models/([^/]+?)(?::\w+|/versions/([^/]+)(?:/\w+)?|/\w+)?")


class Scoring(msgspec.Struct, frozen=True):
    served: Served
    endpoint: str  # as the metrics call it
    read: Callable[[Served, bytes, Headers], Job]
    seconds_per_byte: float = 5e-9  # about what reading takes


Page: TypeAlias = Callable[[], Reply]


def _page(content: Callable[[], Any]) -> Page:
    return cache(lambda: Reply(encode(content())))


class Routes:
    """Paths are spelled out for each model, so that finding one is a single look-up."""

    def __init__(
        self,
        metrics: Metrics,
        predict_route: str | None,
        health_route: str | None,
        models: Mapping[str, Served],
    ) -> None:
        self._models = models
        names, health = _page(lambda: {"models": list(models)}), _page(lambda: {"live": True, "ready": True})
        pages: dict[str, Page] = {
            **dict.fromkeys(["/ping", "/v2/health/live", "/v2/health/ready"], health),
            **dict.fromkeys(["/models", "/v1/models", "/v2/models"], names),
            "/": _page(lambda: {"status": "alive"}),
            "/v2": _page(
                lambda: {"name": "leaves-py", "version": VERSION, "extensions": inference.EXTENSIONS}
            ),
            "/openapi.json": _page(partial(openapi.document, models)),
            "/metrics": lambda: Reply(
                generate_latest(metrics), [(b"content-type", CONTENT_TYPE_LATEST.encode())]
            ),
        }
        posts: dict[str, Scoring | Page] = {"/ping": health}
        for name, served in models.items():
            predict, explain = (
                Scoring(served, "predict", rows.predict),
                Scoring(served, "explain", rows.explain),
            )
            posts[f"/models/{name}/predict"] = posts[f"/v1/models/{name}:predict"] = predict
            posts[f"/models/{name}/explain"] = posts[f"/v1/models/{name}:explain"] = explain
            pages[f"/v1/models/{name}"] = ready = _page(partial(_ready, served))
            for model in (f"/v2/models/{name}", f"/v2/models/{name}/versions/{inference.VERSION}"):
                posts[f"{model}/infer"] = Scoring(served, "infer", inference.infer, 1e-8)
                pages[f"{model}/ready"] = ready
                pages[model] = _page(partial(inference.metadata, served))
        if health_route:
            pages.setdefault(health_route, health)
        self._by_method: dict[str, Mapping[str, Scoring | Page]] = {
            "GET": pages,
            "HEAD": pages,
            "POST": posts,
        }
        self._nameless = {"/invocations", predict_route}

    def find(self, scope: Scope, headers: Headers) -> Scoring | Page:
        method, path = scope["method"], scope["path"]
        if (root := scope.get("root_path")) and f"{path}/".startswith(f"{root}/"):
            path = path[len(root) :]
        if (found := self._by_method.get(method, {}).get(path)) is not None:
            return found
        if method == "POST" and path in self._nameless:
            return self._invocation(headers)
        if path.endswith("/") and (found := self._by_method.get(method, {}).get(path[:-1])) is not None:
            return found
        raise self._absence(path)

    def _invocation(self, headers: Headers) -> Scoring:
        if named := re.search(rb"(?:^|[,;]) *model=([^,;]+)", headers.get(ATTRIBUTES, b"")):
            if (name := named[1].decode(errors="replace")) not in self._models:
                raise _no_model(name)
        elif len(self._models) == 1:
            [name] = self._models
        else:
            cause = "this route names no model, and there are several"
            remedy = (
                f"Serve one, or send the header X-Amzn-SageMaker-Custom-Attributes: model={min(self._models)}"
            )
            raise Refusal(400, cause, f"{cause}. {remedy}")
        if tables.is_csv(headers.get(b"content-type", b"")):
            return Scoring(self._models[name], "predict", rows.invoke, 1e-7)
        return Scoring(self._models[name], "predict", rows.invoke)

    def _absence(self, path: str) -> Refusal:
        allowed = [method for method, paths in self._by_method.items() if path in paths]
        if allowed := allowed + ["POST"] * (path in self._nameless):
            return Refusal(405, "Method Not Allowed", headers={"allow": ", ".join(allowed)})
        if found := _MODEL_PATH.fullmatch(path):
            if found[1] not in self._models:
                return _no_model(found[1])
            if found[2] not in (None, inference.VERSION):
                return Refusal(404, f"the model {found[1]!r} has only version {inference.VERSION}")
        return Refusal(404, "Not Found", "Not Found. GET /openapi.json lists the routes")


def _ready(served: Served) -> dict[str, Any]:
    return {"name": served.name, "ready": True, "sha256": served.sha256}


def _no_model(name: str) -> Refusal:
    return Refusal(404, "there is no such model", f"there is no model {name!r}; GET /models lists them")
