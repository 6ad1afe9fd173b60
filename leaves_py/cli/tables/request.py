"""What the user asks of a table, and which of its columns answer."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from leaves_py.cli.tables.files import Partitions
from leaves_py.errors import InputError, brief_list
from leaves_py.model import Model

if TYPE_CHECKING:
    from leaves_py.cli.tables.cells import Cells


class Layout(NamedTuple):
    """Positions among a file's columns, which its partitions follow."""

    features: dict[int, int]  # by the feature's number, in order
    offsets: list[int]
    kept: dict[str, int]

    @property
    def positions(self) -> set[int]:
        return {*self.features.values(), *self.offsets, *self.kept.values()}


def fold(name: str) -> str:
    """A column's name without what people vary freely."""
    return unicodedata.normalize("NFC", name).strip().casefold().replace(" ", "_")


@dataclass(kw_only=True)
class Request:
    """The model that tables are read for, and the user's options."""

    model: Model
    keep: Sequence[str] = ()
    keep_all: bool = False
    base_margin: Sequence[str] = ()
    encoding: str = "utf-8"
    decimal_comma: bool = False
    header: bool | None = None
    skip_lines: int = 0
    empty_rows: Literal["score", "skip"] | None = None
    empty_cells: Literal["label", "missing"] | None = None
    allow_near_labels: bool = False

    notes: list[str] = field(default_factory=list)  # for the user, once the run has succeeded
    # The names that the first file gave, which later ones must repeat.
    _first: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def names(self) -> Sequence[str]:
        """What the columns of `Batch.features` are called."""
        return self.model.feature_names or [f"column {n + 1}" for n in range(self.model.n_features)]

    @cached_property
    def dropped(self) -> frozenset[int]:
        """The features that a pipeline never reads."""
        return frozenset(self.model._ensemble.schema.dropped)

    @cached_property
    def cells(self) -> "list[Cells]":
        """For each feature, the reader of its text. Parquet needs none, and so starts without Polars."""
        from leaves_py.cli.tables.cells import readers

        return readers(self)

    def layout(
        self,
        columns: Sequence[str],
        partitions: Partitions,
        *,
        named: bool = True,
        index: Collection[int] = (),
    ) -> Layout:
        """`named` is false if the file has no header. By position, its `index` columns are no features."""
        finder = _Finder(columns, partitions, self.names)
        kept = finder.typed(self.keep, "to keep")
        offsets = finder.typed(self.base_margin, "for --base-margin")
        if named and self.model.feature_names is not None:
            features = self._by_name(finder)
        else:
            free = [n for n, name in enumerate(columns) if name.strip() and n not in (*index, *offsets)]
            features = dict(enumerate(self._in_order(free, kept, len(columns))))
            if named:
                self._note_order([columns[position] for position in features.values()])
        if self.keep_all:
            kept = [
                position
                for position, name in enumerate(finder.columns)
                if name.strip() and not name.startswith("__index_level_")
            ]
        return Layout(features, offsets, self._named(kept, finder.columns))

    def _by_name(self, finder: "_Finder") -> dict[int, int]:
        found = {n: finder.find(name) for n, name in enumerate(self.names) if n not in self.dropped}
        features = {feature: position for feature, position in found.items() if position is not None}
        names = self.model._encoder.names
        if absent := [self.names[feature] for feature in sorted(found.keys() - features - names.optional)]:
            error = finder.lacking(absent, "for the model")
            try:
                names.find(finder.columns)
            except InputError as own:  # the library may know why
                error = InputError(error.cause, option=own.option, remedy=own.remedy)
            raise error
        return features

    def _in_order(self, free: list[int], kept: list[int], n_columns: int) -> list[int]:
        n_features = self.model.n_features
        for chosen in (free, sorted(set(free) - set(kept))):
            if len(chosen) == n_features:
                return chosen
        aside = " besides its index, offsets and columns without a name" * (len(free) < n_columns)
        remedy = "set the others aside with --keep" if len(free) > n_features else "add those that it lacks"
        if self.header is not False:
            remedy += ", or name the model's features with --feature-names"
        raise InputError(
            f"the table has {len(free)} columns{aside} and the model takes {n_features}, by position; "
            + remedy
        )

    def _note_order(self, names: list[str]) -> None:
        first = self._first.setdefault("features", names)
        remedy = "--feature-names matches them by name"
        if list(map(fold, first)) != list(map(fold, names)):
            raise InputError(
                f"the model takes columns by position, and this file has {brief_list(names)} where the first "
                f"has {brief_list(first)}; {remedy}"
            )
        if first is names:
            self.notes.append(
                f"the model has no feature names, so it took {brief_list(names)} by position; {remedy}"
            )

    def _named(self, kept: list[int], columns: Sequence[str]) -> dict[str, int]:
        """The kept columns in the order and spelling of the first file."""
        names = [columns[position].strip() for position in dict.fromkeys(kept)]
        first = self._first.setdefault("kept", names)
        found = dict(zip(names, dict.fromkeys(kept), strict=True))
        if len(found) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"the table has two columns called {twice!r}; choose others to --keep")
        if not self.keep_all and len(first) == len(found):
            return dict(zip(first, found.values(), strict=True))
        if odd := sorted(found.keys() ^ set(first)):
            raise InputError(
                f"either this file or the first lacks the column {brief_list(odd)}; "
                "use --keep to name columns that every file has"
            )
        return {name: found[name] for name in first}


class _Finder:
    """Finds columns by their names, or else by names that differ only as `fold` allows."""

    def __init__(self, columns: Sequence[str], partitions: Partitions, features: Sequence[str]) -> None:
        self._features = set(features)
        self._places = defaultdict(list)
        for position, column in enumerate(columns):
            self._places[fold(column)].append(position)
        self.columns = list(columns)
        for key in partitions:
            hidden = fold(key) in self._places  # the file's own column comes first
            self._places.setdefault(fold(key), [len(self.columns)])
            self.columns.append("" if hidden else key)

    def find(self, name: str) -> int | None:
        alike, features = self._places.get(fold(name), []), self._features
        found = [position for position in alike if self.columns[position] == name]
        found = found or [n for n in alike if name not in features or self.columns[n] not in features]
        if len(found) > 1:
            raise InputError(f"columns {found[0] + 1} and {found[1] + 1} are both called {name!r}")
        return found[0] if found else None

    def lacking(self, names: Sequence[str], purpose: str) -> InputError:
        return InputError(
            f"the table has no column {brief_list(names)} {purpose}; it has {brief_list(self.columns)}"
        )

    def typed(self, values: Sequence[str], purpose: str) -> list[int]:
        """The values of an option, each a name or several with commas between."""
        lists = ([value] if fold(value) in self._places else value.split(",") for value in values)
        found = [(name, self.find(name)) for names in lists for name in names]
        if absent := [name for name, position in found if position is None]:
            raise self.lacking(absent, purpose)
        return [position for _, position in found if position is not None]
