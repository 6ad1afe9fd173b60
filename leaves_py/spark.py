"""Scoring a Spark DataFrame, in Arrow batches on the executors."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import Output, compute, match_columns, template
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
) -> DataFrame:
    """`frame` with one more column, called `name` or else after `output`. Several values make an array.

    Features are matched by name. Give `columns`, in training order, for a model trained without names.
    The model is broadcast once, and each task uses as many threads as it has cores (`spark.task.cpus`).
    """
    name = name or output
    if name.lower() in map(str.lower, frame.columns):
        raise InputError(f"the frame already has a column {name!r}; choose another with name=")
    features = match_columns(model, frame.columns) if columns is None else list(columns)
    if absent := [column for column in features if column not in frame.columns]:
        raise InputError(f"the frame has no column {absent[0]!r}")
    shared = frame.sparkSession.sparkContext.broadcast(model)
    kind = _to_arrow(model, template(model, output)).type

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        threads = max(1, int(task.cpus())) if task else 1
        for batch in batches:
            result = compute(shared.value, pa.Table.from_batches([batch.select(features)]), output, threads)
            yield batch.append_column(name, _to_arrow(shared.value, result))

    return frame.mapInArrow(score, StructType([*frame.schema, StructField(name, from_arrow_type(kind))]))


def _to_arrow(model: Model, values: Array) -> pa.Array:
    flat = values.ravel()
    array = pa.array(flat, pa.array(model.classes).type) if values.dtype.kind in "OU" else pa.array(flat)
    for axis in reversed(range(1, values.ndim)):
        offsets = np.arange(math.prod(values.shape[:axis]) + 1) * values.shape[axis]
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    return array
