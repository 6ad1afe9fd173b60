"""What every table reader is given and gives back, and how its columns are matched to the features."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from leaves_py.errors import InputError
from leaves_py.model import Model


class Batch(NamedTuple):
    features: pl.DataFrame
    kept: list[pl.Series]
    place: Callable[[int], str]  # a row of the batch, as the user would find it: "line 12"


# Parses one batch, on any thread.
Job: TypeAlias = Callable[[], Batch]


class Layout(NamedTuple):
    """Positions among a table's columns."""

    features: list[int]  # in the model's order
    kept: list[int]


def fold(name: str) -> str:
    """A column's name without what people vary freely."""
    return unicodedata.normalize("NFC", name).strip().casefold().replace(" ", "_")


def listed(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The model that a table is read for, and the user's options."""

    model: Model
    keep: tuple[str, ...] = ()
    keep_all: bool = False
    encoding: str = "utf-8"
    decimal_comma: bool = False
    header: bool | None = None
    empty_rows: Literal["score", "skip"] | None = None
    allow_near_labels: bool = False

    @cached_property
    def names(self) -> Sequence[str]:
        """What the columns of `Batch.features` are called."""
        return self.model.feature_names or [f"column {n + 1}" for n in range(self.model.n_features)]

    def layout(self, columns: Sequence[str], *, by_position: bool = False) -> Layout:
        places = defaultdict(list)
        for position, column in enumerate(columns):
            places[fold(column)].append(position)
        features = set(self.names)

        def find(name: str) -> int | None:
            alike = places.get(fold(name), [])
            found = [position for position in alike if columns[position] == name]
            found = found or [p for p in alike if name not in features or columns[p] not in features]
            if len(found) > 1:
                raise InputError(f"columns {found[0] + 1} and {found[1] + 1} are both called {name!r}")
            return found[0] if found else None

        def find_all(names: Sequence[str], purpose: str) -> list[int]:
            found = [find(name) for name in names]
            if absent := [name for name, position in zip(names, found, strict=True) if position is None]:
                raise InputError(
                    f"the table has no column {listed(absent)} {purpose}; it has {listed(columns)}"
                )
            return [position for position in found if position is not None]

        keep = [
            name for names in self.keep for name in ([names] if fold(names) in places else names.split(","))
        ]
        kept = list(dict.fromkeys(find_all(keep, "to keep")))
        if by_position or self.model.feature_names is None:
            chosen = self._in_order(len(columns), kept)
        else:
            chosen = find_all(self.names, "for the model")
        return Layout(chosen, [n for n, column in enumerate(columns) if column] if self.keep_all else kept)

    def _in_order(self, n_columns: int, kept: list[int]) -> list[int]:
        n_features = self.model.n_features
        for chosen in (range(n_columns), sorted(set(range(n_columns)) - set(kept))):
            if len(chosen) == n_features:
                return list(chosen)
        raise InputError(
            f"the table has {n_columns} columns and the model takes {n_features}, by position; "
            "name its features with --feature-names, or set the others aside with --keep"
        )
