"""Matches any kind of input to a model's features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Label, Labels, Schema
from leaves_py.inputs.blocks import Block, Rows
from leaves_py.inputs.containers import _fill, columns, frames
from leaves_py.inputs.containers._records import Records
from leaves_py.inputs.containers.sparse import SparseRows
from leaves_py.inputs.labels._coder import Layout
from leaves_py.inputs.labels.features import Features, kind_of
from leaves_py.inputs.values import brief, instance_of

MIN_VIEW_ROWS = 256  # fewer rows are copied faster than their columns are wrapped


@dataclass(slots=True)
class _Rows:
    n_rows: int
    block: Callable[[int, int], Block]
    bytes_per_row: int
    single: bool = False
    flush: bool = True


def _recodes_numbers(labels: Labels) -> bool:
    return labels == "hashed" or (isinstance(labels, tuple) and kind_of(labels) != "str")


class Encoder:
    """Cheap to make, and safe to share between threads."""

    def __init__(self, schema: Schema, reading: Reading, used: Array) -> None:
        """Blocks are for a forest with this `reading`, whose scores depend on the `used` columns."""
        self._schema, self._reading = schema, reading
        self._features = Features(schema, reading, used)
        self._derive: Callable[[Array], Array] | None = None
        finish = None
        if reading.derived is not None:
            from leaves_py.inputs.derived import hashing

            deriver = hashing.deriver(reading, reading.derived, used, self._features.places)
            self._derive, finish = deriver.block, deriver.quick
        # Whether a float array with a column for each feature may go straight to the kernels.
        self.passes_arrays = self._derive is None and not (
            schema.labels_by_position and any(map(_recodes_numbers, schema.categories.values()))
        )
        self._records = Records(self._features, finish, not self.passes_arrays)
        # A small, common input (a dict row, say) as float64 over the used features, 1-D for a single row
        # and 2-D otherwise, to be flushed as dense input is. None leaves the input to `rows`.
        self.quick: Callable[[object], Array | None] = self._records.quick

    @property
    def categories(self) -> dict[str | int, tuple[Label, ...]]:
        """The labels that are known, by feature name, or by number if the model has no names."""
        shown = self._features.shown
        return {self._features.key(i): labels for i, labels in shown.items() if isinstance(labels, tuple)}

    @cached_property
    def feature_types(self) -> tuple[str, ...]:
        """What named input holds for each feature: numeric, codes, str, int, float, bool or unknown."""
        kinds = ["numeric"] * self._schema.n_features
        for feature, labels in self._features.shown.items():
            kinds[feature] = kind_of(labels).replace("mixed", "unknown")
        return tuple(kinds)

    def rows(self, X: Any) -> Rows:
        if isinstance(X, np.ndarray) and not X.dtype.names:
            return self._of_array(X)
        if instance_of(X, "scipy.sparse", "spmatrix") or instance_of(X, "scipy.sparse", "sparray"):
            return self._of_sparse(X)
        if (frame := frames.split(X, self._features.names)) is not None:
            sources, flush = frame
            seen = bytes([columns.evidence(sources[feature]) for feature in self._features.undecided])
            return self._of_columns(self._features.named(seen), sources, flush=flush)
        if isinstance(row := self._features.names.plain_row(X), dict):
            return self._of_records([row], single=True)
        if isinstance(row, list):
            single = bool(row) and not isinstance(self._features.names.plain_row(row[0]), dict | list)
            return self._of_records([row] if single else row, single=single)
        if hasattr(X, "__array__") or instance_of(X, "array", "array") or isinstance(X, memoryview):
            return self._of_array(np.asarray(X))
        raise InputError(
            f"the input is {brief(X)}. Pass an array, a sparse matrix, a frame, a dict, or a list of rows"
        )

    def rows_from(self, X: Any, found: Array | None) -> Rows:
        """Like `rows`, given what `quick` made of the input."""
        if found is None:
            return self.rows(X)
        matrix = found if found.ndim == 2 else found[None]
        return _Rows(len(matrix), lambda start, stop: matrix[start:stop], 0, found.ndim == 1)

    def _finished(self, read: Callable[[int, int], Any]) -> Callable[[int, int], Block]:
        derive = self._derive
        return read if derive is None else lambda start, stop: derive(read(start, stop))

    def _bytes_per_row(self, n_copied: int) -> int:
        return 8 * (n_copied if self._derive is None else self._reading.n_columns + self._schema.n_features)

    def _of_records(self, rows: list[Any], *, single: bool) -> Rows:
        by_name = bool(rows) and isinstance(self._features.names.plain_row(rows[0]), Mapping)
        layout = self._records.layout(rows, by_name)
        read = self._finished(partial(self._records.read, layout, rows, by_name))
        return _Rows(len(rows), read, self._bytes_per_row(layout.width), single)

    def _of_columns(
        self, layout: Layout, sources: list[Any], *, single: bool = False, flush: bool = True
    ) -> Rows:
        n_rows = sources[0].length
        views = n_rows >= MIN_VIEW_ROWS and self._derive is None
        n_copied = _fill.count_copied(layout, sources) if views else layout.width
        read = self._finished(lambda start, stop: _fill.read_block(layout, sources, start, stop, views))
        return _Rows(n_rows, read, self._bytes_per_row(n_copied), single, flush)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) not in (1, 2):
            raise InputError(f"the input has the shape {shape}, but must be one row or a matrix of rows")
        self._features.names.check_count(shape[-1])

    def _of_array(self, array: Array) -> Rows:
        self._check_shape(array.shape)
        single = array.ndim == 1
        matrix = np.atleast_2d(array)
        masked = instance_of(array, "numpy.ma", "MaskedArray")
        matrix = matrix if masked else np.asarray(matrix)
        if not self.passes_arrays:
            sources = [columns.of_numpy(column) for column in matrix.T]
            return self._of_columns(self._features.positional, sources, single=single)
        if matrix.dtype in (np.float32, np.float64) and matrix.flags.aligned and not masked:
            return _Rows(len(matrix), lambda start, stop: matrix[start:stop], 0, single)
        return _Rows(len(matrix), partial(self._cast, matrix), 8 * matrix.shape[1], single)

    def _cast(self, matrix: Array, start: int, stop: int) -> Array:
        """Rows of an array that the kernels cannot read in place."""
        part, dtype = matrix[start:stop], matrix.dtype
        if not np.can_cast(dtype, np.longdouble):  # objects, or text and dates, which are refused one by one
            sources = [columns.of_numpy(column) for column in matrix.T]
            part = np.asarray(_fill.read_block(self._features.positional, sources, start, stop, False))
        exact = dtype.kind == "f" and dtype.itemsize in (4, 8)
        cast = "float64" if dtype.kind == "O" and self._schema.exact_objects else self._schema.array_cast
        with np.errstate(over="ignore"):
            part = part.astype(dtype.newbyteorder("=") if exact else cast)
        return part if type(part) is np.ndarray else np.ma.filled(part, np.nan)

    def _of_sparse(self, matrix: Any) -> Rows:
        self._check_shape(matrix.shape)
        rows = SparseRows(matrix, self._schema)
        if self.passes_arrays:
            return rows
        raise InputError("this model has categorical labels, so it needs dense input, a frame or dicts")
