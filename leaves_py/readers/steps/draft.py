"""`Draft`: steps in the making.

Whether a raw column holds labels, and which, is known only once every transformer has been read: labels may
reach their encoder late. So a step is noted as a function that makes it, and is called at the end.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.schema import UNSEEN_CODE, Schema
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.choices import Keep, Lookup
from leaves_py.forest.steps.flow import Flow
from leaves_py.readers.steps.features import Feature, as_float

MAX_COLUMNS = 1 << 21  # that all the transformers of a model make together


class Column(NamedTuple):
    feature: Feature
    name: str | None
    origin: "Origin | None" = None  # None for the raw column
    own: int = 0  # its place among the outputs of its origin
    intact: bool = True  # whether it still holds the feature's own values, but for holes that were filled
    outcomes: Array | None = None  # all the values that it can take, if an encoder made it


class Origin:
    """A step that is yet to be made, from the places of its sources."""

    def __init__(self, number: int, sources: Sequence[Column], make: Callable[[Array], Step]) -> None:
        self.number, self.sources, self.make = number, sources, make


def lookup(source: Array, tables: Sequence[tuple[Array, Array]], null: Any, dtype: Any) -> Lookup:
    """Each table is its keys after the first, and all its values."""
    return Lookup(
        source=source,
        starts=starts_of([len(values) for _, values in tables]),
        keys=np.concatenate([np.zeros(0), *(np.append(-np.inf, keys) for keys, _ in tables)]),
        values=np.concatenate([np.zeros(0), *(values for _, values in tables)]),
        null=np.full(len(source), null, np.float64),
        dtype=dtype,
    )


class Draft:
    def __init__(self) -> None:
        self.features: list[Feature] = []
        self.guards: list[Column] = []  # a row that makes one of these NaN is refused
        self._n_origins = self._n_columns = 0

    def spend(self, n_columns: int) -> None:
        self._n_columns += n_columns
        if self._n_columns > MAX_COLUMNS:
            raise ModelError(f"the model's transformers make more than {MAX_COLUMNS:,} columns, the limit")

    def raw(self, names: Sequence[str | None]) -> list[Column]:
        self.spend(len(names))
        features = [Feature(name) for name in names]
        self.features += features
        return [Column(feature, feature.name) for feature in features]

    def origin(self, sources: Sequence[Column], make: Callable[[Array], Step]) -> Origin:
        self.spend(len(sources))
        self._n_origins += 1
        return Origin(self._n_origins, sources, make)

    def put_first(self, features: Iterable[Feature]) -> None:
        self.features = list(dict.fromkeys((*features, *self.features)))

    def origins(self, outputs: Sequence[Column]) -> set[Origin]:
        """Those that these columns depend on."""
        found, waiting = set(), list(outputs)
        while waiting:
            if (origin := waiting.pop().origin) is not None and origin not in found:
                found.add(origin)
                waiting += origin.sources
        return found

    def steps(self, outputs: Sequence[Column]) -> tuple[Step, ...]:
        """From the features to these columns."""
        firsts: dict[object, int] = {feature: place for place, feature in enumerate(self.features)}
        steps, width = self._decoding(), len(self.features)

        def places(columns: Sequence[Column]) -> Array:
            return np.array([firsts[one.origin or one.feature] + one.own for one in columns], np.int32)

        for origin in sorted(self.origins(outputs), key=lambda origin: origin.number):
            steps.append(origin.make(places(origin.sources)))
            firsts[origin], width = width, width + len(origin.sources)
        kept = places(outputs)
        return (*steps, Keep(source=kept)) if steps or not np.array_equal(kept, range(width)) else ()

    def _decoding(self) -> list[Step]:
        """A feature whose unseen values are errors is read as labels, even if it is used as a number too."""
        kept = np.arange(len(self.features), dtype=np.int32)
        tables = {
            place: (np.arange(len(labels) + 1), np.array([np.nan, *map(as_float, labels), np.nan]))
            for place, feature in enumerate(self.features)
            if feature.is_read and feature.is_number and isinstance(labels := feature.labels, tuple)
        }
        source = kept[list(tables)]
        kept[source] = len(kept) + np.arange(len(source))
        return [lookup(source, list(tables.values()), np.nan, None), Keep(source=kept)] if tables else []

    def schema(self, **fields: Any) -> Schema:
        read = {place: feature for place, feature in enumerate(self.features) if feature.is_read}
        categories = {place: labels for place, one in read.items() if (labels := one.labels) is not None}
        labelled = {place: labels for place, labels in categories.items() if isinstance(labels, tuple)}
        # One row of nulls, and one of labels that were never seen.
        rows = np.full((2, len(self.features)), np.nan)
        rows[1, list(labelled)] = UNSEEN_CODE
        flow = Flow(self.steps(self.guards), len(self.features))
        refused = np.isnan(flow.runner(np.arange(len(self.guards)))(rows))
        complete, strict = (set(flow.outputs["feature"][row].tolist()) for row in refused)
        names = tuple(feature.name for feature in self.features if feature.name is not None)
        return Schema(
            n_features=len(self.features),
            feature_names=names if len(names) == len(self.features) else None,
            dropped=tuple(place for place in range(len(self.features)) if place not in read),
            complete=tuple(sorted(complete.intersection(read))),
            categories=categories,
            unseen="error",
            coded_unseen=tuple(place for place in labelled if place not in strict),
            joined_labels=tuple(place for place in labelled if read[place].joins_words),
            defaults={place: value for place, one in read.items() if (value := one.default) is not None},
            labels_by_position=True,
            only_text_names=True,
            null_categories=tuple(place for place in labelled if read[place].sees_none),
            **fields,
        )
