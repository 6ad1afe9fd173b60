"""The plain JSON endpoints, which take ``{"rows": [...]}``."""

from typing import Any, Generic, Literal, TypeAlias, TypeVar

import msgspec
import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.model.outputs import Output, compute, rows_called, template
from leaves_py.serving.served import Served
from leaves_py.serving.wire import PIECE_BYTES, Reply, as_json, decode, encode

Row: TypeAlias = dict[str, Any] | list[Any]
R = TypeVar("R")


class _Request(msgspec.Struct, Generic[R], forbid_unknown_fields=True, gc=False):
    rows: list[R]
    output: Literal["prediction", "raw", "probability", "class"] = "prediction"


_WHOLE = msgspec.json.Decoder(_Request[Row])
_OUTLINE = msgspec.json.Decoder(_Request[msgspec.Raw])
_PIECE = msgspec.json.Decoder(list[Row])


def predict(served: Served, body: bytes) -> Reply:
    result = _score(served, body, None)
    return Reply(encode({"predictions": as_json(result)}), len(result))


def explain(served: Served, body: bytes) -> Reply:
    result = _score(served, body, "shap")
    answer = {
        "feature_names": served.model.feature_names,
        "values": as_json(result[:, :-1]),
        "base_values": as_json(result[:, -1]),
    }
    return Reply(encode(answer), len(result))


def _score(served: Served, body: bytes, output: Output | None) -> Array:
    whole = len(body) <= PIECE_BYTES
    request: _Request[Any] = decode(_WHOLE, body) if whole else decode(_OUTLINE, body)
    rows, output = request.rows, output or request.output
    if not rows:
        return template(served.model, output)
    served.admit(output, len(rows))
    if whole:
        return compute(served.model, rows, output)
    step = max(1, len(rows) * PIECE_BYTES // len(body))

    def score_from(start: int) -> Array:
        with rows_called(lambda row: f"row {start + row}"):
            return compute(served.model, decode(_PIECE, encode(rows[start : start + step])), output)

    return np.concatenate([score_from(start) for start in range(0, len(rows), step)])
