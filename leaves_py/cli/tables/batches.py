"""What every reader of a table gives back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from leaves_py.forest.arrays import Array


class JsonValues(NamedTuple):
    """A column of JSON values, in the form that keeps them unchanged in each kind of output."""

    parsed: list[Any]
    written: "pl.Series"  # as in the file
    cells: "pl.Series"  # the same, but a string is without its quotes


Column: TypeAlias = "pl.Series | pa.Array | Array | JsonValues"

# A row of a batch, as the user would find it: "line 12".
Place: TypeAlias = Callable[[int], str]


class Batch(NamedTuple):
    features: "pl.DataFrame | pa.RecordBatch"
    offsets: list[Column]
    kept: dict[str, Column]
    place: Place


# Makes one batch, on any thread.
Parse: TypeAlias = Callable[[], Batch]
