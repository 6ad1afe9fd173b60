"""Reads the transformers that fill or mark holes."""

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.attributes import fitted, numbers_of, places_of, refusal, setting
from leaves_py.readers.steps.columns import Columns
from leaves_py.readers.steps.features import is_null


def _hole(step: Part) -> Label | None:
    return None if (found := step.get("missing_values")) is None else found.label()


def read_simple(step: Part, columns: Columns) -> Columns:
    statistics, hole = fitted(step, "statistics_"), _hole(step)
    if len(fills := statistics.labels_and_nulls()) != len(columns):
        raise statistics.damaged(f"describes {len(fills)} columns, not {len(columns)}")
    strategy, trained_on = setting(step, "strategy"), step.get("_fit_dtype")
    on_objects = trained_on is not None and trained_on.dtype().kind == "O"
    if not is_null(hole) and not on_objects and not any(isinstance(x, str) for x in (hole, *fills)):
        columns.refuse_nulls()
    if (dtype := step.get("_fill_dtype")) is not None and dtype.dtype() == np.float32:
        fills = tuple(numbers_of(statistics, len(columns)).astype(np.float32).tolist())
    columns = columns.cast(
        "float64" if on_objects else "common" if strategy in ("most_frequent", "constant") else "float"
    )
    # A column that was empty in training is dropped.
    keeps_all = setting(step, "keep_empty_features") or (strategy == "constant" and step.release() < (1, 8))
    kept = [place for place, fill in enumerate(fills) if keeps_all or fill == fill]
    return _with_indicator(step, columns.take(kept).filled(hole, [fills[place] for place in kept]), columns)


def read_neighbours(step: Part, columns: Columns) -> Columns:
    """Only for complete rows: what fills a hole depends on the whole row."""
    if not is_null(_hole(step)):
        raise refusal(step, "takes a number for a hole, which it fills from other columns")
    found = step.get("_valid_mask")
    valid: Array = (
        np.any(~fitted(step, "_mask_fit_X").array("b", 2), 0) if found is None else found.array("b", 1)
    )
    if len(valid) != len(columns):
        raise step.damaged(f"describes {len(valid)} columns, not {len(columns)}")
    columns, empty = columns.cast("float"), np.flatnonzero(~valid).tolist()
    filled = columns.take(np.flatnonzero(valid).tolist())
    filled.refuse_nulls()
    if setting(step, "keep_empty_features"):
        zeros = columns.take(empty).filled(None, [0] * len(empty)).arithmetic("greater", np.inf)
        filled = columns.put(empty, zeros)
    return _with_indicator(step, filled, columns)


def _with_indicator(step: Part, filled: Columns, columns: Columns) -> Columns:
    if not setting(step, "add_indicator"):
        return filled
    flags = _flags(step.field("indicator_"), columns)
    return filled.beside(flags.cast("each", "sparse") if columns.sparse else flags).cast("common")


def _flags(step: Part, columns: Columns) -> Columns:
    marked, hole = places_of(fitted(step, "features_"), len(columns)), _hole(step)
    if setting(step, "error_on_new") and is_null(hole):
        columns.take(sorted(set(range(len(columns))).difference(marked))).refuse_nulls()
    flags = columns.take(marked).flagged(hole)
    return flags.named(name and f"missingindicator_{name}" for name in flags.names)


def read_indicator(step: Part, columns: Columns) -> Columns:
    sparse = columns.sparse if (chosen := setting(step, "sparse")) == "auto" else chosen
    return _flags(step, columns).cast("each", "sparse" if sparse else "dense")
