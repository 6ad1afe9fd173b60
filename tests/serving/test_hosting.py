"""The routes of KServe, Vertex AI and SageMaker, offsets, the OpenAPI document and the log."""

import json
import logging
import os
import socket

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from starlette.testclient import TestClient

import leaves_py
from leaves_py.serving import create_app, rows
from tests.serving.running import serve
from tests.shipping.samples import (
    CHURN,
    REVENUE,
    ROW,
    SEGMENT,
    assert_close,
    customers,
    records,
    trainer_predicts,
)

FRAME = customers()[:50]
CSV = {"content-type": "text/csv"}


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app({"churn": leaves_py.load(CHURN)})) as client:
        yield client


@pytest.mark.parametrize(
    ("path", "key"),
    [("/v1/models/churn:predict", "instances"), ("/invocations", "instances"), ("/invocations", "rows")],
)
def test_instances(client, path, key):
    assert_close(
        client.post(path, json={key: records(FRAME)}).json()["predictions"], trainer_predicts(CHURN, FRAME)
    )
    raw = client.post(path, json={key: records(FRAME), "parameters": {"output": "raw"}}).json()["predictions"]
    assert raw == trainer_predicts(CHURN, FRAME, output_margin=True).tolist()


def test_health(client):
    assert (
        client.get("/ping").status_code
        == client.post("/ping").status_code
        == client.head("/").status_code
        == 200
    )
    assert client.get("/v1/models").json() == {"models": ["churn"]}
    assert client.get("/v1/models/churn").json()["ready"]


def test_class_names_come_beside_predictions():
    X = np.arange(6.0)[:, None]
    forest = RandomForestClassifier(3, random_state=0).fit(X, list("aabbcc"))
    with TestClient(create_app({"m": leaves_py.load(forest)})) as client:
        answer = client.post("/v1/models/m:predict", json={"instances": X.tolist()}).json()
        assert answer["classes"] == ["a", "b", "c"]
        np.testing.assert_allclose(answer["predictions"], forest.predict_proba(X))
        text = client.post("/invocations", content="0\n\n5\n", headers=CSV | {"accept": "text/csv"}).text
    np.testing.assert_allclose(
        np.loadtxt(text.splitlines(), delimiter=","), forest.predict_proba([[0], [np.nan], [5]])
    )


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        (FRAME[list(ROW)].to_csv(index=False, header=False), "utf-8"),
        (
            FRAME[list(ROW)].to_csv(index=False, header=False, na_rep="NA").replace(",", ", ") + "\n \n",
            "utf-8",
        ),
        ("\ufeff" + FRAME[FRAME.columns[::-1]].to_csv(lineterminator="\r\n", quoting=1), "utf-8"),
        (FRAME.to_csv(index=False), "utf-16"),
    ],
    ids=["bare", "typed", "spreadsheet", "utf-16"],
)
def test_csv(client, text, charset):
    headers = {"content-type": f"text/csv; charset={charset}"}
    answer = client.post("/invocations", content=text.encode(charset), headers=headers).json()
    assert_close(answer["predictions"], trainer_predicts(CHURN, FRAME))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "empty"),
        (b"1,2,3", "3 columns"),
        (b"31,12.5,4,20,rome,pro\n31,12.5", "line 2 has 2 cells"),
        (b"31,12.5,4,20,rome,pro\nold,12.5,4,20,rome,pro", "'old' in row 1"),
        (b'31,12.5,4,20,"rome', "line 1"),
        (b"31,12.5,4,20,r\xf6me,pro", "charset"),
        (b"age,spend,visits,months,city\n31,12.5,4,20,rome", "'plan'"),
    ],
)
def test_bad_csv(client, text, cause):
    answer = client.post("/invocations", content=text, headers=CSV)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_an_invocation_among_several_models():
    with TestClient(create_app({path.stem: leaves_py.load(path) for path in (CHURN, REVENUE)})) as client:
        header, value = client.post("/invocations", json={"rows": [ROW]}).json()["error"].split()[-2:]
        answer = client.post("/invocations", json={"rows": [ROW]}, headers={header[:-1]: value}).json()
    assert_close(answer["predictions"], trainer_predicts(CHURN, pd.DataFrame([ROW])))


