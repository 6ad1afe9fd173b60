"""The Open Inference Protocol's inference call and model metadata."""

from typing import Annotated, Any

import msgspec

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.model.outputs import OUTPUTS, Output, compute
from leaves_py.serving.served import Served
from leaves_py.serving.tensors import Tensor, describe, read_tensors, write_tensor
from leaves_py.serving.wire import Reply, decode, encode

HEADER_LENGTH = "inference-header-content-length"
VERSION = "1"
_DATATYPES = {"numeric": "FP64", "codes": "FP64", "float": "FP64", "int": "INT64", "bool": "BOOL"}


class _Parameters(msgspec.Struct, gc=False):
    binary_data: bool | None = None  # of an output
    binary_data_output: bool = False  # of the request: the default for its outputs
    classification: int = 0


class _Wanted(msgspec.Struct, gc=False):
    name: str
    parameters: _Parameters | None = None


class _Request(msgspec.Struct, gc=False):
    inputs: Annotated[list[Tensor], msgspec.Meta(min_length=1)]
    id: str | None = None
    parameters: _Parameters | None = None
    outputs: Annotated[list[_Wanted], msgspec.Meta(max_length=len(OUTPUTS))] | None = None


_REQUEST = msgspec.json.Decoder(_Request)
_DEFAULTS = _Parameters()
_PREDICTION = [_Wanted("prediction")]


def infer(served: Served, body: bytes, header_length: str | None) -> Reply:
    """`header_length` is the size of the JSON part, if binary data follows it."""
    split = len(body)
    if header_length is not None:
        if not header_length.isdecimal() or len(header_length) > 18 or int(header_length) > split:
            raise InputError(f"{HEADER_LENGTH} must be a number of bytes within the body")
        split = int(header_length)
    request = decode(_REQUEST, body[:split])
    rows, n_rows = _rows(served, read_tensors(request.inputs, memoryview(body)[split:]))
    binary: list[bytes] = []
    outputs = []
    for wanted in request.outputs or _PREDICTION:
        options = wanted.parameters or _DEFAULTS
        if options.classification:
            raise InputError("the classification extension is not supported; ask for the output 'class'")
        output = _output(wanted.name)
        served.admit(output, n_rows)
        in_binary = options.binary_data
        if in_binary is None:
            in_binary = (request.parameters or _DEFAULTS).binary_data_output
        outputs.append(
            write_tensor(output, compute(served.model, rows, output), binary if in_binary else None)
        )
    answer = {"model_name": served.name, "model_version": VERSION, "outputs": outputs}
    if request.id is not None:
        answer["id"] = request.id
    header = encode(answer)
    if not binary:
        return Reply(header, n_rows)
    return Reply(
        b"".join([header, *binary]), n_rows, "application/octet-stream", {HEADER_LENGTH: str(len(header))}
    )


def _output(name: str) -> Output:
    if name not in OUTPUTS:
        raise InputError(f"there is no output {name!r}; the outputs are {', '.join(OUTPUTS)}")
    return name


def _rows(served: Served, tensors: dict[str, Array]) -> tuple[Array | dict[str, Array], int]:
    """One matrix, or a column for each name; and the number of rows."""
    if len(tensors) == 1:
        [(name, matrix)] = tensors.items()
        if name not in (served.model.feature_names or ()):
            matrix = matrix[None] if matrix.ndim == 1 else matrix
            return matrix, len(matrix)
    for name, tensor in tensors.items():
        if tensor.shape[1:] not in ((), (1,)):
            raise InputError(
                f"input {name!r} has the shape {list(tensor.shape)}; a feature needs [n] or [n, 1]"
            )
    return {name: tensor.ravel() for name, tensor in tensors.items()}, max(map(len, tensors.values()))


def metadata(served: Served) -> dict[str, Any]:
    model = served.model
    inputs = [{"name": "input", "datatype": "FP64", "shape": [-1, model.n_features]}]
    if model.feature_names is not None:
        inputs = [
            {"name": name, "datatype": _DATATYPES.get(kind, "BYTES"), "shape": [-1]}
            for name, kind in zip(model.feature_names, model.feature_types, strict=True)
        ]
    outputs = [
        describe(name, empty) | {"shape": [-1, *empty.shape[1:]]} for name, empty in served.templates.items()
    ]
    return {
        "name": served.name,
        "versions": [VERSION],
        "platform": "leaves_py",
        "inputs": inputs,
        "outputs": outputs,
    }
