"""One checked view of an estimator's attributes, whether it is alive or only described by a pickle."""

import math
import re
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label

# A subclass with a method whose name starts like this may score differently from its base.
_SCORING = ("predict", "_predict", "_raw_predict", "decision_function", "score_samples", "inverse")


class Source:
    """How to look into live objects. The pickle reader overrides each method."""

    def class_name(self, value: Any) -> str:
        """The qualified name of the class that decides how `value` predicts."""
        found = type(value)
        for base in found.__mro__:
            if base.__module__.startswith("sklearn."):
                found = base
                break
            if any(name.startswith(_SCORING) for name in vars(base)):
                break
        return f"{found.__module__}.{found.__name__}"

    def state(self, value: Any) -> object:
        return value.__getstate__()

    def version(self, state: Mapping[str, Any]) -> object:
        return sys.modules["sklearn"].__version__

    def resolve(self, value: Any) -> Any:
        """`value` as an array or a plain Python value, if it stands for one."""
        return value.item() if isinstance(value, np.generic) else value

    def spend(self, n_bytes: int) -> None:
        """Account for memory that is about to be used."""


class Part:
    """A value inside a model. Each accessor returns the type that it promises or raises `ModelError`."""

    def __init__(self, value: Any, source: Source, path: str = "") -> None:
        self.value = source.resolve(value)
        self.source = source
        self.path = path or self.class_name.rpartition(".")[2]

    @property
    def class_name(self) -> str:
        return self.source.class_name(self.value)

    def class_in(self, package: str) -> str:
        """The bare class name if the class is from `package`, whose modules move between releases."""
        parts = self.class_name.split(".")
        return parts[-1] if parts[0] == package else ""

    def damaged(self, fault: str) -> ModelError:
        return ModelError(f"{self.path} {fault}: the model is damaged, or from an unsupported release")

    @cached_property
    def _state(self) -> Mapping[str, Any]:
        state = self.source.state(self.value)
        return state if isinstance(state, dict) else {}

    def get(self, *names: str) -> "Part | None":
        """The first of these attributes that is there and is not None."""
        for name in names:
            if (value := self._state.get(name)) is not None:
                return Part(value, self.source, f"{self.path}.{name}")
        return None

    def field(self, *names: str) -> "Part":
        if (found := self.get(*names)) is None:
            raise self.damaged(f"has no {names[0]!r}")
        return found

    def items(self) -> "list[Part]":
        """The items of a sequence or of an object array, row by row."""
        values = self.value
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.ravel()
        elif not isinstance(values, list | tuple):
            raise self.damaged("is not a list")
        return [Part(value, self.source, f"{self.path}[{i}]") for i, value in enumerate(values)]

    def array(self, kinds: str, ndim: int) -> Array:
        value = self.value
        if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds or value.ndim != ndim:
            raise self.damaged(f"is not a {ndim}-dimensional array of the expected type")
        return value

    def floats(self) -> Array:
        """A number, or an array of any shape, as a flat float64 copy."""
        if not isinstance(self.value, np.ndarray):
            return np.array([self.number()])
        return self.array("iuf", self.value.ndim).astype(np.float64).ravel()

    def number(self) -> float:
        if not isinstance(self.value, int | float):
            raise self.damaged("is not a number")
        return float(self.value)

    def count(self) -> int:
        if not isinstance(self.value, int) or not 0 <= self.value < 1 << 31:
            raise self.damaged("is not a count")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.damaged("is not text")
        return self.value

    def texts(self) -> tuple[str, ...]:
        return tuple(str(label) for label in self.labels())

    def labels(self, *, drop_missing: bool = False) -> tuple[Label, ...]:
        """Strings, numbers or booleans. `drop_missing` leaves out the None and NaN that end the list."""
        if isinstance(self.value, np.ndarray) and self.value.dtype != object:
            if self.value.dtype.kind not in "biufU":
                raise ModelError(f"{self.path} holds {self.value.dtype} labels; use strings or numbers")
            labels = self.array("biufU", 1).tolist()
        else:
            labels = [item.value for item in self.items()]
        while drop_missing and labels and _is_missing(labels[-1]):
            labels.pop()
        for label in labels:
            if not isinstance(label, str | int | float):
                found = self.source.class_name(label)
                raise ModelError(f"{self.path} holds a label of type {found}; use strings or numbers")
        return tuple(labels)

    def release(self) -> tuple[int, int]:
        """The major and minor version of the scikit-learn that this estimator belongs to."""
        version = self.source.version(self._state)
        if not isinstance(version, str) or not (match := re.match(r"([0-9]{1,4})\.([0-9]{1,4})", version)):
            raise self.damaged("does not say which scikit-learn saved it")
        return int(match[1]), int(match[2])


def _is_missing(label: object) -> bool:
    return label is None or (isinstance(label, float) and math.isnan(label))