@pytest.mark.parametrize("path", [CHURN, SEGMENT], ids=["one score", "three"])
def test_an_offset_is_applied_however_it_comes(path):
    model, listed = leaves_py.load(path), [[31, 12.5, 4, 20, 5, 2]] * 2
    margin = np.arange(2.0 * model.n_outputs).reshape(2, -1).squeeze()
    expected, field = model.predict(listed, base_margin=margin), {"base_margin": margin.tolist()}
    matrix = {"name": "x", "datatype": "FP64", "shape": [2, 6], "data": listed}
    offset = {"name": "base_margin", "datatype": "FP64", "shape": margin.shape, "data": margin.tolist()}
    with TestClient(create_app({"m": model})) as client:
        for body in ({"rows": listed, **field}, {"instances": [ROW] * 2, "parameters": field}):
            assert client.post("/invocations", json=body).json()["predictions"] == expected.tolist()
        for more in ({"inputs": [offset, matrix]}, field, {"parameters": field}):
            answer = client.post("/v2/models/m/infer", json={"inputs": [matrix]} | more).json()
            assert answer["outputs"][0]["data"] == expected.ravel().tolist()
        why = client.post("/models/m/explain", json={"rows": listed, **field}).json()
        total = np.sum(why["values"], axis=1) + why["base_values"]
        np.testing.assert_allclose(total, model.predict(listed, base_margin=margin, raw=True), atol=1e-5)


def test_an_offset_in_csv_is_applied_and_one_that_does_not_fit_is_refused(client):
    frame = pd.DataFrame([ROW | {"base_margin": 2.0}])
    answer = client.post("/invocations", content=frame.to_csv(index=False), headers=CSV).json()
    assert answer["predictions"] == leaves_py.load(CHURN).predict([ROW], base_margin=[2.0]).tolist()
    for body in [
        {"rows": [ROW, ROW | {"base_margin": 2.0}]},
        {"rows": [], "base_margin": [2.0]},
        *({"rows": [ROW], "base_margin": margin} for margin in ([1, 2], [None], ["1"], "1", [[1], 2])),
    ]:
        assert "base_margin" in client.post("/invocations", json=body).json()["error"]


def test_the_openapi_document_describes_requests_and_answers():
    models = {"churn": leaves_py.load(CHURN), "the segment": leaves_py.load(SEGMENT)}
    with TestClient(create_app(models)) as client:
        document = client.get("/openapi.json").json()

        def fits(value, content):
            schema = content["content"]["application/json"]["schema"] | {"components": document["components"]}
            return jsonschema.Draft202012Validator(schema).is_valid(value)

        tensor = {"name": "x", "datatype": "FP32", "shape": [1, 6], "data": [1] * 6}
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                body = {"inputs": [tensor]} if path.endswith("infer") else {"rows": records(FRAME)}
                answer = client.request(method, path, json=body).raise_for_status()
                assert "requestBody" not in operation or fits(body, operation["requestBody"])
                assert path == "/metrics" or fits(answer.json(), operation["responses"]["200"])
    strict, forgiving = (
        document["paths"][f"/models/{name}/predict"]["post"] for name in ("churn", "the%20segment")
    )
    assert not fits({"rows": [ROW | {"city": "zurich"}]}, strict["requestBody"])
    assert fits({"rows": [ROW | {"city": "zurich"}]}, forgiving["requestBody"])
    assert not fits({"rows": [{"age": 31}]}, forgiving["requestBody"])


def test_each_refusal_is_one_line_without_values(client, caplog, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("secret")

    with caplog.at_level(logging.INFO, "leaves_py.serving"):
        for body in (
            {"rows": [ROW | {"city": "secret"}]},
            {"rows": [ROW], "output": "secret"},
            {"rows": [{"secret": 1}]},
        ):
            assert client.post("/invocations?secret", json=body).status_code == 400
        client.post("/invocations", content='{"rows": [[secret')
        client.get("/a%0Ab%1B%22")
        monkeypatch.setattr(rows, "compute", fail)
        assert "secret" not in client.post("/invocations", json={"rows": [ROW]}).text
    lines = [record.getMessage() for record in caplog.records if record.name == "leaves_py.serving"]
    assert [line.split()[1] for line in lines] == ["status=400"] * 4 + ["status=404", "status=500"]
    assert 'row=0 feature="city"' in lines[0]
    assert json.dumps('/a\nb\x1b"') in lines[4]
    assert all(line.isprintable() and "secret" not in line for line in lines)


@pytest.mark.parametrize("variable", ["AIP_HTTP_PORT", "SAGEMAKER_BIND_TO_PORT"])
def test_a_platform_sets_the_port_and_the_routes(variable):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    route = "/v1/endpoints/1/deployedModels/2"
    settings = {
        "AIP_HEALTH_ROUTE": route,
        "AIP_PREDICT_ROUTE": f"{route}:predict",
        "LEAVES_PY_MODELS": str(CHURN),
    }
    with serve("--access-log", port=(), env=os.environ | settings | {variable: port}) as running:
        assert running.address.endswith(port)
        assert running.http.get(route).status_code == 200
        assert (
            len(running.http.post(f"{route}:predict", json={"instances": [ROW] * 2}).json()["predictions"])
            == 2
        )
        running.logged("request status=200", ":predict", "rows=2")
