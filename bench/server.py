"""The server under `wrk`, beside MLServer and an app that does nothing; and reloads under load."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any

import httpx
import numpy as np
import psutil

import leaves_py
from bench import zoo
from bench.report import PAGE, Publish, duration, number, ratio, table
from tests.serving.running import serve, wait_until

SECONDS = 2
N_RELOADS = 100
SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
local requests, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format(nil, nil, nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local e = summary.errors
  print("result", summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""
EMPTY = """
async def app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})
"""
ROUTES = {"objects": "/models/model/predict", "tensor": "/v2/models/model/infer"}


def names_of(n_features: int) -> list[str]:
    return [f"f{number}" for number in range(n_features)]


def named(booster: Any, path: Path) -> Path:
    booster.feature_names = names_of(booster.num_features())
    booster.save_model(path)
    return path


def bodies(entry: zoo.Entry, form: str, size: int) -> list[str]:
    rows = entry.rows(np.float64)[:2000].round(4)
    batches = rows.reshape(-1, size, rows.shape[1])
    if form == "objects":
        names = names_of(rows.shape[1])
        return [
            json.dumps({"rows": [dict(zip(names, row, strict=True)) for row in it]})
            for it in batches.tolist()
        ]
    tensor = {"name": "input", "datatype": "FP32", "shape": batches.shape[1:]}
    return [json.dumps({"inputs": [tensor | {"data": batch.ravel().tolist()}]}) for batch in batches]


def start_load(url: str, texts: list[str], seconds: int, folder: Path) -> subprocess.Popen[str]:
    (folder / "bodies").write_text("\n".join(texts))
    (folder / "post.lua").write_text(SCRIPT)
    command = ["wrk", "-t1", "-c16", f"-d{seconds}", "-s", folder / "post.lua", url, "--", folder / "bodies"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish_load(load: subprocess.Popen[str]) -> tuple[float, float, float]:
    """The requests, their seconds and their p99. Any error fails it."""
    said = load.communicate()[0]
    n_requests, seconds, p99, errors = map(float, re.findall(r"result\s(.*)", said)[0].split())
    assert not errors, said
    return n_requests, seconds, p99


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def rival(command: list[Any], port: int, folder: Path) -> Iterator[str]:
    def ready() -> bool:
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/v2/models/model/ready", trust_env=False).is_success
        return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def empty_app(folder: Path) -> Any:
    (folder / "empty.py").write_text(EMPTY)
    quiet = [
        "--no-access-log",
        "--no-server-header",
        "--no-proxy-headers",
        "--lifespan",
        "off",
        "--ws",
        "none",
    ]
    return rival(
        [sys.executable, "-m", "uvicorn", "empty:app", "--port", port := free_port(), *quiet], port, folder
    )


def mlserver(entry: zoo.Entry, folder: Path) -> Any:
    """At its fastest: no pool of processes, no access log, no metrics, and XGBoost on one thread."""
    environment = zoo.CACHE / "mlserver"  # its pins conflict with those of the other peers
    if not (environment / "bin" / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", "mlserver-xgboost"], check=True)
    entry.booster().save_model(folder / "model.json")
    settings = {
        "host": "127.0.0.1",
        "http_port": free_port(),
        "grpc_port": free_port(),
        "metrics_endpoint": None,
    }
    (folder / "settings.json").write_text(json.dumps(settings | {"parallel_workers": 0, "debug": False}))
    model = {
        "name": "model",
        "implementation": "mlserver_xgboost.XGBoostModel",
        "parameters": {"uri": "model.json"},
    }
    (folder / "model-settings.json").write_text(json.dumps(model))
    command = ["env", "OMP_NUM_THREADS=1", environment / "bin" / "mlserver", "start", "."]
    return rival(command, settings["http_port"], folder)


def test_requests(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    [entry] = pick("xgb_28x500")

    def rate(url: str, texts: list[str]) -> tuple[float, float]:
        n_requests, seconds, p99 = finish_load(start_load(url, texts, SECONDS, tmp_path))
        return n_requests / seconds, p99

    def scores(url: str, text: str) -> list[float]:
        answer = httpx.post(url + ROUTES["tensor"], json=json.loads(text), trust_env=False)
        return answer.json()["outputs"][0]["data"]

    lines, path = [], named(entry.booster(), tmp_path / "model.ubj")
    with serve(path) as running, empty_app(tmp_path) as empty, mlserver(entry, tmp_path) as peer:
        url = f"http://{running.address}"
        for size in (1, 100):
            texts = {form: bodies(entry, form, size) for form in ROUTES}
            ours, theirs = scores(url, texts["tensor"][0]), scores(peer, texts["tensor"][0])
            assert np.allclose(ours, theirs) or np.array_equal(np.round(ours), theirs)  # it gives classes
            peers_rate, _ = rate(peer + ROUTES["tensor"], texts["tensor"])
            for form, route in ROUTES.items():
                (own, p99), (most, _) = rate(url + route, texts[form]), rate(empty, texts[form])
                figures = [number(own), duration(p99), number(most), f"{own / most:.0%}"]
                lines.append([f"{size}, as {form}", *figures, number(peers_rate), ratio(own / peers_rate)])
    header = ["Rows", "Requests a second", "p99", "The empty app", "Share of it", "MLServer", "Faster by"]
    publish(PAGE, "requests", table(header, lines))


def test_reloads(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    [entry] = pick("xgb_28x500")
    versions = [named(entry.booster()[:rounds], tmp_path / f"{rounds}.ubj") for rounds in (500, 400)]
    path, done, lines = shutil.copy(versions[0], tmp_path / "model.ubj"), Event(), []
    large = json.loads(bodies(entry, "objects", 2000)[0])
    answers = [leaves_py.load(version).predict(large["rows"]).tolist() for version in versions]

    def check_answers() -> None:
        with httpx.Client(trust_env=False, timeout=60) as http:
            while not done.wait(0.05):
                assert http.post(url, json=large).json()["predictions"] in answers

    with serve(path, "--workers", 2) as running, ThreadPoolExecutor() as pool:
        url, supervisor = f"http://{running.address}{ROUTES['objects']}", psutil.Process(running.process.pid)
        checks = pool.submit(check_answers)
        try:
            for first in range(0, N_RELOADS, 25):
                with start_load(url, bodies(entry, "objects", 1), 60, tmp_path) as load:
                    for count in range(first + 1, first + 26):
                        os.replace(shutil.copy(versions[count % 2], tmp_path / "draft"), path)
                        running.process.send_signal(signal.SIGHUP)
                        running.logged("changed=true", count=count)
                    load.send_signal(signal.SIGINT)
                    n_requests, _, p99 = finish_load(load)
                memory = sum(one.memory_full_info().pss for one in [supervisor, *supervisor.children()])
                lines.append([count, number(n_requests), duration(p99), f"{memory / 1e6:.0f} MB"])
        finally:
            done.set()
        checks.result()
    publish(PAGE, "reloads", table(["Reloads", "Requests", "p99", "Memory of all processes"], lines))
