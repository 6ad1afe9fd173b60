"""Finds a model's features among the names of the input's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.schema import Schema
from leaves_py.inputs.values import instance_of, listed


class Names:
    def __init__(self, schema: Schema) -> None:
        self._names, self._n_features = schema.feature_names, schema.n_features
        self._joins_words = schema.joins_words
        self._last: tuple[list[Any], Sequence[int]] | None = None

    def require(self) -> tuple[str, ...]:
        if self._names is None:
            raise InputError(
                "the model was trained without feature names, so it cannot take a dict. "
                "Load it with feature_names=[...], or pass the values in training order"
            )
        return self._names

    def spelling(self, key: object) -> str:
        """The name under which the trainer would have stored a column."""
        name = " ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        return name.replace(" ", "_") if self._joins_words else name

    def find(self, keys: Sequence[Any], owner: str = "the input") -> list[int]:
        """For each feature, the position of its key. A key that is the name itself comes first."""
        names = self.require()
        exact: dict[Any, list[int]] = {}
        spelled: dict[str, list[int]] = {}
        for position, key in enumerate(keys):
            exact.setdefault(key, []).append(position)
            spelled.setdefault(self.spelling(key), []).append(position)
        found = [exact.get(name) or spelled.get(self.spelling(name), []) for name in names]
        if absent := [name for name, places in zip(names, found, strict=True) if not places]:
            taken = {position for places in found for position in places}
            others = [key for position, key in enumerate(keys) if position not in taken]
            raise InputError(
                f"{owner} lacks the feature{'s' * (len(absent) > 1)} {listed(absent, 20)}"
                + (f" (but has {listed(others)})" if others else "")
                + ". Give every feature, with None for a missing value"
            )
        if repeated := [name for name, places in zip(names, found, strict=True) if len(places) > 1]:
            raise InputError(f"{owner} has more than one column for {listed(repeated)}. Keep one")
        positions = [places[0] for places in found]
        if len(set(positions)) < len(positions):
            raise InputError("the model has two features of one name. Pass an array, or use feature_names=")
        return positions

    def are_positions(self, keys: list[Any]) -> bool:
        """Whether columns with these keys are taken in their order."""
        if self._names is None:
            return True
        numbered = keys[:1] == [0] and keys == list(range(len(keys)))
        return numbered and set(self._names) != set(map(str, keys))

    def in_frame(self, keys: list[Any]) -> Sequence[int]:
        """For each feature, the position of its column."""
        if not self.are_positions(keys):
            return self.in_named(keys)
        self.check_count(len(keys))
        return range(len(keys))

    def in_named(self, keys: list[Any]) -> Sequence[int]:
        """Like `find`, and quick for the same keys as last time."""
        if (last := self._last) is None or last[0] != keys:
            last = self._last = (list(keys), self.find(keys))
        return last[1]

    def plain_row(self, row: Any) -> Any:
        """A row as a dict or a list, if it is anything like one."""
        if isinstance(row, Mapping):
            return dict(row)
        if instance_of(row, "pandas", "Series"):
            keys = row.index.tolist()
        elif isinstance(row, np.void) and row.dtype.names:
            keys = list(row.dtype.names)
        elif isinstance(row, tuple):  # named tuples and the rows of Spark have keys
            keys = list(getattr(row, "_fields", None) or getattr(row, "__fields__", ()))
        else:
            return list(row) if isinstance(row, list | range) or getattr(row, "ndim", 0) == 1 else row
        cells = list(row)
        if not keys or self.are_positions(keys):
            return cells
        return dict(zip(self.require(), (cells[i] for i in self.in_named(keys)), strict=True))

    def check_count(self, n_columns: int) -> None:
        if n_columns != self._n_features:
            raise InputError(
                f"the input has {n_columns} columns, but the model has {self._n_features} features"
            )
