"""`preprocess=` and `dummies=`: transformers that were saved apart from their model.

Nothing lists the raw columns, so each is made when a transformer, or the model, first names it.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from leaves_py.errors import InputError, brief_list
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.schema import Label
from leaves_py.inputs.names import Names
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.columns import Columns, Encoding
from leaves_py.readers.steps.compose import chain, flattened, inputs_of
from leaves_py.readers.steps.draft import Column, Draft
from leaves_py.readers.steps.features import Feature
from leaves_py.readers.steps.feeding import behind

Loose = Part | Mapping[str, Part]
_NAME_THEM = "Load the model with feature_names=[...], or give the transformer as {column: transformer}"


def with_preprocess(ensemble: Ensemble, given: Sequence[Loose], dummies: Sequence[str]) -> Ensemble:
    steps = [_by_column(step) or step for step in given]
    if not (steps or dummies):
        return ensemble
    schema = ensemble.schema
    taken = [inputs_of(flattened(step)) if isinstance(step, Part) else None for step in steps]
    # A transformer without names that is as wide as the model has the columns of the next that has names.
    whole = [names for names in (*taken, schema.feature_names) if names and len(names) == schema.n_features]
    stated = next((names for names in whole if None not in names), None)
    known = [name for names in taken for name in names or () if name is not None]
    table, wanted = _Table(ensemble, dummies, known), {*known, *dummies, *(schema.feature_names or ())}
    with np.errstate(all="ignore"):
        for step, names in zip(steps, taken, strict=True):
            if isinstance(step, Part):
                table.apply(step, names, stated)
            else:
                for name, member in _needed(step, wanted).items():
                    table.apply_to(name, member)
        return behind(table.for_model(), ensemble, joins_words=schema.joins_words)


def _by_column(step: Loose) -> Mapping[str, Part] | None:
    if isinstance(step, Part) and isinstance(step.value, dict):
        return {key.text(): member for key, member in step.pairs()}
    if not isinstance(step, Part) and (others := [name for name in step if not isinstance(name, str)]):
        raise InputError(
            f"preprocess names columns by text, not by {brief_list(others)}", option="preprocess"
        )
    return None


def _needed(steps: Mapping[str, Part], wanted: set[str]) -> Mapping[str, Part]:
    """A dict of LabelEncoders often holds the target's too, and those of columns that were left out."""
    found = {
        name: step
        for name, step in steps.items()
        if step.class_in("sklearn") != "LabelEncoder" or {name, name.replace(" ", "_")} & wanted
    }
    return found or steps


