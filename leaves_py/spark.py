"""Scoring a Spark DataFrame, in Arrow batches on the executors."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import Output, as_margin, compute, feature_columns, rows_called, template
from leaves_py.runtime.extras import needs

with needs("spark"):
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

__all__ = ["predict"]


def predict(
    model: Model,
    frame: DataFrame,
    columns: Sequence[str] | None = None,
    *,
    output: Output = "prediction",
    name: str | None = None,
    base_margin: str | Sequence[str] = (),
) -> DataFrame:
    """`frame` with one more column, called `name` or else after `output`. Several values make an array.

    Features are matched by name. Give `columns`, in training order, for a model trained without names.
    `base_margin` names a column of offsets that replace the base score, or one for each of several raw
    scores. Each task uses as many threads as it has cores (`spark.task.cpus`).
    """
    name, names = name or output, frame.columns
    if name.lower() in map(str.lower, names):
        raise InputError(f"the frame already has a column {name!r}; choose another with name=", option="name")
    offsets = [
        _position(names, column)
        for column in ([base_margin] if isinstance(base_margin, str) else base_margin)
    ]
    if columns is not None:
        features = [_position(names, column) for column in columns]
    elif model.feature_names is None:
        features = [position for position in range(len(names)) if position not in offsets]
    else:
        features = feature_columns(model, names)
    kind = _to_arrow(model, template(model, output, len(offsets))).type
    # Spark looks each column up by its name, which fails if that holds a dot or repeats.
    plain = [f"c{position}" for position in range(len(names) + 1)]

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        threads = max(1, int(task.cpus())) if task else 1
        for batch in batches:
            rows = batch.select(features).rename_columns([names[position] for position in features])
            margin = as_margin(model, [batch.column(position) for position in offsets])
            with rows_called(lambda _: "a row"):  # Spark's rows have no order
                result = compute(model, rows, output, threads, base_margin=margin)
            yield batch.append_column(plain[-1], _to_arrow(model, result))

    renamed = frame.toDF(*plain[:-1])
    schema = StructType([*renamed.schema, StructField(plain[-1], from_arrow_type(kind))])
    return renamed.mapInArrow(score, schema).toDF(*names, name)


def _position(names: list[str], name: str) -> int:
    if names.count(name) != 1:
        raise InputError(f"the frame has {'more than one' if name in names else 'no'} column {name!r}")
    return names.index(name)


def _to_arrow(model: Model, values: Array) -> pa.Array:
    flat = values.ravel()
    array = pa.array(flat, pa.array(model.classes).type) if values.dtype.kind in "OU" else pa.array(flat)
    for axis in reversed(range(1, values.ndim)):
        offsets = np.arange(math.prod(values.shape[:axis]) + 1) * values.shape[axis]
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    return array
