"""Names, folders, and new models in a running server."""

import hashlib
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import joblib
import psutil
import pytest
from sklearn.preprocessing import StandardScaler

import leaves_py
from leaves_py.cli import main
from leaves_py.serving import ModelFiles
from leaves_py.serving.app import Service
from leaves_py.serving.limits import Limits
from leaves_py.serving.reloading import Reloader
from tests.serving.running import metric, serve, wait_until
from tests.shipping.samples import CHURN, CUSTOMERS, REVENUE, ROOT, ROW, SEGMENT

SHA = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in (CHURN, REVENUE)}
SCORE = {path: leaves_py.load(path).predict(ROW) for path in SHA}


def predict(http, n_rows=1):
    return (
        http.post("/models/m/predict", json={"rows": [ROW] * n_rows}).raise_for_status().json()["predictions"]
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_reloads_under_load_lose_no_request_and_mix_no_models(tmp_path, workers):
    path, done = shutil.copy(CHURN, tmp_path / "current"), Event()

    def load(n_rows):
        answers = set()
        with httpx.Client(base_url=running.http.base_url, trust_env=False, timeout=120) as http:
            while not done.is_set():
                answers.add(tuple(predict(http, n_rows)))
        return answers - {(score,) * n_rows for score in SCORE.values()}

    with serve(f"m={path}", "--workers", workers) as running, ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, n_rows) for n_rows in (1, 1, 3000)]
        try:
            for count, source in enumerate([REVENUE, CHURN] * 3 + [REVENUE], 1):
                shutil.copy(source, path)
                running.process.send_signal(signal.SIGHUP)
                assert SHA[source] in running.logged("reloaded", count=count)
                assert predict(running.http) == [SCORE[source]]
        finally:
            done.set()
        assert not any(load.result() for load in loads)
        assert metric(running.http, "leaves_reloads_total", result="loaded") == 7
        assert metric(running.http, "leaves_model_info", model="m", sha256=SHA[REVENUE]) == 1
        for count, worker in enumerate(psutil.Process(running.process.pid).children(), 1):
            worker.kill()
            running.logged("worker_ended", count=count)
        with httpx.Client(base_url=running.http.base_url, trust_env=False, timeout=120) as http:
            assert http.get("/v2/models/m").json()["parameters"] == {"sha256": SHA[REVENUE]}


@pytest.mark.parametrize("source", [CHURN, REVENUE, SEGMENT], ids=lambda path: path.stem)
def test_a_half_written_file_changes_nothing(tmp_path, source, caplog):
    path, whole = shutil.copy(source, tmp_path / "m"), source.read_bytes()
    reloader = Reloader(ModelFiles([path]), watch=False)
    service = Service(reloader.load(), Limits())
    before = service.models["m"]
    ends = [*range(0, len(whole), len(whole) // 20), *range(len(whole) - 4000, len(whole) - 2, 37)]
    for end in ends:
        path.write_bytes(whole[:end])
        reloader.ask()
        reloader.step(service, pytest.fail)
        assert service.models["m"] is before, end
    path.unlink()
    reloader.ask()
    reloader.step(service, pytest.fail)
    assert service.models["m"] is before
    assert caplog.text.count(f'still_serving="{before.sha256}"') == len(ends) + 1


def test_a_half_written_directory_changes_nothing(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/directories/mlflow-lightgbm-booster", tmp_path / "m")
    reloader = Reloader(ModelFiles([folder]), watch=False)
    service = Service(reloader.load(), Limits())
    before = service.models["m"].model.predict([0, 0, 0])
    for name in ("MLmodel", "model.lgb"):
        (folder / name).unlink()
        reloader.ask()
        reloader.step(service, lambda changes: None)
        assert {name: it.model.predict([0, 0, 0]) for name, it in service.models.items()} == {"m": before}


def test_a_watched_folder(tmp_path):
    for source, name in [
        (CHURN, "m.json"),
        (CUSTOMERS, "m.csv"),
        (REVENUE, ".hidden"),
        (REVENUE, "m.txt.part"),
    ]:
        shutil.copy(source, tmp_path / name)
    with serve(tmp_path, "--watch", "--workers", 2) as running:
        assert running.http.get("/models").json() == {"models": ["m"]}
        (tmp_path / "m.json").write_bytes(b"")
        running.logged("reload_failed", "m.json")
        assert predict(running.http) == [SCORE[CHURN]]
        os.replace(tmp_path / "m.txt.part", tmp_path / "m.json")
        (tmp_path / "new.json").symlink_to(CHURN)
        running.logged("reloaded", count=2)
        assert predict(running.http) == [SCORE[REVENUE]]
        running.http.post("/models/new/predict", json={"rows": [ROW] * 5})
        assert metric(running.http, "leaves_rows_total", model="new") == 5
        (tmp_path / "new.json").unlink()
        wait_until(lambda: running.http.get("/v1/models/new").status_code == 404)


def test_the_options_of_load_hold_for_a_reload(tmp_path):
    path = shutil.copy(REVENUE, tmp_path / "a=b.txt")
    with serve(path, "--unseen", "error") as running:
        shutil.copy(SEGMENT, path)
        running.process.send_signal(signal.SIGHUP)
        running.logged("reloaded", "changed=true")
        assert (
            running.http.post("/models/a=b/predict", json={"rows": [ROW | {"city": "x"}]}).status_code == 400
        )


def test_refusals_at_start(tmp_path, capfd):
    def refusal(*arguments):
        assert main(["serve", *map(str, arguments), "--port", "0"]) == 1
        return capfd.readouterr().err

    assert "both be named 'churn'" in refusal(CHURN, CHURN)
    assert "not empty" in refusal(f"={CHURN}")
    assert "no model in" in refusal(tmp_path)
    shutil.copy(CHURN, tmp_path)
    joblib.dump(StandardScaler().fit([[0.0], [1.0]]), tmp_path / "scaler.pkl")
    assert "scaler.pkl" in refusal(tmp_path)
