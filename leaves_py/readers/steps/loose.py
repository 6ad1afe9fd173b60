"""`preprocess=` and `dummies=`: transformers that were saved apart from their model.

Nothing lists the raw columns, so each is made when a transformer, or the model, first names it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leaves_py.errors import InputError, brief_list
from leaves_py.forest.ensemble import Ensemble
from leaves_py.inputs.names import Names
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.columns import Columns
from leaves_py.readers.steps.compose import chain, flattened, inputs_of
from leaves_py.readers.steps.draft import Column, Draft
from leaves_py.readers.steps.dummies import Dummies, read_dummies
from leaves_py.readers.steps.features import Feature
from leaves_py.readers.steps.feeding import behind

Loose = Part | Mapping[str, Part]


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
    scaled = any(names and None in names for names in taken)
    table = _Table(ensemble, read_dummies(ensemble, dummies, known, scaled=scaled) if dummies else {}, known)
    wanted = {*known, *dummies, *(schema.feature_names or ())}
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
        if step.class_in("sklearn") != "LabelEncoder" or {name, _joined(name)} & wanted
    }
    return found or steps


class _Table:
    """The user's frame, as one transformer after another changes it."""

    def __init__(self, ensemble: Ensemble, dummies: Dummies, known: Sequence[str]) -> None:
        self._ensemble, self._dummies, self._draft = ensemble, dummies, Draft()
        self._features = set(map(_joined, ensemble.schema.feature_names or ()))
        self._wanted = self._features.union(map(_joined, known))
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
        made = self._as_the_model_names(chain(flattened(step), columns, framed=False))
        self._made.append((step.short_name, made))
        sources = {self._dummies[name][0] for name in columns.names if name in self._dummies}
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

    def _as_the_model_names(self, made: Columns) -> Columns:
        bare = list(map(_unprefixed, made.names))
        spelled, features = set(map(_joined, bare)), self._features
        fits = features and (spelled <= features or features <= spelled) and len(spelled) == len(bare)
        return made.named(bare) if fits and self._wanted.isdisjoint(map(_joined, made.names)) else made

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
        if columns is None:
            raise self._unordered("the model", schema.n_features)
        if columns.sparse and _was_made_dense(columns, self._ensemble):
            columns = _dense(columns)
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
        if wanted.isdisjoint((*columns.names, *map(_unprefixed, columns.names))):
            return True
        return all(
            name in (own, _unprefixed(own)) or not (wanted & {own, _unprefixed(own)} or own in self._raw)
            for own, name in zip(columns.names, names, strict=True)
        )

    def _unordered(self, taker: str, count: int) -> InputError:
        given = "" if self._ordered is None else f", where the step before gives {len(self._ordered):,}"
        return InputError(
            f"{taker} takes {count:,} columns{given}, and nothing says which or in what order",
            option="preprocess",
            remedy="Load the model with feature_names=[...], or give {column: transformer}",
        )


def _unprefixed(name: str | None) -> str | None:
    """Users often cut off the "branch__" that a ColumnTransformer puts first."""
    return name and name.rpartition("__")[2]


def _joined(name: str | None) -> str | None:
    """As LightGBM spells it."""
    return name and name.replace(" ", "_")


def _dense(columns: Columns) -> Columns:
    """What takes columns by name was given a frame, so the user had made them dense."""
    return columns.cast("each", "dense") if columns.sparse else columns


def _was_made_dense(columns: Columns, ensemble: Ensemble) -> bool:
    """XGBoost reads a sparse matrix's zeros as missing, so its splits on flags show what it was given."""
    flags = [one.outcomes is not None and set(one.outcomes) == {0, 1} for one in columns.each]
    for link in ensemble.head.fed_links():
        trees, reading = link.forest.trees, link.forest.reading
        if reading.absent != 0 and not link.steps and reading.n_columns == len(flags):
            on_flag = np.array(flags)[trees.feature]
            if (on_flag & ((trees.threshold <= 0) | (trees.threshold > 1))).any():  # parts no 0 from a 1
                return False
            if (on_flag & ~trees.default_left).any():  # parts no hole from a 1
                return True
    return ensemble.schema.feature_names is not None