class _Table:
    """The user's frame, as one transformer after another changes it."""

    def __init__(self, ensemble: Ensemble, dummies: Sequence[str], known: Sequence[str]) -> None:
        self._ensemble, self._draft = ensemble, Draft()
        self._dummies = _dummies(ensemble, dummies, known)
        self._named: dict[str, Column] = {}
        self._raw: dict[str, Column] = {}
        self._ordered: Columns | None = None  # every column, if a transformer has given them an order
        self._order: list[Feature] = []  # the longest that anything takes, which stands for that of training
        self._made: list[tuple[str, Columns]] = []

    def _column(self, name: str) -> Column:
        if name in self._named:
            return self._named[name]
        if name in self._dummies:
            source, encoding = self._dummies[name]
            found = Columns(self._draft, [self._column(source)]).encoded([encoding], "?")
            return found.named([name]).each[0]
        if name not in self._raw:
            self._raw[name] = self._draft.raw([name])[0]
        return self._raw[name]

    def _take(self, names: Sequence[str | None]) -> Columns:
        if self._ordered is not None and list(names) == self._ordered.names:
            return _dense(self._ordered)
        each = [self._column(str(name)) for name in names]
        self._order = max(self._order, list(dict.fromkeys(column.feature for column in each)), key=len)
        return Columns(self._draft, each)

    @property
    def _is_unnamed(self) -> bool:
        return self._ordered is not None and None in self._ordered.names

    def _in_order(self, count: int) -> Columns | None:
        return self._ordered if self._ordered is not None and len(self._ordered) == count else None

    def apply(
        self, step: Part, names: Sequence[str | None] | None, stated: Sequence[str | None] | None
    ) -> None:
        n_features, ordered = self._ensemble.schema.n_features, self._ordered
        if step.class_in("sklearn") == "LabelEncoder":
            raise InputError(
                "a LabelEncoder does not say which column it is for",
                option="preprocess",
                remedy="Give it as {column: encoder}, or as classes= if it encodes the target",
            )
        count = len(names) if names is not None else n_features if ordered is None else len(ordered)
        if names and None not in names and not self._is_unnamed:
            columns = self._take(names)
        elif (found := self._in_order(count)) is not None:
            columns = found
        elif stated and count == n_features and not self._is_unnamed:
            columns = self._take(stated)
        elif not self._made:
            columns = Columns(self._draft, self._draft.raw([None] * count))
        else:
            raise self._unordered(f"the {step.short_name}", count)
        self._change(step, columns)

    def apply_to(self, name: str, step: Part) -> None:
        if self._is_unnamed:
            raise self._unordered(f"the {step.short_name} for {name!r}", 1)
        before = self._ordered
        self._change(step, self._take([name]))
        if before is None and self._ensemble.schema.n_features > 1:
            self._ordered = None

    def _change(self, step: Part, columns: Columns) -> None:
        made = chain(flattened(step), columns, framed=False)
        self._made.append((step.short_name, made))
        sources = {
            source for name in columns.names if name in self._dummies for source in self._dummies[name][:1]
        }
        is_whole = self._named.keys() <= {*columns.names, *sources}
        for name in columns.names:
            self._named.pop(str(name), None)
        self._named |= {column.name: column for column in _dense(made).each if column.name is not None}
        if is_whole:
            self._ordered = made
        elif self._ordered and made.names == columns.names and set(made.names) <= set(self._ordered.names):
            each = [self._named[str(name)] for name in self._ordered.names]
            self._ordered = replace(self._ordered, each=each)
        else:
            self._ordered = None

    def for_model(self) -> Columns:
        schema = self._ensemble.schema
        columns = self._in_order(schema.n_features)
        if schema.feature_names is not None and (columns is not None or not self._is_unnamed):
            keys = [*dict.fromkeys([*self._named, *self._raw, *self._dummies])]
            matches = Names(schema).matches(keys)
            names = [
                keys[own[0]] if own else name for name, own in zip(schema.feature_names, matches, strict=True)
            ]
            if columns is None or not self._is_renamed(columns, names):
                columns = self._take(names)
            columns = _dense(columns)
        if columns is None:
            raise self._unordered("the model", schema.n_features)
        # Scoring without a transformer that was given would be wrong in silence.
        reached = self._draft.origins(columns.each)
        for name, made in self._made:
            if made.each and not any(
                column.origin is None or column.origin in reached for column in made.each
            ):
                raise InputError(
                    f"the model takes none of the columns that the {name} gives"
                    + f": {brief_list(made.names)}" * (None not in made.names),
                    option="preprocess",
                    remedy="Leave it out, or give it as {column: transformer}, as target= or as classes=",
                )
        self._draft.put_first(self._order)
        return columns

    def _is_renamed(self, columns: Columns, names: Sequence[str]) -> bool:
        """Whether the model's names are its own words for these columns, in their order."""
        wanted = set(names)
        if wanted.isdisjoint(columns.names):
            return True
        pairs = zip(columns.names, names, strict=True)
        return all(own == name or not (own in wanted or own in self._raw) for own, name in pairs)

    def _unordered(self, taker: str, count: int) -> InputError:
        given = "" if self._ordered is None else f", where the step before gives {len(self._ordered):,}"
        return InputError(
            f"{taker} takes {count:,} columns{given}, and nothing says which or in what order",
            option="preprocess",
            remedy=_NAME_THEM,
        )


def _dense(columns: Columns) -> Columns:
    """What takes columns by name was given a frame, so the user had made them dense."""
    return columns.cast("each", "dense") if columns.sparse else columns


def _dummies(ensemble: Ensemble, raw: Sequence[str], known: Sequence[str]) -> dict[str, tuple[str, Encoding]]:
    """For each column that `get_dummies` made, its raw column and what that column's labels become."""
    schema, found = ensemble.schema, {}
    joined = schema.feature_names if schema.joins_words else ()
    others = {*raw, *_not_flags(ensemble, known)}
    for source in sorted(raw, key=len, reverse=True):
        texts = {}
        for name in dict.fromkeys((*known, *(schema.feature_names or ()))):
            stem = source.replace(" ", "_") if joined and name not in known else source
            if name.startswith(f"{stem}_") and name not in found and name not in others:
                texts[name] = name[len(stem) + 1 :]
        if not texts:
            raise InputError(
                f"dummies names {source!r}, but no feature's name starts with {source + '_'!r}",
                option="dummies" if schema.feature_names else "feature_names",
                remedy="" if schema.feature_names else "Load the model with feature_names=[...]",
            )
        labels = _labels([text for text in texts.values() if text != "nan"])
        for name, text in texts.items():
            joins = bool(joined) and name not in known
            values: dict[Label | None, float] = {} if text == "nan" else {labels[text]: 1.0}
            found[name] = source, Encoding(values, float(text == "nan"), 0.0, joins_words=joins)
    return found


def _not_flags(ensemble: Ensemble, known: Sequence[str]) -> set[str]:
    """The features that the trees split where no column of zeros and ones would be, such as `city_size`."""
    if not ensemble.is_bare or (names := ensemble.schema.feature_names) is None:
        return set()
    trees = ensemble.forest.trees
    # To set holes apart, trainers split at a huge threshold, or just past the last value.
    outside = (np.abs(trees.threshold - 0.5) > 1.6) & (np.abs(trees.threshold) < 1e30)
    return {names[feature] for feature in np.unique(trees.feature[outside]) if feature < len(names)} - set(
        known
    )


def _labels(texts: Sequence[str]) -> dict[str, Label]:
    """The values that pandas would print as these texts."""
    for kind in (int, float, {"True": True, "False": False}.get):
        with suppress(ValueError):
            if all(str(kind(text)) == text != "None" for text in texts):
                return {text: kind(text) for text in texts}  # type: ignore[misc]
    return {text: text for text in texts}
