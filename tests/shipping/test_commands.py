"""`info`, `convert` and `bench`, and the command as a whole."""

import json
import pickle
import subprocess
import sys

import catboost
import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import leaves_py
from tests import corpus
from tests.shipping.samples import CHURN, CUSTOMERS, LABELS, REVENUE, ROOT, ROW, SEGMENT, customers

QUICKLY = ("--seconds", "0")


def test_info(command):
    facts = json.loads(command("info", REVENUE, "--json").out)
    booster = lightgbm.Booster(model_file=REVENUE)
    assert (facts["trainer"], facts["objective"], facts["n_trees"]) == ("lightgbm", "regression", 50)
    assert [feature["name"] for feature in facts["features"]] == list(ROW)
    assert facts["features"][4]["labels"] == LABELS["city"]
    assert [feature["importance"]["split"] for feature in facts["features"]] == list(
        booster.feature_importance()
    )
    shown = command("info", CHURN).out
    assert all(word in shown for word in ("xgboost", "binary:logistic", "60 trees", "months", "lisbon", "%"))


def test_info_shows_names_as_text(command, tmp_path):
    (model := tmp_path / "model.txt").write_text(REVENUE.read_text().replace("lisbon", "[/b]\\u001b[2J"))
    assert "[/b]\\x1b[2J" in command("info", model).out


def test_convert_keeps_the_options(command, refused, tmp_path):
    (labels := tmp_path / "labels.json").write_text(json.dumps({"city": list("abcdef"), "plan": 3}))
    out = tmp_path / "churn.leaves"
    assert command("convert", CHURN, out, "--categories", labels, "--unseen", "missing") == (0, "", "")
    converted, original = leaves_py.load(out), leaves_py.load(CHURN)
    assert converted.predict(ROW | {"city": "f", "plan": 2}) == original.predict(ROW)
    assert converted.predict(ROW | {"city": "z", "plan": 2}) == original.predict(ROW | {"city": None})
    assert "is not JSON" in refused("convert", CHURN, out, "--categories", CUSTOMERS)
    (copy := tmp_path / "churn.json").write_bytes(CHURN.read_bytes())
    assert "destroy an input" in refused("convert", copy, copy)


@pytest.mark.parametrize(
    "arguments", [(CHURN, CUSTOMERS), (CHURN,), (SEGMENT,)], ids=["rows", "drawn", "lightgbm"]
)
def test_bench_checks_the_trainer(command, arguments):
    ran = command("bench", *arguments, *QUICKLY)
    assert ran.status == 0
    assert all(words in ran.out for words in ("bit for bit", "Faster by", "10,000"))


def test_bench_fails_if_the_answers_differ(command, monkeypatch):
    monkeypatch.setattr(lightgbm.Booster, "predict", lambda self, rows, **_: np.zeros(len(rows)))
    ran = command("bench", REVENUE, CUSTOMERS, *QUICKLY)
    assert ran.status == 1
    assert "differ from those of lightgbm" in ran.err


def test_bench_without_a_trainer(command, monkeypatch):
    assert (
        "cannot load this file"
        in command("bench", corpus.named("lightgbm/4.7.0-json-linear").path, *QUICKLY).out
    )
    monkeypatch.setitem(sys.modules, "xgboost", None)
    shown = command("bench", CHURN, *QUICKLY).out
    assert "xgboost is not installed" in shown
    assert "Rows a second" in shown


def test_bench_runs_a_pickle_only_when_told_to(command, tmp_path):
    rows = customers()[["visits", "months"]]
    forest = RandomForestClassifier(3, random_state=0).fit(rows, customers()["plan"])
    (model := tmp_path / "forest.pkl").write_bytes(pickle.dumps(forest))
    assert "pass --trust-pickle" in command("bench", model, *QUICKLY).out
    assert "those of scikit-learn" in command("bench", model, "--trust-pickle", *QUICKLY).out
    assert command("predict", model, CUSTOMERS, "--classes").out.split()[1].endswith(forest.predict(rows)[0])


def test_catboost_takes_any_text(command, tmp_path):
    rows = customers()[["id", "spend", "plan"]]
    trained = catboost.CatBoostRegressor(5, cat_features=["id", "plan"], verbose=0, allow_writing_files=False)
    trained.fit(rows, customers()["months"]).save_model(str(model := tmp_path / "model.cbm"))
    scores = command("predict", model, CUSTOMERS).out.split()[1:]
    np.testing.assert_allclose(np.array(scores, float), trained.predict(rows), rtol=1e-12)
    for table in ((), (CUSTOMERS,)):
        assert "those of catboost" in command("bench", model, *table, *QUICKLY).out


def test_help_and_version(command):
    assert all(name in command().out for name in ("predict", "info", "convert", "bench", "serve"))
    assert leaves_py.kernel() in command("--version").out


@pytest.mark.parametrize(
    ("absent", "code", "extra"),
    [
        ("click", "sys.exit(main([]))", "cli"),
        ("polars", "sys.exit(main(['predict', 'm']))", "cli"),
        ("starlette", "sys.exit(main(['serve', 'm']))", "serve"),
        ("polars", "import leaves_py.polars", "polars"),
        ("pyarrow", "import leaves_py.spark", "spark"),
    ],
)
def test_a_missing_extra_gives_the_install_command(absent, code, extra):
    script = f"import sys; sys.modules[{absent!r}] = None; from leaves_py.cli import main; {code}"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert ran.returncode == 1
    assert f"[{extra}]" in ran.stderr.splitlines()[-1]
