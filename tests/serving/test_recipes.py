"""Every recipe in docs/recipes.md."""

import json
import os
import shlex
import shutil

import catboost
import httpx
import lightgbm
import numpy as np
import pandas as pd
import psutil
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from starlette.testclient import TestClient

from tests.shipping.recipes import recipe, run_recipe
from tests.shipping.samples import CHURN, ROOT, ROW, assert_close, server, trainer_predicts

PAGE = "docs/recipes.md"
EXPECTED = trainer_predicts(CHURN, pd.DataFrame([ROW]))


def test_fastapi(tmp_path):
    client = TestClient(run_recipe(PAGE, "FastAPI", tmp_path)["app"])
    assert_close([client.post("/churn", json=ROW).json()["churn"]], EXPECTED)
    assert "zurich" in client.post("/churn", json=ROW | {"city": "zurich"}).json()["detail"]
    assert_close(
        client.post("/trees/models/churn/predict", json={"rows": [ROW]}).json()["predictions"], EXPECTED
    )


def test_gunicorn(tmp_path):
    (tmp_path / "service.py").write_text(recipe(PAGE, "Pre-forking gunicorn"))
    arguments = shlex.split(recipe(PAGE, "Pre-forking gunicorn", "sh").replace(":8000", ":0"))
    path = os.pathsep.join([str(tmp_path), str(ROOT)])
    environment = os.environ | {"PYTHONPATH": path, "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    announcement = r"(?s)Listening at: http://(127\.0\.0\.1:\d+).*Booting.*Booting"
    with server(*arguments, announcement=announcement, cwd=ROOT, env=environment) as (process, address):
        answer = httpx.post(f"http://{address}", json=ROW, timeout=None, trust_env=False).json()
        assert len(psutil.Process(process.pid).children()) >= 2
    assert_close([answer["churn"]], EXPECTED)


def test_mlflow(tmp_path):
    saved = ROOT / "tests" / "fixtures" / "directories"
    answers = json.loads((saved / "answers.json").read_text())
    (tmp_path / "churn").symlink_to(saved / "mlflow-sklearn-skops")
    names = run_recipe(PAGE, "MLflow", tmp_path, X=pd.DataFrame(answers["rows"], columns=list("abc")))
    np.testing.assert_allclose(names["probabilities"], answers["answers"]["mlflow-sklearn-skops"])
    np.testing.assert_array_equal(names["labels"], names["probabilities"] > 0.5)


def test_the_command_of_the_container(tmp_path):
    lines = dict(line.split(" ", 1) for line in recipe(PAGE, "A container", "dockerfile").splitlines())
    here = (
        lines["ENV"]
        .replace("/opt/ml/model", str(tmp_path))
        .replace("0.0.0.0", "127.0.0.1")
        .replace("8080", "0")
    )
    shutil.copy(CHURN, tmp_path)
    environment = os.environ | dict(setting.split("=") for setting in here.split())
    with server("leaves_py", *json.loads(lines["CMD"]), cwd=ROOT, env=environment) as (_, address):
        answer = httpx.post(
            f"http://{address}/invocations", json={"instances": [ROW]}, timeout=None, trust_env=False
        )
    assert_close(answer.json()["predictions"], EXPECTED)


@pytest.mark.parametrize(
    ("heading", "classifier"),
    [
        ("XGBoost", xgboost.XGBClassifier(n_estimators=20)),
        ("LightGBM", lightgbm.LGBMClassifier(n_estimators=20, verbose=-1)),
        ("scikit-learn", HistGradientBoostingClassifier(max_iter=20)),
        ("CatBoost", catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_moving_from_a_trainer(tmp_path, heading, classifier):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    classifier.fit(X, X["a"] * X["b"] > 0)
    assert "assert" in recipe(PAGE, heading)
    run_recipe(PAGE, heading, tmp_path, classifier=classifier, X=X)
