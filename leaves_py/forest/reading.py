"""The rules by which a trainer reads the numbers that reach its trees."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.derived import Derived
from leaves_py.forest.limits import MAX_FEATURES


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    n_features: int
    derived: Derived | None = None  # the columns that follow the features

    precision: Literal["float32", "float64"] = "float64"  # every value is rounded to this first
    missing: float = math.nan  # a number that also means "missing", compared after rounding
    codes_can_be_missing: bool = False  # whether a label is missing if its code equals `missing`
    absent: float = 0.0  # the value of an entry that a sparse matrix lacks
    flush: float = 0.0  # dense values of at most this magnitude are read as 0

    def __post_init__(self) -> None:
        if not 1 <= self.n_features <= MAX_FEATURES:
            raise ModelError(f"the model has {self.n_features} features; 1 to {MAX_FEATURES:,} fit")
        parts = [] if self.derived is None else self.derived.part_feature.tolist()
        if not all(0 <= feature < self.n_features for feature in parts):
            raise ModelError(f"the model has categories for a feature beyond its {self.n_features}")

    @property
    def n_columns(self) -> int:
        """The number of columns that splits can refer to: the features, then the derived ones."""
        return self.n_features + (0 if self.derived is None else self.derived.n_columns)

    def features_behind(self, columns: Array) -> Array:
        """The features that some ascending columns need, ascending."""
        if self.derived is None:
            return columns
        return np.union1d(columns[columns < self.n_features], self.derived.part_feature)
