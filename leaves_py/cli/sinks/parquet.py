"""Writes Parquet."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leaves_py.cli.tables.batches import Column, JsonValues
from leaves_py.errors import InputError

GROUP_ROWS = 1 << 17
GROUP_BYTES = 32 << 20


class ParquetSink:
    def encode(self, columns: dict[str, Column], first: bool) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays([_array(column) for column in columns.values()], list(columns))

    def write(self, parts: Iterator[pa.RecordBatch], file: IO[bytes]) -> None:
        groups = _groups(parts)
        first = next(groups)
        schema = pa.schema((name, _common_type(first, name)) for name in first[0].schema.names)
        repetitive = [field.name for field in schema if not pa.types.is_primitive(field.type)]
        try:
            with pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
                for group in chain([first], groups):
                    writer.write_table(pa.Table.from_batches([_fitted(part, schema) for part in group]))
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"Parquet cannot hold the results ({error}); write .jsonl or .csv") from None


def _array(column: Column) -> pa.Array:
    if isinstance(column, np.ndarray):  # `pa.array` would import pandas, which takes longer than most runs
        data = pa.py_buffer(np.ascontiguousarray(column))
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, data])
    if isinstance(column, JsonValues):
        kinds = set(map(type, column.parsed)) - {type(None)}
        with suppress(pa.ArrowException, OverflowError):
            if kinds <= {int, float}:
                return pa.array(column.parsed)
            if kinds in ({list}, {dict}) and (nested := pa.array(column.parsed)).to_pylist() == column.parsed:
                return nested
        column = column.cells
    return column if isinstance(column, pa.Array) else column.to_arrow()


def _groups(parts: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    n_rows = n_bytes = 0
    for part in parts:
        if n_rows >= GROUP_ROWS or n_bytes >= GROUP_BYTES:
            yield group
            group, n_rows, n_bytes = [], 0, 0
        group.append(part)
        n_rows, n_bytes = n_rows + len(part), n_bytes + part.nbytes
    yield group


def _common_type(parts: list[pa.RecordBatch], name: str) -> pa.DataType:
    """A kept column's type can differ between files, and between the batches of JSON Lines."""
    schemas = [pa.schema([part.field(name)]) for part in parts]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        kind = schemas[0].types[0]
    if pa.types.is_dictionary(kind):  # a later file may have more labels
        return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    return pa.large_string() if pa.types.is_null(kind) else kind


def _fitted(part: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    arrays = [_exactly(array, field) for array, field in zip(part.columns, schema, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _exactly(array: pa.Array, field: pa.Field) -> pa.Array:
    if array.type == field.type:
        return array
    with suppress(pa.ArrowException):
        cast = array.cast(field.type)
        if repr(cast.to_pylist()) == repr(values := array.to_pylist()) or cast.to_pylist() == values:
            return cast
    raise InputError(
        f"the column {field.name!r} changes from {field.type} to {array.type}; write .jsonl or .csv"
    )
