"""Reads Parquet with PyArrow, which goes page by page. Polars would hold a row group of any size whole."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from leaves_py.cli.tables.batches import Batch, Parse
from leaves_py.cli.tables.files import Partitions
from leaves_py.cli.tables.request import Layout, Request
from leaves_py.errors import InputError

MAX_ROWS = 1 << 16
BUFFER_BYTES = 1 << 16  # for each column


def batches(
    source: Path | IO[bytes], partitions: Partitions, request: Request, most_values: int, result_width: int
) -> Iterator[tuple[Parse, float]]:
    """Each batch, and the share of the file's rows that it completes."""
    try:
        opened = pa.OSFile(bytes(source)) if isinstance(source, Path) else source
        with pq.ParquetFile(opened, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            places = [position for position, name in enumerate(schema.names) if name in index]
            layout = request.layout(schema.names, partitions, index=places)
            wanted = [
                schema.field(position) for position in sorted(layout.positions) if position < len(schema)
            ]
            size = min(MAX_ROWS, max(1, most_values // max(result_width, len(wanted))))
            parts = file.iter_batches(size, columns=[field.name for field in wanted], use_threads=False)
            first = 0
            for part in parts if n_rows else [pa.RecordBatch.from_pylist([], pa.schema(wanted))]:
                parse = partial(_batch, part, first, schema.names, layout, partitions, request)
                first += len(part)
                yield parse, first / max(n_rows, 1)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file cannot be read: {error}") from None


def _batch(
    part: pa.RecordBatch,
    first: int,
    names: list[str],
    layout: Layout,
    partitions: Partitions,
    request: Request,
) -> Batch:
    def place(row: int) -> str:
        return f"row {first + row + 1:,}"

    folders = dict(enumerate(partitions.values(), len(names)))

    def column(position: int) -> pa.Array:
        if position in folders:
            return folders[position].column(len(part), typed=True).to_arrow()
        return part.column(names[position])

    fields, arrays = [], []
    for feature, position in layout.features.items():
        if position in folders:
            cell = request.cells[feature].read(folders[position].column(1), lambda _: "its folder")
            arrays.append(cell.new_from_index(0, len(part)).to_arrow())
            fields.append(pa.field(request.names[feature], arrays[-1].type))
        else:
            arrays.append(column(position))
            # The field's metadata names its extension type, such as a pandas period.
            fields.append(part.field(names[position]).with_name(request.names[feature]))
    features = pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))
    kept = {name: column(position) for name, position in layout.kept.items()}
    return Batch(features, [column(position) for position in layout.offsets], kept, place)
