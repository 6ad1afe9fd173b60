"""Matches any kind of input to a model's features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leaves_py.errors import InputError, brief
from leaves_py.forest.arrays import Array
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Label, Schema
from leaves_py.inputs.blocks import Block, Encoded, Rows
from leaves_py.inputs.containers import _fill, columns
from leaves_py.inputs.containers._records import Records
from leaves_py.inputs.containers.frames import Frame, Frames
from leaves_py.inputs.containers.sparse import SparseRows
from leaves_py.inputs.labels._coder import Layout
from leaves_py.inputs.labels.features import Features, kind_of
from leaves_py.inputs.values import instance_of
from leaves_py.runtime.lazy import cached_property, importing

MIN_VIEW_ROWS = 256  # fewer rows are copied faster than their columns are wrapped


@dataclass(slots=True)
class _Rows:
    n_rows: int
    block: Callable[[int, int], Block]
    bytes_per_row: int
    single: bool = False
    flush: bool = True
    find_dtypes: Callable[[], bytes] = bytes

    @property
    def dtypes(self) -> bytes:
        return self.find_dtypes()


class Encoder:
    """Cheap to make, and safe to share between threads."""

    def __init__(self, schema: Schema, reading: Reading, used: Array) -> None:
        """Blocks are for a forest with this `reading`, whose scores depend on the `used` columns."""
        self._schema, self._reading = schema, reading
        self._features = Features(schema, reading, used)
        self.names, self.label_coders = self._features.names, self._features.label_coders
        self._frames = Frames(self.names, schema)
        self._derive: Callable[[Array], Array] | None = None
        finish = None
        if reading.derived is not None:
            with importing:
                from leaves_py.inputs.derived import hashing

            deriver = hashing.deriver(reading, reading.derived, used, self._features.places)
            self._derive, finish = deriver.block, deriver.rows
        self._recodes_arrays = self._derive is not None or self._features.recodes_arrays
        # Whether a float array with a column for each feature may go straight to the kernels.
        self.passes_arrays = not (self._recodes_arrays or schema.complete)
        self.records = Records(self._features, finish)
        # A small, common input (a dict row, say) as float64 over the used features, 1-D for a single row and
        # 2-D otherwise, to be flushed as dense input is. Or an array itself, if it needed only to be checked.
        # None leaves the input to `rows`.
        self.at_once: Callable[[object], Array | None] = self.records.at_once

    @property
    def categories(self) -> dict[str | int, tuple[Label, ...]]:
        """The labels that are known, by feature name, or by number if the model has no names."""
        shown = self._features.shown
        return {self._features.key(i): labels for i, labels in shown.items() if isinstance(labels, tuple)}

    @cached_property
    def feature_types(self) -> tuple[str, ...]:
        """What named input holds for each feature: numeric, codes, unknown, or its labels' type."""
        kinds = ["numeric"] * self._schema.n_features
        for feature, labels in self._features.shown.items():
            kinds[feature] = kind_of(labels).replace("mixed", "unknown")
        return tuple(kinds)

    def rows(self, X: Any) -> Rows:
        if isinstance(X, np.ndarray) and not X.dtype.names:
            return self._of_array(X)
        if instance_of(X, "scipy.sparse", "spmatrix") or instance_of(X, "scipy.sparse", "sparray"):
            return self._of_sparse(X)
        if (frame := self._frames.split(X)) is not None:
            seen = bytes([columns.evidence(frame.columns[feature]) for feature in self._features.undecided])
            return self._of_columns(self._features.named(seen), frame)
        if isinstance(X, Encoded):
            read = self._finished(lambda start, stop: X.matrix[start:stop])
            return _Rows(len(X.matrix), read, self._bytes_per_row(0))
        if hasattr(X, "__array__") and not isinstance(X, np.void) and not instance_of(X, "pandas", "Series"):
            return self._of_array(_as_array(X))
        if isinstance(row := self.names.plain_row(X), dict):
            return self._of_records([row], single=True)
        if isinstance(row, list):
            single = bool(row) and not isinstance(self.names.plain_row(row[0]), dict | list)
            return self._of_records([row] if single else row, single=single)
        if instance_of(X, "array", "array") or isinstance(X, memoryview):
            return self._of_array(np.asarray(X))
        raise InputError(
            f"the input is {brief(X)}. Pass an array, a sparse matrix, a frame, a dict, or a list of rows"
        )

    def rows_from(self, X: Any, found: Array | None) -> Rows:
        """Like `rows`, given what `at_once` made of the input."""
        if found is None or found is X:
            return self.rows(X)
        matrix = found if found.ndim == 2 else found[None]
        dtypes = partial(self._dtypes_of, X.dtype) if isinstance(X, np.ndarray) else bytes
        return _Rows(len(matrix), lambda start, stop: matrix[start:stop], 0, found.ndim == 1, True, dtypes)

    def _finished(self, read: Callable[[int, int], Any]) -> Callable[[int, int], Block]:
        derive = self._derive
        return read if derive is None else lambda start, stop: derive(read(start, stop))

    def _bytes_per_row(self, n_copied: int) -> int:
        return 8 * (n_copied if self._derive is None else self._reading.n_columns + self._schema.n_features)

    def _of_records(self, rows: list[Any], *, single: bool) -> Rows:
        by_name = bool(rows) and isinstance(self.names.plain_row(rows[0]), Mapping)
        layout = self.records.layout(rows, by_name)
        read = self._finished(partial(self.records.read, layout, rows, by_name))
        return _Rows(len(rows), read, self._bytes_per_row(layout.width), single)

    def _of_columns(self, layout: Layout, frame: Frame, *, single: bool = False) -> Rows:
        views = frame.n_rows >= MIN_VIEW_ROWS and self._derive is None
        n_copied = _fill.count_copied(layout, frame.columns) if views else layout.width
        read = self._finished(lambda start, stop: _fill.read_block(layout, frame.columns, start, stop, views))
        return _Rows(frame.n_rows, read, self._bytes_per_row(n_copied), single, frame.flush, frame.dtypes)

    def _dtypes_of(self, dtype: Any) -> bytes:
        return columns.type_character(dtype) * self._schema.n_features

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) not in (1, 2):
            raise InputError(f"the input has the shape {shape}, but must be one row or a matrix of rows")
        self.names.check_count(shape[-1])

    def _of_array(self, array: Array) -> Rows:
        self._check_shape(array.shape)
        single = array.ndim == 1
        matrix = np.atleast_2d(array)[:, : self._schema.n_features]
        if self._schema.counts_times and matrix.dtype.kind in "mM":
            matrix = matrix.astype(self._schema.array_cast)
        masked = instance_of(array, "numpy.ma", "MaskedArray")
        matrix = matrix if masked else np.asarray(matrix)
        dtypes = partial(self._dtypes_of, matrix.dtype)
        if self._recodes_arrays:
            frame = Frame([columns.of_numpy(column) for column in matrix.T], len(matrix), dtypes=dtypes)
            return self._of_columns(self._features.positional, frame, single=single)
        in_place = matrix.dtype in (np.float32, np.float64) and matrix.flags.aligned and not masked

        def block(start: int, stop: int) -> Array:
            part = matrix[start:stop] if in_place else self._cast(matrix, start, stop)
            if self._schema.complete and _fill.lacks_values(part):
                self._read_cells(matrix, start, stop)  # names the cell, unless its feature may be missing
            return part

        return _Rows(len(matrix), block, 0 if in_place else 8 * matrix.shape[1], single, True, dtypes)

    def _read_cells(self, matrix: Array, start: int, stop: int) -> Array:
        """Rows of an array, value by value, with a column for each used feature."""
        sources = [columns.of_numpy(column) for column in matrix.T]
        return np.asarray(_fill.read_block(self._features.positional, sources, start, stop, False))

    def _cast(self, matrix: Array, start: int, stop: int) -> Array:
        """Rows of an array that the kernels cannot read in place."""
        part, dtype = matrix[start:stop], matrix.dtype
        if not np.can_cast(dtype, np.longdouble):  # objects, or text and dates, which are refused one by one
            part = self._read_cells(matrix, start, stop)
        exact = dtype.kind == "f" and dtype.itemsize in (4, 8)
        cast = "float64" if dtype.kind == "O" and self._schema.exact_objects else self._schema.array_cast
        with np.errstate(over="ignore"):
            part = part.astype(dtype.newbyteorder("=") if exact else cast)
        return part if type(part) is np.ndarray else np.ma.filled(part, np.nan)

    def _of_sparse(self, matrix: Any) -> Rows:
        self._check_shape(matrix.shape)
        rows = SparseRows(matrix, self._schema)
        if not self._recodes_arrays:
            return rows
        raise InputError("this model has categorical labels, so it needs dense input, a frame or dicts")


def _as_array(X: Any) -> Array:
    try:
        return np.asarray(X)
    except (TypeError, RuntimeError) as error:  # a tensor on another device, or one that tracks gradients
        raise InputError(f"the input is a {type(X).__name__} that does not give an array: {error}") from error
