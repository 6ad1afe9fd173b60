"""The OpenAPI 3.1 document, with each model's own features, labels and outputs."""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeAlias
from urllib.parse import quote

from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import OUTPUTS
from leaves_py.runtime.release import VERSION
from leaves_py.serving.served import Served
from leaves_py.serving.tensors import DTYPES, MAX_SIZE
from leaves_py.serving.wire import as_sent

Json: TypeAlias = dict[str, Any]

_TEXT, _FLAG, _NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "number"}
_SCORE = {"type": ["number", "null"]}  # JSON has no NaN or infinity
_TYPES = dict.fromkeys(["numeric", "codes", "int", "float", "bool"], ("number", "boolean")) | {
    "unknown": ("number", "boolean", "string")
}
_REFUSALS = {
    "400": "The body is not valid, or the rows do not fit the model.",
    "408": "The body stopped arriving.",
    "413": "The body or its answer is too large.",
    "415": "The body is compressed.",
    "503": "The server is busy. Retry-After gives the seconds to wait.",
}


def _list(items: Json, length: int | None = None) -> Json:
    return {"type": "array", "items": items} | (
        {} if length is None else {"minItems": length, "maxItems": length}
    )


def _object(required: Json, optional: Json | None = None, **more: Any) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required), **more}


def _or_null(*schemas: Json) -> Json:
    return {"anyOf": [*schemas, {"type": "null"}]}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _get(summary: str, content: Json) -> Json:
    return {"get": {"summary": summary, "responses": {"200": {"description": "OK", "content": content}}}}


def _post(summary: str, request: Json, answer: Json) -> Json:
    refusals = {status: {"$ref": f"#/components/responses/{status}"} for status in _REFUSALS}
    responses = {"200": {"description": "OK", "content": answer}, **refusals}
    body = {"required": True, "content": request}
    return {"post": {"summary": summary, "requestBody": body, "responses": responses}}


def document(models: Mapping[str, Served]) -> Json:
    health = _get("Health check", _json(_object({"live": _FLAG, "ready": _FLAG})))
    paths = {
        **dict.fromkeys(["/v2/health/live", "/v2/health/ready"], health),
        "/ping": health | {"post": health["get"]},
        **dict.fromkeys(
            ["/models", "/v1/models"], _get("The models", _json(_object({"models": _list(_TEXT)})))
        ),
        "/v2": _get(
            "The server", _json(_object({"name": _TEXT, "version": _TEXT, "extensions": _list(_TEXT)}))
        ),
        "/metrics": _get("Metrics for Prometheus", {"text/plain": {"schema": _TEXT}}),
    }
    schemas = _shared_schemas()
    for number, (name, served) in enumerate(models.items()):
        plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
        key = name if plain == name else f"{plain}-{number}"
        schemas |= {f"{key}.{part}": schema for part, schema in _model_schemas(served, key).items()}
        paths |= _model_paths(served, key)
        if len(models) == 1:
            csv = {"text/csv": {"schema": _TEXT}}
            request, answer = (_json(_ref(f"{key}.{part}")) | csv for part in ("Request", "Predictions"))
            paths["/invocations"] = _post("Predict, for SageMaker", request, answer)
    error = _json(_object({"error": _TEXT}))
    responses = {status: {"description": text, "content": error} for status, text in _REFUSALS.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "leaves-py", "version": VERSION},
        "servers": [{"url": "."}],  # beside this document, wherever the app is mounted
        "paths": paths,
        "components": {"schemas": schemas, "responses": responses},
    }


def _shared_schemas() -> Json:
    datatype, size = {"enum": list(DTYPES)}, {"type": "integer", "minimum": 0, "maximum": MAX_SIZE}
    value = {"type": ["number", "string", "boolean", "null"]}
    data = {"anyOf": [_list(value), _list(_list(value))]}
    shape = _list(size) | {"minItems": 1, "maxItems": 2}
    described = _list(_object({"name": _TEXT, "datatype": datatype, "shape": _list({"type": "integer"})}))
    output = _object({"name": _TEXT, "datatype": datatype, "shape": _list(size), "data": _list(value)})
    return {
        "Tensor": _object({"name": _TEXT, "datatype": datatype, "shape": shape, "data": data}),
        "Inference": _object(
            {"model_name": _TEXT, "model_version": _TEXT, "outputs": _list(output)}, {"id": _TEXT}
        ),
        "Ready": _object({"name": _TEXT, "ready": _FLAG, "sha256": _TEXT}),
        "Metadata": _object(
            {
                "name": _TEXT,
                "versions": _list(_TEXT),
                "platform": _TEXT,
                "inputs": described,
                "outputs": described,
            },
            {"parameters": _object({"sha256": _TEXT})},
        ),
    }


