"""`Feature`: what the steps ask of one raw column, from which follows how it is read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.schema import Label, Labels
from leaves_py.runtime.lazy import cached_property, importing


def is_number(label: Label | None) -> bool:
    return isinstance(label, int | float)


def is_null(label: Label | None) -> bool:
    return label is None or label != label


def as_float(label: Label | None) -> float:
    return float(label) if isinstance(label, int | float) and abs(label) < 10**308 else math.nan


@dataclass(eq=False)
class Feature:
    """The fields grow while transformers are read. The rest may be used only after that."""

    name: str | None
    is_read: bool = False
    is_number: bool = False  # whether its values are used as they are
    sees_none: bool = False  # whether None was a label in training
    is_filled: bool = False  # whether an imputer sees it
    is_optional: bool = False  # whether it is a number that a row may lack, as a sparse matrix lacks zeros
    joins_words: bool = False  # whether the text "a b" is the label "a_b"
    defaults: list[float] = field(default_factory=list)  # what each reader takes if a row lacks it
    known: dict[Label, None] = field(default_factory=dict)  # the labels that any encoder knows
    allowed: set[Label] | None = None  # those that every encoder knows which refuses all others
    holes: dict[Label, None] = field(default_factory=dict)  # labels that an imputer replaces
    marker: Labels | None = None  # in place of labels, for a model that reads the column by itself

    def meet(self, labels: Iterable[Label | None], *, strict: bool) -> None:
        own = dict.fromkeys(labels)
        self.sees_none |= None in own
        found = {label: None for label in own if label is not None}
        self.known |= found
        if strict:
            self.allowed = set(found) if self.allowed is None else self.allowed & set(found)

    @property
    def default(self) -> float | None:
        """None if a row must have the feature: no one value would do what leaving it out does."""
        found = np.unique(self.defaults or [0.0] * self.is_optional).tolist()
        return found[0] if len(found) == 1 and not (self.is_filled and math.isnan(found[0])) else None

    @cached_property
    def labels(self) -> Labels | None:
        """What the schema says of the feature."""
        clash = self.is_number and not all(map(is_number, self.known))
        if clash or (self.marker and (self.is_number if self.marker == "hashed" else self.known)):
            raise ModelError(
                f"one part of the model reads the column {self.name!r} as labels, and another as numbers "
                "or as codes whose labels it does not hold. Load the parts one by one, with categories= "
                "where they ask for it"
            )
        if self.marker or not (self.known or self.sees_none):
            return self.marker
        if self.is_number and self.allowed is None:
            return None
        kept = (label for label in self.known if self.allowed is None or label in self.allowed)
        return tuple(dict.fromkeys(map(self._spelled, (*kept, *self.holes))))

    @cached_property
    def codes(self) -> dict[Label | None, int] | None:
        """By label, if the steps see codes rather than numbers or hashes."""
        if not isinstance(self.labels, tuple) or self.is_number:
            return None
        return {label: code for code, label in enumerate((*self.labels, None))}

    def _spelled(self, label: Label) -> Label:
        return label.replace(" ", "_") if self.joins_words and isinstance(label, str) else label

    def number(self, label: Label | None) -> float:
        """What stands for a label among the steps, or NaN if nothing does."""
        if self.codes is not None:
            return self.codes.get(label and self._spelled(label), math.nan)
        return hash_of(label) if self.labels == "hashed" else as_float(label)


def hash_of(label: Label | None) -> float:
    """CatBoost's, or NaN for what it takes for no label."""
    with importing:
        from leaves_py.inputs.derived import hashing

    return hashing.hash_of(label, 0) if isinstance(label, str) or as_float(label).is_integer() else math.nan  # type: ignore[arg-type]
