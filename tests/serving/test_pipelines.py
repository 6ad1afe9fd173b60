"""Pipelines, wrappers and models with loose parts, on every route."""

import os
import pickle
import signal

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import IsolationForest, StackingRegressor, VotingClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, PowerTransformer, StandardScaler
from starlette.testclient import TestClient

import leaves_py
from leaves_py.model.outputs import compute
from leaves_py.serving import create_app
from tests.serving.running import metric, serve
from tests.shipping.samples import records
from tests.wrappers.cases import N_TRAINING, encoded, fit, member, table

MEMBERS = ("xgboost", "catboost", "linear")
ESTIMATORS = {
    "pipeline": lambda: (encoded(member("lightgbm")), "three"),
    "dropping": lambda: (
        make_pipeline(
            make_column_transformer((OrdinalEncoder(), ["town"]), (StandardScaler(), ["c", "b"])),
            member("xgboost"),
        ),
        "codes",
    ),
    "vote": lambda: (encoded(VotingClassifier([(it, member(it)) for it in MEMBERS], voting="soft")), "two"),
    "hard vote": lambda: (encoded(VotingClassifier([(it, member(it)) for it in MEMBERS])), "three"),
    "stack": lambda: (
        encoded(StackingRegressor([(it, member(it, False)) for it in MEMBERS], cv=2)),
        "amount",
    ),
    "calibrated": lambda: (CalibratedClassifierCV(encoded(member("forest")), cv=2), "two"),
    "targets": lambda: (encoded(MultiOutputClassifier(member("histogram"))), "labels"),
    "logarithm": lambda: (
        TransformedTargetRegressor(encoded(member("gradient", False)), func=np.log, inverse_func=np.exp),
        "amount",
    ),
    "outliers": lambda: (encoded(IsolationForest(n_estimators=4, random_state=0)), "amount"),
}


def tensors(frame):
    return [
        {
            "name": name,
            "shape": [len(frame)],
            "datatype": "FP64" if frame[name].dtype.kind == "f" else "BYTES",
            "data": [row[name] for row in records(frame)],
        }
        for name in frame
    ]


def post(client, path, body):
    """The request and its answer must be as the OpenAPI document says."""
    document, answer = client.get("/openapi.json").json(), client.post(path, json=body)
    assert answer.status_code == 200, answer.text
    operation = document["paths"][path]["post"]
    for value, part in [(body, operation["requestBody"]), (answer.json(), operation["responses"]["200"])]:
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)
    return answer.json()


def assert_served(model, frame, client):
    """Each route gives what the library gives for the frame."""
    expected = model.predict(frame)
    np.testing.assert_array_equal(
        post(client, "/invocations", {"rows": records(frame)})["predictions"], expected
    )
    text = frame.to_csv(index=False)
    answer = client.post("/invocations", content=text, headers={"content-type": "text/csv"})
    np.testing.assert_array_equal(answer.json()["predictions"], expected)
    outputs = [{"name": output["name"]} for output in client.get("/v2/models/m").json()["outputs"]]
    for output in post(client, "/v2/models/m/infer", {"inputs": tensors(frame), "outputs": outputs})[
        "outputs"
    ]:
        found = np.reshape(output["data"], output["shape"])
        np.testing.assert_array_equal(found, compute(model, frame, output["name"]))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_is_served_on_its_raw_columns(name):
    estimator, X = fit(*ESTIMATORS[name](), labelled=True)
    model, frame = leaves_py.load(estimator), X[-30:]
    with TestClient(create_app({"m": model})) as client:
        assert_served(model, frame, client)
        lists = [list(row.values()) for row in records(frame)]
        assert post(client, "/invocations", {"rows": lists})["predictions"] == model.predict(frame).tolist()
        assert post(client, "/invocations", {"rows": []})["predictions"] == []
        if name == "dropping":
            assert_served(model, frame.drop(columns="a").assign(d="anything"), client)
        assert metric(client, "leaves_unseen_labels_total") == 0
        new = frame.assign(town="bern")
        client.post("/invocations", json={"rows": records(new)})
        client.post("/invocations", json={"rows": [list(row.values()) for row in records(new)]})
        client.post("/v2/models/m/infer", json={"inputs": tensors(new)})
        assert metric(client, "leaves_unseen_labels_total") == 3 * (1 if name == "dropping" else len(new))


