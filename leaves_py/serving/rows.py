"""The endpoints that take ``{"rows": [...]}``, which KServe, Vertex AI and SageMaker call ``instances``."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from leaves_py.forest.arrays import Array
from leaves_py.model.outputs import Output, compute
from leaves_py.serving import tables
from leaves_py.serving._rows import JsonRows
from leaves_py.serving.served import Served
from leaves_py.serving.tensors import read_margin
from leaves_py.serving.wire import Headers, Job, Reply, as_json, decode, encode, invalid

Predicted = Literal["prediction", "raw", "probability", "class"]


class _Parameters(msgspec.Struct, gc=False):
    """Vertex AI passes on only `instances` and `parameters`."""

    output: Predicted | None = None
    base_margin: Any = None


class _Request(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: Any = None
    instances: Any = None
    output: Predicted | None = None
    base_margin: Any = None
    parameters: _Parameters | None = None


def predict(served: Served, body: bytes, headers: Headers) -> Job:
    return _job(served, body, None, _predictions)


def explain(served: Served, body: bytes, headers: Headers) -> Job:
    return _job(served, body, "shap", _explanations)


def invoke(served: Served, body: bytes, headers: Headers) -> Job:
    """SageMaker's call, in which either way may be CSV."""
    answer = tables.write if tables.is_csv(headers.get(b"accept", b"")) else _predictions
    if not tables.is_csv(content_type := headers.get(b"content-type", b"")):
        return _job(served, body, None, answer)
    (rows, n_rows, unseen), margin = tables.read(served.columns, body, content_type)

    def run(threads: int) -> Reply:
        return answer(served, compute(served.model, rows, "prediction", threads, base_margin=margin))

    return Job(n_rows, served.seconds("prediction", n_rows), unseen, run)


def _job(served: Served, body: bytes, fixed: Output | None, answer: Callable[[Served, Array], Reply]) -> Job:
    request = decode(body, served.lists, _Request)
    if (request.rows is None) == (request.instances is None):
        raise invalid("it needs either `rows` or `instances`")
    rows = request.instances if request.rows is None else request.rows
    if type(rows) is not JsonRows:
        raise invalid("Expected `array` of rows. Put a single row in a list")
    asked, margin = request.output, request.base_margin
    if (parameters := request.parameters) is not None:
        asked, margin = asked or parameters.output, parameters.base_margin if margin is None else margin
    output = fixed or asked or "prediction"
    margin = read_margin(margin)

    def run(threads: int) -> Reply:
        return answer(served, compute(served.model, rows.encoded, output, threads, base_margin=margin))

    unseen = served.columns.counted(rows.unseen) if rows.unseen else None
    return Job(rows.n_rows, served.seconds(output, rows.n_rows), unseen, run)


def _predictions(served: Served, result: Array) -> Reply:
    if served.classes is None:
        return Reply(encode({"predictions": as_json(result)}))
    return Reply(encode({"predictions": as_json(result), "classes": served.classes}))


def _explanations(served: Served, result: Array) -> Reply:
    answer = {
        "feature_names": served.model.feature_names,
        "values": as_json(result[:, :-1]),
        "base_values": as_json(result[:, -1]),
    }
    return Reply(encode(answer))
