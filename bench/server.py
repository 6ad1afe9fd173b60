"""The server under `wrk`: beside MLServer and an empty app, during reloads, and beside other hosts of it."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import httpx
import numpy as np
import psutil

import leaves_py
from bench import zoo
from bench.report import PAGE, Publish, duration, number, ratio, table
from bench.servers import COMMANDS, Server, finish_load, start, start_load, start_mlserver
from tests.serving.running import serve

N_TURNS = 2  # of a second each
N_RELOADS = 100
RELOAD_SECONDS = 9  # in which each supervisor has replaced both its workers
ROUTES = {"objects": "/models/model/predict", "tensor": "/v2/models/model/infer"}
OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}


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


def best_rates(urls: list[str], texts: list[str], folder: Path) -> list[tuple[float, float]]:
    """For each URL, the requests a second and the p99 of its best turn."""
    turns = [[finish_load(start_load(url, texts, 1, folder)) for url in urls] for _ in range(N_TURNS)]
    assert not any(load.n_failed for turn in turns for load in turn)
    return [max((it.n_requests / it.seconds, it.p99) for it in loads) for loads in zip(*turns, strict=True)]


def post(url: str, text: str, headers: dict[str, str] | None = None) -> httpx.Response:
    return httpx.post(url, json=json.loads(text), headers=headers, trust_env=False)


def test_requests(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    lines = []
    for entry in pick("xgb_default", "xgb_28x500"):
        named(entry.booster(), tmp_path / "model.ubj")
        with (
            start("leaves-py serve", tmp_path) as ours,
            start("empty", tmp_path) as empty,
            start_mlserver(entry, tmp_path) as peer,
        ):
            for size in (1, 100):
                tensors, urls = (
                    bodies(entry, "tensor", size),
                    [it.url + ROUTES["tensor"] for it in (ours, peer)],
                )
                found, theirs = (post(url, tensors[0]).json()["outputs"][0]["data"] for url in urls)
                assert np.allclose(found, theirs) or np.array_equal(
                    np.round(found), theirs
                )  # it gives classes
                [(peers, _)] = best_rates(urls[1:], tensors, tmp_path)
                for form, route in ROUTES.items():
                    texts = bodies(entry, form, size)
                    (own, p99), (most, _) = best_rates([ours.url + route, empty.url], texts, tmp_path)
                    figures = [number(own), duration(p99), number(most), f"{own / most:.0%}", number(peers)]
                    lines.append([f"`{entry.name}`", f"{size}, as {form}", *figures, ratio(own / peers)])
    header = [
        "Model",
        "Rows",
        "Requests a second",
        "p99",
        "Empty app",
        "Share of it",
        "MLServer",
        "Faster by",
    ]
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
        server = Server(f"http://{running.address}", psutil.Process(running.process.pid))
        url = server.url + ROUTES["objects"]
        checks = pool.submit(check_answers)
        try:
            for first in range(0, N_RELOADS, 25):
                with start_load(url, bodies(entry, "objects", 1), 60, tmp_path) as wrk:
                    for count in range(first + 1, first + 26):
                        os.replace(shutil.copy(versions[count % 2], tmp_path / "draft"), path)
                        running.process.send_signal(signal.SIGHUP)
                        running.logged("changed=true", count=count)
                    wrk.send_signal(signal.SIGINT)
                    load = finish_load(wrk)
                assert not load.n_failed
                lines.append([count, number(load.n_requests), duration(load.p99), server.memory()])
        finally:
            done.set()
        checks.result()
    publish(PAGE, "reloads", table(["Reloads", "Requests", "p99", "Memory of all processes"], lines))


def test_hosts(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    [entry] = pick("xgb_28x500")
    texts, lines = bodies(entry, "objects", 1), []
    for name in [name for name in COMMANDS if name != "empty"]:
        named(entry.booster(), tmp_path / "model.ubj")
        with start(name, tmp_path) as server:
            [(rate, _)] = best_rates([url := server.url + ROUTES["objects"]], texts, tmp_path)
            takes_offer = post(url, texts[0], OFFER).is_success
        with start(name, tmp_path, 2) as server:
            wrk = start_load(server.url + ROUTES["objects"], texts, 2 + RELOAD_SECONDS, tmp_path)
            named(entry.booster()[:400], tmp_path / "model.ubj")
            time.sleep(2)
            memory = server.memory()
            server.process.send_signal(signal.SIGHUP)
            n_failed = int(finish_load(wrk).n_failed)
        lines.append([name, number(rate), "Served" if takes_offer else "Body lost", memory, f"{n_failed:,}"])
    header = [
        "Host",
        "Requests a second",
        "An offer of HTTP/2",
        "Memory, two workers",
        "Failed in one reload",
    ]
    publish(PAGE, "hosts", table(header, lines))
