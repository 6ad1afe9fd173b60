"""One checked view of an estimator's attributes, whether it is alive or only described by a pickle."""

import builtins
import math
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.inputs.values import BadValue
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects import frames, ndarrays, times, values
from leaves_py.readers.objects.records import Global, Key, Record
from leaves_py.runtime.lazy import cached_property

__all__ = ["Budget", "Part"]

_BYTES_A_PART, _BYTES_A_FIELD = 64, 16

LIBRARIES = {"sklearn", "xgboost", "lightgbm", "catboost", "imblearn", "category_encoders", "feature_engine"}
_ABSTRACT = re.compile(r"_?Base|.*Mixin|_[A-Z]")
# A class that replaces a method whose name starts like this may answer differently from its base.
_ANSWERING = re.compile(
    r"_*(raw_|inplace_|base_|validate_X_)?(predict|transform|inverse|decision_function|score_samples)"
    r"|_preprocess_X|_get_iteration_range|_get_support_mask|get_support|get_booster|booster_"
)
_VERSION = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")
_PLAIN = {str, int, float, bool, list, tuple, dict, type(None)}


class Part:
    """A value inside a model. Each accessor returns the type that it promises or raises `ModelError`.

    `value` is None, a Python scalar, a memoryview of bytes, a list, tuple, dict or slice, a NumPy array,
    dtype or date, a `Global` for a class or function, or else an object: a `Record` or a live one.
    """

    def __init__(self, value: Any, budget: Budget, parent: "Part | None" = None, key: object = None) -> None:
        self.value: Any = value
        self.budget, self.parent, self.key = budget, parent, key
        self.depth: int = 0 if parent is None else parent.depth + 1
        if self.depth > limits.MAX_OBJECT_NESTING:
            raise ModelError(
                f"the objects are nested deeper than the limit of {limits.MAX_OBJECT_NESTING}, or in a circle"
            )
        if type(value) not in _PLAIN:
            if not isinstance(value, Record | Global):
                self.value = values.from_live(value)
            if isinstance(self.value, Record | Global):
                self.value = values.rebuild(self)
                vars(self).pop("state", None)  # that of the record
            if isinstance(self.value, np.generic) and self.value.dtype.kind in "biufSU":
                self.value = values.from_live(self.value.item())
        budget.spend(_BYTES_A_PART + _size(self.value))

    def __repr__(self) -> str:
        return f"<part: {self.class_name}>"

    @property
    def path(self) -> str:
        """Where the value is, for messages."""
        if self.parent is None:
            return self.short_name
        return self.parent.path + (f"[{self.key}]" if isinstance(self.key, int) else f".{self.key}")

    @property
    def class_name(self) -> str:
        """The qualified name of the class that decides how the value answers."""
        if isinstance(self.value, Global):
            return f"the bare name {self.value.name}"
        if isinstance(self.value, Record):
            return self.value.name.removeprefix("builtins.")
        kind = _deciding_class(type(self.value))
        return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")

    @property
    def short_name(self) -> str:
        return self.class_name.rpartition(".")[2]

    def class_in(self, package: str) -> str:
        """The bare class name if the class is from `package`, whose modules move between releases."""
        names = self.class_name.split(".")
        return names[-1] if names[0] == package else ""

    @property
    def global_name(self) -> str | None:
        """For a function or a class that can be imported, its public name, such as "numpy.log1p"."""
        return self.value.name if isinstance(self.value, Global) else None

    def damaged(self, fault: str) -> ModelError:
        return ModelError(f"{self.path} {fault}: the model is damaged, or from an unsupported release")

    def child(self, value: Any, key: object) -> "Part":
        return Part(value, self.budget, self, key)

    @cached_property
    def state(self) -> Mapping[Any, Any]:
        """An object's attributes or a dict's entries, unchecked."""
        value = self.value
        if isinstance(value, dict):
            return value
        if isinstance(value, Record):
            state = value.state
        else:
            kind: Any = _deciding_class(type(value))
            try:
                known = kind.__module__.partition(".")[0] in LIBRARIES
                state = kind.__getstate__(value) if known else getattr(value, "__dict__", None)
            except ValueError as error:
                raise ModelError(f"the {self.path} cannot save itself; is it trained? {error}") from error
        return state if isinstance(state, dict) else {}

    def get(self, *names: str) -> "Part | None":
        """The first of these attributes, or entries of a dict, that is there and is not None."""
        for name in names:
            if (value := self.state.get(name)) is not None:
                return self.child(value, name)
        return None

    def field(self, *names: str) -> "Part":
        if (found := self.get(*names)) is None:
            raise self.damaged(f"has no {names[0]!r}")
        return found

    def argument(self, position: int) -> "Part":
        """An argument of the call that a record stands for."""
        if not isinstance(self.value, Record) or position >= len(self.value.args):
            raise self.damaged("lacks an argument")
        return self.child(self.value.args[position], position)

    def _sequence(self) -> Any:
        found = self.value
        if isinstance(found, Record):
            found = self.field("values").value if found.name == frames.SERIES else found.contents
        if not isinstance(found, list | tuple | np.ndarray):
            raise self.damaged("is not a list")
        return found.ravel() if isinstance(found, np.ndarray) else found

    def items(self) -> "list[Part]":
        """The items of a sequence, a set or a Series, or of an array row by row."""
        return [self.child(value, i) for i, value in enumerate(self._sequence())]

    def several(self, least: int, most: int | None = None) -> "list[Part]":
        """`items`, which must be so many."""
        if not least <= len(self._sequence()) <= (most or least):
            raise self.damaged(f"does not have {least} items")
        return self.items()

    def pairs(self) -> "list[tuple[Part, Part]]":
        """The keys and values of a dict or a Series, or the names and Series of a DataFrame, in order."""
        found = self.value
        if isinstance(found, Record) and found.name in (frames.SERIES, frames.FRAME):
            names = ("index", "values") if found.name == frames.SERIES else ("columns", "series")
            keys = self.field(names[0]).items()
            return list(zip(keys, self.field(names[1]).several(len(keys)), strict=True))
        if not isinstance(found := found.contents if isinstance(found, Record) else found, dict):
            raise self.damaged("is not a dict")
        return [
            (self.child(key.value if isinstance(key, Key) else key, i), self.child(value, i))
            for i, (key, value) in enumerate(found.items())
        ]

    def entries(self) -> "dict[Label | None, Part]":
        """`pairs`, by the `label` of each key."""
        return {key.label(): value for key, value in self.pairs()}

    def array(self, kinds: str, ndim: int) -> Array:
        """An array, or the values of a Series, whose dtype has one of these kinds."""
        value = self.field("values").value if self.class_name == frames.SERIES else self.value
        if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds or value.ndim != ndim:
            raise self.damaged(f"is not a {ndim}-dimensional array of the expected type")
        return value

    def floats(self) -> Array:
        """A number, or numbers in any shape, as a flat float64 copy. Among several, a null is NaN."""
        if isinstance(self.value, int | float):
            return np.array([self.number()])
        if isinstance(found := self._sequence(), np.ndarray) and found.dtype.kind in "biuf":
            return found.astype(np.float64)
        return np.array([math.nan if item.value is None else item.number() for item in self.items()])

    def number(self) -> float:
        if not isinstance(self.value, int | float):
            raise self.damaged("is not a number")
        return float(self.value)

    def integer(self) -> int:
        if not isinstance(self.value, int) or abs(self.value) >> 63:
            raise self.damaged("is not a whole number")
        return self.value

    def count(self) -> int:
        if not isinstance(self.value, int) or not 0 <= self.value < 1 << 31:
            raise self.damaged("is not a count")
        return self.value

    def bytes(self) -> memoryview:
        if (found := ndarrays.as_bytes(self.value)) is None:
            raise self.damaged("is not bytes")
        return found

    def decoded(self, data: memoryview | builtins.bytes) -> str:
        try:
            return str(data, "utf-8")
        except UnicodeDecodeError:
            raise ModelError(f"{self.path} holds bytes that are not UTF-8 text; train with strings") from None

    def text(self) -> str:
        """Text, which Python 2 kept as bytes."""
        return self.value if isinstance(self.value, str) else self.decoded(self.bytes())

    def texts(self) -> tuple[str, ...]:
        return tuple(str(label) for label in self.labels())

    def label(self) -> Label | None:
        """A label, which may be NaN. Every other kind of null is None. Bytes are read as text."""
        value = self.value
        if isinstance(value, memoryview):
            return self.text()
        if value is None or isinstance(value, str | int | float):
            return value
        try:
            return times.label_of(self)
        except BadValue:
            fault = f"{self.path} is a label of type {self.class_name}; use strings or numbers"
            raise ModelError(fault) from None

    def labels_and_nulls(self) -> tuple[Label | None, ...]:
        """Each item as a `label`."""
        found = self._sequence()
        if isinstance(found, np.ndarray) and found.dtype.kind in "biufUO":
            found = found.tolist()
        self.budget.spend(sum(8 + len(item) if type(item) is str else 8 for item in found))
        plain = (str, int, float, bool)
        return tuple(x if type(x) in plain else self.child(x, i).label() for i, x in enumerate(found))

    def labels(self, *, drop_missing: bool = False) -> tuple[Label, ...]:
        """Labels without None. `drop_missing` leaves out the None and NaN that end the list."""
        found = list(self.labels_and_nulls())
        while drop_missing and found and (found[-1] is None or found[-1] != found[-1]):
            found.pop()
        labels = tuple(label for label in found if label is not None)
        if len(labels) < len(found):
            raise ModelError(f"{self.path} holds a label of type NoneType; use strings or numbers")
        return labels

    def dtype(self) -> np.dtype[Any]:
        """A dtype, given in any way that NumPy takes: `np.float32`, `float`, "float32" or itself."""
        if isinstance(self.value, np.dtype):
            return self.value
        name = re.sub(r"^(numpy|builtins)\.|_$", "", self.global_name or self.text())
        if name not in np.sctypeDict and not re.fullmatch("[fiu][48]|float|int|str", name):
            raise self.damaged("is not a NumPy type")
        return np.dtype(name)

    def fitted(self, *names: str) -> "Part":
        """`field`, for an attribute that only fitting sets."""
        if (found := self.get(*names)) is None:
            raise ModelError(f"the {self.path} is not fitted. Call `fit` first.")
        return found

    def release(self) -> tuple[int, int]:
        """The major and minor version of the scikit-learn that this estimator belongs to."""
        return self.version()[:2]

    def version(self) -> tuple[int, int, int]:
        """`release`, with the patch number."""
        version = self.state.get("_sklearn_version")
        if version is None and not isinstance(self.value, Record):
            version = getattr(sys.modules.get("sklearn"), "__version__", None)
        if not isinstance(version, str) or not (match := _VERSION.match(version)):
            raise self.damaged("does not say which scikit-learn saved it")
        return int(match[1]), int(match[2]), int(match[3] or 0)


def _size(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes + _BYTES_A_FIELD * len(value.dtype)
    return len(value) if isinstance(value, str | memoryview) else 0


def _deciding_class(kind: type) -> type:
    """The library's class that `kind` comes from, unless a class on the way may answer in its own way."""
    for place, base in enumerate(kind.__mro__):
        if str(base.__module__).partition(".")[0] in LIBRARIES:
            if not _ABSTRACT.match(base.__name__):
                return base
        elif place < len(kind.__mro__) - 2:
            later = kind.__mro__[place + 1 :]
            if any(hasattr(other, name) for name in filter(_ANSWERING.match, vars(base)) for other in later):
                break
    return kind
