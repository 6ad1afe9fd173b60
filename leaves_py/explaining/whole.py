"""Explains a model whose raw score is a weighted sum of its forests' raw scores."""

import math
from functools import partial
from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.explaining import memory
from leaves_py.explaining.explainer import Explainer
from leaves_py.explaining.explanation import Explanation
from leaves_py.explaining.term import Dense, Term
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Schema
from leaves_py.inputs.blocks import Rows
from leaves_py.runtime.threads import over_rows


class ModelExplainer:
    """`dense` gives the `used` columns of a block, of which those below the schema's count are features."""

    def __init__(
        self,
        schema: Schema,
        terms: list[Term],
        dense: Dense,
        used: Array,
        precision: str,
        categories: dict[Any, Any],
    ) -> None:
        self._schema, self._terms, self._dense, self._precision = schema, terms, dense, precision
        self._explainers = [Explainer(term, schema.n_features) for term in terms]
        self._shown = used[used < schema.n_features]
        keys = schema.feature_names or range(schema.n_features)
        self._labels = (
            {i: categories[key] for i, key in enumerate(keys) if key in categories} if categories else {}
        )
        self._n_outputs = max(term.first_output + term.forest.n_outputs for term in terms)
        self._dtype = np.result_type(*(term.forest.base for term in terms))
        self._used_bytes = 8 * len(used)

    def seconds_per_row(self) -> float:
        return sum(explainer.seconds_per_row(batch=True) for explainer in self._explainers)

    def explain(
        self,
        rows: Rows,
        *,
        rounds: range | None,
        margin: Array | None,
        interactions: bool,
        background: Rows | None,
        threads: int | None,
        index: Any,
    ) -> Explanation:
        shape = (rows.n_rows, *[self._schema.n_features] * (2 if interactions else 1), self._n_outputs)
        n_bytes = math.prod(shape) * self._dtype.itemsize * min(len(self._terms), 2)
        memory.require(
            n_bytes + 8 * rows.n_rows * len(self._shown),
            f"a result of shape {shape}",
            "explain fewer rows at a time",
        )
        if background is not None and not background.n_rows:
            raise InputError(
                "the background has no rows; give at least one, or none for path-dependent values",
                option="background",
            )
        each = (
            one.explain(rows, rounds, margin, interactions, background, threads) for one in self._explainers
        )
        if len(self._terms) == 1:
            values, base_values = next(each)
        else:
            values, base_values = np.zeros(shape, self._dtype), np.zeros((shape[0], shape[-1]), self._dtype)
            for term, found in zip(self._terms, each, strict=True):
                for total, own in zip((values, base_values), found, strict=True):
                    own *= term.weight
                    total[..., term.first_output : term.first_output + term.forest.n_outputs] += own
        axes = (0 if rows.single else slice(None), ..., 0 if self._n_outputs == 1 else slice(None))
        return Explanation(
            values[axes],
            base_values[axes][()],
            self._schema.feature_names,
            single=rows.single,
            interactions=interactions,
            read_data=partial(_spread, self._copy(rows), self._shown, self._schema.n_features, self._labels),
            index=index,
        )

    def _copy(self, rows: Rows) -> Array:
        """The plots show these values, and the input may change before they are drawn."""
        if rows.n_rows == 1:
            return self._dense(rows.block(0, 1), rows.flush)[:, : len(self._shown)]
        numbers = np.empty((rows.n_rows, len(self._shown)), self._precision)

        def work(start: int, stop: int) -> None:
            numbers[start:stop] = self._dense(rows.block(start, stop), rows.flush)[:, : len(self._shown)]

        row_bytes = rows.bytes_per_row + self._used_bytes
        over_rows(work, rows.n_rows, threads=1, seconds_per_row=1e-9 * row_bytes, bytes_per_row=row_bytes)
        return numbers


def _spread(
    copied: Array, features: Array, n_features: int, labels: dict[int, Any], rows: slice
) -> tuple[Array, Array | None]:
    """Some rows (n, F) as the trees saw them, NaN where they never look; and with labels for codes."""
    numbers = np.full((len(copied[rows]), n_features), np.nan)
    numbers[:, features] = copied[rows]
    shown = numbers.astype(object)
    for feature, own in labels.items():
        known = np.isin(numbers[:, feature], np.arange(len(own)))
        shown[known, feature] = np.fromiter(own, object)[numbers[known, feature].astype(int)]
    return numbers, shown if labels else None
