"""Takes a model's columns out of a frame, or out of a dict of columns."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from leaves_py.errors import InputError, brief
from leaves_py.forest.schema import Schema
from leaves_py.inputs.containers import columns
from leaves_py.inputs.containers.columns import AnyColumn
from leaves_py.inputs.names import ABSENT, Names
from leaves_py.inputs.values import instance_of
from leaves_py.runtime.lazy import importing


class Frame(NamedTuple):
    columns: list[AnyColumn | None]  # for each feature; None if it is absent or is not read
    n_rows: int
    flush: bool = True  # LightGBM takes tiny values in Arrow data as they are
    dtypes: Callable[[], bytes] = bytes


class Frames:
    def __init__(self, names: Names, schema: Schema) -> None:
        self._names, self._schema, self._dropped = names, schema, schema.dropped
        self._last_schema: tuple[Any, list[str], list[Any]] | None = None  # of Arrow, its names and metadata

    def split(self, X: Any) -> Frame | None:
        """None if X is no frame."""
        if instance_of(X, "pandas", "DataFrame"):
            return self._of_pandas(X)
        if instance_of(X, "polars", "DataFrame"):
            found = self._each(X.columns, lambda at: columns.of_polars(X.to_series(at)))
            return Frame(found, X.height, flush=False)
        if instance_of(X, "pyarrow", "Table") or instance_of(X, "pyarrow", "RecordBatch"):
            return self._of_arrow(X)
        if isinstance(X, np.ndarray):
            return self._of_records(X) if X.dtype.names and X.ndim == 1 else None
        if isinstance(X, Mapping):
            return self._of_mapping(X)
        if instance_of(X, "polars", "LazyFrame"):
            raise InputError("the input is a lazy frame. Call collect() on it first")
        if instance_of(X, "narwhals", "DataFrame"):
            return self.split(X.to_native())
        # The frames of other libraries (DuckDB, Modin, cuDF) have names, so they must not pass for arrays.
        streams = hasattr(X, "__arrow_c_stream__")
        if hasattr(X, "columns") or hasattr(X, "schema") or (streams and not hasattr(X, "__array__")):
            return self.split(_converted(X))
        return None

    def _read(self, positions: Sequence[int]) -> Sequence[int]:
        """The positions, without those of dropped features."""
        if self._dropped:
            positions = list(positions)
            for feature in self._dropped:
                positions[feature] = ABSENT
        return positions

    def _each(self, keys: list[Any], column_at: Callable[[int], AnyColumn | None]) -> list[AnyColumn | None]:
        return [None if at == ABSENT else column_at(at) for at in self._read(self._names.in_frame(keys))]

    def _of_pandas(self, frame: Any) -> Frame:
        # Making a Series of each column would cost more than scoring a thousand rows.
        array_at = getattr(frame, "_get_column_array", lambda at: frame.iloc[:, at].array)
        keys = frame.columns.tolist()
        if self._schema.counts_times and (counts := self._counts(frame, keys, array_at)):
            return Frame(counts, len(frame))
        found = self._each(keys, lambda at: columns.of_pandas(array_at(at)))
        return Frame(found, len(frame), dtypes=lambda: self._dtypes(keys, lambda at: array_at(at).dtype))

    def _counts(self, frame: Any, keys: list[Any], array_at: Callable[[int], Any]) -> list[AnyColumn | None]:
        """If all columns hold dates or all durations, the counts of their finest unit."""
        positions = self._names.in_frame(keys)
        if not all(at != ABSENT and array_at(at).dtype.kind in "mM" for at in positions):
            return []
        try:
            counts = np.asarray(frame.iloc[:, list(positions)], self._schema.array_cast)
        except TypeError:
            return []
        return [columns.of_numpy(column) for column in counts.T]

    def _dtypes(self, keys: list[Any], dtype_at: Callable[[int], Any]) -> bytes:
        dtypes = (None if at == ABSENT else dtype_at(at) for at in self._names.in_frame(keys))
        return b"".join(map(columns.type_character, dtypes))

    def _of_arrow(self, table: Any) -> Frame:
        if (last := self._last_schema) is None or not table.schema.equals(last[0], check_metadata=True):
            last = self._last_schema = table.schema, table.schema.names, [f.metadata for f in table.schema]
        _, keys, metadata = last
        found = self._each(keys, lambda at: columns.of_arrow(table.column(at), metadata[at]))
        return Frame(found, table.num_rows, flush=False)

    def _of_records(self, array: Any) -> Frame:
        keys = list(array.dtype.names)
        found = self._each(keys, lambda at: _column(keys[at], array[keys[at]]))
        return Frame(found, len(array), dtypes=lambda: self._dtypes(keys, array.dtype.__getitem__))

    def _of_mapping(self, mapping: Mapping[Any, Any]) -> Frame | None:
        """None if the dict is one row. Beside a column, a scalar stands for every row."""
        self._names.require()
        items = list(mapping.items())
        positions = self._read(self._names.in_named(list(mapping)))
        found = {at: column for at in positions if at != ABSENT and (column := _column(*items[at]))}
        if not found:
            return None
        first, *others = found
        n_rows = found[first].length
        for at in others:
            if found[at].length != n_rows:
                key, length = items[at][0], found[at].length
                cause = f"the column {key!r} has {length} rows, but {items[first][0]!r} has {n_rows}"
                raise InputError(cause, feature=str(key))
        _check_indexes([items[at] for at in found if type(items[at][1]) is not np.ndarray])
        if len(found) < len(positions):
            for at in set(positions).difference(found, [ABSENT]):
                found[at] = columns.repeated(items[at][1], n_rows)
        return Frame(list(map(found.get, positions)), n_rows)


def _column(key: object, values: Any) -> AnyColumn | None:
    """None for a single value. If that is no valid one, reading it will name the fault."""
    if type(values) is np.ndarray and values.ndim == 1:
        return columns.of_numpy(values)
    if isinstance(values, str | bytes | int | float | np.generic | None):
        return None
    if (column := columns.of_any(values)) is None and getattr(values, "ndim", 0) > 0:
        cause = f"{key!r} is {brief(values)}, but a feature must be a value or a column of one dimension"
        raise InputError(cause, feature=str(key))
    return column


def _check_indexes(items: list[tuple[Any, Any]]) -> None:
    """pandas would align Series by their indexes, where we take rows in order."""
    series = [(key, values) for key, values in items if instance_of(values, "pandas", "Series")]
    for key, values in series[1:]:
        if not values.index.equals(series[0][1].index):
            raise InputError(
                f"the Series {key!r} and {series[0][0]!r} have different indexes. "
                "Align them with pandas.DataFrame(...), or pass their to_numpy() to take rows in order",
                feature=str(key),
            )


def _converted(frame: Any) -> Any:
    """Another library's frame, as one of PyArrow or Polars."""
    kind = type(frame).__name__
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"the input is a {kind}. Convert it to a pandas, Polars or Arrow frame")
    with importing:
        library = next((import_module(name) for name in ("pyarrow", "polars") if find_spec(name)), None)
    if library is None:
        raise InputError(f"the input is a {kind}, which is read through PyArrow or Polars. Install either")
    try:
        return library.table(frame) if library.__name__ == "pyarrow" else library.DataFrame(frame)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"the input is a {kind} that does not give a table: {error}") from error
