"""Turns the records of the standard library and SciPy into the plain values that they stand for."""

import datetime
import re
from collections import UserList
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from leaves_py.readers.budget import Budget
from leaves_py.readers.objects import frames, machine, ndarrays
from leaves_py.readers.objects.records import Global, Record, as_key
from leaves_py.runtime.lazy import importing

if TYPE_CHECKING:
    from leaves_py.readers.objects.parts import Part

# The private modules in which releases keep a public function.
_PRIVATE = re.compile(r"^(numpy)\._?core(?:\.\w+)*(?=\.)|^(scipy\.special)\.\w+(?=\.)")
_BY_RECORD = re.compile(r"pandas|datetime|scipy\.sparse|numpy\.ma\b")
_NULL = re.compile(r"pandas\.(.*\.)?(NA|NaT)")
_SPARSE = re.compile(r"scipy\.sparse\.(\w+\.)?(csr|csc|coo)_(matrix|array)")


def from_live(value: Any) -> Any:
    """A live value as a pickle would hold it, so that one set of rules reads both."""
    if isinstance(value, bytes | bytearray):
        return memoryview(value)
    if isinstance(value, set | frozenset):
        return Record("builtins.set", contents=list(value))
    if isinstance(value, UserList):
        return value.data
    if _BY_RECORD.match(type(value).__module__) or (callable(value) and hasattr(value, "__name__")):
        with importing:  # pickle imports the module of each name that it writes
            import pickle

            try:
                data = pickle.dumps(value, 4)
            except (pickle.PicklingError, AttributeError, TypeError):  # a lambda, or a local class
                return value
        return machine.run(data, Budget())
    return value


def rebuild(part: "Part") -> Any:
    """What the record or global in `part` stands for, or itself if it stays an object."""
    record = part.value
    if isinstance(record, Global):
        return None if _NULL.fullmatch(record.name) else _public(record.name)
    if record.name in ndarrays.BYTES:
        return ndarrays.as_bytes(record)
    if record.name.startswith(("pandas.", "pyarrow.")):
        return frames.rebuild(part)
    if _SPARSE.fullmatch(record.name):
        return _dense(part)
    if rebuilder := _REBUILDERS.get(record.name):
        return rebuilder(part)
    return ndarrays.rebuild(record)


def _public(name: str) -> Global:
    return Global(_PRIVATE.sub(lambda found: found[1] or found[2], name))


def _dict(part: "Part") -> Any:
    record = part.value
    if record.contents is not None or not record.args or record.name.endswith("defaultdict"):
        return record.contents or {}
    if isinstance((given := part.argument(0)).value, dict):
        return given.value
    return {as_key(key.value): value.value for key, value in (pair.several(2) for pair in given.items())}


def _set(part: "Part") -> Record:
    record = part.value
    return Record("builtins.set", contents=record.args[0] if record.args else record.contents or [])


def _date(part: "Part") -> Any:
    packed = bytes(part.argument(0).bytes())
    if len(packed) != (4 if part.short_name == "date" else 10):
        raise part.damaged("is not a date")
    if len(part.value.args) > 1:
        return part.value  # in a time zone
    day = (int.from_bytes(packed[:2]), packed[2] & 127, packed[3])
    try:
        if len(packed) == 4:
            return datetime.date(*day)
        return datetime.datetime(*day, packed[4], packed[5], packed[6], int.from_bytes(packed[7:]))
    except ValueError:
        raise part.damaged("is not a date") from None


def _dense(part: "Part") -> Any:
    shape = [size.count() for size in part.field("_shape", "shape").items()]
    if len(shape) != 2:
        return part.value
    part.budget.spend(8 * (shape[0] + 1) * (shape[1] + 1))
    values = part.field("data").array("biuf", 1)
    try:
        if part.short_name.startswith("coo"):
            found = part.get("coords")
            axes = found.several(2) if found else [part.field("row"), part.field("col")]
            places = [axis.array("i", 1) for axis in axes]
        else:
            starts, inner = part.field("indptr").array("i", 1), part.field("indices").array("i", 1)
            places = [np.searchsorted(starts, np.arange(len(inner)), "right") - 1, inner]
            places = places[::-1] if part.short_name.startswith("csc") else places
        dense = np.zeros(shape, values.dtype)
        np.add.at(dense.ravel(), np.ravel_multi_index(places, shape), values)
    except ValueError:
        raise part.damaged("has entries outside its shape") from None
    return dense


_REBUILDERS: dict[str, Callable[["Part"], Any]] = {
    **dict.fromkeys((f"collections.{name}" for name in ("OrderedDict", "defaultdict", "Counter")), _dict),
    **dict.fromkeys((f"sklearn.{home}.Bunch" for home in ("utils", "utils._bunch", "datasets.base")), _dict),
    **dict.fromkeys(("builtins.set", "builtins.frozenset"), _set),
    **dict.fromkeys(("datetime.date", "datetime.datetime"), _date),
    **dict.fromkeys(
        (
            "collections.UserList",
            "UserList.UserList",
            "sklearn.compose._column_transformer._RemainderColsList",
        ),
        lambda part: part.field("data").value,
    ),
    "builtins.slice": lambda part: slice(*(part.argument(at).value for at in range(3))),
}
