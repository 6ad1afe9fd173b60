"""Clients that offer upgrades, stall, leave or ask too much."""

import asyncio
import gc
import http.client
import json
import time
import tracemalloc
from contextlib import suppress
from threading import Event

import numpy as np
import pytest
import xgboost

import leaves_py
from leaves_py.runtime.threads import Stopped, check_stop
from leaves_py.serving import rows, transfers
from leaves_py.serving.app import Service
from leaves_py.serving.limits import Limits
from leaves_py.serving.served import Served
from tests.serving.running import metric, post, serve, wait_until
from tests.shipping.samples import CHURN, ROW

PREDICT = "/models/churn/predict"
BODY = json.dumps({"rows": [ROW]}).encode()
OFFER = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
ANSWER = {"predictions": [leaves_py.load(CHURN).predict(ROW)]}


@pytest.fixture(scope="module")
def running():
    with serve(CHURN, "--stall-seconds", 0.5, "--keep-alive-seconds", 1) as running:
        yield running


def answer_on(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    return answer.status, json.loads(answer.read())


def read_to_end(connection):
    with connection, connection.makefile("rb") as file:
        return file.read()


def test_an_offer_to_upgrade_is_declined_and_the_body_read(running):
    chunked = post(PREDICT, 0, *OFFER).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
    with running.connect() as connection:
        for pieces in [
            [post(PREDICT, len(BODY), *OFFER) + BODY],
            [post(PREDICT, len(BODY), *OFFER), BODY],
            [chunked + b"%x\r\n" % len(BODY), BODY + b"\r\n0\r\n\r\n"],
            [post(PREDICT, len(BODY), "Connection: upgrade, close", "Upgrade: websocket") + BODY],
        ]:
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(0.01)
            assert answer_on(connection) == (200, ANSWER)


def test_connections_that_make_no_progress_are_closed(running):
    cases = [
        (b"", b""),
        (b"GET /ping HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 200"),
        (b"POST /models", b"HTTP/1.1 408"),
        (post(PREDICT, 10), b"HTTP/1.1 408"),
        (post(PREDICT, 10) + b"{", b"HTTP/1.1 408"),
        (post("/none", 10) + b"{", b"HTTP/1.1 404"),
        (b"nonsense\r\n\r\n", b"HTTP/1.1 400"),
        (b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 405"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 70_000, b"HTTP/1.1 431"),
    ]
    connections = [running.connect() for _ in cases]
    for connection, (sent, _) in zip(connections, cases, strict=True):
        connection.sendall(sent)
    for connection, (_, status) in zip(connections, cases, strict=True):
        said = read_to_end(connection)
        assert said[:12] == status
        assert said.count(b"HTTP/1.1 ") <= 1 or status.endswith(b"400")
    assert metric(running.http, "leaves_requests_total", status="408") == 2
    running.logged("refused status=431")


def test_a_drip_is_no_progress(running):
    with running.connect() as connection, pytest.raises(ConnectionError):  # noqa: PT012
        connection.sendall(post(PREDICT, 10_000))
        for _ in range(1000):
            connection.sendall(b" ")
            time.sleep(0.05)


def test_an_answer_that_is_not_read_is_given_up(running):
    body = b'{"rows": [%b[1,1,1,1,1,1]]}' % (b"[1,1,1,1,1,1]," * 100_000)
    with running.connect() as connection:
        connection.sendall(post("/models/churn/explain", len(body)) + body)
        running.logged("refused status=408", "explain")
    assert len(running.http.post("/models/churn/explain", content=body).json()["values"]) == 100_001


class Caller:
    """A request to an app, whose client is the test."""

    def __init__(self, service, path, body, more=False):
        self.given, self.sent = asyncio.Queue(), []
        self.given.put_nowait({"type": "http.request", "body": body, "more_body": more})
        scope = {"type": "http", "method": "POST", "path": path, "headers": []}
        self.task = asyncio.create_task(service(scope, self.given.get, self.send))

    async def send(self, message):
        self.sent.append(message)

    async def status(self):
        await self.task
        return self.sent[0]["status"]


def service(**limits):
    return Service({"churn": Served("churn", leaves_py.load(CHURN))}, Limits(**limits))


def test_stalled_uploads_give_way_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(Limits, "held_bytes", 4 << 20)
    large = BODY.ljust(1 << 20)

    async def scene():
        app = service()
        stalled = [Caller(app, PREDICT, large, more=True) for _ in range(4)]
        monkeypatch.setattr(transfers, "SLOW_SECONDS", 1000)
        assert await Caller(app, PREDICT, large).status() == 503
        assert await Caller(app, PREDICT, BODY).status() == 200
        monkeypatch.setattr(transfers, "SLOW_SECONDS", 0)
        assert await Caller(app, PREDICT, large).status() == 200
        assert await stalled[0].status() == 503
        for caller in stalled[1:]:
            caller.given.put_nowait({"type": "http.request"})
            assert await caller.status() == 200
        assert app._memory.free == Limits.held_bytes

    asyncio.run(scene())


def test_long_work_holds_up_no_shorter_work_and_its_excess_is_refused(monkeypatch):
    begun, stopped, compute = [], Event(), rows.compute

    def endless_explaining(model, X, output, *arguments, **options):
        begun.append(output)
        with suppress(Stopped):
            while output == "shap":
                check_stop()
                time.sleep(0.005)
            return compute(model, X, output, *arguments, **options)
        stopped.set()
        raise Stopped

    monkeypatch.setattr(rows, "compute", endless_explaining)
    monkeypatch.setattr(
        Served, "seconds", lambda self, output, n_rows: 6 if output == "shap" else n_rows / 10
    )

    async def scene():
        app = service()
        running, queued, excess = (Caller(app, "/models/churn/explain", BODY) for _ in range(3))
        assert await excess.status() == 503
        assert (b"retry-after", b"2") in excess.sent[0]["headers"]
        assert await Caller(app, PREDICT, BODY).status() == 200
        assert await Caller(app, "/ping", b"").status() == 200
        for caller in (queued, running):
            caller.given.put_nowait({"type": "http.disconnect"})
            assert await caller.status() == 499
        assert stopped.wait(120)
        app.lanes.close()
        assert begun.count("shap") == 1

    asyncio.run(scene())


@pytest.mark.parametrize(("fault", "status"), [("busy", 503), ("left", 499), ("offset", 400)])
def test_a_refused_request_frees_its_rows_without_the_collector(monkeypatch, fault, status):
    monkeypatch.setattr(Served, "seconds", lambda self, output, n_rows: 11)
    body = json.dumps({"rows": [ROW] * 50_000} | ({"base_margin": [1]} if fault == "offset" else {})).encode()

    begun = Event()

    def work_until_stopped(model, X, *arguments, **options):
        begun.set()
        while True:
            model.predict(X, threads=2)

    async def scene(app):
        callers = [Caller(app, PREDICT, body)]
        if fault == "busy":
            app.lanes._admitted[-1] = 11
        if fault == "left":
            monkeypatch.setattr(rows, "compute", work_until_stopped)
            await asyncio.to_thread(begun.wait)
            callers[0].given.put_nowait({"type": "http.disconnect"})
        assert await callers.pop().status() == status
        app.lanes.close()

    app = service()
    gc.disable()
    tracemalloc.start()
    try:
        asyncio.run(scene(app))
        assert tracemalloc.get_traced_memory()[0] < 1 << 20
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A model, and a request that would take it minutes."""
    X, path = np.random.default_rng(0).normal(size=(4000, 8)), tmp_path_factory.mktemp("slow") / "slow.ubj"
    xgboost.train({"max_depth": 12, "eta": 0.02}, xgboost.DMatrix(X, np.sin(3 * X).sum(1)), 60).save_model(
        path
    )
    body = b'{"rows": [%b[0,0,0,0,0,0,0,0]]}' % (b"[1,0,1,0,1,0,1,0]," * 1_000_000)
    return path, post("/models/slow/explain", len(body)) + body


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_ends_work_and_stalled_clients_by_the_deadline(slow, workers):
    path, request = slow
    with serve(path, "--drain-seconds", 1, "--stall-seconds", 1000, "--workers", workers) as running:
        with running.connect() as working, running.connect() as stalled:
            stalled.sendall(post("/models/slow/predict", 10))
            working.sendall(request)
            running.process.terminate()
            assert running.process.wait(120) == 0
        running.reader.join()
        assert not running.lines("status=200") + running.lines("Traceback")


def test_work_ends_when_its_client_leaves(slow):
    path, request = slow
    with serve(path, "--drain-seconds", 1000) as running:
        with running.connect() as connection:
            connection.sendall(request)
            time.sleep(0.5)
        wait_until(lambda: metric(running.http, "leaves_requests_total", status="499"))
        running.process.terminate()
        assert running.process.wait(10) == 0
