"""The server under `wrk` on loopback, beside the same app on XGBoost.

``python -m bench.server MODEL`` serves that rival.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xgboost

import leaves_py
from bench import zoo
from bench.report import ROOT, Publish, duration, number, ratio, table
from leaves_py import serving
from tests.shipping.samples import server

SCRIPT = """
wrk.method = "POST"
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
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class OnXGBoost(leaves_py.Model):
    """Scores with XGBoost by its fastest way: rows gathered in an array, with no frame or DMatrix."""

    booster: xgboost.Booster

    def predict(self, X: Any, **_: Any) -> Any:
        names = self.feature_names
        rows = (
            X if isinstance(X, np.ndarray) else np.array([[row[name] for name in names] for row in X], "f4")
        )
        return self.booster.inplace_predict(rows, validate_features=False) if len(rows) else np.empty(0)


def names_of(n_features: int) -> list[str]:
    return [f"f{number}" for number in range(n_features)]


def named(entry: zoo.Entry, folder: Path) -> Path:
    booster = entry.booster()
    booster.feature_names = names_of(booster.num_features())
    booster.save_model(path := folder / "model.ubj")
    return path


def load_test(address: str, entry: zoo.Entry, size: int, seconds: int, folder: Path) -> tuple[float, float]:
    """Requests a second and their p99, on 16 connections, with bodies that differ. Any error fails it."""
    rows = entry.rows(np.float64)[:2000].round(4)
    records = [dict(zip(names_of(len(row)), row, strict=True)) for row in rows.tolist()]
    bodies = (json.dumps({"rows": records[start : start + size]}) for start in range(0, len(rows), size))
    (folder / "bodies").write_text("\n".join(bodies))
    (folder / "post.lua").write_text(SCRIPT)
    url = f"http://{address}/models/model/predict"
    command = ["wrk", "-t1", "-c16", f"-d{seconds}", "-s", folder / "post.lua", url, "--", folder / "bodies"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p99, errors = map(float, re.findall(r"result\s(.*)", said)[0].split())
    assert not errors, said
    return rate, p99


def test_requests(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    [entry] = pick("xgb_28x500")
    path, sizes, found = named(entry, tmp_path), (1, 100), []
    for command in (("leaves_py", "serve", path, "--port", 0), ("bench.server", path)):
        with server(*command, cwd=ROOT) as (_, address):
            found.append([load_test(address, entry, size, 2, tmp_path) for size in sizes])
    lines = [
        [
            size,
            number(ours[0]),
            duration(ours[1]),
            number(theirs[0]),
            duration(theirs[1]),
            ratio(ours[0] / theirs[0]),
        ]
        for size, ours, theirs in zip(sizes, *found, strict=True)
    ]
    header = ["Rows a request", "Requests a second", "p99", "On XGBoost", "Its p99", "Faster by"]
    publish("docs/server.md", "requests", table(header, lines))


def test_a_minute_of_load(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    [entry] = pick("xgb_28x500")
    lines = []
    with server("leaves_py", "serve", named(entry, tmp_path), "--port", 0, cwd=ROOT) as (process, address):
        for end in (15, 30, 45, 60):
            rate, p99 = load_test(address, entry, 1, 15, tmp_path)
            memory = psutil.Process(process.pid).memory_info().rss
            lines.append([f"{end} s", number(rate), duration(p99), f"{memory / 1e6:.1f} MB"])
    publish(
        "docs/server.md", "minute", table(["After", "Requests a second", "p99", "Resident memory"], lines)
    )


if __name__ == "__main__":
    rival = OnXGBoost(leaves_py.loading.read(Path(sys.argv[1]).read_bytes()))
    rival.booster = xgboost.Booster({"nthread": 1}, model_file=sys.argv[1])
    serving.serve({"model": rival}, port=0)
