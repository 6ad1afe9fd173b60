"""Checked access to what a parser found: a fault in a file becomes a `ModelError` that names the place."""

from typing import Any, TypeVar

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.readers.parsing._table import Table

T = TypeVar("T")


def damaged(fault: str) -> ModelError:
    return ModelError(f"{fault}: the file is damaged; copy it or save the model again")


def member(owner: dict[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    """A field of a JSON object, which is required unless it has a default."""
    value = owner.get(key, default)
    if not isinstance(value, kind):
        raise damaged(f"the field {key!r} " + ("has the wrong type" if key in owner else "is missing"))
    return value


def strings(owner: dict[str, Any], key: str) -> tuple[str, ...]:
    """An optional list of strings."""
    found = tuple(member(owner, key, list, []))
    if not set(map(type, found)) <= {str}:
        raise damaged(f"the field {key!r} holds something other than strings")
    return found


def labels(values: object, what: str) -> tuple[Label, ...]:
    if not isinstance(values, list) or not set(map(type, values)) <= {str, int, float, bool}:
        raise damaged(f"{what} is not a list of strings and numbers")
    return tuple(values)


def count(owner: dict[str, Any], key: str, limit: int, default: int | None = None) -> int:
    """A whole number from 0 to `limit`, which may be written as a string."""
    value = owner.get(key, default)
    if isinstance(value, str) and len(value) < 20 and value.removeprefix("-").isdecimal():
        value = int(value)
    if not isinstance(value, int):
        raise damaged(f"the field {key!r} " + ("is not a whole number" if key in owner else "is missing"))
    if not 0 <= value <= limit:
        raise ModelError(f"{key!r} is {value}, outside 0 to {limit:,}: the file is damaged or past a limit")
    return value


class Field:
    """One field of a table: its `values` in file order, and how many of them each row has."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, self.noun = name, table.noun
        self.values, self.rows, sizes = table.pop(name)
        self.sizes = np.zeros(table.n_rows, np.int64)
        self.sizes[self.rows] = sizes
        if np.count_nonzero(occurrences := np.bincount(self.rows)) != len(self.rows):
            raise damaged(f"{self.noun} {occurrences.argmax()} has {name!r} twice")

    def sized(self, expected: Array | int) -> Array:
        """The values, if each row has the expected number."""
        wrong = self.sizes != expected
        if wrong.any():
            row = wrong.argmax()
            if row not in self.rows:
                raise damaged(f"{self.noun} {row} has no {self.name!r}")
            needed = expected if isinstance(expected, int) else expected[row]
            raise damaged(f"{self.noun} {row} has {self.sizes[row]} values of {self.name!r}, not {needed}")
        return self.values

    def optional(self, expected: Array | int) -> Array | None:
        """Like `sized`, but None if no row has the field."""
        return self.sized(expected) if len(self.rows) else None

    def by_row(self, default: int) -> Array:
        """One value for each row, for a field that holds one number and that rows may lack."""
        self.sized(np.minimum(self.sizes, 1))
        found = np.full(len(self.sizes), default, self.values.dtype)
        found[self.rows[self.sizes[self.rows] > 0]] = self.values
        return found


def check_numbering(numbers: Array, first: int = 0) -> None:
    wrong = numbers != first + np.arange(len(numbers))
    if wrong.any():
        raise damaged(f"tree {wrong.argmax()} is numbered {numbers[wrong.argmax()]}")


def features_among(indices: Array, n_features: int) -> set[int]:
    """The distinct valid features. `Forest` refuses any other, and names its tree."""
    return set(np.flatnonzero(np.bincount(indices[(indices >= 0) & (indices < n_features)])).tolist())


def even_rounds(n_trees: int, per_round: int) -> Array:
    """`iteration_starts` for rounds of one size."""
    if per_round < 1 or n_trees % per_round:
        raise damaged(f"{n_trees} trees do not make whole rounds of {per_round}")
    return np.arange(0, n_trees + 1, per_round, dtype=np.int64)
