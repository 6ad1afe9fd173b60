"""`Columns`: what one transformer hands to the next, and the few things that transformers do to it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import UNSEEN_CODE, Label
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.arithmetic import Arithmetic, Cast, Operation, Rule
from leaves_py.forest.steps.choices import Equal, Replace, TypeCharacter
from leaves_py.forest.trees import above
from leaves_py.readers.steps.draft import Column, Draft, lookup
from leaves_py.readers.steps.features import as_float, is_null


class Encoding(NamedTuple):
    """The number that each label becomes. A `null` or an `unseen` of None is an error."""

    values: Mapping[Label | None, float]  # with None only if training saw it as a label
    null: float | None
    unseen: float | None
    joins_words: bool = False

    @classmethod
    def of(cls, labels: Iterable[Label | None], values: Iterable[float], unseen: float | None) -> "Encoding":
        """NaN may be among the labels. If it is not, a null is None, or failing that unseen."""
        pairs = list(zip(labels, values, strict=False))
        known = {label: value for label, value in pairs if label == label}
        return cls(known, next((v for label, v in pairs if label != label), known.get(None, unseen)), unseen)

    def then(self, change: Callable[[float], float]) -> "Encoding":
        null, unseen = (None if value is None else change(value) for value in (self.null, self.unseen))
        values = {label: change(value) for label, value in self.values.items()}
        return self._replace(values=values, null=null, unseen=unseen)


@dataclass(frozen=True)
class Columns:
    draft: Draft
    each: Sequence[Column]
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.each)

    @property
    def are_raw(self) -> bool:
        return all(column.origin is None for column in self.each)

    @property
    def names(self) -> list[str | None]:
        return [column.name for column in self.each]

    def named(self, names: Iterable[str | None]) -> "Columns":
        return replace(
            self, each=[one._replace(name=name) for one, name in zip(self.each, names, strict=True)]
        )

    def take(self, places: Iterable[int]) -> "Columns":
        each = [self.each[place] for place in places]
        self.draft.spend(len(each))
        return replace(self, each=each)

    def beside(self, *others: "Columns") -> "Columns":
        self.draft.spend(sum(map(len, others)))
        return replace(self, each=[column for part in (self, *others) for column in part.each])

    def put(self, places: Iterable[int], others: "Columns") -> "Columns":
        each = list(self.each)
        for place, column in zip(places, others.each, strict=True):
            each[place] = column
        return replace(self, each=each)

    def _made(self, make: Callable[[Array], Step], **changes: Any) -> "Columns":
        if not self.each:
            return self
        origin = self.draft.origin(self.each, make)
        each = [one._replace(origin=origin, own=own, **changes) for own, one in enumerate(self.each)]
        return replace(self, each=each)

    def use_as_numbers(self) -> None:
        for column in self.each:
            column.feature.is_number |= column.intact

    def refuse_nulls(self) -> None:
        self.draft.guards += self.each

    def cast(self, rule: Rule, layout: Literal["sparse", "dense"] | None = None) -> "Columns":
        """Labels survive this."""
        zeros: Any = {"sparse": "absent", "dense": "stored", None: "as before"}[layout]
        found = self._made(lambda source: Cast(source=source, rule=rule, zeros=zeros))
        return found if layout is None else replace(found, sparse=layout == "sparse")

    def computed(self, kind: Callable[..., Step], **fields: Any) -> "Columns":
        self.use_as_numbers()
        return self._made(lambda source: kind(source=source, **fields), intact=False, outcomes=None)

    def arithmetic(self, operation: Operation, operand: Any, *, rounded: bool = False) -> "Columns":
        operand = np.full(len(self), operand, np.float64)
        return self.computed(Arithmetic, operation=operation, operand=operand, rounds_operand=rounded)

    def filled(self, hole: Label | None, fills: Sequence[Label | None]) -> "Columns":
        """`hole` may be a null."""
        for column in self.each:
            column.feature.is_filled = True
            if column.intact and hole is not None and not is_null(hole):
                column.feature.holes[hole] = None

        def make(source: Array) -> Step:
            old = np.array([np.nan if is_null(hole) else _number(one, hole) for one in self.each], float)
            if not is_null(hole):
                old[np.isnan(old)] = np.inf  # text, which a column of numbers cannot hold
            new = np.array([_filling(one, fill) for one, fill in zip(self.each, fills, strict=True)], float)
            return Replace(source=source, low=old, high=old, new=new)

        found = self._made(make)
        each = [
            one if one.outcomes is None else one._replace(outcomes=np.append(one.outcomes, as_float(fill)))
            for one, fill in zip(found.each, fills, strict=True)
        ]
        return replace(found, each=each)

    def flagged(self, hole: Label | None) -> "Columns":
        """Whether each value is `hole`, which may be a null. Any column may be asked, of labels or not."""
        values = {} if is_null(hole) else {hole: 1.0}
        self.filled(hole, [hole] * len(self))
        return self._looked_up([Encoding(values, float(is_null(hole)), 0.0)] * len(self), "?")

    def encoded(self, encodings: Sequence[Encoding], dtype: TypeCharacter | None = "d") -> "Columns":
        for column, encoding in zip(self.each, encodings, strict=True):
            if column.intact:
                column.feature.meet(encoding.values, strict=encoding.unseen is None)
                column.feature.joins_words |= encoding.joins_words
        wary = [place for place, one in enumerate(encodings) if one.null is None or one.unseen is None]
        self.take(wary)._looked_up([encodings[i].then(lambda _: 0) for i in wary], "d").refuse_nulls()
        return self._looked_up(encodings, dtype)

    def _looked_up(self, encodings: Sequence[Encoding], dtype: TypeCharacter | None) -> "Columns":
        nulls = [as_float(encoding.null) for encoding in encodings]
        found = self._made(
            lambda source: lookup(source, list(map(_table, self.each, encodings)), nulls, dtype), intact=False
        )
        each = [
            column._replace(outcomes=np.array([*values.values(), as_float(null), as_float(unseen)]))
            for column, (values, null, unseen, _) in zip(found.each, encodings, strict=True)
        ]
        return replace(found, each=each)

    def one_hot(self, indices: Sequence[Sequence[int]], dtype: TypeCharacter | None) -> "Columns":
        """For each column, one for each of its indices: 1 where it holds that number."""
        spread = self.take(place for place, own in enumerate(indices) for _ in own)
        index = np.array([index for own in indices for index in own], np.float64)
        return spread._made(
            lambda source: Equal(source=source, index=index, dtype=dtype), outcomes=np.array([0.0, 1.0])
        )


def _number(column: Column, label: Label | None) -> float:
    return column.feature.number(label) if column.intact else as_float(label)


def _filling(column: Column, fill: Label | None) -> float:
    """A label that no encoder knows is filled in as an unseen one."""
    number, codes = _number(column, fill), column.feature.codes if column.intact else None
    return UNSEEN_CODE if codes is not None and math.isnan(number) and not is_null(fill) else number


def _table(column: Column, encoding: Encoding) -> tuple[Array, Array]:
    coded, entries = column.intact and column.feature.codes is not None, encoding.values
    if coded and column.feature.sees_none:
        entries = {None: as_float(encoding.null), **entries}
    keys, firsts = np.unique(
        np.array([_number(column, label) for label in entries], float), return_index=True
    )
    keys, values = keys[np.isfinite(keys)], np.array(list(entries.values()), float)[firsts[np.isfinite(keys)]]
    # Each label has a stretch of its own, and the stretches between them are unseen. A code has a whole
    # unit, so that neighbours merge in a split's set.
    edges = np.union1d(keys, keys + 1 if coded else above(keys))
    found = np.full(len(edges) + 1, as_float(encoding.unseen))
    found[1 + np.searchsorted(edges, keys)] = values
    return edges, found
