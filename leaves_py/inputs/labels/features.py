"""Decides how each feature of a model is read, and where its values go."""

from collections.abc import Mapping
from functools import partial
from math import nan

import numpy as np

from leaves_py.errors import InputError, brief, brief_list
from leaves_py.forest.arrays import Array
from leaves_py.forest.labels import NOT_A_TIME
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import UNSEEN_CODE, Label, Labels, Schema
from leaves_py.inputs.labels._coder import Coder, Layout
from leaves_py.inputs.labels.matching import Matcher
from leaves_py.inputs.names import Names
from leaves_py.inputs.values import EMPTY, TEXT, BadValue, ask_for_labels
from leaves_py.runtime.lazy import cached_property, importing

NUMERIC, COMPLETE = Coder("numeric"), Coder("numeric", complete=True)
MAX_LAYOUTS = 256
MAX_SHOWN = 2000  # characters of labels that a message gives in full, to be pasted


def kind_of(labels: Labels | None) -> str:
    if not isinstance(labels, tuple):
        return "numeric" if labels is None else {"hashed": "str", "bare codes": "codes"}.get(labels, labels)
    kinds = {type(label).__name__.lower() for label in labels if label != NOT_A_TIME} or {"str"}
    return kinds.pop() if len(kinds) == 1 else "float" if kinds <= {"int", "float", "bool"} else "mixed"


def describe(names: tuple[str, ...] | None, fault: BadValue, feature: int, coder: Coder) -> InputError:
    return fault.error(feature if names is None else names[feature], coder.kind, coder.labels)


class Features:
    """Everything here is worked out on first use, so that loading a model pays for none of it."""

    def __init__(self, schema: Schema, reading: Reading, used: Array) -> None:
        self.schema, self._reading, self._used = schema, reading, used
        self.names = Names(schema)
        self._coders: dict[tuple[object, ...], Coder] = {}
        self._layouts: dict[bytes, Layout] = {}

    @cached_property
    def recodes_arrays(self) -> bool:
        """Whether the numbers in an array can be labels, rather than what the trees see."""
        schema = self.schema
        return schema.labels_by_position and any(
            labels == "hashed" or (isinstance(labels, tuple) and not self._takes_codes_too(feature, labels))
            for feature, labels in schema.categories.items()
        )

    def _takes_codes_too(self, feature: int, labels: tuple[Label, ...]) -> bool:
        return kind_of(labels) == "str" and feature not in self._rules["coded_unseen"]

    @cached_property
    def _rules(self) -> dict[str, frozenset[int]]:
        fields = "dropped", "complete", "coded_unseen", "joined_labels", "null_categories"
        return {name: frozenset(getattr(self.schema, name)) for name in fields}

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

    def label_coders(self) -> dict[int, Coder]:
        """Those of the features whose labels are known."""
        return {i: self._coder(i, labels) for i, labels in self.shown.items() if isinstance(labels, tuple)}

    @cached_property
    def positional(self) -> Layout:
        """For arrays and lists."""
        coders = {}
        for feature, labels in self.schema.categories.items():
            if not self.schema.labels_by_position or labels == "unknown":
                coders[feature] = self._coder(feature, "codes")
            else:
                both = isinstance(labels, tuple) and self._takes_codes_too(feature, labels)
                coders[feature] = self._coder(feature, labels, "codes" if both else None)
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
                coders[feature] = self._coder(feature, ways[0])
            elif self.places[feature] < 0:
                coders[feature] = None
            elif evidence.get(feature) != EMPTY:  # a column of missing values reads alike in every way
                unknown.append(feature)
        if unknown:
            raise self._ask_for_labels(unknown, evidence)
        return self._layout(coders)

    def _layout(self, special: Mapping[int, Coder | None]) -> Layout:
        schema = self.schema
        coders: list[Coder | None] = [NUMERIC] * schema.n_features
        for chosen in (dict.fromkeys(schema.complete, COMPLETE), special, dict.fromkeys(schema.dropped)):
            for feature, coder in chosen.items():
                coders[feature] = coder
        explain = partial(describe, schema.feature_names)
        return Layout(coders, self.places, len(self.kept), dict(schema.defaults), explain)

    def _coder(self, feature: int, labels: Labels | None, kind: str | None = None) -> Coder:
        """Features with the same labels and rules share one."""
        rules = frozenset(name for name, features in self._rules.items() if feature in features)
        key = labels, kind or kind_of(labels), rules
        if (coder := self._coders.get(key)) is None:
            coder = self._coders[key] = self._new_coder(*key)
        return coder

    def _new_coder(self, labels: Labels | None, kind: str, rules: frozenset[str]) -> Coder:
        complete = "complete" in rules
        if labels == "hashed":
            with importing:
                from leaves_py.inputs.derived.hashing import hash_of

            return Coder(kind, complete=complete, hash_of=hash_of)
        if not isinstance(labels, tuple):
            return Coder(kind, complete=complete, refuses_categories=labels == "bare codes")
        codes = np.arange(len(labels), dtype=self._reading.precision)
        if not self._reading.codes_can_be_missing:
            clash = codes == self._reading.missing
            codes[clash] = np.nextafter(codes[clash], np.inf)
        usual = nan if self.schema.unseen == "missing" else None
        return Coder(
            kind,
            labels,
            codes.tolist(),
            unseen_code=UNSEEN_CODE if "coded_unseen" in rules else usual,
            null_code=len(labels) if "null_categories" in rules else nan,
            complete=complete,
            missing=self._reading.missing,
            joins_words="joined_labels" in rules,
        )

    def key(self, feature: int) -> str | int:
        """What users call a feature."""
        return feature if self.schema.feature_names is None else self.schema.feature_names[feature]

    def _ask_for_labels(self, features: list[int], evidence: Mapping[int, int]) -> InputError:
        for feature in features:
            key, labels = self.key(feature), self.shown[feature]
            if isinstance(labels, tuple) and evidence[feature] != TEXT:
                return InputError(
                    f"the feature {key!r} holds numbers, but its labels are strings, such as "
                    + brief_list(labels),
                    feature=key,
                    option="categories",
                    remedy="Pass labels, or load with categories= if these are not its labels",
                )
        keys = [self.key(feature) for feature in features]
        remedy = ask_for_labels(keys[0])
        if likeliest := self._matcher and self._matcher.likeliest():
            guess = {self.key(feature): list(labels) for feature, labels in likeliest.items()}
            shown = text if len(text := repr(guess)) <= MAX_SHOWN else brief(guess)
            remedy += f". If the categorical features were the category columns, they are {shown}"
        cause = f"the model file does not tell the category labels of {brief_list(keys)}"
        return InputError(cause, feature=keys[0], option="categories", remedy=remedy)
