"""Works out which features own LightGBM's label lists.

The file keeps one list for each pandas category column, in column order and without names. A list can
belong to a feature that is split as a number, and a categorical feature can have been trained on plain
codes. So the lists are matched by their order, by the values that each feature took in training, and then
by what the input's columns hold.

A set of lists, or of counts of lists, is the bits of an integer.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from operator import or_
from typing import NamedTuple

from leaves_py.forest.schema import Label, Labels, Schema
from leaves_py.inputs.values import CATEGORIES, NUMBERS, TEXT


class Choice(NamedTuple):
    lists: int  # those that the feature may own
    none: bool  # whether it may own none


def narrow(choices: Sequence[Choice], n_lists: int) -> list[Choice] | None:
    """What is left of each choice if every list needs an owner, in order. None if no match exists."""
    before = [1]  # how many lists the features before this one can own
    for lists, none in choices:
        before.append((before[-1] & lists) << 1 | before[-1] * none)
    after = before.pop() & 1 << n_lists  # how many can be owned by here, leaving a match for the rest
    if not after:
        return None
    narrowed = []
    for (lists, none), reached in zip(reversed(choices), reversed(before), strict=True):
        taken, passed = reached & lists & after >> 1, reached & after * none
        narrowed.append(Choice(taken, bool(passed)))
        after = taken | passed
    return narrowed[::-1]


def fewest_labels(info: str) -> float:
    """How long a feature's list must be, from its entry in `feature_infos`."""
    try:
        values = [float(value) for value in info.strip("[]").split(":")]
    except ValueError:  # "none": a constant feature
        return 0
    are_codes = all(value.is_integer() for value in values) and (min(values) >= 0 or info[0] != "[")
    return max(values) + 1 if are_codes else float("inf")


def _long_enough(lists: Sequence[tuple[Label, ...]], size: float) -> int:
    return sum(1 << number for number, labels in enumerate(lists) if len(labels) >= size)


class Matcher:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._lists = schema, schema.unnamed_labels
        self._with_text = self._where(lambda labels: any(isinstance(label, str) for label in labels))
        self._only_text = self._where(lambda labels: {type(label) for label in labels} == {str})
        self._of_codes = self._where(lambda labels: labels == tuple(range(len(labels))))
        self._long_enough = cache(partial(_long_enough, self._lists))
        # Each fallback trusts less: first the user's labels, which may be new ones, then the file's ranges.
        anywhere = [Choice(self._long_enough(0), True)] * schema.n_features
        fitting = [Choice(self._long_enough(fewest_labels(info)), True) for info in schema.feature_infos]
        tries = (own for free in (fitting or anywhere, anywhere) for own in (self._pinned(free), free))
        self.choices = next(filter(None, (narrow(own, len(self._lists)) for own in tries)), None)
        if self.choices and schema.feature_infos:
            self.choices = narrow(self._without_rivals(self.choices), len(self._lists)) or self.choices

    def _without_rivals(self, choices: list[Choice]) -> list[Choice]:
        """Takes lists of numbers from the numeric features that are far less likely to own them.

        Input cannot settle who owns such a list. A categorical feature whose codes fill it beats a numeric
        one that stops short of its end. Where every label equals its code, the owners make no difference.
        """
        declared = self._schema.categories
        if self._of_codes == self._long_enough(0) and self.likeliest():
            return [own if feature in declared else Choice(0, True) for feature, own in enumerate(choices)]
        # A list is filled even without its last tenth, as LightGBM leaves out the rarest codes.
        fills = cache(lambda size: self._where(lambda labels: size >= 0.9 * len(labels)))
        spans = [fills(fewest_labels(info)) for info in self._schema.feature_infos]
        filled = reduce(or_, (choices[feature].lists & spans[feature] for feature in declared), 0)
        return [
            own if feature in declared else Choice(own.lists & (span | ~filled | self._with_text), own.none)
            for feature, (own, span) in enumerate(zip(choices, spans, strict=True))
        ]

    def _pinned(self, free: list[Choice]) -> list[Choice]:
        """A feature whose labels the user gave owns the same list, or else at most one of the same length."""
        pinned = list(free)
        for feature, labels in self._schema.categories.items():
            if isinstance(labels, tuple):
                same = free[feature].lists & self._where(labels.__eq__)
                alike = self._long_enough(len(labels)) & ~self._long_enough(len(labels) + 1)
                pinned[feature] = Choice(same or free[feature].lists & alike, not same)
            elif labels == "codes":
                pinned[feature] = Choice(free[feature].lists & self._of_codes, True)
        return pinned

    def _where(self, test: Callable[[tuple[Label, ...]], bool]) -> int:
        return sum(1 << number for number, labels in enumerate(self._lists) if test(labels))

    def readings(self, evidence: Mapping[int, int]) -> dict[int, list[Labels | None]]:
        """The ways to read each feature that may have labels, given what some columns of the input hold.

        None stands for plain numbers. Evidence that fits no match is set aside from the first feature that
        contradicts the rest, so that reading that feature names the fault.
        """
        if self.choices is None:
            return {}
        choices = self.choices
        if evidence:
            choices = self._with(choices, evidence) or self._with_most(choices, evidence)
        found: dict[int, list[Labels | None]] = {}
        for feature, (lists, none) in enumerate(choices):
            declared = self._schema.categories.get(feature)
            if declared == "unknown" or (lists and declared is None):
                owned = dict.fromkeys(self._lists[j] for j in range(lists.bit_length()) if lists >> j & 1)
                found[feature] = [*owned, *["codes" if declared else None] * none]  # type: ignore[list-item]
        return found

    def _with(self, choices: list[Choice], evidence: Mapping[int, int]) -> list[Choice] | None:
        masks = {TEXT: self._with_text, CATEGORIES: ~self._only_text, NUMBERS: ~self._only_text}
        choices = list(choices)
        for feature, seen in evidence.items():
            lists, none = choices[feature]
            choices[feature] = Choice(lists & masks.get(seen, -1), none and seen not in (TEXT, CATEGORIES))
        return narrow(choices, len(self._lists))

    def _with_most(self, choices: list[Choice], evidence: Mapping[int, int]) -> list[Choice]:
        text = {feature: seen for feature, seen in evidence.items() if seen == TEXT}
        return self._with(choices, text) or choices

    def likeliest(self) -> dict[int, tuple[Label, ...]]:
        """The match that pandas gives by default, if it is possible: a list for each categorical feature."""
        owners = sorted(self._schema.categories)
        if self.choices is None or len(owners) != len(self._lists):
            return {}
        fits = all(self.choices[feature].lists >> j & 1 for j, feature in enumerate(owners))
        return dict(zip(owners, self._lists, strict=True)) if fits else {}
