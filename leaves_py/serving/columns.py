"""Columns as CSV and tensors bring them: text in place of values, an offset among them, and unseen labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.model import Model
from leaves_py.runtime.threads import check_stop
from leaves_py.serving._rows import is_unseen_label
from leaves_py.serving.wire import as_sent

MARGIN = "base_margin"
# In lower case. Triton's client writes an object as `str` does, so a hole is "None", "nan" or "<NA>".
MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"])
_TRUTHS = {"true": True, "false": False}


# Rows as `Model` takes them, their number, and the counts of unseen labels by feature.
Matched: TypeAlias = tuple[Any, int, Mapping[str | int, int]]


class Columns:
    def __init__(self, model: Model) -> None:
        self._names, self._types = model._encoder.names, model.feature_types
        self._named = model.feature_names is not None
        self._labels_by_position = model._ensemble.schema.labels_by_position
        self.keys: Sequence[str | int] = model.feature_names or range(model.n_features)
        self.labels = {key: frozenset(map(as_sent, labels)) for key, labels in model.categories.items()}
        self._coders = model._encoder.label_coders()
        self.is_feature = self._names.is_feature

    def in_header(self, cells: list[str]) -> Sequence[int] | None:
        """Where each feature is, if these cells are names. None if they are a row of values."""
        try:
            return self._names.in_named(cells)
        except InputError:
            if 2 * sum(map(self.is_feature, cells)) >= len(self.keys):
                raise
            return None

    def by_name(self, columns: dict[str, Array]) -> Matched:
        names, unseen = list(columns), {}
        n_rows = max(map(len, columns.values()), default=0)
        if self.labels or any(column.dtype.hasobject for column in columns.values()):
            for feature, position in enumerate(self._names.in_named(names)):
                if position >= 0:
                    column = columns[names[position]] = self._values(feature, columns[names[position]])
                    unseen[self.keys[feature]] = self._count_unseen(feature, column)
        return columns, n_rows, unseen

    def by_position(self, matrix: Array) -> Matched:
        """A matrix of text holds labels, as named columns do."""
        self._names.check_count(matrix.shape[1])
        if not matrix.dtype.hasobject and not (self._coders and self._labels_by_position):
            return matrix, len(matrix), {}
        matrix = matrix[:, : len(self.keys)]
        if matrix.dtype.hasobject and self._named:
            return self.by_name(dict(zip(map(str, self.keys), matrix.T, strict=True)))
        if matrix.dtype.hasobject:
            columns = [self._values(feature, column) for feature, column in enumerate(matrix.T)]
            matrix = np.stack(columns, axis=1, dtype=object)
        unseen = {
            self.keys[feature]: self._count_unseen(feature, matrix[:, feature])
            for feature in self._coders
            if self._labels_by_position and (matrix.dtype.hasobject or self._types[feature] != "str")
        }
        return matrix, len(matrix), unseen

    def inspect(self, row: dict[str, Any] | list[Any]) -> list[int]:
        """The features for which a row, that the encoder has taken, holds unseen labels."""
        if isinstance(row, list):
            found = [(i, row[i]) for i in self._coders if self._labels_by_position]
            found = [(i, value) for i, value in found if isinstance(value, str) or self._types[i] != "str"]
        elif MARGIN in row and not self.is_feature(MARGIN):
            raise InputError(f"a row holds {MARGIN!r}: give it beside the rows, as a list", option=MARGIN)
        elif self._coders:
            values, positions = list(row.values()), self._names.in_named(list(row))
            found = [(i, values[positions[i]]) for i in self._coders if positions[i] >= 0]
        else:
            return []
        return [feature for feature, value in found if is_unseen_label(self._coders[feature], value)]

    def counted(self, features: Iterable[int]) -> Mapping[str | int, int]:
        return {self.keys[feature]: count for feature, count in Counter(features).items()}

    def _count_unseen(self, feature: int, column: Array) -> int:
        counts = Counter(column.tolist()) if feature in self._coders else {}
        return sum(count for value, count in counts.items() if is_unseen_label(self._coders[feature], value))

    def _values(self, feature: int, column: Array) -> Array:
        if not column.dtype.hasobject:
            return column
        kind, labels = self._types[feature], self.labels.get(self.keys[feature], frozenset())
        if kind == "str" and not labels:  # CatBoost hashes any text, and has no missing label
            return column
        check_stop()
        texts = column.tolist()
        with suppress(TypeError, ValueError):
            if kind == "numeric" and "_" not in "".join(texts):
                return column.astype(np.float64)
        values = {text: _value(kind, labels, text) for text in set(texts)}
        return np.array([values[text] for text in texts], object)


def _value(kind: str, labels: frozenset[Label], text: str | None) -> Label | None:
    """What a text stands for. Text that stands for nothing stays, for the encoder to refuse."""
    if text is None or text in labels:
        return text
    if (bare := text.strip()) in labels:
        return bare
    if bare.lower() in MISSING:
        return None
    if kind == "str" or "_" in bare:
        return text
    try:
        return int(bare) if kind != "numeric" and bare.lstrip("-").isdigit() else float(bare)
    except ValueError:
        return _TRUTHS.get(bare.lower(), text)


def as_margin(texts: Array) -> Array:
    return np.array(list(map(partial(_value, "numeric", frozenset()), texts)))
