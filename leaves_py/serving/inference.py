"""The Open Inference Protocol's inference call and model metadata."""

from typing import Annotated, Any

import msgspec

from leaves_py.forest.arrays import Array
from leaves_py.model.outputs import OUTPUTS, Output, compute
from leaves_py.serving._data import Unread
from leaves_py.serving.columns import MARGIN, Columns, Matched
from leaves_py.serving.served import Served
from leaves_py.serving.tensors import Tensor, describe, read_margin, read_tensors, write_tensor
from leaves_py.serving.wire import Headers, Job, Reply, decode, encode, invalid

HEADER_LENGTH = b"inference-header-content-length"  # of the JSON part, if binary data follows it
VERSION = "1"
EXTENSIONS = ("binary_tensor_data",)
_DATATYPES = {"numeric": "FP64", "codes": "FP64", "float": "FP64", "int": "INT64", "bool": "BOOL"}
_LISTS = dict.fromkeys(["data", MARGIN], Unread())


class _Parameters(msgspec.Struct, gc=False):
    binary_data: bool | None = None  # of an output
    binary_data_output: bool = False  # of the request: the default for its outputs
    classification: int = 0
    base_margin: Any = None


class _Wanted(msgspec.Struct, gc=False):
    name: str
    parameters: _Parameters | None = None


class _Request(msgspec.Struct, gc=False):
    inputs: Annotated[list[Tensor], msgspec.Meta(min_length=1)]
    id: Annotated[str, msgspec.Meta(pattern=r"^[^\ud800-\udfff]*$")] | None = None
    parameters: _Parameters | None = None
    outputs: Annotated[list[_Wanted], msgspec.Meta(max_length=len(OUTPUTS))] | None = None
    base_margin: Any = None


_DEFAULTS = _Parameters()
_PREDICTION = [_Wanted("prediction")]


def infer(served: Served, body: bytes, headers: Headers) -> Job:
    split = len(body)
    if (length := headers.get(HEADER_LENGTH)) is not None:
        if not length.isdigit() or len(length) > 18 or int(length) > split:
            raise invalid(f"{HEADER_LENGTH.decode()} must be a number of bytes within the body")
        split = int(length)
    request = decode(body[:split], _LISTS, _Request)
    defaults = request.parameters or _DEFAULTS
    tensors = read_tensors(request.inputs, memoryview(body)[split:])
    margin = _margin(served.columns, tensors, request.base_margin, defaults.base_margin)
    rows, n_rows, unseen = _match(served.columns, tensors)
    outputs, seconds = [], 0.0
    for wanted in request.outputs or _PREDICTION:
        outputs.append(_output(wanted, defaults))
        seconds += served.seconds(outputs[-1][0], n_rows)
    answer: dict[str, Any] = {"model_name": served.name, "model_version": VERSION}
    if request.id is not None:
        answer["id"] = request.id

    def run(threads: int) -> Reply:
        binary: list[bytes] = []
        answer["outputs"] = written = []
        for output, in_binary in outputs:
            result = compute(served.model, rows, output, threads, base_margin=margin)
            written.append(write_tensor(output, result, binary if in_binary else None))
        head = encode(answer)
        if not binary:
            return Reply(head)
        headers = [(b"content-type", b"application/octet-stream"), (HEADER_LENGTH, b"%d" % len(head))]
        return Reply(b"".join([head, *binary]), headers)

    return Job(n_rows, seconds, unseen, run)


def _margin(columns: Columns, tensors: dict[str, Array], field: object, parameter: object) -> Array | None:
    """The offset, in whichever form it comes. As a tensor, it is taken out of `tensors`."""
    is_tensor = MARGIN in tensors and not columns.is_feature(MARGIN)
    if is_tensor + (field is not None) + (parameter is not None) > 1:
        raise invalid(f"it gives {MARGIN} twice")
    return tensors.pop(MARGIN) if is_tensor else read_margin(parameter if field is None else field)


def _output(wanted: _Wanted, defaults: _Parameters) -> tuple[Output, bool]:
    """The output, and whether it is wanted as binary data."""
    options = wanted.parameters or _DEFAULTS
    if options.classification:
        raise invalid("the classification extension is not supported; ask for the output 'class'")
    if wanted.name not in OUTPUTS:
        raise invalid(f"there is no output {wanted.name!r}; the outputs are {', '.join(OUTPUTS)}")
    return wanted.name, defaults.binary_data_output if options.binary_data is None else options.binary_data


def _match(columns: Columns, tensors: dict[str, Array]) -> Matched:
    """One matrix, or a column for each name."""
    if len(tensors) == 1:
        [(name, matrix)] = tensors.items()
        if not columns.is_feature(name):
            return columns.by_position(matrix[None] if matrix.ndim == 1 else matrix)
    for name, tensor in tensors.items():
        if tensor.shape[1:] not in ((), (1,)):
            raise invalid(f"input {name!r} has the shape {list(tensor.shape)}; a feature needs [n] or [n, 1]")
    return columns.by_name({name: tensor.ravel() for name, tensor in tensors.items()})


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
        "parameters": {"sha256": served.sha256},
    }
