"""The ASGI app's answers and refusals."""

import json

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import leaves_py
from leaves_py.serving import create_app, wire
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

MODELS = {path.stem: leaves_py.load(path) for path in (CHURN, REVENUE, SEGMENT)}
MATRIX = {"name": "input", "datatype": "FP64", "shape": [1, 6], "data": [31, 12.5, 4, 20, 5, 2]}


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(MODELS, max_body_bytes=4 << 20)) as client:
        yield client


@pytest.mark.parametrize("path", [CHURN, REVENUE, SEGMENT], ids=lambda path: path.stem)
def test_predict(client, path):
    answer = client.post(f"/models/{path.stem}/predict", json={"rows": records(customers())}).json()
    assert_close(answer["predictions"], trainer_predicts(path))


def test_other_outputs_and_rows(client):
    def predict(**body):
        return client.post("/models/segment/predict", content=json.dumps(body)).json()["predictions"]

    raw = trainer_predicts(SEGMENT, pd.DataFrame([ROW, ROW | {"age": np.nan}]), raw_score=True)
    assert predict(rows=[ROW, ROW | {"age": np.nan}], output="raw") == raw.tolist()
    assert predict(rows=[MATRIX["data"]], output="class") == [raw[0].argmax()]
    assert predict(rows=[]) == []


def test_nan_within_a_string_is_left_alone(client):
    body = json.dumps({"rows": [ROW | {"age": np.nan, "city": '"NaN'}]})
    assert '"NaN' in client.post("/models/churn/predict", content=body).json()["error"]


def test_explain(client):
    answer = client.post("/models/revenue/explain", json={"rows": records(customers())}).json()
    assert answer["feature_names"] == list(ROW)
    found = np.column_stack([answer["values"], answer["base_values"]])
    np.testing.assert_allclose(found, trainer_predicts(REVENUE, pred_contrib=True), atol=1e-7)


def test_a_large_request_is_scored_in_pieces(client):
    frame = customers().sample(20_000, replace=True, random_state=0)
    rows = records(frame)
    answer = client.post("/models/revenue/predict", json={"rows": rows}).json()
    assert answer["predictions"] == trainer_predicts(REVENUE, frame).tolist()
    rows[15_000] = ROW | {"city": "row 3"}
    error = client.post("/models/churn/predict", json={"rows": rows}).json()["error"]
    assert "row 15000" in error
    assert "'row 3'" in error


