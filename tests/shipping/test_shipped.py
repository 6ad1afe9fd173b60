"""Pipelines, wrappers and piles of files, through every command and through Polars."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.multioutput import MultiOutputClassifier
from sklearn.preprocessing import LabelEncoder, StandardScaler

import leaves_py
import leaves_py.polars
from tests.shipping.samples import CHURN, CUSTOMERS, customers, dumped, pipeline, trainer_predicts


def table(ran):
    assert ran.status == 0, ran.err
    return pl.read_csv(ran.out.encode())


@pytest.fixture(scope="module", params=["pipeline", "calibrated"])
def shipped(request, tmp_path_factory):
    """A pickle's path and its object, which drops the columns id and months."""
    trained = pipeline()
    if request.param == "calibrated":
        trained = CalibratedClassifierCV(trained, cv=2).fit(customers(), np.arange(20) % 2)
    return dumped(tmp_path_factory.mktemp("shipped") / "model.pkl", trained), trained


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_dropped_column_may_be_absent_or_hold_anything(command, shipped, tmp_path, form):
    path, trained = shipped
    rows = customers().assign(city=lambda rows: rows["city"].replace("oslo", "zurich"))
    getattr(pl.from_pandas(rows.drop(columns="id").assign(months="many")), f"write_{form}")(tmp_path / "rows")
    result = table(command("predict", path, tmp_path / "rows", "--proba", "--classes"))
    np.testing.assert_allclose(result[:, :2], trained.predict_proba(rows), rtol=1e-9)
    np.testing.assert_array_equal(result["class"], trained.predict(rows))


def test_polars(shipped):
    path, trained = shipped
    score = leaves_py.polars.predict(leaves_py.load(path), output="probability")
    result = pl.scan_csv(CUSTOMERS).drop("id").select(score).collect(engine="streaming")
    np.testing.assert_allclose(
        result["probability"].to_numpy(), trained.predict_proba(customers()), rtol=1e-9
    )


def test_info_convert_and_bench(command, shipped, tmp_path):
    path, _ = shipped
    facts = json.loads(command("info", path, "--json").out)
    assert [feature["name"] for feature in facts["features"]] == list(customers())
    assert "lisbon" in command("info", path).out
    assert command("convert", path, out := tmp_path / "model.leaves") == (0, "", "")
    assert command("predict", out, CUSTOMERS, "--shap") == command("predict", path, CUSTOMERS, "--shap")
    for rows in ((), (CUSTOMERS,)):
        assert "those of scikit-learn" in command("bench", path, *rows, "--trust-pickle", "--seconds", 0).out


def test_convert_makes_one_file_of_a_pile(command, refused, tmp_path):
    rows = customers()[["visits", "months", "plan"]]
    plans, cities = LabelEncoder().fit(rows["plan"]), LabelEncoder().fit(["bern", "lima"])
    coded = rows.assign(plan=plans.transform(rows["plan"]))
    scaler = StandardScaler().fit(coded)
    forest = RandomForestClassifier(3, random_state=0).fit(scaler.transform(coded), np.arange(20) % 2)
    pile = {"model": forest, "plans": plans, "scaler": scaler, "cities": cities, "names": list(rows)}
    files = {name: dumped(tmp_path / f"{name}.pkl", part) for name, part in pile.items()}
    bundle = dumped(tmp_path / "bundle.pkl", pile)
    assert "leaves-py parts FILE" in refused("info", bundle)
    assert command("parts", bundle).out.split()[::2] == [f"{bundle}::{name}" for name in pile]
    assert "no part 'scalar'" in refused("info", f"{bundle}::scalar")
    for at in (files, {name: f"{bundle}::{name}" for name in pile}):
        options = ["--preprocess", f"plan={at['plans']}", "--preprocess", at["scaler"]]
        options += ["--feature-names", at["names"], "--class-labels", at["cities"]]
        assert "destroy an input" in refused(
            "convert", at["model"], str(at["scaler"]).split("::")[0], *options
        )
        assert command("convert", at["model"], out := tmp_path / "one.leaves", *options) == (0, "", "")
        expected = cities.inverse_transform(forest.predict(scaler.transform(coded)))
        assert table(command("predict", out, CUSTOMERS, "--classes"))["class"].to_list() == list(expected)


def test_dummies_and_a_target(command, refused, tmp_path):
    rows = pd.get_dummies(customers()[["visits", "plan"]])
    forest = RandomForestRegressor(3, random_state=0).fit(rows, np.log1p(customers()["months"]))
    path = dumped(tmp_path / "model.pkl", forest)
    assert "--dummies" in refused("predict", path, CUSTOMERS)
    options = ["--dummies", "plan", "--target", "log1p"]
    result = table(command("predict", path, CUSTOMERS, *options))
    np.testing.assert_allclose(result["prediction"], np.expm1(forest.predict(rows)))
    assert "Rows a second" in command("bench", path, *options, "--seconds", 0).out


def test_targets_that_share_labels_keep_their_own_columns(command, tmp_path):
    rows, targets = customers()[["visits", "months"]], np.c_[np.arange(20) % 2, np.arange(20) % 3]
    trained = MultiOutputClassifier(RandomForestClassifier(3, random_state=0)).fit(rows, targets)
    result = table(
        command("predict", dumped(tmp_path / "model.pkl", trained), CUSTOMERS, "--proba", "--classes")
    )
    np.testing.assert_allclose(result, np.hstack([*trained.predict_proba(rows), trained.predict(rows)]))
    assert result.columns[-2:] == ["class_0", "class_1"]


def test_typed_class_labels(command):
    expected = (trainer_predicts(CHURN) > 0.5).astype(int)
    for typed, labels in (("stay, go", ["stay", "go"]), ("-1,1", [-1, 1])):
        ran = command(
            "predict", CHURN, CUSTOMERS, "--classes", f"--class-labels={typed}", "--format", "jsonl"
        )
        assert [json.loads(line)["class"] for line in ran.out.splitlines()] == [labels[n] for n in expected]


def test_a_directory_is_a_model(command, refused, tmp_path):
    (inner := tmp_path / "model.json").write_bytes(CHURN.read_bytes())
    assert command("predict", tmp_path, CUSTOMERS) == command("predict", CHURN, CUSTOMERS)
    assert json.loads(command("info", tmp_path, "--json").out)["file_bytes"] == CHURN.stat().st_size
    assert "Rows a second" in command("bench", tmp_path, "--seconds", 0).out
    assert "destroy an input" in refused("convert", tmp_path, inner)


def test_info_shows_the_best_round(command, tmp_path):
    booster = xgboost.Booster(model_file=CHURN)
    booster.set_attr(best_iteration="9", best_score="0.5")
    booster.save_model(path := tmp_path / "model.json")
    facts, model = json.loads(command("info", path, "--json").out), leaves_py.load(path)
    assert (facts["best_iterations"], facts["default_iterations"]) == (10, model.default_iterations)
    assert "10 to the best" in command("info", path).out
