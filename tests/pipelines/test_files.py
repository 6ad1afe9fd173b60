"""Pipelines that other releases saved, those that are refused or damaged, and the limits."""

import contextlib
import json
import pickle
import random
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import leaves_py
from leaves_py import ModelError
from leaves_py.forest.steps import sides
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from tests.fuzz.targets import use
from tests.pipelines.tables import NUMBERS, assert_same, saved, table
from tests.readers.test_pickles_damaged import places

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/pipelines"
RELEASES = ["0.23", "0.24", "1.0", "1.3", "1.6", "1.10"]
ROWS, TARGET = table()


@pytest.mark.parametrize("release", RELEASES)
def test_pipelines_of_other_releases(release, tmp_path):
    found = json.loads((FIXTURES / release / "answers.json").read_text())
    frame = pd.DataFrame(found["rows"])
    for name, answers in found["answers"].items():
        model = leaves_py.load(FIXTURES / release / f"{name}.joblib")
        rows = found["rows"] if name == "dicts" else frame
        np.testing.assert_array_equal(model.predict(rows), answers, name)
        np.testing.assert_array_equal(saved(model, tmp_path).predict(rows), answers, name)


def test_the_sample_scores_without_any_trainer():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "lightgbm", "pandas", "scipy", "joblib"]))
import leaves_py
row = {"age": 31, "spend": 80.5, "visits": 4, "months": 12, "city": "rome", "plan": "pro"}
print(leaves_py.load("models/pipeline.joblib").predict_class(row))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "stays\n"


class Doubler(StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(), "PCA"),
        (Doubler(), "Doubler"),
        (FunctionTransformer(np.abs), "numpy.absolute"),
        (make_column_transformer((PCA(), [0, 1]), remainder="passthrough"), "PCA"),
    ],
)
def test_another_step_is_refused_with_a_call_that_loads_the_rest(step, name):
    pipeline = make_pipeline(step, StandardScaler(), DecisionTreeRegressor()).fit(ROWS[NUMBERS], TARGET)
    scope = {"leaves_py": leaves_py, "source": pickle.dumps(pipeline)}
    with pytest.raises(ModelError, match=name) as caught:
        leaves_py.load(scope["source"])
    exec(re.search("`(parts = .*)`", str(caught.value))[1], scope)
    assert_same(scope["model"], pipeline, ROWS[NUMBERS], step.transform(ROWS[NUMBERS]))


@pytest.mark.parametrize("step", [StandardScaler(), OneHotEncoder(), make_column_transformer(("drop", [0]))])
def test_what_was_never_fitted_is_refused(step):
    for trees in (DecisionTreeRegressor(), DecisionTreeRegressor().fit(ROWS[NUMBERS], TARGET)):
        with pytest.raises(ModelError, match="not fitted"):
            leaves_py.load(make_pipeline(step, trees))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("1.3/*.joblib")), ids=lambda path: path.stem)
def test_values_of_the_wrong_kind(path, monkeypatch):
    rng, root = random.Random(path.stem), File(path.read_bytes(), Budget()).objects()
    monkeypatch.setattr(File, "objects", lambda _: root)
    found = list(places(root, set()))
    odd = [None, -1, 0, 2**40, 10**100, np.nan, "", "zero", [], [[]], (), {}, root]
    refused = 0
    for _ in range(40):
        (owner, key), (other, other_key) = rng.choice(found), rng.choice(found)
        kept, owner[key] = owner[key], rng.choice([rng.choice(odd), other[other_key]])
        try:
            use(leaves_py.load(path), 1)
        except ModelError:
            refused += 1
        owner[key] = kept
    assert refused > 0


def unions(depth, copies):
    """A fitted pipeline whose unions lie inside one another."""
    step = StandardScaler().fit(rows := ROWS[["age"]].to_numpy())
    trees = DecisionTreeRegressor().fit(step.transform(rows), TARGET)
    for _ in range(depth):
        step = FeatureUnion([(str(number), step) for number in range(copies)])
    return Pipeline([("union", step), ("tree", trees)])


def test_the_limit_of_nesting():
    assert_same(leaves_py.load(unions(45, 1)), unions(0, 1), ROWS[["age"]].to_numpy())
    with pytest.raises(ModelError, match="nested deeper"):
        leaves_py.load(unions(50, 1))


def test_references_cannot_multiply_the_steps():
    with pytest.raises(ModelError, match="limit"):
        leaves_py.load(pickle.dumps(unions(30, 2)))


def test_a_fold_past_its_limit_gives_way_to_the_steps(monkeypatch):
    pipeline = make_pipeline(OrdinalEncoder(), StandardScaler(), DecisionTreeRegressor(max_depth=4))
    pipeline.fit(rows := ROWS[["city", "level"]], TARGET)
    monkeypatch.setattr(sides, "MAX_BOUNDS", 0)
    model = leaves_py.load(pipeline)
    assert type(model._routes).__name__ == "Combined"
    assert_same(model, pipeline, rows)


def test_memory_grows_in_line_with_a_one_hot_column():
    def peak(n_labels):
        rows = pd.DataFrame({"shop": [f"shop {number}" for number in range(n_labels)]})
        trees = xgboost.XGBRegressor(n_estimators=5, max_depth=20, n_jobs=1, max_bin=2)
        pipeline = make_pipeline(
            OneHotEncoder(handle_unknown="ignore"), StandardScaler(with_mean=False), trees
        )
        content = pickle.dumps(pipeline.fit(rows, np.random.default_rng(0).normal(size=n_labels)))
        leaves_py.load(content)
        tracemalloc.start()
        with contextlib.ExitStack() as stack:
            stack.callback(tracemalloc.stop)
            model, found = leaves_py.load(content), tracemalloc.get_traced_memory()[1]
        assert_same(model, pipeline, rows)
        return found

    assert peak(10_000) < min(12 * peak(1_000), 30 << 20)