def _model_paths(served: Served, key: str) -> Json:
    name, request = quote(served.name, safe=""), _json(_ref(f"{key}.Request"))
    ready = _get(f"Whether {served.name} is ready", _json(_ref("Ready")))
    paths = {
        f"/v1/models/{name}": ready,
        f"/v2/models/{name}/ready": ready,
        f"/v2/models/{name}": _get(f"The inputs and outputs of {served.name}", _json(_ref("Metadata"))),
        f"/v2/models/{name}/infer": _post(
            f"Score tensors with {served.name}", _json(_ref(f"{key}.Tensors")), _json(_ref("Inference"))
        ),
    }
    answers = {"predict": "Predictions"} | ({"explain": "Explanations"} if "shap" in served.templates else {})
    for verb, answer in answers.items():
        operation = _post(f"{verb.title()} with {served.name}", request, _json(_ref(f"{key}.{answer}")))
        paths[f"/models/{name}/{verb}"] = paths[f"/v1/models/{name}:{verb}"] = operation
    return paths


def _model_schemas(served: Served, key: str) -> Json:
    model, templates = served.model, served.templates
    predicted = [output for output in templates if output != "shap"]
    options: Json = {"output": {"enum": predicted}}
    if served.takes_margin:
        margin = _NUMBER if model.n_outputs == 1 else _list(_NUMBER, model.n_outputs)
        options["base_margin"] = _list(margin) | {"description": "For each row, in place of the base score."}
    options = {name: _or_null(schema) for name, schema in options.items()}
    named, listed = _row_schemas(model)
    rows = [_list(_ref(f"{key}.Values"))]
    schemas = {"Values": listed}
    if model.feature_names is not None:
        schemas["Row"] = named
        rows.insert(0, _list(_ref(f"{key}.Row")))
    lists = dict.fromkeys(["rows", "instances"], _or_null(*rows))
    fields = lists | options | {"parameters": _or_null(_object({}, options))}
    either = [_object({name: {"type": "array"}}) for name in lists]
    schemas["Request"] = _object({}, fields, oneOf=either, additionalProperties=False)
    wanted = _list(_object({"name": {"enum": list(templates)}})) | {"maxItems": len(OUTPUTS)}
    schemas["Tensors"] = _object(
        {"inputs": _list(_ref("Tensor")) | {"minItems": 1}},
        {"id": _or_null(_TEXT), "outputs": _or_null(wanted)},
    )
    results = [_result(templates[output]) for output in predicted]
    classes = {} if served.classes is None else {"classes": {"const": served.classes}}
    schemas["Predictions"] = _object({"predictions": {"anyOf": results}} | classes)
    if (shap := templates.get("shap")) is not None:
        names = {"type": "null"} if model.feature_names is None else _list(_TEXT)
        schemas["Explanations"] = _object(
            {"feature_names": names, "values": _result(shap[:, :-1]), "base_values": _result(shap[:, -1])}
        )
    return schemas


def _result(empty: Array) -> Json:
    item: Json = _SCORE if empty.dtype.kind in "fiu" else {"type": ["string", "number", "boolean"]}
    for length in reversed(empty.shape[1:]):
        item = _list(item, length)
    return _list(item)


def _row_schemas(model: Model) -> tuple[Json, Json]:
    """Of a row as an object, and as a list."""
    schema, categories, optional = model._ensemble.schema, model.categories, model._encoder.names.optional
    dropped, complete, forgiven = set(schema.dropped), set(schema.complete), set(schema.coded_unseen)
    named: list[Json] = []
    listed: list[Json] = []
    for feature, kind in enumerate(model.feature_types):
        labels = categories.get(model.feature_names[feature] if model.feature_names else feature)
        known = [] if labels is None else [{"enum": list(filter(_is_json, map(as_sent, labels)))}]
        forgives = feature in forgiven or (schema.unseen != "error" and feature not in complete)
        others = [{"type": _TYPES.get(kind, "string")}] if labels is None or forgives else []
        null = [] if feature in complete else [{"type": "null"}]
        codes = [{"type": _TYPES["codes"]}]
        named.append({"anyOf": known + others + null})
        if not schema.labels_by_position:
            listed.append({"anyOf": codes + null})
        elif labels and kind == "str" and feature not in forgiven:
            listed.append({"anyOf": known + others + codes + null})
        else:
            listed.append(named[-1])
        if feature in dropped:
            named[-1] = listed[-1] = {"description": "The model does not read it."}
    names = model.feature_names or ()
    required = [name for feature, name in enumerate(names) if feature not in optional]
    return (
        _object({}, dict(zip(names, named, strict=False))) | {"required": required},
        {"type": "array", "prefixItems": listed, "minItems": len(listed), "items": schema.extra_columns},
    )


def _is_json(label: object) -> bool:
    return not isinstance(label, float) or math.isfinite(label)
