"""Puts models behind columns. A model's schema is one more step: it turns labels into the model's codes."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from leaves_py.errors import InputError, ModelError, brief_list
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Head
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import UNSEEN_CODE, Label, Labels, Schema
from leaves_py.inputs.labels.features import Features
from leaves_py.inputs.names import Names
from leaves_py.readers.steps.columns import Columns, Encoding
from leaves_py.readers.steps.draft import Draft
from leaves_py.readers.steps.features import hash_of


def behind(columns: Columns, ensemble: Ensemble, **rules: Any) -> Ensemble:
    """The model that takes raw columns, and hands `columns` to `ensemble`."""
    schema, (head,) = _assembled([(columns, ensemble)], **rules)
    return Ensemble(schema, head)


def selected(ensemble: Ensemble, chosen: Array, n_features: int, names: Sequence[str] | None) -> Ensemble:
    """A model that was trained on the `chosen` of some columns, as one that takes them all."""
    if not ((chosen >= 0) & (chosen < n_features)).all() or (names and len(names) != n_features):
        raise ModelError(f"a member of the model takes a column beyond the {n_features} that there are")
    draft = Draft()
    return behind(Columns(draft, draft.raw(names or [None] * n_features)).take(chosen.tolist()), ensemble)


def joined(ensembles: Sequence[Ensemble]) -> tuple[Schema, tuple[Head, ...]]:
    """One schema for several models, and their heads with the steps that lead from it to their own."""
    schemas = [ensemble.schema for ensemble in ensembles]
    if not schemas:
        raise ModelError("the model has no members")
    shared = [field.name for field in fields(Schema) if field.name not in ("dropped", "complete")]
    if all(getattr(one, name) == getattr(schemas[0], name) for one in schemas for name in shared):
        dropped = tuple(sorted(set.intersection(*(set(one.dropped) for one in schemas))))
        complete = tuple(sorted({feature for one in schemas for feature in one.complete}))
        return replace(schemas[0], dropped=dropped, complete=complete), tuple(one.head for one in ensembles)
    draft = Draft()
    names, places = _shared_columns(schemas)
    raw = Columns(draft, draft.raw(names))
    return _assembled(
        [(raw.take(own), ensemble) for own, ensemble in zip(places, ensembles, strict=True)],
        joins_words=any(one.joins_words for one in schemas),
    )


def _shared_columns(schemas: Sequence[Schema]) -> tuple[Sequence[str | None], list[Sequence[int]]]:
    """The columns that the models read between them, and the places of each model's features among those."""
    names: list[str] = []
    places: list[Sequence[int]] = [range(one.n_features) for one in schemas]
    # LightGBM's names come last, as they may be other spellings of the rest.
    for number, one in sorted(enumerate(schemas), key=lambda pair: pair[1].joins_words):
        if one.feature_names is not None and list(one.feature_names) != names:
            places[number] = own = []
            for name, found in zip(one.feature_names, Names(one).matches(names), strict=True):
                own.append(found[0] if found else len(names))
                names += [] if found else [name]
    if any(one.feature_names is None for one in schemas):
        every = list(range(len(names) or schemas[0].n_features))
        if any(list(own) != every for own in places):
            counts = brief_list([one.n_features for one in schemas])
            raise InputError(
                f"the models take different columns ({counts} of them), and not all have names",
                option="feature_names",
                remedy="Load each with feature_names=[...]",
            )
    return names or [None] * schemas[0].n_features, places


def _assembled(fed: Sequence[tuple[Columns, Ensemble]], **rules: Any) -> tuple[Schema, tuple[Head, ...]]:
    draft, outputs = fed[0][0].draft, [_coded(*pair) for pair in fed]
    heads = [
        replace(one.head, steps=steps + one.head.steps) if (steps := draft.steps(own.each)) else one.head
        for own, (_, one) in zip(outputs, fed, strict=True)
    ]
    return draft.schema(**rules), tuple(heads)


def _coded(columns: Columns, ensemble: Ensemble) -> Columns:
    """What the model's head takes for these columns."""
    schema = ensemble.schema
    if len(columns) != schema.n_features:
        raise ModelError(
            f"the steps give {len(columns):,} columns, but the model after them takes {schema.n_features:,}"
        )
    dropped = set(schema.dropped)
    read = [place for place in range(len(columns)) if place not in dropped]
    for column in columns.take(read).each:
        column.feature.is_read = True
    if columns.sparse:
        absent = np.unique([link.forest.reading.absent for link in ensemble.head.fed_links()]).tolist()
        for column in columns.each:
            column.feature.defaults += absent * column.feature.is_optional
    for place, default in schema.defaults.items():
        columns.each[place].feature.defaults.append(default)

    labelled = Features(schema, Reading(n_features=schema.n_features), np.zeros(0, np.int32)).shown
    columns.take(place for place in read if labelled.get(place) is None).use_as_numbers()
    encodings = {}
    for place in read:
        if (labels := labelled.get(place)) and (found := _encoding(columns, place, labels, ensemble)):
            encodings[place] = found
    coded = columns.put(encodings, columns.take(encodings).encoded(list(encodings.values())))
    coded.take(schema.complete).refuse_nulls()
    return coded


def _encoding(columns: Columns, place: int, labels: Labels, ensemble: Ensemble) -> Encoding | None:
    """None if the column reaches the model as it is."""
    schema, column = ensemble.schema, columns.each[place]
    if isinstance(labels, tuple):
        return _by_labels(labels, place, ensemble)
    if labels == "hashed" and column.outcomes is not None:
        known = np.unique(column.outcomes[np.isfinite(column.outcomes)]).tolist()
        return Encoding({label: hash_of(label) for label in known}, None, None)
    if column.intact:
        from_array = labels == "unknown" and schema.feature_names is None and column.origin is not None
        column.feature.marker = "codes" if from_array else labels
    elif labels == "hashed" or (labels == "unknown" and schema.unnamed_labels):
        raise ModelError(
            f"the model takes its column {place} as labels, which are not known, and a step computes it",
            option="unpack",
            remedy="Load the model alone, from leaves_py.unpack, and apply the steps to the rows yourself",
        )
    return None


def _by_labels(labels: tuple[Label, ...], place: int, ensemble: Ensemble) -> Encoding:
    schema = ensemble.schema
    codes = np.arange(len(labels), dtype=np.float32)
    if ensemble.is_bare and not (reading := ensemble.forest.reading).codes_can_be_missing:
        codes = np.where(codes == reading.missing, np.nextafter(codes, np.float32(np.inf)), codes)
    values: dict[Label | None, float] = dict(zip(labels, codes.tolist(), strict=True))
    if place in schema.null_categories:
        values[None] = len(labels)
    unseen = UNSEEN_CODE if place in schema.coded_unseen else None if schema.unseen == "error" else math.nan
    return Encoding(values, math.nan, unseen, joins_words=place in schema.joined_labels)
