"""What the encoder hands to the kernels: rows as blocks of plain numbers.

All arrays are aligned and in native byte order, and values are float32 or float64. The kernels apply
the schema's `precision`, `missing`, `absent` and `flush`, so data that already fits is never copied.
"""

from typing import NamedTuple, Protocol, TypeAlias

from leaves_py.forest.arrays import Array


class SparseBlock(NamedTuple):
    """Compressed rows over all features, in contiguous arrays. No row holds a feature twice."""

    data: Array
    indices: Array  # int32
    indptr: Array  # int64 (n + 1,): offsets into the other two; need not start at 0


# A matrix of any strides, with a column either for every feature or for each of `Forest.used_features`;
# or a non-empty list with one 1-D array, of any stride, for each used feature; or compressed rows.
Block: TypeAlias = Array | list[Array] | SparseBlock


class Encoded:
    """Rows that are coded already: a float64 matrix, filled by a `Layout` of the encoder's `records`."""

    __slots__ = ("matrix",)

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix


class Rows(Protocol):
    """One call's input, already matched to the model. `block` may be called from several threads."""

    @property
    def n_rows(self) -> int: ...

    @property
    def single(self) -> bool:
        """Whether the input was one row without a row axis."""

    @property
    def flush(self) -> bool:
        """Whether the trainer applies `Schema.flush` to this kind of input."""

    @property
    def bytes_per_row(self) -> int:
        """About how much memory `block` allocates for each row; callers size their blocks by it."""

    @property
    def dtypes(self) -> bytes:
        """Each feature's NumPy type character, as scikit-learn would see it; empty if all are float64.

        A sparse matrix has "F" for float32, and else "D".
        """

    def block(self, start: int, stop: int) -> Block: ...
