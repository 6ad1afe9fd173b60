"""Finds a model's features among the names of the input's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leaves_py.errors import InputError, brief_list
from leaves_py.forest.schema import Schema
from leaves_py.inputs.values import instance_of
from leaves_py.runtime.lazy import cached_property

ABSENT = -1


class Names:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._names = schema, schema.feature_names
        self.optional = frozenset((*schema.dropped, *schema.defaults))  # features that named input may lack
        self._last: tuple[list[Any], Sequence[int]] | None = None

    def require(self) -> tuple[str, ...]:
        if self._names is None:
            raise InputError(
                "the model was trained without feature names, so it cannot take a dict",
                option="feature_names",
                remedy="Load it with feature_names=[...], or pass the values in training order",
            )
        return self._names

    def _spellings(self, key: object) -> set[str]:
        """The names under which a trainer stores a column. XGBoost joins the levels of a MultiIndex."""
        names = {str(key), " ".join(map(str, key))} if isinstance(key, tuple) else {str(key)}
        return {name.replace(" ", "_") for name in names} if self._schema.joins_words else names

    def is_feature(self, key: object) -> bool:
        return not self._spelled_names.isdisjoint(self._spellings(key))

    @cached_property
    def _spelled_names(self) -> frozenset[str]:
        return frozenset(spelling for name in self._names or () for spelling in self._spellings(name))

    def matches(self, keys: Sequence[Any]) -> list[list[int]]:
        """For each feature, the positions of the keys that name it. The name itself hides other spellings."""
        exact: dict[Any, list[int]] = {}
        spelled: dict[str, list[int]] = {}
        for position, key in enumerate(keys):
            exact.setdefault(key, []).append(position)
            for spelling in self._spellings(key):
                spelled.setdefault(spelling, []).append(position)
        return [exact.get(name) or spelled.get(self._spellings(name).pop(), []) for name in self.require()]

    def find(self, keys: Sequence[Any], owner: str = "the input", row: int | None = None) -> list[int]:
        """For each feature, the position of its key; `ABSENT` only for one that is `optional`."""
        names, found = self.require(), self.matches(keys)
        if absent := [names[i] for i, places in enumerate(found) if not places and i not in self.optional]:
            taken = {position for places in found for position in places}
            raise _lacking(absent, [key for at, key in enumerate(keys) if at not in taken], owner, row)
        dropped = set(self._schema.dropped)
        if repeated := [names[i] for i, places in enumerate(found) if len(places) > 1 and i not in dropped]:
            cause = f"{owner} has more than one column for {brief_list(repeated)}. Keep one"
            raise InputError(cause, row=row, feature=repeated[0])
        present = [places[0] for places in found if places]
        if len(set(present)) < len(present):
            raise InputError(
                "the model has two features of one name",
                option="feature_names",
                remedy="Pass an array, or load it with feature_names=[...]",
            )
        return [places[0] if places else ABSENT for places in found]

    def read_among(self, keys: Sequence[Any], owner: str = "the input") -> list[int]:
        """The positions of the keys whose columns the model reads, in the order of its features."""
        dropped = set(self._schema.dropped)
        return [at for i, at in enumerate(self.find(keys, owner)) if at != ABSENT and i not in dropped]

    def are_positions(self, keys: list[Any]) -> bool:
        """Whether columns with these keys are taken in their order."""
        if self._names is None:
            return True
        if not keys or isinstance(keys[0], str):
            return False
        if self._schema.only_text_names:
            return not any(isinstance(key, str) for key in keys)
        return keys == list(range(len(keys))) and not set(self._names) <= set(map(str, keys))

    def in_frame(self, keys: list[Any]) -> Sequence[int]:
        """For each feature, the position of its column."""
        if not self.are_positions(keys):
            return self.in_named(keys)
        self.check_count(len(keys))
        return range(self._schema.n_features)

    def in_named(self, keys: list[Any]) -> Sequence[int]:
        """Like `find`, and fast for the same keys as last time."""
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
        elif getattr(row, "ndim", 0) == 1:
            return list(np.asanyarray(row) if hasattr(row, "__array__") else row)
        else:
            return list(row) if isinstance(row, list | range) else row
        cells = list(row)
        if not keys or self.are_positions(keys):
            return cells
        places = zip(self.require(), self.in_named(keys), strict=True)
        return {name: cells[at] for name, at in places if at != ABSENT}

    def check_count(self, n_columns: int) -> None:
        n_features = self._schema.n_features
        if n_columns < n_features or (n_columns > n_features and not self._schema.extra_columns):
            raise InputError(f"the input has {n_columns} columns, but the model has {n_features} features")


def _lacking(absent: list[str], others: list[Any], owner: str, row: int | None) -> InputError:
    cause = f"{owner} lacks the feature{'s' * (len(absent) > 1)} {brief_list(absent, 20)}"
    cause += f" (but has {brief_list(others)})" if others else ""
    stems = {name[:at] for name in absent for at, letter in enumerate(name) if letter == "_"}
    if expanded := [key for key in others if isinstance(key, str) and key.replace(" ", "_") in stems]:
        remedy = f"If get_dummies made them, load the model with dummies={expanded!r}"
        return InputError(cause, row=row, feature=absent[0], option="dummies", remedy=remedy)
    advice = "Give each feature as training had it: a one-hot column holds 0 for other labels, never a null"
    return InputError(f"{cause}. {advice}", row=row, feature=absent[0])
