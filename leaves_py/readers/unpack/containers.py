"""What dicts, lists, folders, pipelines and wrappers hold, and the one model among the first three."""

import os
import re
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
from leaves_py.readers.objects.frames import SERIES
from leaves_py.readers.objects.members import members
from leaves_py.readers.objects.ndarrays import BYTES, as_bytes
from leaves_py.readers.objects.parts import LIBRARIES, Part
from leaves_py.readers.objects.records import Global, Key, Record
from leaves_py.readers.unpack.directories import Folder, SparkModel, Unreadable, read_directory
from leaves_py.readers.unpack.files import file_of
from leaves_py.readers.unpack.refusals import Held, crowded, foreign

_SCALARS = (str, int, float, type(None), np.generic)
# Objects of these packages are data or reports. Any other object beside a model may belong in front of it.
_DATA = re.compile(
    r"(argparse|datetime|decimal|fractions|pathlib|re|uuid|zoneinfo)\..*"
    r"|((sklearn\.externals\.)?joblib|matplotlib|numpy|optuna|packaging|pandas|polars|pyarrow|scipy|shap)\..*"
    r"|builtins\.((frozen)?set|x?range|slice|complex|type)|dill\._dill\._(create_array|eval_repr)"
)
# These are mostly data too, but their items can be anything.
_COLLECTION = re.compile(r".*\.((frozen)?set|ndarray|_reconstruct|_create_array|NumpyArrayWrapper|Series)")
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
    if not isinstance(part.value, File | SparkModel):
        found = {name: _child(part, name, value) for name, value in _entries(part)}
        if found or _is_container(part):
            return found
    raise ModelError(f"found {part.class_name}, which has no parts to unpack; give it to `load` as it is")


def read(part: Part) -> Ensemble:
    """The model that a part is, or that it holds with nothing else that could change its answers."""
    if not _is_container(part):
        return _read_one(Held((), part))
    found, models = _held(part)
    if not found:
        raise NotAModel(f"found {part.class_name}, which is not a supported model and holds none")
    if len(found) > 1:
        raise crowded(Held((), part), found, models)
    try:
        return _read_one(found[0])
    except ModelError as error:
        raise error.within(f"in {found[0].place}") from None


def _held(part: Part) -> tuple[list[Held], list[Held]]:
    """What is more than data, and the models among that."""
    found = list(_survey(part, (), {}))
    if len(found) > 1:
        found = [held for held in found if not _is_lookalike(held.part)]
    return found, [held for held in found if _is_model(held.part)]


def _read_one(held: Held) -> Ensemble:
    part = held.part
    if isinstance(part.value, Unreadable):
        raise ModelError(f"found {part.class_name}: {part.value.reason}")
    if isinstance(part.value, File | SparkModel):
        return part.value.model()
    if not _is_model(part) and part.class_name.partition(".")[0] not in LIBRARIES:
        found, models = _held(part)
        if models:
            raise foreign(held, found, models)
    return estimators.read(Part(part.value, part.budget.renewed(), key=held.call()))


def _is_container(part: Part) -> bool:
    if isinstance(part.value, dict | list | tuple | Folder) or part.class_name == "types.SimpleNamespace":
        return True
    return _objects_in(part) is not None


def _objects_in(part: Part) -> list[Any] | None:
    """The items of a set, an array or a Series, if any is more than a number or text."""
    if part.class_name not in ("set", "numpy.ndarray", SERIES):
        return None
    found = part.state["values"] if part.class_name == SERIES else getattr(part.value, "contents", part.value)
    items = list(found.flat) if isinstance(found, np.ndarray) and found.dtype == object else found
    return items if isinstance(items, list) and not _is_data(items) else None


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
    elif (items := _objects_in(part)) is not None:
        yield from enumerate(items)
    elif isinstance(part.value, Record) and not part.state:  # such as a named tuple
        yield from enumerate(part.value.args)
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


def _survey(part: Part, names: tuple[Any, ...], seen: dict[int, object]) -> Iterator[Held]:
    """Everything in a container, at any depth, that is more than data."""
    if len(names) > limits.MAX_CONTAINER_NESTING:
        raise ModelError(f"containers are nested deeper than the limit of {limits.MAX_CONTAINER_NESTING}")
    for name, value in _entries(part):
        if isinstance(value, _SCALARS) or id(value) in seen:
            continue
        seen[id(value)] = value  # kept, so that no other takes its id
        if (is_data := _is_data(value)) and not _COLLECTION.fullmatch(_kind(value)):
            continue
        if _is_container(inner := _child(part, name, value)):
            yield from _survey(inner, (*names, name), seen)
        elif not (is_data or _is_data(inner.value) or _is_unfitted(inner)):
            yield Held((*names, name), inner)


def _kind(value: object) -> str:
    return value.name if isinstance(value, Record) else f"{type(value).__module__}.{type(value).__name__}"


def _is_data(value: object) -> bool:
    if isinstance(value, File):
        return value.format is None
    if isinstance(value, Global):  # a function may be the user's way to prepare rows, but a type is not
        return value.name.startswith(("builtins.", "numpy.float", "numpy.int", "pandas."))
    if isinstance(value, list | tuple):
        return all(isinstance(item, _SCALARS) for item in value)
    return (isinstance(value, type) or not callable(value)) and _DATA.fullmatch(_kind(value)) is not None


def _is_unfitted(part: Part) -> bool:
    """A splitter, or a template of scikit-learn's: `fit` leaves attributes that end in an underscore."""
    if not part.class_in("sklearn") or part.short_name in _STATELESS:
        return False
    return not (any(isinstance(name, str) and name.endswith("_") for name in part.state) or members(part))
