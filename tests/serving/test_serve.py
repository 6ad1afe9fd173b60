"""`leaves-py serve` as a process: Triton's client, limits, workers and shutdown."""

import json
import socket
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import leaves_py
from leaves_py.cli import main
from tests.serving.running import wait_until
from tests.shipping.samples import (
    CHURN,
    REVENUE,
    ROOT,
    ROW,
    SEGMENT,
    assert_close,
    customers,
    server,
    trainer_predicts,
)

BODY = json.dumps({"rows": [ROW]}).encode()


def serve(*arguments):
    return server("leaves_py", "serve", *arguments, "--port", 0, cwd=ROOT)


@pytest.fixture(scope="module")
def address():
    with serve(CHURN, SEGMENT) as (_, address):
        yield address


@pytest.fixture
def client(address):
    with triton.InferenceServerClient(address) as client:
        yield client


def tensor(name, array, binary=True):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary)


def start_request(address, length):
    """A connection whose request the server has in hand, without its body; and the server's first words."""
    host, port = address.split(":")
    connection = socket.create_connection((host, int(port)))
    head = f"POST /models/churn/predict HTTP/1.1\r\nHost: {host}\r\nContent-Length: {length}\r\n"
    connection.sendall(head.encode() + b"Expect: 100-continue\r\n\r\n")
    return connection, connection.recv(1000)


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("churn", "1")
    assert not client.is_model_ready("none")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("segment")
    assert metadata["inputs"][4] == {"name": "city", "datatype": "BYTES", "shape": [-1]}
    assert metadata["outputs"][0] == {"name": "prediction", "datatype": "FP64", "shape": [-1, 3]}


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_for_each_feature(client, binary):
    frame = customers()
    assert frame["city"].isna().any()
    inputs = [tensor(name, np.array(frame[[name]]), binary) for name in reversed(ROW)]
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("prediction", "class", "shap")]
    result = client.infer("segment", inputs, outputs=outputs, request_id="a")
    expected = trainer_predicts(SEGMENT, frame)
    assert result.get_response()["id"] == "a"
    assert_close(result.as_numpy("prediction"), expected)
    np.testing.assert_array_equal(result.as_numpy("class"), expected.argmax(axis=1))
    np.testing.assert_allclose(
        result.as_numpy("shap").sum(axis=1), trainer_predicts(SEGMENT, frame, raw_score=True)
    )


@pytest.mark.parametrize("binary", [True, False])
def test_missing_labels_and_infinities(client, binary):
    frame = pd.DataFrame([ROW] * 4).assign(age=[np.inf, -np.inf, np.nan, 1], city=None)
    inputs = [tensor(name, np.array(frame[name]), binary) for name in ROW if name != "city"]
    inputs.append(tensor("city", np.array([None, np.nan, pd.NA, ""], object), binary))
    found = client.infer("churn", inputs).as_numpy("prediction")
    np.testing.assert_array_equal(found, leaves_py.load(CHURN).predict(frame.to_dict("records")))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint8])
def test_one_matrix(client, dtype):
    matrix = np.random.default_rng(0).integers(0, [80, 200, 9, 70, 6, 3], (50, 6)).astype(dtype)
    found = client.infer("churn", [tensor("input__0", matrix)]).as_numpy("prediction")
    np.testing.assert_array_equal(found, leaves_py.load(CHURN).predict(matrix), strict=True)


def test_the_client_shows_the_cause(client):
    with pytest.raises(InferenceServerException, match="spend"):
        client.infer("churn", [tensor("age", np.zeros(3))])


def test_the_default_client_of_java(address):
    """It offers HTTP/2 with each request."""
    url = f"http://{address}/models/churn/predict"
    command = ["java", Path(__file__).with_name("Post.java"), url, BODY]
    answers = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert list(map(json.loads, answers)) == [{"predictions": [leaves_py.load(CHURN).predict(ROW)]}] * 3


def test_a_body_past_the_limit_is_refused_unread(address):
    connection, answer = start_request(address, (32 << 20) + 1)
    connection.close()
    assert answer.startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_drains(workers):
    with serve(CHURN, "--workers", workers) as (process, address):
        connection, answer = start_request(address, len(BODY))
        assert b"100 Continue" in answer
        process.terminate()
        wait_until(
            lambda: not any(c.status == "LISTEN" for c in psutil.Process(process.pid).net_connections())
        )
        connection.sendall(BODY)
        with connection, connection.makefile("rb") as answer:
            assert json.loads(answer.readlines()[-1]) == {"predictions": [leaves_py.load(CHURN).predict(ROW)]}
        assert process.wait() == 0


def test_workers_are_replaced_share_metrics_and_end_with_their_parent():
    with serve(REVENUE, "--workers", 2) as (process, address), httpx.Client(trust_env=False) as http:

        def predict():
            url = f"http://{address}/models/revenue/predict"
            http.post(url, content=BODY, headers={"Connection": "close"}, timeout=None).raise_for_status()

        parent = psutil.Process(process.pid)
        wait_until(lambda: len(parent.children()) == 2)
        first = parent.children()
        for worker in first:
            predict()
            worker.kill()
            wait_until(lambda worker=worker: not worker.is_running() and len(parent.children()) == 2)
        predict()
        metrics = http.get(f"http://{address}/metrics", timeout=None).text
        assert 'leaves_rows_total{endpoint="predict",model="revenue"} 3.0' in metrics
        process.kill()
        process.stderr.read()  # ends when the last worker does


def test_a_port_in_use(address, capfd):
    assert main(["serve", str(CHURN), "--port", address.split(":")[1]]) == 1
    assert "in use" in capfd.readouterr().err


def test_a_log_that_no_one_reads_holds_up_no_request():
    with serve(CHURN) as (_, address), httpx.Client(trust_env=False, timeout=120) as http:
        for _ in range(200):
            assert http.get(f"http://{address}/{'x' * 1000}").status_code == 404
