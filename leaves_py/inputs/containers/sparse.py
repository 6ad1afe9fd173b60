"""Reads SciPy sparse matrices as blocks of compressed rows."""

from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.schema import Schema
from leaves_py.inputs.blocks import SparseBlock
from leaves_py.inputs.containers._sparse import survey
from leaves_py.inputs.values import BadValue

DAMAGED = "the sparse matrix is damaged: an index or a row offset is out of range"


class SparseRows:
    def __init__(self, matrix: Any, schema: Schema) -> None:
        if matrix.dtype.kind not in "biuf":
            raise InputError(f"the sparse matrix holds {matrix.dtype}, but the model needs real numbers")
        self.single: bool = matrix.ndim == 1
        self.flush: bool = matrix.format == "csc"  # as in LightGBM, which sends all other formats through CSR
        matrix = (matrix.reshape(1, -1) if self.single else matrix).tocsr()
        self._matrix = matrix = matrix[:, : schema.n_features] if schema.extra_columns else matrix
        self.n_rows: int = matrix.shape[0]
        if len(matrix.indptr) != self.n_rows + 1 or len(matrix.data) != len(matrix.indices):
            raise InputError(DAMAGED)
        self._dtype = (
            matrix.dtype if matrix.dtype in (np.float32, np.float64) else np.dtype(schema.array_cast)
        )
        self._schema, self._n_features = schema, schema.n_features
        copied = 8 * (matrix.dtype != self._dtype) + 4 * (matrix.indices.dtype != np.int32)
        self.bytes_per_row = 8 + max(copied, 2) * len(matrix.data) // max(self.n_rows, 1)

    @property
    def dtypes(self) -> bytes:
        return (b"F" if self._matrix.dtype == np.float32 else b"D") * self._n_features

    def block(self, start: int, stop: int) -> SparseBlock:
        matrix = self._matrix
        indptr = matrix.indptr[start : stop + 1].astype(np.int64)
        first, end = indptr.item(0), indptr.item(-1)
        data, indices = matrix.data[first:end], matrix.indices[first:end]
        indptr -= first
        if indices.dtype != np.int32:
            indices = indices.clip(-1, self._n_features)
        indices = np.ascontiguousarray(indices, np.int32)
        in_range, ascending = survey(indices, indptr, self._n_features)
        if first < 0 or not in_range:
            raise InputError(DAMAGED)
        if not ascending:  # there may be repeated entries, which SciPy defines as their sum
            part = type(matrix)((data, indices, indptr), shape=(stop - start, self._n_features), copy=True)
            part.sum_duplicates()
            data, indices, indptr = part.data, part.indices.astype(np.int32), part.indptr.astype(np.int64)
        if data.dtype != self._dtype or not data.flags.carray:
            with np.errstate(over="ignore"):
                data = data.astype(self._dtype, order="C")
        if self._schema.complete and len(holes := np.flatnonzero(np.isnan(data))):
            for hole in holes[np.isin(indices[holes], self._schema.complete)][:1]:
                row, feature = start + int(np.searchsorted(indptr, hole, "right")) - 1, int(indices[hole])
                key = (self._schema.feature_names or range(self._n_features))[feature]
                raise BadValue("missing", np.nan, row).error(key, "numeric", ())
        return SparseBlock(data, indices, indptr)
