"""What dicts, lists, folders, pipelines and wrappers hold, and the one model among the first three."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import NotAModel
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from leaves_py.readers.objects import estimators
from leaves_py.readers.objects.members import members
from leaves_py.readers.objects.ndarrays import BYTES, as_bytes
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.objects.records import Global, Key, Record
from leaves_py.readers.unpack.directories import Folder, SparkModel, Unreadable, read_directory
from leaves_py.readers.unpack.files import file_of

_SCALARS = (str, int, float, type(None), np.generic)
# Objects of these packages are data or reports. Any other object beside a model may belong in front of it.
_DATA = {
    *("argparse", "builtins", "datetime", "decimal", "fractions", "pathlib", "re", "types", "uuid"),
    *("joblib", "matplotlib", "numpy", "optuna", "packaging", "pandas", "polars", "pyarrow", "scipy", "shap"),
}
_STATELESS = {"Binarizer", "FeatureHasher", "FunctionTransformer", "HashingVectorizer", "Normalizer"}
_PICKLED_MODEL = "leaves_py.loading.load"


def part_of(source: object) -> Part:
    """Any source of `load`, opened, with a budget of its own."""
    if isinstance(source, Part):
        return Part(source.value, source.budget.renewed())
    if file := source if isinstance(source, File) else file_of(source):
        return Part(_unwrapped(file.objects(), file.budget), file.budget)
    if isinstance(source, str | os.PathLike):
        return Part(read_directory(source, budget := Budget(0)), budget)
    return Part(source, Budget())


def require_object(part: Part) -> None:
    """Raise what is wrong with a file that could not be opened."""
    if isinstance(part.value, Unreadable) or (isinstance(part.value, File) and not part.value.format):
        read(part)


def contents(part: Part) -> dict[Any, Part]:
    """The parts that `unpack` gives. Those of any other object, such as a user's own, are its attributes."""
    require_object(part)
    if found := members(part):
        return found
    if _is_container(part) or (part.state and not isinstance(part.value, File)):
        return {name: _child(part, name, value) for name, value in _entries(part)}
    raise ModelError(f"found {part.class_name}, which has no parts to unpack; give it to `load` as it is")


def read(part: Part) -> Ensemble:
    """The model that a part is, or that it holds with nothing else that could change its answers."""
    if not _is_container(part):
        return _read_one(part, ())
    found = list(_survey(part, (), {}))
    if len(found) > 1:
        found = [(names, inner) for names, inner in found if not _is_lookalike(inner)]
    models = [(names, inner) for names, inner in found if _is_model(inner)]
    if not found:
        raise NotAModel(f"found {part.class_name}, which is not a supported model and holds none")
    if len(found) > 1:
        raise _crowded(part, found, models)
    names, model = found[0]
    try:
        return _read_one(model, names)
    except ModelError as error:
        raise type(error)(f"in {_place(names)}: {error}") from None


def _read_one(part: Part, names: tuple[Any, ...]) -> Ensemble:
    if isinstance(part.value, Unreadable):
        raise ModelError(f"found {part.class_name}: {part.value.reason}")
    if isinstance(part.value, File | SparkModel):
        return part.value.model()
    return estimators.read(Part(part.value, part.budget, key=_call(names)))


def _is_container(part: Part) -> bool:
    return isinstance(part.value, dict | list | tuple | Folder) or part.class_name == "types.SimpleNamespace"


def _is_model(part: Part) -> bool:
    return isinstance(part.value, File | SparkModel) or estimators.reader_of(part) is not None


def _is_lookalike(part: Part) -> bool:
    """A file with a trainer's keys that is no model, such as a saved configuration."""
    try:
        if isinstance(part.value, File) and len(part.value.data) < 1 << 16:
            part.value.model()
    except ModelError as error:
        return isinstance(error, NotAModel)
    return False


def _entries(part: Part) -> Iterator[tuple[Any, Any]]:
    if isinstance(part.value, Folder):
        yield from part.value.opened(part.budget)
    elif isinstance(part.value, list | tuple):
        yield from enumerate(part.value)
    else:
        for place, (key, value) in enumerate(part.state.items()):
            name = part.child(key.value if isinstance(key, Key) else key, place).value
            name = part.decoded(name) if isinstance(name, memoryview) else name
            yield name if isinstance(name, _SCALARS) else f"#{place}", value


