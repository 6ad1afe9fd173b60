"""Decides how each feature of a model is read, and where its values go."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Label, Labels, Schema
from leaves_py.inputs.labels._coder import Coder, Layout
from leaves_py.inputs.labels.matching import Matcher
from leaves_py.inputs.names import Names
from leaves_py.inputs.values import EMPTY, TEXT, BadValue, brief, listed

NUMERIC, CODES = Coder("numeric"), Coder("codes")
MAX_LAYOUTS = 256


def kind_of(labels: Labels | None) -> str:
    if not isinstance(labels, tuple):
        return "numeric" if labels is None else "str" if labels == "hashed" else labels
    kinds = {type(label).__name__ for label in labels} or {"str"}
    return kinds.pop() if len(kinds) == 1 else "mixed" if "str" in kinds else "float"


def describe(names: tuple[str, ...] | None, fault: BadValue, feature: int, coder: Coder) -> InputError:
    place = f"feature {feature}" if names is None else f"the feature {names[feature]!r}"
    return InputError(fault.message(place, coder.kind, coder.labels))


class Features:
    """Everything here is worked out on first use, so that loading a model pays for none of it."""

    def __init__(self, schema: Schema, reading: Reading, used: Array) -> None:
        self.schema, self._reading, self._used = schema, reading, used
        self.names = Names(schema)
        self._coders: dict[Labels | None, Coder] = {None: NUMERIC, "codes": CODES}
        self._layouts: dict[bytes, Layout] = {}

    @cached_property
    def kept(self) -> Array:
        """The features whose values are needed, ascending."""
        return self._reading.features_behind(self._used)

    @cached_property
    def places(self) -> Array:
        """For each feature, its position in `kept`, or -1."""
        places = np.full(self.schema.n_features, -1, np.int32)
        places[self.kept] = np.arange(len(self.kept))
        return places

    @cached_property
    def _matcher(self) -> Matcher | None:
        return Matcher(self.schema) if self.schema.unnamed_labels else None

    def _readings(self, evidence: Mapping[int, int]) -> dict[int, list[Labels | None]]:
        """The possible ways to read each feature that may not be a plain number."""
        declared = {feature: [labels] for feature, labels in self.schema.categories.items()}
        matched = {} if self._matcher is None else self._matcher.readings(evidence)
        return dict(sorted((declared | matched).items()))  # type: ignore[arg-type]

    @cached_property
    def undecided(self) -> tuple[int, ...]:
        """The features whose labels depend on what the input's columns hold."""
        return tuple(feature for feature, ways in self._readings({}).items() if len(ways) > 1)

    @cached_property
    def shown(self) -> dict[int, Labels | None]:
        """The labels to show to users. Input confirms or refutes a guess at strings, but not at numbers."""
        likeliest = {} if self._matcher is None else self._matcher.likeliest()
        if any(
            kind_of(labels) != "str" for feature, labels in likeliest.items() if feature in self.undecided
        ):
            likeliest = {}
        return {
            feature: ways[0] if len(ways) == 1 else likeliest.get(feature) if likeliest else "unknown"
            for feature, ways in self._readings({}).items()
        }

    @cached_property
    def positional(self) -> Layout:
        """For arrays and lists."""
        coders = dict.fromkeys(self.schema.categories, CODES)
        for feature, labels in self.schema.categories.items() if self.schema.labels_by_position else ():
            if isinstance(labels, tuple) and kind_of(labels) == "str":
                coders[feature] = self._new_coder(labels, "codes")  # takes both
            elif labels != "unknown":
                coders[feature] = self._coder(labels)
        return self._layout(coders)

    def named(self, seen: bytes) -> Layout:
        """For frames and dicts, given what the columns of the `undecided` features hold."""
        if (layout := self._layouts.get(seen)) is None:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[seen] = self._named(seen)
        return layout

    def _named(self, seen: bytes) -> Layout:
        evidence = dict(zip(self.undecided, seen, strict=True))
        coders: dict[int, Coder | None] = {}
        unknown = []
        for feature, ways in self._readings(evidence).items():
            if len(ways) == 1 and ways != ["unknown"]:
                coders[feature] = self._coder(ways[0])
            elif self.places[feature] < 0:
                coders[feature] = None
            elif evidence.get(feature) != EMPTY:  # a column of missing values reads alike in every way
                unknown.append(feature)
        if unknown:
            raise InputError(self._ask_for_labels(unknown, evidence))
        return self._layout(coders)

    def _layout(self, special: Mapping[int, Coder | None]) -> Layout:
        coders: list[Coder | None] = [NUMERIC] * self.schema.n_features
        nulls = set(self.schema.null_categories)
        for feature, coder in special.items():
            if coder is not None and feature in nulls:
                coder = self._new_coder(coder.labels, coder.kind)  # other features may share the first
                coder.null_code = len(coder.labels)
            coders[feature] = coder
        return Layout(coders, self.places, len(self.kept), partial(describe, self.schema.feature_names))

    def _coder(self, labels: Labels | None) -> Coder:
        if (coder := self._coders.get(labels)) is None:
            coder = self._coders[labels] = self._new_coder(labels, kind_of(labels))
        return coder

    def _new_coder(self, labels: Labels | None, kind: str) -> Coder:
        if not isinstance(labels, tuple):
            from leaves_py.inputs.derived.hashing import hash_of

            return Coder(kind, hash_of=hash_of)
        codes = np.arange(len(labels), dtype=self._reading.precision)
        if not self._reading.codes_can_be_missing:
            clash = codes == self._reading.missing
            codes[clash] = np.nextafter(codes[clash], np.inf)
        return Coder(kind, labels, codes.tolist(), self.schema.unseen, self._reading.missing)

    def key(self, feature: int) -> str | int:
        """What users call a feature."""
        return feature if self.schema.feature_names is None else self.schema.feature_names[feature]

    def _ask_for_labels(self, features: list[int], evidence: Mapping[int, int]) -> str:
        for feature in features:
            labels = self.shown[feature]
            if isinstance(labels, tuple) and evidence[feature] != TEXT:
                return (
                    f"the feature {self.key(feature)!r} holds numbers, but its labels are strings, such as "
                    f"{listed(labels)}. Pass labels, or load with categories= if these are not its labels"
                )
        keys = [self.key(feature) for feature in features]
        message = (
            f"the model file does not tell the category labels of {listed(keys)}. Load it with "
            f"categories={{{keys[0]!r}: [its labels in training order], ...}}, giving range(n) for a column "
            "of plain codes, or pass an array of codes"
        )
        likeliest: Mapping[int, tuple[Label, ...]] = self._matcher.likeliest() if self._matcher else {}
        if likeliest:
            guess = {self.key(feature): list(labels) for feature, labels in likeliest.items()}
            return (
                f"{message}. If the categorical features were the category columns, they are {brief(guess)}"
            )
        return message
