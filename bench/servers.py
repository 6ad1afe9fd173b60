"""Starts servers on the loopback address, and loads them with `wrk`."""

import json
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from bench import zoo
from tests.serving.running import wait_until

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
# Beside `model.ubj`: an app that does nothing, and ours without its own server.
APPS = {
    "empty.py": """
async def app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})
""",
    "ours.py": """
import leaves_py.serving
app = leaves_py.serving.create_app({"model": leaves_py.load("model.ubj")}).router.default
""",
}
_QUIET = "--no-access-log --no-server-header --no-proxy-headers --lifespan off --ws none --port {port}"
COMMANDS = {
    "empty": f"uvicorn empty:app --http httptools {_QUIET}",
    "leaves-py serve": "leaves_py serve model.ubj --port {port}",
    "uvicorn": f"uvicorn ours:app --http httptools {_QUIET}",
    "uvicorn with h11": f"uvicorn ours:app --http h11 {_QUIET}",
    "gunicorn": "gunicorn ours:app --preload -k uvicorn_worker.UvicornWorker --bind 127.0.0.1:{port}",
    "Granian": "granian ours:app --interface asginl --no-ws --host 127.0.0.1 --port {port}",
}


class Load(NamedTuple):
    n_requests: float
    seconds: float
    p99: float
    n_failed: float


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def memory(self) -> str:
        """Of all its processes, with shared pages counted once."""
        family = [self.process, *self.process.children(recursive=True)]
        return f"{sum(one.memory_full_info().pss for one in family) / 1e6:.0f} MB"


def start_load(url: str, bodies: list[str], seconds: int, folder: Path) -> subprocess.Popen[str]:
    (folder / "bodies").write_text("\n".join(bodies))
    (folder / "post.lua").write_text(SCRIPT)
    command = ["wrk", "-t1", "-c16", f"-d{seconds}", "-s", folder / "post.lua", url, "--", folder / "bodies"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish_load(wrk: subprocess.Popen[str]) -> Load:
    return Load(*map(float, re.findall(r"result\s(.*)", wrk.communicate()[0])[0].split()))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command: list[Any], port: int, folder: Path) -> Iterator[Server]:
    url, log = f"http://127.0.0.1:{port}", folder / f"{port}.log"

    def ready() -> bool:
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return http.get(f"{url}/v2/models/model/ready").is_success
        return False

    with log.open("w") as file, psutil.Popen(command, cwd=folder, stdout=file, stderr=file) as process:
        try:
            with httpx.Client(trust_env=False, timeout=60) as http:
                wait_until(ready)
            yield Server(url, process)
        finally:
            process.terminate()


def start(name: str, folder: Path, n_workers: int = 1) -> AbstractContextManager[Server]:
    """One of `COMMANDS`."""
    for file, text in APPS.items():
        (folder / file).write_text(text)
    port = _free_port()
    arguments = [*COMMANDS[name].format(port=port).split(), "--workers", str(n_workers)]
    places = [f"PYTHONPATH={Path(__file__).parents[1]}", f"XDG_RUNTIME_DIR={folder}"]
    return _running(["env", *places, sys.executable, "-m", *arguments], port, folder)


def start_mlserver(entry: zoo.Entry, folder: Path) -> AbstractContextManager[Server]:
    """At its fastest: httptools, no pool of processes, no access log, no metrics, XGBoost on one thread."""
    programs = zoo.CACHE / "mlserver" / "bin"  # its pins conflict with those of the other peers
    if not (programs / "mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", "mlserver-xgboost", "httptools"], check=True)
    entry.booster().save_model(folder / "model.json")
    port = _free_port()
    addresses = {"host": "127.0.0.1", "http_port": port, "grpc_port": _free_port(), "metrics_endpoint": None}
    (folder / "settings.json").write_text(json.dumps(addresses | {"parallel_workers": 0, "debug": False}))
    model = {"implementation": "mlserver_xgboost.XGBoostModel", "parameters": {"uri": "model.json"}}
    (folder / "model-settings.json").write_text(json.dumps({"name": "model"} | model))
    return _running(["env", "OMP_NUM_THREADS=1", programs / "mlserver", "start", "."], port, folder)