def test_a_step_that_refuses_zeros_does_not_stop_the_start():
    X, targets = table()
    estimator = make_pipeline(PowerTransformer("box-cox"), member("gradient", False))
    model = leaves_py.load(estimator.fit(np.exp(X[:N_TRAINING]), targets["amount"]))
    with TestClient(create_app({"m": model})) as client:
        assert_served(model, np.exp(X[-5:]), client)


@pytest.mark.parametrize("trainer", ["xgboost", "lightgbm"])
def test_dummies(trainer):
    X, targets = table(labelled=True)
    X = X.replace("rome", "new york")
    estimator = member(trainer).fit(pd.get_dummies(X[:N_TRAINING]), targets["codes"])
    model = leaves_py.load(estimator, dummies=["town"])
    with TestClient(create_app({"m": model})) as client:
        assert_served(model, X[-30:], client)
        assert metric(client, "leaves_unseen_labels_total") == 0


def test_dates_as_labels():
    days = pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"] * 20)
    estimator = make_pipeline(OrdinalEncoder(), member("tree")).fit(pd.DataFrame({"day": days}), days.month)
    model = leaves_py.load(estimator, classes=list(days[:3]))
    with TestClient(create_app({"m": model})) as client:
        texts = list(days[:3].strftime("%Y-%m-%d"))
        body = {"rows": [{"day": text} for text in texts], "output": "class"}
        assert client.post("/invocations", json=body).json() == {"predictions": texts, "classes": texts}
        assert metric(client, "leaves_unseen_labels_total") == 0


def test_columns_past_the_last_feature(tmp_path):
    X, targets = table()
    wide = np.c_[X[:N_TRAINING], np.ones((N_TRAINING, 300))]
    estimator = member("catboost", False).set_params(ignored_features=list(range(4, 304)))
    estimator.fit(wide, targets["amount"]).save_model(tmp_path / "m.cbm")
    with TestClient(create_app({"m": leaves_py.load(tmp_path / "m.cbm")})) as client:
        text = pd.DataFrame(wide).to_csv(index=False, header=False)
        for body in (
            {"json": {"rows": wide.tolist()}},
            {"content": text, "headers": {"content-type": "text/csv"}},
        ):
            answer = client.post("/invocations", **body).json()
            np.testing.assert_array_equal(answer["predictions"], estimator.predict(wide))


def test_a_reload_follows_the_parts_and_files_that_options_name(tmp_path):
    X, targets = table()
    X, rows = X[:N_TRAINING], records(X[-5:])

    def write(name, value):
        (tmp_path / "draft").write_bytes(pickle.dumps(value))
        os.replace(tmp_path / "draft", tmp_path / name)

    def assert_answers_as(*steps):
        answer = running.http.post("/models/bundle/predict", json={"rows": rows}).json()
        np.testing.assert_allclose(answer["predictions"], make_pipeline(*steps).predict(pd.DataFrame(rows)))

    first, second = StandardScaler().fit(X), StandardScaler().fit(2 * X)
    tree, forest = (member(it, False).fit(first.transform(X), targets["amount"]) for it in ("tree", "forest"))
    write("scaler.pkl", first)
    write("bundle.pkl", {"best": tree, "other": forest})
    options = "--preprocess", tmp_path / "scaler.pkl", "--watch", "--workers", 2
    with serve(tmp_path / "bundle.pkl::best", *options) as running:
        assert_answers_as(first, tree)
        write("scaler.pkl", second)
        running.logged("changed=true")
        assert_answers_as(second, tree)
        write("bundle.pkl", {"best": forest})
        running.logged("changed=true", count=2)
        assert_answers_as(second, forest)
        running.process.send_signal(signal.SIGHUP)
        running.logged("changed=false")
