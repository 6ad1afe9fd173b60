"""A fork while another thread makes its first calls, which import and plan."""

import subprocess
import sys
from pathlib import Path

import pytest

FIRST_USES = """
import os, pickle, signal, sys, threading, time
import leaves_py

def first_uses(paths):
    for path in paths:
        model = leaves_py.load(path, missing=-1.0)
        rows = [{name: next(iter(model.categories.get(name, [1.0]))) for name in model.feature_names}] * 9
        model.predict(rows[0]), model.prepare().predict(rows * 500, threads=2), model.predict_leaf(rows)
        model.explain(rows, threads=2).reasons(), model.explain(rows[0], background=rows).top()
        model.feature_importance("split"), pickle.loads(pickle.dumps(model)).as_estimator().predict(rows)
"""
FORKING = """
(thread := threading.Thread(target=first_uses, args=[sys.argv[1:2]])).start()
children = []
while thread.is_alive() and len(children) < 12:
    if not (child := os.fork()):
        signal.alarm(120), first_uses(sys.argv[1:2]), os._exit(0)
    children.append(child), time.sleep(0.004)
sys.exit(sum(os.waitpid(child, 0)[1] != 0 for child in children))
"""
WATCHING = """
class Watcher:
    unguarded = []

    def find_spec(self, name, *_):
        if not leaves_py.runtime.lazy.importing._is_owned():
            self.unguarded.append(name)

sys.meta_path.insert(0, Watcher())
first_uses(sys.argv[1:])
sys.exit(" ".join(Watcher.unguarded) or None)
"""
LOGGING = """
import logging

def slow_import():
    with leaves_py.runtime.lazy.importing:
        begun.set(), time.sleep(0.2), logging.getLogger("imported")

begun = threading.Event()
threading.Thread(target=slow_import).start()
begun.wait(), os.fork()
"""
SCRIPTS = {"children finish": FORKING, "forks wait for imports": WATCHING, "imports may log": LOGGING}
MODELS = [
    "models/churn.json",
    "models/revenue.txt",
    "models/pipeline.joblib",
    "tests/fixtures/leaves/v2_steps.leaves",
    "tests/fixtures/leaves/v1_oblivious_ctrs.leaves",
]


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_first_calls(script):
    command = [sys.executable, "-c", FIRST_USES + script, *MODELS]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=150
    )
    assert result.returncode == 0, result.stderr
