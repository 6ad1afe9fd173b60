"""Pipelines, wrappers and piles of files, through every command and through Polars."""

import json

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import xgboost

import leaves_py
import leaves_py.polars
from tests.shipping.samples import CHURN, CUSTOMERS, ROW


def table(ran):
    assert ran.status == 0, ran.err
    return pl.read_csv(ran.out.encode())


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


def test_remedies_are_flags_that_work(command, refused, tmp_path):
    def remedy(*arguments):
        message = refused("predict", *arguments)
        assert "=" not in message.replace(str(tmp_path), "")
        return message

    pd.DataFrame([ROW | {"city": "zurich"}]).to_csv(rows := tmp_path / "rows.csv", index=False)
    assert "--unseen missing" in remedy(CHURN, rows)
    assert command("predict", CHURN, rows, "--unseen", "missing").status == 0

    codes = np.arange(100.0)[:, None] % 2
    booster = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(codes, codes[:, 0], categorical_feature=[0]), 2
    )
    (model := tmp_path / "model.txt").write_text(booster.model_to_string().partition("pandas_categorical")[0])
    rows.write_text("city\noslo\nrome\n")
    assert "--categories FILE.json" in remedy(model, rows, "--header")
    for key, names in (("0", ()), ("city", ("--feature-names", "city"))):
        (labels := tmp_path / "labels.json").write_text(json.dumps({key: ["oslo", "rome"]}))
        result = table(command("predict", model, rows, "--header", "--categories", labels, *names))
        np.testing.assert_array_equal(result["prediction"], booster.predict(codes[:2]))
