"""Matches input to a model's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leaves_py.arrays import Array
from leaves_py.blocks import Block, Rows
from leaves_py.errors import InputError
from leaves_py.forest import Forest


@dataclass
class _Matrix:
    values: Array
    single: bool
    flush: bool = True
    bytes_per_row: int = 0

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def block(self, start: int, stop: int) -> Block:
        return self.values[start:stop]


class Encoder:
    def __init__(self, forest: Forest) -> None:
        self._schema = forest.schema
        # Whether a float array with a column for each feature may go straight to the kernels.
        self.passes_arrays = True

    @property
    def categories(self) -> dict[str | int, Any]:
        """Labels by feature name, as `Model.categories` shows them."""
        return {}

    def quick(self, X: object) -> Array | None:
        """A small, common input (a dict row, say) as float64 over the used features, 1-D for a single
        row and 2-D otherwise, to be flushed as dense input is. None leaves the input to `rows`."""
        return None

    def rows(self, X: object) -> Rows:
        values = np.asarray(X)
        if values.dtype not in (np.float32, np.float64):
            values = values.astype(self._schema.array_cast)
        if values.ndim not in (1, 2) or values.shape[-1] != self._schema.n_features:
            raise InputError(f"the input has shape {values.shape}; need {self._schema.n_features} features")
        return _Matrix(np.atleast_2d(values), single=values.ndim == 1)