def _unwrapped(value: Any, budget: Budget) -> Any:
    """Bytes inside an object are a file like any other, as is a pickled `Model`."""
    if isinstance(value, Record) and value.name == _PICKLED_MODEL and value.args:
        value = value.args[0]
    if isinstance(value, memoryview) or (isinstance(value, Record) and value.name in BYTES):
        value = as_bytes(value)
    if isinstance(value, bytes | bytearray | memoryview):
        budget.spend(len(value))
        return File(bytes(value), budget).objects()
    return value


def _child(parent: Part, name: object, value: Any) -> Part:
    try:
        return parent.child(_unwrapped(value, parent.budget), name)
    except ModelError as error:
        return parent.child(Unreadable("unreadable object", error), name)


def _survey(
    part: Part, names: tuple[Any, ...], seen: dict[int, object]
) -> Iterator[tuple[tuple[Any, ...], Part]]:
    """Everything in a container, at any depth, that is more than data."""
    if len(names) > limits.MAX_CONTAINER_NESTING:
        raise ModelError(f"containers are nested deeper than the limit of {limits.MAX_CONTAINER_NESTING}")
    for name, value in _entries(part):
        if isinstance(value, _SCALARS) or id(value) in seen or _is_data(value):
            continue
        seen[id(value)] = value  # kept, so that no other takes its id
        if _is_container(inner := _child(part, name, value)):
            yield from _survey(inner, (*names, name), seen)
        elif not (_is_data(inner.value) or _is_unfitted(inner)):
            yield (*names, name), inner


def _is_data(value: object) -> bool:
    if isinstance(value, File):
        return value.format is None
    if isinstance(value, Global):  # a function may be the user's way to prepare rows, but a type is not
        return value.name.startswith(("builtins.", "numpy.float", "numpy.int", "pandas."))
    if isinstance(value, list | tuple):
        return all(isinstance(item, _SCALARS) for item in value)
    if isinstance(value, dict | bytes | bytearray | memoryview) or (
        callable(value) and not isinstance(value, type)
    ):
        return False
    kind = value.name if isinstance(value, Record) else f"{type(value).__module__}.{type(value).__name__}"
    return kind.partition(".")[0] in _DATA and kind not in (*BYTES, "types.SimpleNamespace")


def _is_unfitted(part: Part) -> bool:
    """A splitter, or a template of scikit-learn's: `fit` leaves attributes that end in an underscore."""
    if not part.class_in("sklearn") or part.short_name in _STATELESS or members(part):
        return False
    return not any(isinstance(name, str) and name.endswith("_") for name in part.state)


def _call(names: tuple[Any, ...], call: str = "source") -> str:
    for name in names:
        call = f"leaves_py.unpack({call})[{name!r}]"
    return call


def _place(names: tuple[Any, ...]) -> str:
    return "".join(f"[{name!r:.100}]" for name in names) if names[1:] else f"{names[0]!r:.100}"


def _crowded(
    container: Part, found: list[tuple[tuple[Any, ...], Part]], models: list[tuple[tuple[Any, ...], Part]]
) -> ModelError:
    def described(names: tuple[Any, ...], part: Part) -> str:
        reason = f": {part.value.reason}" if isinstance(part.value, Unreadable) else ""
        return f"{_place(names)} ({part.short_name}{reason})"

    def taken(names: tuple[Any, ...]) -> str:
        return _call(names[1:], f"parts[{names[0]!r}]")

    held = ", ".join(described(*each) for each in found[:12]) + (", ..." if found[12:] else "")
    if not models:
        return ModelError(f"the {container.short_name} holds no supported model, but {held}")
    others = [(names, part) for names, part in found if not _is_model(part)]
    encoders = [names for names, part in others if part.class_in("sklearn") == "LabelEncoder"]
    steps = [names for names, part in others if part.state and names not in encoders]
    options = f", preprocess=[{', '.join(map(taken, steps[:12]))}]" if steps else ""
    advice = (
        " The steps go in the order of training; give a scaler of the target as target=." if steps else ""
    )
    if encoders:
        advice += (
            f" Give a LabelEncoder of the target as classes={taken(encoders[0])}, and one of a column in "
            "preprocess=[{column: part}]."
        )
    if models[1:]:
        advice += " For the mean of several models, load each and use `leaves_py.average`."
    return ModelError(
        f"the {container.short_name} holds {held}, and nothing says how they go together. Choose with: "
        f"`parts = leaves_py.unpack(source); model = leaves_py.load({taken(models[0][0])}{options})`.{advice}"
    )
