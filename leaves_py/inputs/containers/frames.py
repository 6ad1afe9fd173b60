"""Takes a model's columns out of a frame, or out of a dict of columns."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.inputs.containers import columns
from leaves_py.inputs.containers.columns import Source
from leaves_py.inputs.names import Names
from leaves_py.inputs.values import brief, instance_of


def of_pandas(frame: Any, names: Names) -> list[Source]:
    # Making a Series of each column would cost more than scoring a thousand rows.
    array_at = getattr(frame, "_get_column_array", lambda position: frame.iloc[:, position].array)
    return [columns.of_pandas(array_at(position)) for position in names.in_frame(frame.columns.tolist())]


def of_polars(frame: Any, names: Names) -> list[Source]:
    return [columns.of_polars(frame.to_series(position)) for position in names.in_frame(frame.columns)]


def of_arrow(table: Any, names: Names) -> list[Source]:
    return [columns.of_arrow(table.column(position)) for position in names.in_frame(table.schema.names)]


def of_records(array: Any, names: Names) -> list[Source]:
    keys = list(array.dtype.names)
    return _of_values([(keys[position], array[keys[position]]) for position in names.in_frame(keys)])


def of_mapping(mapping: Mapping[Any, Any], names: Names) -> list[Source] | None:
    """None if the dict is one row."""
    names.require()
    items = list(mapping.items())
    items = [items[position] for position in names.in_named(list(mapping))]
    return None if columns.of_any(items[0][1]) is None else _of_values(items)


def _of_values(items: list[tuple[Any, Any]]) -> list[Source]:
    found: list[Source] = []
    for key, values in items:
        if (column := columns.of_any(values)) is None:
            raise InputError(
                f"{key!r} is {brief(values)}, but each feature must be a column of one dimension"
            )
        if found and column.length != found[0].length:
            raise InputError(
                f"the column {key!r} has {column.length} rows, but {items[0][0]!r} has {found[0].length}"
            )
        found.append(column)
    return found


def split(X: Any, names: Names) -> tuple[list[Source], bool] | None:
    """A column for each feature, and whether the trainer flushes tiny values. None if X is no frame."""
    if instance_of(X, "pandas", "DataFrame"):
        return of_pandas(X, names), True
    if instance_of(X, "polars", "DataFrame"):
        return of_polars(X, names), False
    if instance_of(X, "pyarrow", "Table") or instance_of(X, "pyarrow", "RecordBatch"):
        return of_arrow(X, names), False
    if isinstance(X, np.ndarray):
        return (of_records(X, names), True) if X.dtype.names and X.ndim == 1 else None
    if isinstance(X, Mapping):
        return None if (found := of_mapping(X, names)) is None else (found, True)
    if instance_of(X, "polars", "LazyFrame"):
        raise InputError("the input is a lazy frame. Call collect() on it first")
    if instance_of(X, "narwhals", "DataFrame"):
        return split(X.to_native(), names)
    if hasattr(X, "columns") or hasattr(X, "schema"):
        return _of_other(X, names)
    return None


def _of_other(frame: Any, names: Names) -> tuple[list[Source], bool] | None:
    """The frames of other libraries (DuckDB, Modin, cuDF) have names, so they must not pass for arrays."""
    if hasattr(frame, "__arrow_c_stream__") and find_spec("pyarrow"):
        return split(import_module("pyarrow").table(frame), names)
    raise InputError(f"the input is a {type(frame).__name__}. Convert it to a pandas, Polars or Arrow frame")
