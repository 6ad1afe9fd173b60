"""For a type that the loops cannot read, NumPy gives None and Arrow the metadata of the type."""

from leaves_py.forest.arrays import Array

EXTENSION: bytes  # the key of the name of an extension type

class Column:
    length: int
    def with_nan_for_null(self) -> Column:
        """Marks the column as one whose nulls stand for NaN, as in pandas, and returns it."""

def from_numpy(
    values: Array, mask: Array | None = None, dictionary: Column | None = None
) -> Column | None: ...
def from_arrow_stream(capsule: object) -> Column | dict[bytes, bytes]: ...
def from_arrow_array(schema_capsule: object, array_capsule: object) -> Column | dict[bytes, bytes]: ...