def test_a_long_nested_tensor(client):
    rows = np.random.default_rng(0).integers(0, 3, (20_000, 6)) * 1.0
    tensor = MATRIX | {"shape": rows.shape, "data": rows.tolist()}
    answer = client.post("/v2/models/segment/infer", json={"inputs": [tensor]}).json()
    assert answer["outputs"][0]["data"] == MODELS["segment"].predict(rows).ravel().tolist()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "not valid"),
        ("{", "not valid"),
        ("[]", "Expected `object`"),
        ("{}", "`rows`"),
        (b'{"rows": [{"city": "\xff"}]}', "not valid"),
        ('{"rows": [{"a": ' + "[" * 100_000, "not valid"),
        ('{"x": [' + "[]," * 600_000 + "1]}", "limit of 524,288"),
        ({"rows": [ROW], "instances": [ROW]}, "either"),
        ({"rows": ROW}, "Expected `array`"),
        ({"rows": [1, 2]}, "rows[0]"),
        ({"rows": [ROW], "raw": True}, "unknown field `raw`"),
        ({"rows": [ROW], "output": "leaf"}, "leaf"),
        ({"rows": [{"age": 3}]}, "spend"),
        ({"rows": [ROW | {"age": "old"}]}, "old"),
        ({"rows": [ROW | {"age": [1]}]}, "age"),
        ({"rows": [ROW | {"city": 3}]}, "city"),
        ({"rows": [ROW, [1] * 6]}, "row 1"),
        ({"rows": [[1, 2]]}, "6"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_rows(client, body, cause):
    response = client.post(
        "/models/churn/predict", content=json.dumps(body) if isinstance(body, dict) else body
    )
    assert response.status_code == 400
    assert cause in response.json()["error"]


def binary(size, **changes):
    return MATRIX | {"parameters": {"binary_data_size": size}} | changes


@pytest.mark.parametrize(
    ("inputs", "tail", "cause"),
    [
        ([], b"", "length >= 1"),
        ([MATRIX, MATRIX], b"", "twice"),
        ([MATRIX | {"datatype": "BF16"}], b"", "BF16"),
        ([MATRIX | {"shape": [10**9, 6]}], b"", "do not fit the shape"),
        ([MATRIX | {"shape": [10**7, 0], "data": []}], b"", "6"),
        ([MATRIX | {"shape": [-1, 6]}], b"", "shape"),
        ([MATRIX | {"shape": [2, 3]}], b"", "6"),
        ([MATRIX | {"datatype": "INT8", "data": [300] * 6}], b"", "300"),
        ([MATRIX | {"datatype": "UINT8", "data": [-1] * 6}], b"", "-1"),
        ([MATRIX | {"datatype": "INT64", "data": [2**63] * 6}], b"", str(2**63)),
        ([MATRIX | {"datatype": "BOOL", "data": [1] * 6}], b"", "Expected `bool`"),
        ([MATRIX | {"shape": [2, 6], "data": [[1] * 5, [1] * 7]}], b"", "row 1 of its data has 7"),
        ([MATRIX | {"shape": [2, 6], "data": [[1] * 2] * 6}], b"", "nested as [6, 2]"),
        ([MATRIX | {"shape": [2, 6], "data": [[1] * 6, *[1] * 6]}], b"", "mixes rows"),
        ([MATRIX | {"data": [1, [1] * 5]}], b"", "list of such lists"),
        ([MATRIX | {"data": [[[1]] * 6]}], b"", "list of such lists"),
        ([MATRIX | {"datatype": "BYTES", "shape": [2, 1], "data": [["a", "b"], []]}], b"", "row 1"),
        ([binary(48)], bytes(48), "both"),
        ([MATRIX | {"datatype": "INT32"}], b"", "Expected `int`"),
        ([MATRIX | {"data": ["1"] * 6}], b"", "got `str`"),
        ([MATRIX | {"data": None}], b"", "needs a list"),
        ([MATRIX | {"name": "age"}], b"", "[n] or [n, 1]"),
        ([binary(48)], bytes(40), "ends before"),
        ([binary(48)], bytes(50), "2 bytes that belong to no input"),
        ([binary(47)], bytes(47), "multiple"),
        ([binary(6, datatype="BYTES")], b"\xff\0\0\0ab", "strings do not end"),
    ],
)
def test_bad_tensors(client, inputs, tail, cause):
    header = json.dumps({"inputs": inputs}).encode()
    headers = {"Inference-Header-Content-Length": str(len(header))}
    response = client.post("/v2/models/churn/infer", content=header + tail, headers=headers)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_other_refusals(client, monkeypatch):
    monkeypatch.setattr(wire, "MAX_RESULT_VALUES", 10)
    infer, predict = "/v2/models/churn/infer", "/models/churn/predict"
    for response, status, cause in [
        (client.post("/models/none/predict"), 404, "no model 'none'"),
        (client.get("/v2/models/churn/versions/2"), 404, "only version 1"),
        (client.get("/none"), 404, "Not Found"),
        (client.get(predict), 405, "Not Allowed"),
        (client.post(predict, headers={"Content-Encoding": "gzip"}), 415, "compressed"),
        (client.post(predict, content=iter([bytes(5 << 20)])), 413, "4,194,304 bytes"),
        (client.post("/models/churn/explain", json={"rows": [ROW] * 2}), 413, "14 values"),
        (client.post(infer, headers={"Inference-Header-Content-Length": "9"}), 400, "within the body"),
        (client.post(infer, content=json.dumps({"inputs": [MATRIX], "id": "\ud800"})), 400, "id"),
        (client.post(infer, json={"inputs": [MATRIX], "outputs": [{"name": "y"}]}), 400, "no output 'y'"),
    ]:
        assert response.status_code == status
        assert cause in response.json()["error"]


def test_mounted_in_another_app_with_metrics():
    name = 'say "a\\b"'
    client = TestClient(Starlette(routes=[Mount("/trees", create_app({name: MODELS["churn"]}))]))
    for rows in ([ROW] * 3, [ROW], [{}]):
        client.post(f"/trees/models/{name}/predict", json={"rows": rows})
    assert client.get("/trees/models").json() == {"models": [name]}
    samples = {
        (sample.name, sample.labels.get("status") or sample.labels.get("le")): sample.value
        for family in text_string_to_metric_families(client.get("/trees/metrics").text)
        for sample in family.samples
        if (sample.labels.get("model"), sample.labels.get("endpoint")) == (name, "predict")
    }
    assert samples["leaves_requests_total", "200"] == 2
    assert samples["leaves_requests_total", "400"] == 1
    assert samples["leaves_rows_total", None] == 4
    assert samples["leaves_request_seconds_bucket", "+Inf"] == 3
    assert samples["leaves_request_seconds_sum", None] > 0
